"""Draws the uncertain parameters, and says how far an estimate from the draws holds."""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bnet.errors import ModelError, QueryError, TooLarge
from bnet.model import Array, Network, Prior
from bnet.numbers.distributions import quantiles
from bnet.numerals import MARGIN, probability_text, significant

# The draws are this many separately scrambled Sobol sequences, whose scatter gives the errors.
REPLICATES = 8
MAX_EVALUATIONS = 2**25
MAX_UNCERTAIN_PARAMETERS = 10_000
_DRAWS = 4096
_DRAWS_ONE_BY_ONE = 1024
_FEWEST_DRAWS = 64
_MOST_DIGITS = 4

Points: TypeAlias = Mapping[str, Array]


def priors_of(network: Network) -> Mapping[str, Prior]:
    if not (network.recipe and (priors := network.recipe.priors)):
        hint = "give one a distribution, as in `param sensitivity = 90% ~ beta(46, 6)`"
        raise QueryError(
            "no parameter of this model is uncertain, or each such one is set", help=hint
        )
    for name, prior in priors.items():
        if other := min([n for n in prior.uses if n != name and n in priors], default=None):
            raise QueryError(
                f"the distribution of `{name}` depends on `{other}`, which is uncertain too, "
                "and parameters are drawn independently",
                help=f"make the difference or the ratio the uncertain parameter, as in "
                f"`param {name} = {other} * factor`; or hold one fixed with --set",
            )
    return priors


def draw_count(draws: int | None, parameters: int, is_quick: bool) -> int:
    draws = draws or (_DRAWS if is_quick else _DRAWS_ONE_BY_ONE)
    count = max(_FEWEST_DRAWS, REPLICATES, 1 << (draws - 1).bit_length())
    if parameters > MAX_UNCERTAIN_PARAMETERS:
        raise TooLarge(f"at most {MAX_UNCERTAIN_PARAMETERS:,} parameters can be uncertain")
    if (work := count * (parameters + 2)) > MAX_EVALUATIONS:
        raise TooLarge(
            f"{count:,} draws of {parameters:,} parameters take {work:,} answers, "
            f"and the limit is {MAX_EVALUATIONS:,}",
            help="lower --draws",
        )
    return count


def sobol_points(dimensions: int, draws: int, seed: int) -> Array:
    """Points strictly inside the unit cube, a row each, one replicate after another."""
    from scipy.stats import qmc

    seeds = np.random.default_rng(seed).spawn(REPLICATES)
    parts = [qmc.Sobol(dimensions, seed=each).random(draws // REPLICATES) for each in seeds]
    return np.asarray(np.concatenate(parts) + 2.0**-31)  # the middle of each point's cell


def drawn(priors: Mapping[str, Prior], cube: Array) -> Points:
    return {
        name: quantiles(prior.family, prior.arguments, row)
        for (name, prior), row in zip(priors.items(), cube)
    }


def two_draws(priors: Mapping[str, Prior], count: int, seed: int) -> tuple[Points, Points]:
    """The second set serves the shares of the variance. One parameter needs none."""
    cube = sobol_points(len(priors) * min(2, len(priors)), count, seed).T
    return drawn(priors, cube[: len(priors)]), drawn(priors, cube[len(priors) :])


def require_all(
    has_answer: NDArray[np.bool_], points: Points, raise_fault: Callable[[dict[str, float]], object]
) -> None:
    """Leaving some draws out would change the distributions that were written."""
    if not len(faulty := np.flatnonzero(~has_answer)):
        return
    what = f"{len(faulty):,} of {len(has_answer):,} draws have no answer"
    try:
        raise_fault({name: float(array[faulty[0]]) for name, array in points.items()})
    except (ModelError, QueryError) as error:
        hint = "choose distributions that keep the model sound, such as beta for a probability"
        first = error.diagnostics[0]
        first = first._replace(help=hint) if isinstance(error, ModelError) else first
        raise type(error)([first._replace(message=f"{what}: {first.message}")]) from None
    raise QueryError(f"{what}: they are beyond the range of floating point")


def estimate(statistic: Callable[..., float], *samples: Array) -> tuple[float, float]:
    """A statistic of all the draws, and its standard error."""
    parts = [statistic(*part) for part in zip(*[np.split(s, REPLICATES) for s in samples])]
    return float(statistic(*samples)), float(np.std(parts, ddof=1)) / math.sqrt(REPLICATES)


def _last_place(error: float) -> int:
    """The power of ten of the last digit that holds, in that the doubt is under half of it."""
    return math.ceil(math.log10(2 * MARGIN * error)) if error > 0 else -400


def holding_text(value: float, error: float, is_probability: bool, most: int = _MOST_DIGITS) -> str:
    """A number to the digits that hold. If none does, one digit with `about` before it."""
    if not value:
        return "0"
    digits = min(most, math.floor(math.log10(abs(value))) + 1 - _last_place(error))
    rounded = float(f"{value:.{max(digits, 1) - 1}e}")
    if is_probability and (rounded == 1 or value < 1e-300):
        return (
            probability_text(value)
            if digits >= _MOST_DIGITS
            else f">{1 - 10.0 ** -max(digits, 1):g}"
        )
    return "about " * (digits < 1) + significant(rounded, max(digits, 1))


def share_text(share: float, error: float = 0) -> str:
    """A whole percentage, with its margin if the last digit is in doubt."""
    text = "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
    return text + f" ± {100 * MARGIN * error:.0f}" * (_last_place(error) > -2)
