"""Lowers a formula over intervals to the function that gives its band among some cuts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple
from zlib import crc32

import numpy as np

from bnet.compiler.functions import FunctionBuilder
from bnet.compiler.intervals.boxes import Undefined
from bnet.compiler.intervals.forms import (
    Addend,
    Band,
    Cuts,
    Form,
    Operand,
    Steps,
    TooFine,
    Tree,
    relabelled,
    tabulated,
)
from bnet.compiler.intervals.helpers import numbered, shared
from bnet.compiler.scope import Scope
from bnet.compiler.texts import formula_tree
from bnet.errors import note
from bnet.model import Function, Helper, mentioned
from bnet.numbers.decimals import full_text, meant_fraction
from bnet.numbers.domains import Domain
from bnet.numbers.formulas import (
    Call,
    Chain,
    Formula,
    Number,
    Value,
    is_constant,
    leaves,
    nodes_in,
    with_values,
)
from bnet.numbers.functions import OPERATIONS
from bnet.numbers.linear import summands
from bnet.printing import trees
from bnet.printing.printer import as_operand, printed
from bnet.syntax.source import Fault, shortened
from bnet.syntax.tree import Expression

MOST_WRITTEN_OUT = 1000  # mentions, which a chain of computed nodes could double at each link
_LONGEST_NAME = 60
_LONGEST_NUMBER = 40  # characters


class Banded(NamedTuple):
    function: Function
    reached: frozenset[int]  # the bands that it may give
    is_whole: bool  # whether its values are whole numbers
    is_shared: bool  # whether some combination of states has several bands


def written_out(scope: Scope, formula: Formula) -> Formula:
    """With its own formula in place of each computed node whose states come from midpoints."""
    domains = scope.names.domains

    def replaced(value: Value) -> Formula:
        own = None if value.is_midpoint else domains[value.node].formula
        for node in nodes_in([own]) if own else ():
            scope.names.meet(node)
        return own or value

    return with_values(formula, replaced)


def skipped(scope: Scope, formula: Formula) -> frozenset[str]:
    """The computed nodes that `written_out` replaces, also those behind others."""
    domains = scope.names.domains
    read = [x.node for x in leaves([formula]) if isinstance(x, Value) and not x.is_midpoint]
    return frozenset().union(*[{n, *domains[n].skips} for n in read if domains[n].formula])


def too_long(scope: Scope, formula: Formula) -> str:
    """Why it cannot be written out, or nothing if it can."""
    read = [x.node for x in leaves([formula]) if isinstance(x, Value) and not x.is_midpoint]
    if not any(scope.names.domains[node].is_too_long for node in read):
        return ""
    return f"has over {MOST_WRITTEN_OUT:,} mentions once written out, unless a part gets `bins`"


def branches(formula: Formula) -> Iterator[Formula]:
    """The parts of which it is the least or the greatest."""
    if isinstance(formula, Call) and formula.function in ("min", "max"):
        for operand in formula.operands:
            yield from branches(operand)
    else:
        yield formula


def banded(scope: Scope, written: Formula, cuts: Cuts) -> Banded | None:
    """None where it is a function of the states."""
    if not spread_in(scope, formula := written_out(scope, written)):
        return None
    scope.fix([formula])
    if reason := too_long(scope, written):
        return _unknown(scope, written, cuts, reason)
    skips = skipped(scope, written)
    try:
        found = _banded(scope, formula, cuts, skips)
    except (TooFine, Undefined, ZeroDivisionError, Fault) as error:
        if isinstance(error, Fault) and error.code != "too-large":
            raise
        FunctionBuilder(scope, written)  # a fault of its own comes first
        is_large = isinstance(error, TooFine | Fault)
        reason = "has too many combinations of" if is_large else "has no value in a part of its"
        return _unknown(scope, formula, cuts, f"{reason} intervals")
    return found if found.is_shared or not skips else None


def line_in_one(scope: Scope, written: Formula) -> tuple[str, float, float] | None:
    """The node, its weight and the constant, if the formula is a line in one spread value."""
    formula = written_out(scope, written)
    if len(spread_in(scope, formula)) != 1 or len(nodes_in([formula])) != 1:
        return None
    scope.fix([formula])
    with suppress(ZeroDivisionError):
        form = (normal := _Normalised(scope, formula)).form
        if len(form.addends) == len(form.operands) == len(form.spread) == 1:
            return form.spread[0], float(normal.scale), float(normal.offset)
    return None


def _unknown(scope: Scope, formula: Formula, cuts: Cuts, reason: str) -> Banded:
    helper, width = refused(scope, formula, cuts, reason), 2 * len(cuts) + 1
    return Banded(tabulated([helper], range(width), width), frozenset(), False, True)


def refused(scope: Scope, formula: Formula, cuts: Cuts, reason: str) -> Helper:
    """A helper without a table, in place of a formula whose values cannot be spread."""
    text, domains = as_operand(formula_tree(scope, formula), "compare"), scope.names.domains
    refusal = f"`{shortened(text)}` {reason}"
    if not scope.names.is_finished:
        note(f"{refusal}, so a question that needs it is refused")
    recipe, states = Band(Form(text, ()), cuts, refusal=refusal), numbered(2 * len(cuts) + 1)
    reads = {node: domains[node].size for node in nodes_in([formula])}
    return scope.names.helper(_name(text, cuts) + " (refused)", recipe, states, reads)


def _name(text: str, cuts: Cuts) -> str:
    name = f"{text} against {', '.join(map(fraction_text, cuts))}"
    if len(name) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME - 12]} … {crc32(name.encode()):08x}"
    return name


def _banded(scope: Scope, formula: Formula, cuts: Cuts, skips: frozenset[str]) -> Banded:
    width, steps = 2 * len(cuts) + 1, Steps()
    if isinstance(formula, Call) and formula.function in ("min", "max", "abs"):
        operands, pick = formula.operands, np.minimum if formula.function == "min" else np.maximum
        if formula.function == "abs":
            operands += (Call("neg", operands, formula.at),)
        parts = [_banded(scope, operand, cuts, skips) for operand in operands]
        scope.names.function_cells.spend(len(parts) * width**2, formula.at)
        best, reached = steps.read(parts[0].function), parts[0].reached
        table = pick.outer(np.arange(width), np.arange(width))
        for part in parts[1:]:
            best = steps.add([best, steps.read(part.function)], table, width)
            reached = frozenset(table[np.ix_([*reached], [*part.reached])].ravel().tolist())
        if formula.function == "abs":
            reached = frozenset([x for x in reached if x >= 2 * sum(cut < 0 for cut in cuts)])
            reached -= {2 * cuts.index(Fraction(0))} if 0 in cuts else set()
        is_whole, is_shared = all(x.is_whole for x in parts), any(x.is_shared for x in parts)
        return Banded(steps.function(), reached, is_whole, is_shared)
    normal = _Normalised(scope, formula)
    form, scale, offset = normal.form, normal.scale, normal.offset
    is_whole = offset.denominator == 1 and _is_whole(form, scale)
    if not form.operands:
        band = sum((cut < offset) + (cut <= offset) for cut in cuts)
        return Banded(tabulated([], band, width), frozenset([band]), is_whole, False)
    own = tuple(sorted([(cut - offset) / scale for cut in cuts]))
    order = np.arange(width)[:: 1 if scale > 0 else -1]
    function, rows = shared(form, own)
    scope.names.function_cells.spend(sum(x.outputs.size for x in function.steps), formula.at)
    reached = frozenset(order[[band for row in rows for band in row]].tolist())
    if all(len(row) == 1 for row in rows):
        bands = order[[band for (band,) in rows]]
        return Banded(relabelled(function, bands, width), reached, is_whole, False)
    name = _name(form.text, own) + "".join([f" for {node}" for node in sorted(skips)])
    reads = {node: scope.names.domains[node].size for node in mentioned(function)}
    helper = scope.names.helper(name, Band(form, own, skips), numbered(width), reads)
    return Banded(tabulated([helper], order, width), reached, is_whole, True)


def _is_whole(form: Form, scale: Fraction) -> bool:
    """Whether `scale` times the form is, by the way that it is made."""

    def is_whole(tree: object) -> bool:
        if isinstance(tree, int):
            _, ends, holds_whole = form.operands[tree]
            return holds_whole or all(a == b and a.denominator == 1 for a, b in ends)
        if not isinstance(tree, tuple):
            return isinstance(tree, float) and tree.is_integer()
        if tree[0] == "^":
            return (
                is_whole(tree[1]) and type(tree[2]) is float and is_whole(tree[2]) and tree[2] > 0
            )
        if (entry := OPERATIONS.get(tree[0])) and entry.is_rounding:
            return True
        is_closed = entry.picks is not None if entry else tree[0] in ("+", "*")
        return is_closed and all(map(is_whole, tree[1:]))

    terms = [(weight, ("*", *operands)) for weight, operands in form.addends]
    if isinstance(form.tree, tuple):
        terms = [(Fraction(weight), tree) for _, weight, tree in form.tree[1:]]
    return all(float(weight * scale).is_integer() and is_whole(tree) for weight, tree in terms)


def spread_in(scope: Scope, formula: Formula) -> list[str]:
    """The nodes whose intervals it spreads, once for each mention."""
    domains = scope.names.domains
    values = [x for x in leaves([formula]) if isinstance(x, Value) and not x.is_midpoint]
    return [value.node for value in values if domains[value.node].is_spread]


def fraction_of(value: Decimal) -> Fraction:
    exact = meant_fraction(value)
    return Fraction(float(value)) if exact is None else exact


def fraction_text(value: Fraction) -> str:
    text = str(value)
    return text if len(text) < _LONGEST_NUMBER else full_text(Decimal(repr(float(value))))


def interval_operand(node: str, domain: Domain) -> Operand:
    ends = []
    for low, high in domain.ends:
        first, last = [fraction_of(end) if end.is_finite() else None for end in (low, high)]
        if first is None:
            first = Fraction(0) if last is None else last - 1
        ends.append((first, first + 1 if last is None else last))
    return Operand(node, tuple(ends), domain.is_whole)


def tree_of(scope: Scope, formula: Formula, operand: Callable[[Formula], int | None]) -> Tree:
    """`operand` gives the number of each part that is not to be taken apart."""
    if is_constant(formula):
        return float(scope.names.parameters.number(formula))
    if (number := operand(formula)) is not None:
        return number
    assert isinstance(formula, Chain | Call)
    parts = [tree_of(scope, part, operand) for part in formula.operands]
    if isinstance(formula, Call):
        return formula.function, *parts
    join, inverse = ("+", "neg") if formula.is_sum else ("*", "reciprocal")
    return join, *[x if s == join else (inverse, x) for s, x in zip(join + formula.signs, parts)]


class _Normalised:
    """The formula is `scale * form + offset`, so that rearranged ones have the same form."""

    def __init__(self, scope: Scope, formula: Formula) -> None:
        self.scope, self.is_rational = scope, True
        self.scale, self.offset = Fraction(1), Fraction(0)
        self._numbers: dict[str, int] = {}
        self._operands: list[Operand] = []
        weights: dict[str, Fraction] = {}
        self._terms: dict[str, list[tuple[str, Formula]]] = {}
        for summand in summands(formula):
            weight, factors = self._factors(summand)
            factors.sort(key=lambda pair: (bool(spread_in(scope, pair[1])), self._text(pair[1])))
            text = printed(self._weighted(Fraction(1), factors)) if factors else ""
            self._terms[text], weights[text] = factors, weights.get(text, 0) + weight
        self.offset = weights.pop("", self.offset)
        weights = {text: weights[text] for text in sorted(weights) if weights[text]}
        self.scale = next(iter(weights.values()), self.scale)
        self.form = self._form({text: weight / self.scale for text, weight in weights.items()})

    def _text(self, formula: Formula) -> str:
        return as_operand(formula_tree(self.scope, formula), "compare")

    def _weighted(self, weight: Fraction, factors: list[tuple[str, Formula]]) -> Expression:
        parts = [formula_tree(self.scope, factor) for _, factor in factors]
        signs = [sign for sign, _ in factors]
        if weight == 1 and signs[0] == "*":
            return trees.joined(parts, signs[1:])
        return trees.joined([trees.numeral(fraction_text(weight)), *parts], signs)

    def _constant(self, value: Decimal) -> Fraction:
        self.is_rational &= meant_fraction(value) is not None
        return fraction_of(value)

    def _factors(self, term: Formula) -> tuple[Fraction, list[tuple[str, Formula]]]:
        """A product's constant, and its other factors with their signs."""
        if is_constant(term):
            return self._constant(self.scope.names.parameters.number(term)), []
        if isinstance(term, Call) and term.function == "neg":
            weight, factors = self._factors(term.operands[0])
            return -weight, factors
        if not isinstance(term, Chain) or term.is_sum:
            return Fraction(1), [("*", term)]
        weight, factors = Fraction(1), []
        for sign, operand in zip("*" + term.signs, term.operands):
            own, more = self._factors(operand)
            if sign == "/" and not own:
                raise ZeroDivisionError
            weight = weight * own if sign == "*" else weight / own
            factors += [("*" if inner == sign else "/", factor) for inner, factor in more]
        return weight, factors

    def _form(self, weights: dict[str, Fraction]) -> Form:
        scope, terms = self.scope, [self._terms[text] for text in weights]
        parts = list(map(self._weighted, map(abs, weights.values()), terms))
        signs = ["-" if weight < 0 else "+" for weight in weights.values()]  # the first weight is 1
        text = as_operand(trees.joined(parts, signs[1:]), "compare") if parts else ""
        spread = [node for term in terms for _, x in term for node in spread_in(scope, x)]
        if len(set(spread)) < len(spread) or not all(map(self._is_linear, terms)):
            branches = [tree_of(scope, _product(term), self._operand) for term in terms]
            tree = ("+", *[("*", float(w), x) for w, x in zip(weights.values(), branches)])
            return Form(text, tuple(self._operands), tree=tree)
        addends = []
        for weight, term in zip(weights.values(), terms):
            groups = [term[:-1], term[-1:]] if spread_in(scope, term[-1][1]) else [term]
            numbers = [self._operand(_product(group)) for group in groups if group]
            addends.append(Addend(weight, tuple([n for n in numbers if n is not None])))
        return Form(text, tuple(self._operands), tuple(addends), is_rational=self.is_rational)

    def _is_linear(self, term: list[tuple[str, Formula]]) -> bool:
        spreading = [(sign, x) for sign, x in term if spread_in(self.scope, x)]
        return len(spreading) < 2 and all(s == "*" and isinstance(x, Value) for s, x in spreading)

    def _operand(self, formula: Formula) -> int | None:
        spread = spread_in(self.scope, formula)
        if spread and not isinstance(formula, Value):
            return None
        if (text := self._text(formula)) not in self._numbers:
            if spread:
                operand = interval_operand(spread[0], self.scope.names.domains[spread[0]])
            else:
                function, domain = FunctionBuilder(self.scope, formula).by_value()
                self.is_rational &= domain.is_exact
                values = [fraction_of(value) for value in domain.marks or ()]
                operand = Operand(function, tuple(zip(values, values)))
            self._numbers[text] = len(self._operands)
            self._operands.append(operand)
        return self._numbers[text]


def _product(factors: list[tuple[str, Formula]]) -> Formula:
    signs, operands = zip(*factors)
    if signs == ("*",):
        return factors[0][1]
    return Chain((Number(Decimal(1), at := operands[0].at), *operands), "".join(signs), at)
