"""Expressions, as arithmetic in the language."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import NormalDist

from bnet.diagnostics import Diagnostic, listing
from bnet.formats.markup import Element
from bnet.formats.open_psa.constructs import (
    Construct,
    NameSpace,
    Untaken,
    attribute,
    contents,
    descendants,
    each,
    label,
    truth_value,
    unexpected,
)
from bnet.model import Network
from bnet.printing import trees
from bnet.printing.printer import Described
from bnet.printing.trees import call, chain, filled, infix, numeral
from bnet.syntax.source import Fault, Source
from bnet.syntax.tree import (
    Declaration,
    Equation,
    Expression,
    Item,
    Parameter,
    Place,
    Token,
    state_text,
)

STATES = ("failed", "ok")
MISSION_TIME = "<system-mission-time/>"
_HOURS_IN_A_YEAR = "8760"
_CLOCKS = {"hours": "hours", "hours-1": "hours", "years": "years", "years-1": "years", "fit": "fit"}
NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?")
ZERO, ONE = numeral("0"), numeral("1")

# A chance of exp(-800) is too small for a cell, which would refuse a part that is sure to fail.
_DECAY = "exp(-min(a * b, 700))"
# Odeh and Evans's normal quantile, to 1.5e-8, from the square root of -2 log of the upper tail.
_QUANTILE = (
    "a - (0.322232431088 + a + 0.342242088547 * a^2 + 0.0204231210245 * a^3"
    " + 4.53642210148e-5 * a^4) / (0.099348462606 + 0.588581570495 * a"
    " + 0.531103462366 * a^2 + 0.10353775285 * a^3 + 0.0038560700634 * a^4)"
)

_JOINED = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_RELATIONS = {"eq": "=", "df": "!=", "lt": "<", "gt": ">", "leq": "<=", "geq": ">="}
_TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan")
_SETTLING = "exp(-min((b + c) * d, 700))"
# By tag, its meaning for the arguments a to d. A deviate is its mean, with its distribution.
_MEANINGS = {
    **{tag: f"{tag}(a)" for tag in ("abs", "log", "sqrt", "ceil", "floor")},
    **{tag: f"a {sign} b" for tag, sign in _RELATIONS.items()},
    "pi": repr(math.pi),
    "neg": "-a",
    "pow": "a^b",
    "exp": "exp(max(a, -700))",
    # The standard says only "modulo". SCRAM drops both fractions, and keeps the first one's sign.
    "mod": "(1 - 2 * (a < 0))"
    " * (floor(abs(a)) - floor(abs(b)) * floor(floor(abs(a)) / floor(abs(b))))",
    "log10": "log(a) / log(10)",
    "sinh": "(exp(a) - exp(-a)) / 2",
    "cosh": "(exp(a) + exp(-a)) / 2",
    "tanh": "2 * logistic(2 * a) - 1",
    "not": "a = 0",
    "exponential": f"1 - {_DECAY}",
    "glm": f"a * {_SETTLING} + b / (b + c) * (1 - {_SETTLING})",
    "weibull": "1 - exp(-min((max(0, d - c) / a)^b, 700))",
    "normal-deviate": "a ~ normal(a, sd: b)",
    "gamma-deviate": "a * b ~ gamma(shape: a, scale: b)",
    "beta-deviate": "a / (a + b) ~ beta(a, b)",
}
# Those that have no value for some arguments, and those that take rates and times.
_PARTIAL = ("div", "mod", "pow", "log", "log10", "sqrt", "glm", "weibull", "periodic-test")
_TIMED = ("exponential", "glm", "weibull", "periodic-test")


def _setting(pattern: str, **values: Expression) -> Item:
    """A parameter's value, perhaps with its distribution after `~`."""
    value, prior = trees.template(pattern)
    return Item(filled(value, **values), prior and filled(prior, **values))


def digits_of(value: Expression) -> str | None:
    """The text of a plain number, with or without a minus."""
    return None if value.type == "NAME" else state_text(value)


def compile_sections(sections: list[list[tuple[Described, Element]]], source: Source) -> Network:
    """A fault is placed at the element that caused it."""
    from bnet.formats.generation import compiled

    def fault_at(element: Element | None, fault: Diagnostic) -> Fault:
        hint = f"as bnet reads it: {fault.source_line}" if fault.source_line else fault.help
        return Fault(fault.code, fault.message, element or Place(0, 0), hint)

    return compiled(sections, source, {}, fault_at)


class Expressions:
    """Builds expressions, and the `param` statements that they need."""

    def __init__(self, parameters: NameSpace, nodes: Iterable[str], source: Source) -> None:
        self.parameters, self._source = parameters, source
        self.statements: list[tuple[Described, Element]] = []
        self.histograms: list[str] = []
        self.other_units: list[str] = []
        self._taken, self._numbers = {*nodes, *STATES}, Counter[str]()
        # Events and parameters share one name space in the language, so a clash is renamed.
        clashes = self._taken.intersection(self.parameters.definitions)
        self._taken.update(self.parameters.definitions)
        self._names = {name: self.unused(f"{name}_value") for name in sorted(clashes)}
        # By parameter, or under `MISSION_TIME`, why nothing can use it.
        self.refusals: dict[str, Untaken] = {}
        self._holds: Callable[[Element], bool] | None = None
        self._mission_time: Token | None = None
        self._guards: list[Expression] = []  # each is 1 where the branch in hand is taken, else 0

    def unused(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._numbers[wanted] += 1
            name = f"{wanted}_{self._numbers[wanted] + 1}"
        self._taken.add(name)
        return name

    def define_all(self) -> None:
        """Each after those that it uses, whose refusals it takes over."""
        definitions = self.parameters.definitions
        uses = {name: list(self._uses(own)) for name, own in definitions.items()}
        try:
            order = list(TopologicalSorter(uses).static_order())
        except CycleError:
            order = list(uses)  # the compiler names the cycle
        each(self._source, self._define, [definitions[n] for n in order if n not in self.refusals])

    def _uses(self, owner: Construct) -> Iterator[str]:
        for own in descendants(owner.element):
            if own.tag == "parameter":
                found = self.parameters.find(own.attributes.get("name", "").strip(), owner.scope)
                yield from [found.name] if found else []

    def _define(self, parameter: Construct) -> None:
        name, element, _ = parameter
        try:
            setting = self._setting(contents(element)[0], parameter)
        except Untaken as fault:
            self.refusals[name] = fault
            return
        unit = element.attributes.get("unit", "")
        if _CLOCKS.get(unit, "hours") != "hours":
            self.other_units.append(name)
        description = " ".join(filter(None, [label(element), unit and f"({unit})"]))
        self._state(self._names.get(name, name), setting, element, description)

    def _named(
        self, value: Expression | Item, owner: Construct, role: str, about: str = ""
    ) -> Token:
        """A new parameter with this value."""
        setting = value if isinstance(value, Item) else Item(value)
        return self._state(self.unused(f"{owner.name}_{role}"), setting, owner.element, about)

    def value(self, element: Element, owner: Construct) -> Expression:
        setting = self._setting(element, owner)
        return self._named(setting, owner, "deviate") if setting.prior else setting.value

    def tested(
        self, element: Element, owner: Construct, holds: Callable[[Element], bool]
    ) -> Expression:
        """The value on a path of an event tree, where `holds` decides the tests of events."""
        self._holds = holds
        try:
            return self.value(element, owner)
        finally:
            self._holds = None

    def values(self, wanted: list[tuple[Expression, Element]]) -> list[float]:
        """What these come to with the parameters as written."""
        texts = [digits_of(value) for value, _ in wanted]
        if all(texts):
            return [float(text or 0) for text in texts]
        names = [self.unused("value") for _ in wanted]
        statements = [
            (Described(Parameter(trees.head(trees.name(name)), (Item(value),))), element)
            for name, (value, element) in zip(names, wanted)
        ]
        # A model needs a node.
        node = Declaration(trees.head(trees.name(self.unused("value"))), None, (), Equation(ONE))
        sections = [self.statements, statements, [(Described(node), wanted[0][1])]]
        found = compile_sections(sections, self._source).parameters
        return [found[name] for name in names]

    def parameter(self, element: Element, owner: Construct, role: str) -> Expression:
        """An expression as the name of a parameter."""
        setting = self._setting(element, owner)
        return setting.value if element.tag == "parameter" else self._named(setting, owner, role)

    def _state(self, name: str, setting: Item, element: Element, description: str) -> Token:
        statement = Parameter(trees.head(trees.name(name)), (setting,))
        self.statements.append((Described(statement, description), element))
        return statement.name

    def _arguments(
        self, element: Element, owner: Construct, least: int, most: int
    ) -> list[Expression]:
        """Each as a number or a name, since a formula may repeat it."""
        return [self._single(own, owner) for own in self._operands(element, owner, least, most)]

    def _operands(
        self, element: Element, owner: Construct, least: int, most: int | None
    ) -> list[Expression]:
        """A formula works out every branch, so one that is not taken gets a harmless 1."""
        values = [self.value(child, owner) for child in contents(element, least, most)]
        if not (self._guards and element.tag in _PARTIAL):
            return values
        guard = chain("*", self._guards)
        return [filled("1 - guard + guard * x", guard=guard, x=value) for value in values]

    def _single(self, value: Expression, owner: Construct) -> Expression:
        return value if state_text(value) is not None else self._named(value, owner, "term")

    def _refuse_mixed_units(self, element: Element, owner: Construct) -> None:
        units = ["hours" for _ in element.all("system-mission-time")]
        for child in element.all("parameter"):
            if found := self.parameters.find(attribute(child, "name"), owner.scope):
                units.append(found.element.attributes.get("unit", ""))
        units = [unit for unit in dict.fromkeys(units) if unit in _CLOCKS]
        if len({_CLOCKS[unit] for unit in units}) > 1:
            message = f"the arguments of <{element.tag}> are in different units: {listing(units)}"
            hint = "the format converts none, and the mission time is in hours"
            raise Fault("unsupported", message, element, hint)

    def _setting(self, element: Element, owner: Construct) -> Item:
        if element.tag in _TIMED:
            self._refuse_mixed_units(element, owner)
        if element.tag == "lognormal-deviate":
            return self._lognormal(element, owner)
        if not (meaning := _MEANINGS.get(element.tag)):
            return Item(self._expression(element, owner))
        uses = re.findall(r"\b[a-d]\b", meaning)
        count = len(set(uses))
        read = self._arguments if len(uses) > count else self._operands
        return _setting(meaning, **dict(zip("abcd", read(element, owner, count, count))))

    def _expression(self, element: Element, owner: Construct) -> Expression:
        match tag := element.tag:
            case "float" | "int":
                return _number(element)
            case "bool" | "constant":
                return ONE if truth_value(element) else ZERO
            case "parameter":
                found = self.parameters.find(attribute(element, "name"), owner.scope)
                if found is None:
                    raise self.parameters.unknown(element, "parameter")
                if found.name in self.refusals:
                    raise self.refusals[found.name]
                return trees.name(self._names.get(found.name, found.name))
            case "test-initiating-event" | "test-functional-event" if self._holds:
                return ONE if self._holds(element) else ZERO
            case "system-mission-time":
                return self._time(element)
            case "ite":
                condition, chosen, other = contents(element, 3, 3)
                return self._choice([[condition, chosen]], other, owner)
            case "switch":
                *cases, other = contents(element, 1, None)
                return self._choice(_pairs(cases, "case"), other, owner)
            case "periodic-test":
                return self._periodic_test(element, owner)
            case "uniform-deviate":
                low, high = self._arguments(element, owner, 2, 2)
                draw = _setting("0.5 ~ beta(1, 1)")
                place = self._named(draw, owner, "place", "Where in its range it lies")
                return filled("low + (high - low) * place", low=low, high=high, place=place)
            case "histogram":
                return self._histogram(element, owner)
        if tag in _TRIGONOMETRY:
            return _trigonometric(element, self.value(contents(element)[0], owner))
        if tag in (*_JOINED, "min", "max", "mean", "and", "or"):
            return _folded(tag, self._operands(element, owner, 1 + (tag in ("sub", "div")), None))
        raise unexpected(element, "an expression")

    def _time(self, element: Element) -> Token:
        if (unit := element.attributes.get("unit", "hours")) != "hours":
            raise Fault("unsupported", f"the mission time is in hours, not in `{unit}`", element)
        if MISSION_TIME in self.refusals:
            raise self.refusals[MISSION_TIME]
        if not self._mission_time:
            name, year = self.unused("mission_time"), Item(numeral(_HOURS_IN_A_YEAR))
            self._mission_time = self._state(name, year, element, "In hours")
            self.statements.insert(0, self.statements.pop())
        return self._mission_time

    def _choice(self, cases: list[list[Element]], other: Element, owner: Construct) -> Expression:
        outer, terms = self._guards, []
        reached: list[Expression] = []  # 1 where no case so far holds
        try:
            for number, (condition, value) in enumerate(cases):
                test = self._single(self.value(condition, owner), owner)
                taken = [*reached, infix(test, "!=", ZERO)]
                self._guards = [*outer, *taken]
                terms.append(chain("*", [*taken, self.value(value, owner)]))
                passed = chain("*", [*reached, infix(test, "=", ZERO)])
                reached = [self._named(passed, owner, "otherwise") if number else passed]
                self._guards = [*outer, *reached]
            terms.append(chain("*", [*reached, self.value(other, owner)]))
        finally:
            self._guards = outer
        return chain("+", terms)

    def _histogram(self, element: Element, owner: Construct) -> Expression:
        """Its mean, until a draw puts a point in one of its bins."""
        first, *rest = contents(element, 2, None)
        parts = [first, *[part for pair in _pairs(rest, "bin") for part in pair]]
        found = [self._single(self.value(part, owner), owner) for part in parts]
        edges, values = [found[0], *found[1::2]], found[2::2]
        known = [float(digits) for edge in edges if (digits := digits_of(edge))]
        if any(low >= high for low, high in pairwise(known)):
            raise Fault("xml", "the bounds of this histogram do not rise", element)
        self.histograms.append(owner.name)
        about = "Where in its range a draw lies; 0 stands for the mean"
        place = self._named(_setting("0 ~ beta(1, 1)"), owner, "place", about)
        width = infix(edges[-1], "-", edges[0])
        point = self._named(infix(edges[0], "+", infix(width, "*", place)), owner, "point")
        bins = [{"low": a, "high": b, "value": v} for (a, b), v in zip(pairwise(edges), values)]
        area = chain("+", [filled("(high - low) * value", **own) for own in bins])
        mean = filled("(place = 0) * area / width", place=place, area=area, width=width)
        drawn = [filled("(x > low) * (x <= high) * value", x=point, **own) for own in bins]
        return chain("+", [mean, *drawn])

    def _lognormal(self, element: Element, owner: Construct) -> Item:
        first, second, *rest = self._arguments(element, owner, 2, 3)
        if not rest:  # the mean and the standard deviation of the logarithm
            pattern = "exp(mu + sigma^2 / 2) ~ lognormal(median: exp(mu), sigma: sigma)"
            return _setting(pattern, mu=first, sigma=second)
        quantile: Expression
        if not (level := digits_of(rest[0])):
            # Squaring a root leaves no value for a level below a half.
            root = filled("sqrt(-2 * log(0.5 - sqrt(level - 0.5)^2))", level=rest[0])
            quantile = filled(_QUANTILE, a=self._named(root, owner, "root"))
            quantile = self._named(quantile, owner, "quantile")
        elif 0.5 < float(level) < 1:
            quantile = numeral(f"{NormalDist().inv_cdf(float(level)):.12g}")
        else:
            message = "the level of an error factor must be between 0.5 and 1"
            raise Fault("unsupported", message, contents(element, 3, 3)[2])
        pattern = "mean ~ lognormal(mean: mean, sd: mean * sqrt(exp((log(factor) / z)^2) - 1))"
        return _setting(pattern, mean=first, factor=second, z=quantile)

    def _periodic_test(self, element: Element, owner: Construct) -> Expression:
        if len(contents(element, 0, None)) == 11:
            message = "bnet does not read <periodic-test> with 11 arguments"
            raise Untaken(message, element, "it reads the forms with 4 and with 5")
        rate, *repair, period, first, time = self._arguments(element, owner, 4, 5)
        span = time if first == ZERO else infix(time, "-", first)
        tests = call("ceil", infix(span, "/", period))  # so far, or below 1 before the first
        any_test, repeats = filled("min(1, max(0, n))", n=tests), filled("max(0, n - 1)", n=tests)
        start = [] if first == ZERO else [infix(first, "*", any_test)]
        age = chain("-", [time, *start, infix(period, "*", repeats)])
        if not repair:
            return filled(_MEANINGS["exponential"], a=rate, b=age)

        def down(hours: Expression) -> dict[str, Expression]:
            """The chance of being down this long after a test that it passed, or failed."""
            # With equal rates this would be 0 / 0. The nudge gives its limit, and moves no digit.
            mend = infix(repair[0], "+", numeral("1e-40"))
            lasts, waits = filled(_DECAY, a=rate, b=hours), filled(_DECAY, a=mend, b=hours)
            pattern = "1 - mend / (mend - rate) * (lasts - waits)"
            failed = filled(pattern, mend=mend, rate=rate, lasts=lasts, waits=waits)
            return {"passed": infix(ONE, "-", lasts), "failed": failed}

        # From test to test the chance of being down is linear in itself, so it nears a limit.
        slope = self._named(filled("failed - passed", **down(period)), owner, "slope")
        limit = filled("passed / (1 - slope)", slope=slope, **down(period))
        limit = self._named(limit, owner, "limit")
        pattern = "(passed - limit) * slope^repeats"
        drift = filled(pattern, limit=limit, slope=slope, repeats=repeats, **down(first))
        found: Expression = infix(any_test, "*", infix(limit, "+", drift))
        found = self._named(found, owner, "found", "The chance that the last test found it down")
        return filled("(1 - found) * passed + found * failed", found=found, **down(age))


def _pairs(elements: Sequence[Element], tag: str) -> list[list[Element]]:
    for element in elements:
        if element.tag != tag:
            raise Fault("xml", f"<{element.tag}> stands where <{tag}> is needed", element)
    return [contents(element, 2, 2) for element in elements]


def _number(element: Element) -> Expression:
    text = attribute(element, "value")
    if not NUMBER.fullmatch(text):
        raise Fault("number", f"`{text}` is not a finite number", element)
    digits, _, exponent = text.removeprefix("+").lower().partition("e")
    power = f"e{int(exponent)}" if exponent and int(exponent) else ""
    return numeral(digits.removesuffix(".") + power)


def _trigonometric(element: Element, argument: Expression) -> Expression:
    if not (digits := digits_of(argument)):
        message = f"bnet reads <{element.tag}> only of a plain number"
        raise Untaken(message, element)
    try:
        return trees.number(getattr(math, element.tag)(float(digits)))
    except ValueError:
        raise Fault("number", f"{element.tag}({digits}) has no value", element) from None


def _folded(tag: str, values: list[Expression]) -> Expression:
    if tag in ("min", "max"):
        return call(tag, *values) if len(values) > 1 else values[0]
    if tag in ("and", "or"):
        return _folded("min" if tag == "and" else "max", [infix(x, "!=", ZERO) for x in values])
    if tag == "mean":
        return infix(chain("+", values), "/", trees.number(len(values)))
    return chain(_JOINED[tag], values)
