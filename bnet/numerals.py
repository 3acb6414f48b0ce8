"""How numbers are shown to people."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fractions import Fraction

MARGIN = 2.4  # standard errors that cover 95%, by Student's t for eight replicates
# A number without a sign, as bnet and most other tools write it.
NUMBER_PATTERN = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


def significant(value: float, digits: int = 4) -> str:
    """A number to a few significant digits, such as 0.1610, 19.00 or 2.791e-4."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
    power = int(exponent)
    if -3 <= power < 7:
        return f"{value:.{max(0, digits - 1 - power)}f}"
    return f"{mantissa}e{power}"


def exact_text(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(value + 0.0).removesuffix(".0")


def probability_text(p: float) -> str:
    """Four significant digits. Only certainty prints as 0 or 1."""
    if p in (0, 1):
        return f"{p:.0f}"
    if p < 1e-300:
        return "<1e-300"
    text = significant(p)
    if text != "1.000" or p > 1:
        return text
    return f"{p:.{1 - math.floor(math.log10(1 - p))}f}" if 1 - p > 1e-7 else ">0.9999999"


def percent_text(p: float) -> str:
    """A short percentage for pictures. Only certainty prints as 0% or 100%."""
    if p in (0, 1):
        return f"{p:.0%}"
    if p >= 0.9995:
        return ">99.9%"
    if p < 1e-5:  # a percentage with an exponent is read as a probability
        return "<1e-300" if p < 1e-300 else significant(p, 2)
    return f"{p:.1%}" if p >= 0.00995 else significant(100 * p, 2) + "%"


def power_of_ten_text(log10: float) -> str:
    """The number with this logarithm, even when it is beyond a float's range."""
    if abs(log10) < 300 or not math.isfinite(log10):
        return (probability_text if log10 <= 0 else significant)(10**log10)
    power = math.floor(log10)
    mantissa, _, carry = f"{10 ** (log10 - power):.3e}".partition("e")
    return f"{mantissa}e{power + int(carry)}"


def trimmed_power_of_ten(log10: float) -> str:
    """For odds and ratios, which read better as 19 than as 19.00."""
    if math.isinf(log10):
        return "infinite" if log10 > 0 else "0"
    text = significant(10**log10) if abs(log10) < 300 else power_of_ten_text(log10)
    return re.sub(r"\.0*(?=e|$)|(\.\d*?[1-9])0+(?=e|$)", r"\1", text)


def bytes_text(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if count < 1024:
            return f"{count:.0f} bytes" if unit == "bytes" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.3g} EiB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def fraction_text(value: "Fraction") -> str:
    """Such as 19/118, or 1 for a whole number, however many digits it has."""
    from decimal import Decimal  # `str` refuses very long integers

    return "/".join(f"{Decimal(n):f}" for n in value.as_integer_ratio()).removesuffix("/1")


def told_apart(numbers: Sequence[float], digits: int = 6) -> list[str]:
    """With these digits, or as many more as it takes for different numbers to read differently."""
    while len(set(texts := [f"{number:.{digits}g}" for number in numbers])) < len(set(numbers)):
        digits += 1
    return texts


def margin_text(value: float, error: float) -> str:
    """A sampled amount with its 95% margin, both to the first digit of that."""
    if not MARGIN * error > 1e-4 * abs(value):
        return significant(value)
    return with_margin(value, MARGIN * error)


def with_margin(value: float, margin: float) -> str:
    """Both to the first digit of the margin, which is rounded up so that it still holds."""
    if not 1e-14 * abs(value) < margin < math.inf:
        return significant(value)
    places = -math.floor(math.log10(margin))
    if (digit := math.ceil(margin * 10.0**places - 1e-9)) == 10:
        digit, places = 1, places - 1
    rounded = round(value, places) + 0.0
    if -7 < places < 7:
        return " ± ".join(f"{x:.{max(places, 0)}f}" for x in (rounded, digit * 10.0**-places))
    digits = len(f"{abs(rounded) * 10.0**places:.0f}")
    return f"{significant(rounded, digits)} ± {digit}e{-places}"
