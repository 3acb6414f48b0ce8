"""Netica's equations, by the chapter on them in its help, as tables or formulas."""

import math
import re
from collections.abc import Callable, Mapping
from itertools import product

import numpy as np

from bnet.formats import equations
from bnet.formats.equations import Expression, Normal, Translator, Unsayable, Value, ranked, same
from bnet.formats.importing import Family, Formula
from bnet.model import Distribution, Intervals
from bnet.printing import trees

_NETICA = equations.Dialect(
    equations.Syntax(
        equations.ARITHMETIC
        | ranked(6, "%")
        | ranked(4, "< <= > >=")
        | ranked(3, "== !=")
        | ranked(2, "&&")
        | ranked(1, "||"),
        equations.SIGNS | {"!": (8, "not"), "#": (8, "index")},
        ranks_powers=False,
        has_owners=True,
    ),
    equations.COMMON_FUNCTIONS
    | same("log asin acos atan atan2 floor ceil integer frac round sign clip avg")
    | same("neg not xor member select0 select1")
    | {"plus": "+", "minus": "-", "mult": "*", "div": "/", "power": "^", "mod": "whole mod"}
    | {"equal": "=", "not_equal": "!=", "less": "<", "greater": ">"}
    | {"less_eq": "<=", "greater_eq": ">=", "asstate": "index"},
    {"pi": math.pi, "true": 1.0, "false": 0.0},
    has_bare_states=True,
    truths=(("false", "true"), ("no", "yes"), ("absent", "present"), ("off", "on")),
)

_EQUATION_HEAD = re.compile(r"\s*(\w+)\s*(?:\(\s*(\w*)[^()|]*(\|)?[^()]*\))?\s*=(?!=)")


def _noisy_or(effect: float, leak: float, *causes: float) -> float:
    chances = [leak, *[p for holds, p in zip(causes[::2], causes[1::2], strict=True) if holds]]
    if not all(0 <= chance <= 1 for chance in chances):
        raise ValueError
    present, absent = 0.0, 1.0
    for chance in chances:
        present, absent = present + absent * chance, absent * (1 - chance)
    return present if effect else absent


def _noisy_and(effect: float, inhibition: float, *needs: float) -> float:
    """The effect fails as a noisy-OR of the needs that are not met."""
    causes = [value if place % 2 else not value for place, value in enumerate(needs)]
    return _noisy_or(not effect, inhibition, *causes)


def _on_pairs(function: Callable[..., Value]) -> Callable[..., Value]:
    """For arguments that are a truth and a number by turns."""
    return lambda *values: function(
        *[
            equations.constant(value if place % 2 else equations.truth(value))
            for place, value in enumerate(values)
        ]
    )


_NETICA_FUNCTIONS: equations.Functions = {
    "bernoullidist": _on_pairs(lambda holds, chance: chance if holds else 1 - chance),
    "binomialdist": equations.on_constants(equations.binomial_mass),
    "noisyanddist": _on_pairs(_noisy_and),
    "noisyordist": _on_pairs(_noisy_or),
}


def translated(
    text: str, inputs: Mapping[str, str], constants: Mapping[str, float], family: Family
) -> Distribution | Formula:
    """From `X (A, B) = ...`, or from `p (X | A, B) = ...`. A link's name may stand for a parent."""
    names = [inputs.get(entry.name) or entry.name for entry in family.parents.values()]
    own = trees.name(family.name)

    def normal(subject: Value, mean: Value, sd: Value) -> Normal:
        if subject != own:
            raise Unsayable("uses the function `NormalDist` for a node with states")
        return Normal(equations.as_number(mean), equations.as_number(sd))

    with equations.refusing(family):
        head = _EQUATION_HEAD.match(text)
        is_chance = bool(head and head[1] in ("p", "P") and head[2] == family.name)
        if not head or not (is_chance or (head[1] == family.name and not head[3])):
            raise Unsayable("has an equation that is not solved for it")
        expression = equations.parse_one(text[head.end() :], _NETICA.syntax)
        functions = {**_NETICA_FUNCTIONS, "normaldist": normal}
        translator = equations.translator_for(family, names, _NETICA, functions, constants)
        if family.states:
            return _equation_table(expression, is_chance, translator, family)
        translator = translator.given({family.name: own} if is_chance else {})
        value = _equation_value(expression, translator, family)
        if isinstance(value, Normal) != is_chance or (is_chance and not _is_density(expression)):
            raise Unsayable("has a density other than `NormalDist`")
        rows = (row.value(expression) for row in equations.by_row(translator, family))
        return equations.as_formula(family, value, rows)


def _equation_value(expression: Expression, translator: Translator, family: Family) -> Value:
    """What the language cannot say of open parents may still have a value for each row."""
    try:
        return translator.value(expression)
    except Unsayable:
        if family.count > equations.MOST_ROWS_LISTED:
            raise
    parents = [family.references[key] for key in family.parents if key not in family.inputs]
    conditions = [
        equations.joined(
            "and", [trees.in_states(parent, [state]) for parent, state in zip(parents, states)]
        )
        for states in product(*family.parent_states)
    ]
    return equations.blend(
        conditions, [row.value(expression) for row in equations.by_row(translator, family)]
    )


def _is_density(expression: Expression) -> bool:
    """A sum of densities is a mixture, and not the sum of draws that it would be translated as."""
    if not isinstance(expression, equations.Call):
        return False
    if expression.function.lower() in ("if", "select0", "select1"):
        return all(map(_is_density, expression.arguments[1:]))
    return expression.function.lower() == "normaldist"


def _equation_table(
    expression: Expression, is_chance: bool, translator: Translator, family: Family
) -> Distribution:
    family.check_table()
    states, rows = translator.states[family.name], equations.by_row(translator, family)
    if not is_chance:
        places = [equations.result_place(row.value(expression), states, family) for row in rows]
        return family.function(np.array(places))
    if isinstance(family.entry.scale, Intervals):
        raise Unsayable("has a density that Netica samples for its intervals")
    owns = [{family.name: state} for state in states]
    cells = [[equations.constant(row.given(own).value(expression)) for own in owns] for row in rows]
    return family.normalised(np.array(cells), weights_from=0)
