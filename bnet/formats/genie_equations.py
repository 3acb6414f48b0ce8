"""GeNIe's equations, by its manuals' pages on operators, logical functions and hybrid models."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise

from bnet.formats import equations
from bnet.formats.equations import Normal, Symbolic, Translator, Unsayable, Value, symbolic
from bnet.formats.importing import Family, Formula
from bnet.model import Intervals
from bnet.printing import trees
from bnet.printing.declarations import counting, outcomes
from bnet.syntax.tree import Equation, Token

_GENIE = equations.Dialect(
    equations.Syntax(
        equations.ARITHMETIC | equations.ranked(4, "< <= > >= = <>"),
        equations.SIGNS,
        ranks_powers=True,
    ),
    equations.COMMON_FUNCTIONS
    | equations.same("asin acos atan xor choose switch pi")
    | {"ln": "log", "sum": "+"},
)

# GeNIe's continuous distributions: its arguments in order, and the same in the language.
_CONTINUOUS = {
    "beta": (["a", "b"], "beta(a, b)"),
    "lognormal": (["mu", "sigma"], "lognormal(median: exp(mu), sigma: sigma)"),
    "triangular": (["low", "mode", "high"], "triangular(low, mode, high)"),
    "uniform": (["low", "high"], ""),  # as a weight for each interval
}
# Tools differ on a rate or a scale, and on which argument is the shape.
_UNCONFIRMED = ("Exponential", "Gamma", "Weibull", "Log")


def _right_side(definition: str) -> equations.Expression:
    return equations.parse_one(definition.partition("=")[2], _GENIE.syntax)


def _unconfirmed(name: str, *_: Value) -> Value:
    raise equations.Unconfirmed(f"uses the function `{name}`")


def needs_intervals(definition: str) -> bool:
    """Whether an equation is or chooses a draw that is exact only for its node's intervals."""
    with suppress(Unsayable, RecursionError):
        return _draws(_right_side(definition))
    return False


def _draws(expression: equations.Expression) -> bool:
    if not isinstance(expression, equations.Call):
        return False
    if equations.choice_meaning(expression, _GENIE):
        return any(map(_draws, expression.arguments[1:]))
    return expression.function.lower() in _CONTINUOUS


def binned(family: Family) -> Formula:
    """The interval in which the only parent lies."""
    (parent,) = family.references.values()
    return Formula(Equation(parent), outcomes(family.states, family.entry.scale))


def translated(definition: str, family: Family, others: Mapping[str, str]) -> Formula:
    """`others` has each node's equation, so that constants are seen and helpers get new names."""
    helpers: dict[str, Formula] = {}
    names = [entry.name for entry in family.parents.values()]

    def drawn(draw: Formula) -> Symbolic:
        name = f"{family.name}_draw{len(helpers) + 1}"
        while name in others:
            name += "_"
        helpers[name] = draw
        return trees.member(name, *family.index)

    def bernoulli(chance: Value) -> Symbolic:
        row = trees.one_row(trees.word("rest"), symbolic(chance))
        return drawn(Formula(row, outcomes(("0", "1"), None)))

    def binomial(trials: Value, chance: Value) -> Symbolic:
        if isinstance(trials, Token) and trials.text in names:  # a parent, which may be a constant
            definition = others.get(trials.text, "")
            trials = Translator(_GENIE, {}, {}, {}, {}).value(_right_side(definition))
        count = equations.constant(trials)
        row = trees.one_row(trees.call("binomial", symbolic(count), symbolic(chance)))
        return drawn(Formula(row, counting(0, count)))

    functions: equations.Functions = {
        "normal": lambda mean, sd: Normal(equations.as_number(mean), equations.as_number(sd)),
        "bernoulli": bernoulli,
        "binomial": binomial,
        **{name.lower(): partial(_unconfirmed, name) for name in _UNCONFIRMED},
    }
    with equations.refusing(family):
        if definition.partition("=")[0].strip() != family.name:
            raise Unsayable("has an equation that is not solved for it")
        expression = _right_side(definition)
        translator = equations.translator_for(family, names, _GENIE, functions)
        if family.states:
            assert isinstance(expression, equations.Call), "`needs_intervals` has seen one"
            row = partial(_over_intervals, expression, family)
            if family.parent_states and equations.choice_meaning(expression, _GENIE):
                formula = equations.labelled(family, map(row, equations.by_row(translator, family)))
            else:
                formula = Formula(trees.one_row(row(translator)))
            states = outcomes(family.states, family.entry.scale)
            return formula._replace(states=states, helpers=tuple(helpers.items()))
        value = translator.value(expression)
        if len(helpers) == 1 and value == trees.member(next(iter(helpers)), *family.index):
            return helpers.popitem()[1]
        if (
            isinstance(value, Normal)
            and isinstance(value.sd, Symbolic)
            and (helpers or _may_vanish(expression, translator, family))
        ):
            noise = drawn(Formula(trees.one_row(trees.filled("normal(0, sd: 1)"))))
            value = equations.infix("+", value.mean, equations.infix("*", value.sd, noise))
        rows = (row.value(expression) for row in equations.by_row(translator, family))
        formula = equations.as_formula(family, value, None if helpers else rows)
        return formula._replace(helpers=tuple(helpers.items()))


def _may_vanish(expression: equations.Expression, translator: Translator, family: Family) -> bool:
    """A row without noise has to be written as one, which takes parents with known states."""
    if family.count > equations.MOST_ROWS_LISTED:
        return True
    spreads = [
        equations.as_normal(row.value(expression)).sd
        for row in equations.by_row(translator, family)
    ]
    return any(isinstance(spread, Symbolic) for spread in spreads)


def _over_intervals(expression: equations.Call, family: Family, translator: Translator) -> Symbolic:
    draw, scale = translator.taken(expression), family.entry.scale
    assert isinstance(scale, Intervals), "the reader has given it its intervals"
    if not (isinstance(draw, equations.Call) and draw.function.lower() in _CONTINUOUS):
        if isinstance(value := translator.value(draw), Normal) and value.sd != 0:
            return equations.normal_call(value)
        number = equations.constant(equations.as_normal(value).mean)
        if number in scale.edges[1:-1]:
            raise equations.Unconfirmed(f"has the result {number:g}, between two intervals")
        if not scale.edges[0] <= number <= scale.edges[-1]:
            raise Unsayable(f"has the result {number:g}, beyond its own intervals")
        shares = [float(a <= number <= b) for a, b in pairwise(scale.edges)]
        return trees.call("weights", *map(symbolic, shares))
    labels, template = _CONTINUOUS[draw.function.lower()]
    values = [translator.value(argument) for argument in draw.arguments]
    if len(values) != len(labels):
        raise Unsayable(f"uses `{draw.function}` with these arguments")
    arguments = dict(zip(labels, map(symbolic, values)))
    if template:
        return trees.filled(template, **arguments)
    low, high = map(equations.constant, values)
    if not scale.edges[0] <= low < high <= scale.edges[-1]:
        raise Unsayable(f"uses `{draw.function}` beyond its own intervals")
    shares = [max(0.0, min(b, high) - max(a, low)) for a, b in pairwise(scale.edges)]
    return trees.call("weights", *map(symbolic, shares))
