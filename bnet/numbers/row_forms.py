"""The forms of a written row. Each is one class that resolves, checks and evaluates itself.

A new form that is written as a call, like `weights(...)`, is one more subclass of `RowForm`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

from bnet.diagnostics import listing
from bnet.model import ROW_TOLERANCE, Array, In, Intervals, state_number
from bnet.numbers import distributions
from bnet.numbers.arithmetic import DECIMALS, Arithmetic, accurately, evaluate
from bnet.numbers.decimals import LARGEST, ONE, ZERO, Irrational, as_fraction, out_of_range
from bnet.numbers.distributions import COMPOUND, FAMILIES, NUMBER, ROLES, is_count
from bnet.numbers.domains import Domain
from bnet.numbers.formulas import Formula, Indicator, Leaf, Number, Value, Word
from bnet.numbers.linear import linear_terms, stateless_in
from bnet.numbers.parameters import Parameters
from bnet.numerals import counted
from bnet.syntax.source import Fault, Site, decimal_commas
from bnet.syntax.tree import Expression, called, name_of, parts

if TYPE_CHECKING:
    from fractions import Fraction

T = TypeVar("T")
Lookup: TypeAlias = Callable[[Leaf], Decimal]
Cells: TypeAlias = tuple[Expression, ...]
Resolve: TypeAlias = Callable[[Iterable[Expression]], tuple[Formula, ...]]

_NORMAL = "write `normal(0, sd: 2)` or `normal(0, variance: 4)`"
_SMALLEST = Decimal("4.9e-324")
_TOLERANCE = Decimal(repr(ROW_TOLERANCE))
_FLOAT_NOISE = Decimal("1e-10")  # of a row that a program wrote, as in 0.30000000000000004
_FAINTEST, _WIDEST = 1e-300, 1e300  # a variance's range
_WHOLE_IN_COMPOUND = ("count's value", "count's n", "severity's n")


class Row(NamedTuple):
    """A written row, after its labels."""

    shape: RowForm
    cells: tuple[Formula, ...]
    at: Site
    worth: Formula | None = None


class Owner(NamedTuple):
    """The node that a row belongs to."""

    name: str
    domain: Domain
    inputs: Sequence[str]  # its Gaussian parents
    domains: Mapping[str, Domain]  # of all nodes


class RowForm:
    """What every form does, in the order in which a row meets it."""

    calls: ClassVar[tuple[str, ...]] = ()  # the functions that it is written as
    takes_lists = False  # whether a list of parameters, in place of a cell, stands for its items

    @classmethod
    def resolved(cls, cells: Cells, at: Site, formulas: Resolve) -> Row:
        """The row that these cells of the syntax tree stand for."""
        raise NotImplementedError

    def with_items(self, row: Row, cells: list[list[Formula]]) -> Row:
        """The ground row, from the items of each cell. There is one, unless it `takes_lists`."""
        return row._replace(cells=tuple([item for items in cells for item in items]))

    def fitted(self, row: Row, node: Owner) -> Row:
        """The ground row as its node needs it, or a fault if it does not suit that node."""
        return row

    def structural(self, row: Row) -> list[Formula]:
        """The cells that cannot vary smoothly."""
        return []

    def numbers(self, row: Row, cells: list[Any], size: int, arithmetic: Any) -> list[Any]:
        """The row's numbers from its cells' values, in any arithmetic."""
        return cells

    def checked(
        self, row: Row, values: list[Decimal], parameters: Parameters, lookup: Lookup
    ) -> list[Decimal]:
        """Its numbers in decimal again, or a fault."""
        _check_range(row.cells, values)
        return values

    def is_sound(self, row: Row, numbers: Array) -> Any:
        """Where rows of floats, along a last axis, would surely pass `checked`."""
        return np.True_


def form_of(cells: Cells) -> type[RowForm]:
    """That of a row of a node with states."""
    if len(cells) > 1:
        return Probabilities
    if cells[0].type == "UNIFORM":
        return Uniform
    return CALLS.get(called(cells[0]) or "", Probabilities)


def row_values(
    row: Row, size: int, arithmetic: Arithmetic[T], lookup: Callable[[Leaf], T]
) -> list[T]:
    """The row's numbers, for a node with `size` states; for a named distribution, its arguments."""
    cells = [evaluate(cell, arithmetic, lookup) for cell in row.cells]
    return row.shape.numbers(row, cells, size, arithmetic)


def checked_values(row: Row, size: int, parameters: Parameters, lookup: Lookup) -> list[float]:
    """`row_values` in decimal, or a fault."""
    values = accurately(lambda decimals: row_values(row, size, decimals, lookup))
    return list(map(float, row.shape.checked(row, values, parameters, lookup)))


def normalised(row: Row, values: list[Any]) -> list[Any]:
    """Written probabilities need only nearly add up to 1, and a `Table` divides them likewise."""
    if not (isinstance(row.shape, Probabilities) and row.shape.rest is None):
        return values
    total = sum(values[1:], values[0])
    return [value / total for value in values]


class Probabilities(RowForm):
    takes_lists = True

    def __init__(self, rest: int | None) -> None:
        self.rest = rest  # the place of `rest`, which has no cell

    @classmethod
    def resolved(cls, cells: Cells, at: Site, formulas: Resolve) -> Row:
        rests = [place for place, cell in enumerate(cells) if cell.type == "REST"]
        if len(rests) > 1:
            raise Fault("rest", "a row can hold `rest` only once", cells[rests[1]])
        others = formulas([cell for cell in cells if cell.type != "REST"])
        return Row(cls(rests[0] if rests else None), others, at)

    def with_items(self, row: Row, cells: list[list[Formula]]) -> Row:
        if self.rest and (place := sum(map(len, cells[: self.rest]))) != self.rest:
            row = row._replace(shape=Probabilities(place))
        return super().with_items(row, cells)

    def fitted(self, row: Row, node: Owner) -> Row:
        count = len(row.cells) + (self.rest is not None)
        if count == 1 < node.domain.size and row.cells and type(row.cells[0]) is Value:
            return row._replace(cells=_copying(row.cells[0], node))
        lacks_rest = self.rest is None and count == node.domain.size - 1
        hint = "`rest` stands for what is left" if lacks_rest else None
        return _one_for_each_state(row, count, "cell", node.domain.size, hint)

    def numbers(self, row: Row, cells: list[Any], size: int, arithmetic: Any) -> list[Any]:
        if self.rest is not None:
            cells.insert(self.rest, arithmetic.number(ONE) - sum(cells, arithmetic.number(ZERO)))
        return cells

    def checked(
        self, row: Row, values: list[Decimal], parameters: Parameters, lookup: Lookup
    ) -> list[Decimal]:
        cells: list[Formula | None] = list(row.cells)
        if self.rest is not None:
            cells.insert(self.rest, None)
        _check_held(row, cells, values, parameters, lookup)
        return _probabilities(row, cells, values)

    def is_sound(self, row: Row, numbers: Array) -> Any:
        return _are_probabilities(numbers)


class Uniform(RowForm):
    @classmethod
    def resolved(cls, cells: Cells, at: Site, formulas: Resolve) -> Row:
        return Row(cls(), (), at)

    def numbers(self, row: Row, cells: list[Any], size: int, arithmetic: Any) -> list[Any]:
        return [arithmetic.number(ONE) / arithmetic.number(Decimal(size))] * size


class Amount(RowForm):
    """The one cell is a utility."""

    @classmethod
    def resolved(cls, cells: Cells, at: Site, formulas: Resolve) -> Row:
        if len(cells) > 1:
            fault = Fault("row-length", "a utility's row holds one number", at)
            raise next(decimal_commas(at.source, at), fault)
        return Row(cls(), formulas(cells), at)


class Normal(RowForm):
    """A Gaussian node's row. Once fitted: an intercept, a weight for each input, and the spread."""

    def __init__(self, spread: str) -> None:
        self.spread = spread  # its label

    @classmethod
    def resolved(cls, cells: Cells, at: Site, formulas: Resolve) -> Row:
        if len(cells) > 1 or called(cells[0]) != "normal":
            raise Fault("normal", "each row of a Gaussian node is one normal", cells[0], _NORMAL)
        labels, arguments = _labelled(cells[0], at)
        return Row(cls(labels[1]), formulas(arguments), at)

    def fitted(self, row: Row, node: Owner) -> Row:
        mean, spread = row.cells
        for name in stateless_in(spread, node.domains):
            message = f"the spread cannot depend on the Gaussian node `{name}`"
            raise Fault("nonlinear", message, spread.at, "only the mean can, and linearly")
        terms, zero = linear_terms(mean, node.domains), Number(ZERO, row.at)
        weights = [terms.get(name, zero) for name in (None, *node.inputs)]
        return row._replace(cells=(*weights, spread))

    def numbers(self, row: Row, cells: list[Any], size: int, arithmetic: Any) -> list[Any]:
        if self.spread == "sd":
            cells[-1] *= arithmetic.call("abs", cells[-1])  # a negative one must stay a fault
        return cells

    def checked(
        self, row: Row, values: list[Decimal], parameters: Parameters, lookup: Lookup
    ) -> list[Decimal]:
        *weights, variance = values
        is_noiseless, cell = self._is_noiseless(row), row.cells[-1]
        if variance <= 0 and not is_noiseless:
            width = float(variance and evaluate(cell, DECIMALS, lookup))
            hint = None if variance else "for no noise, write `variance: 0`, or `node Y = 2 * X`"
            raise Fault("spread", f"`{self.spread}` is above 0, not {width:.10g}", cell.at, hint)
        is_held = is_noiseless or _FAINTEST <= variance <= _WIDEST
        if not is_held or max(map(abs, weights)) > _WIDEST:
            message = "a variance is from 1e-300 to 1e300, and a mean below that"
            raise Fault("spread", message, row.at)
        return values

    def is_sound(self, row: Row, numbers: Array) -> Any:
        variance = numbers[..., -1]
        return (variance > _FAINTEST) | ((variance == 0) & self._is_noiseless(row))

    def _is_noiseless(self, row: Row) -> bool:
        """Only a written `variance: 0` says so: any other spread of 0 is more likely a slip."""
        cell = row.cells[-1]
        return self.spread == "variance" and type(cell) is Number and not cell.value


class Named(RowForm):
    """A named distribution. Its numbers are its arguments, and `log_rows` gives their rows."""

    calls = (*FAMILIES, COMPOUND)

    def __init__(self, family: str, labels: tuple[str, ...], is_truncated: bool = False) -> None:
        self.family, self.labels, self.is_truncated = family, labels, is_truncated
        self.name = family.split()[0]  # as it is called

    @classmethod
    def resolved(cls, cells: Cells, at: Site, formulas: Resolve) -> Row:
        family, labels, arguments = _distribution(cells[0], at)
        return Row(cls(family, labels), formulas(arguments), at)

    def fitted(self, row: Row, node: Owner) -> Row:
        family, name, domain, hint = self.name, node.name, node.domain, None
        if isinstance(domain.scale, Intervals):
            if not domain.is_whole or is_count(self.family):
                return row
            kind = "has a severity that is no count" if family == COMPOUND else "is continuous"
            message = f"`{family}` {kind}, and `{name}` holds only whole numbers"
            hint = "remove `whole`"
        elif domain.values is None:
            message = f"`{family}` shares its mass among numbers, and the states of `{name}` are "
            message += "names"
            hint = "give them intervals, as in `(low = 0..40, high = 40..inf)`"
            hint += "; or remove the list, for a Gaussian node" if family == "normal" else ""
        elif len(set(domain.values)) < domain.size:
            message = (
                f"`{family}` cannot tell apart two states of `{name}` that have the same value"
            )
        else:
            return row
        raise Fault("not-numeric", message, row.at, hint)

    def numbers(self, row: Row, cells: list[Any], size: int, arithmetic: Any) -> list[Any]:
        if self.name != COMPOUND and (chance := FAMILIES[self.family].chance):
            cells.append(arithmetic.number(ONE) - cells[self.labels.index(chance)])
        return cells

    def checked(
        self, row: Row, values: list[Decimal], parameters: Parameters, lookup: Lookup
    ) -> list[Decimal]:
        _check_range(row.cells, values)
        for cell, value in zip(row.cells, values):
            if value and not float(value):
                raise out_of_range(cell.at)
        arguments = self.arguments(np.array(values, float))
        for label, wanted, holds in distributions.requirements(self.family, arguments):
            if not holds:
                message = (
                    f"in `{self.name}`, {_spoken(label)} is {wanted}, not {arguments[label]:.10g}"
                )
                raise Fault("arguments", message, row.cells[self.labels.index(label)].at)
        return values

    def is_sound(self, row: Row, numbers: Array) -> Any:
        met = distributions.requirements(self.family, self.arguments(numbers))
        return np.logical_and.reduce([holds for _, _, holds in met])

    def structural(self, row: Row) -> list[Formula]:
        whole = _WHOLE_IN_COMPOUND if self.name == COMPOUND else FAMILIES[self.family].structural
        return [cell for label, cell in zip(self.labels, row.cells) if label in whole]

    def arguments(self, numbers: Array) -> dict[str, Array]:
        """By label, from its numbers along a last axis."""
        return dict(zip((*self.labels, distributions.COMPLEMENT), np.moveaxis(numbers, -1, 0)))

    @np.errstate(all="ignore")
    def log_rows(self, numbers: Array, domain: Domain) -> tuple[Array, Array, Any]:
        """The rows for these numbers, the mass outside the states, and where that will do."""
        logs = self._log_masses(self.arguments(numbers), domain)
        peak = logs.max(-1, keepdims=True)
        inside = peak + np.log(np.exp(logs - peak).sum(-1, keepdims=True))
        outside = np.where(np.isfinite(inside), -np.expm1(inside), 1)[..., 0]
        is_covered = np.isfinite(inside[..., 0]) & (self.is_truncated | (outside <= ROW_TOLERANCE))
        return logs - inside, outside, is_covered

    def _log_masses(self, arguments: dict[str, Array], domain: Domain) -> Array:
        if isinstance(domain.scale, Intervals):
            edges = distributions.edges_for(self.family, domain.scale)
            return distributions.log_masses(self.family, arguments, edges)
        points = domain.bounded.value
        if is_count(self.family):
            return distributions.log_counts(self.family, arguments, points)
        # Each state takes the mass that is nearer to it than to the others.
        order = np.argsort(points)
        rising = points[order]
        edges = np.concatenate([rising[:1], rising[:-1] / 2 + rising[1:] / 2, rising[-1:]])
        edges = distributions.edges_for(self.family, Intervals(tuple(edges)))
        return distributions.log_masses(self.family, arguments, edges)[..., np.argsort(order)]

    def uncovered(self, row: Row, outside: float) -> Fault:
        """The fault where `log_rows` finds too much of the mass outside."""
        name = self.name
        if self.is_truncated:
            return Fault("outside", f"this `{name}` has no mass in the node's states", row.at)
        message = f"this `{name}` has {outside:.4g} of its mass outside the node's states"
        hint = f"write `truncated({name}(...))` to leave it out on purpose"
        return Fault("outside", message, row.at, f"add states to cover it, or {hint}")

    def fractions(self, row: Row, numbers: list[Fraction], domain: Domain) -> list[Fraction]:
        """The row for these numbers, exactly."""
        counts: list[tuple[Any, Any]]  # by state, the first and the last
        if isinstance(domain.scale, Intervals):
            edges = domain.scale.count_edges()
            counts = list(zip(edges[:-1] + 0.5, edges[1:] - 0.5))
        else:
            counts = [(math.ceil(x), math.floor(x)) for x in domain.bounded.value]
        counts = [(int(max(a, 0)), b if b == math.inf else int(b)) for a, b in counts]
        try:
            if self.name == COMPOUND or not (mass := FAMILIES[self.family].fraction):
                raise Irrational
            masses = [mass(a, b, *numbers) if a <= b else as_fraction(0) for a, b in counts]
        except Irrational:
            raise Fault("irrational", f"{row.at.quote} does not give fractions", row.at) from None
        total = sum(masses)
        return [own / total for own in masses]


class Weights(RowForm):
    """The cells are divided by their sum."""

    calls, takes_lists = ("weights",), True

    @classmethod
    def resolved(cls, cells: Cells, at: Site, formulas: Resolve) -> Row:
        return Row(cls(), formulas(parts(cells[0], "call")), at)

    def fitted(self, row: Row, node: Owner) -> Row:
        return _one_for_each_state(row, len(row.cells), "weight", node.domain.size)

    def numbers(self, row: Row, cells: list[Any], size: int, arithmetic: Any) -> list[Any]:
        total = arithmetic.call("abs", sum(cells, arithmetic.number(ZERO)))
        try:
            return [cell / total for cell in cells]
        except ArithmeticError:
            raise Fault("row-sum", "these weights add up to 0", row.at) from None

    def checked(
        self, row: Row, values: list[Decimal], parameters: Parameters, lookup: Lookup
    ) -> list[Decimal]:
        _check_held(row, row.cells, values, parameters, lookup)
        for cell, value in zip(row.cells, values):
            if value < 0:
                raise Fault("probability", "a weight is 0 or more", cell.at)
        return _probabilities(row, row.cells, values)

    def is_sound(self, row: Row, numbers: Array) -> Any:
        return _are_probabilities(numbers)


class Truncated(RowForm):
    """It resolves to a `Named` that leaves out the mass outside the states."""

    calls = ("truncated",)

    @classmethod
    def resolved(cls, cells: Cells, at: Site, formulas: Resolve) -> Row:
        inner = parts(cells[0], "call")
        if len(inner) != 1 or called(inner[0]) not in Named.calls:
            hint = "the states set the limits; write `truncated(normal(50, sd: 15))`"
            raise Fault("arguments", "`truncated` takes one named distribution", at, hint)
        family, labels, arguments = _distribution(inner[0], at.source.site(inner[0]))
        return Row(Named(family, labels, is_truncated=True), formulas(arguments), at)


CALLS = {name: form for form in RowForm.__subclasses__() for name in form.calls}


def _distribution(call: Expression, at: Site) -> tuple[str, tuple[str, ...], list[Expression]]:
    """Its name, its labels and its arguments. A compound has those of both its parts."""
    if (name := called(call) or "") != COMPOUND:
        return name, *_labelled(call, at)
    hint = "write `compound(poisson(40), lognormal(median: 50, sigma: 1.2))`"
    if len(written := parts(call, "call")) != 2 or any(x.type == "labelled" for x in written):
        raise Fault("arguments", "`compound` takes a count, then a severity", at, hint)
    labels, arguments = list[str](), list[Expression]()
    for role, part in zip(ROLES, written):
        family, place = called(part) or "", at.source.site(part)
        fits = [x for x in FAMILIES if (is_count(x) if role == ROLES[0] else x != "normal")]
        if family in CALLS and family not in fits:
            message = f"the {role} of a `compound` cannot be `{family}`"
            message += ", which may be negative" * (family == "normal")
            raise Fault(
                "arguments", message, place, f"write a number, or one of {listing(fits, 9)}"
            )
        own, cells = _labelled(part, place) if family in fits else ((NUMBER,), [part])
        name += f" {family if family in fits else NUMBER}"
        labels, arguments = labels + [f"{role}'s {label}" for label in own], arguments + cells
    return name, tuple(labels), arguments


def _spoken(label: str) -> str:
    owner, _, own = label.rpartition(" ")
    return (
        f"`{own}`"
        if not owner
        else f"the {owner[:-2]}"
        if own == NUMBER
        else f"the {owner} `{own}`"
    )


def _labelled(call: Expression, at: Site) -> tuple[tuple[str, ...], list[Expression]]:
    """The labels of a named distribution's arguments, and those arguments in that order."""
    name = called(call) or ""
    pairs = [parts(argument, "labelled") for argument in parts(call, "call")]
    unlabelled = [pair[0] for pair in pairs if len(pair) == 1]
    labels = [name_of(pair[0]) or "" for pair in pairs if len(pair) == 2]
    if form := distributions.form_for(name, len(unlabelled), labels):
        by_label = dict(zip(labels, [pair[1] for pair in pairs if len(pair) == 2]))
        return form.labels, unlabelled + [by_label[x] for x in form.labels[len(unlabelled) :]]
    message, count = f"these are not the arguments of `{name}`", len(FAMILIES[name].forms[0].labels)
    if len(unlabelled) == len(pairs) == count:
        message = f"books disagree on the arguments of `{name}`, so they need labels"
    fault = Fault("arguments", message, at, f"write {FAMILIES[name].example}")
    if name == "normal":
        message = "a normal takes its mean, then its spread labelled `sd:` or `variance:`"
        fault = Fault("normal", message, at, _NORMAL)
    raise next(decimal_commas(at.source, at), fault) if len(pairs) > count else fault


def _copying(parent: Value, node: Owner) -> tuple[Formula, ...]:
    """The cells of a row that takes the state of the same name as its parent's."""
    own, theirs, at = node.domain, node.domains[parent.node], parent.at
    message, hint = f"`{node.name}` cannot copy `{parent.node}`", own.described(node.name)
    if not theirs.size:
        raise Fault("copy", f"{message}, which is Gaussian and has no states", at)
    if own.is_whole != theirs.is_whole and own.ends and theirs.ends:
        hint = "write `whole` before the intervals of both"
        raise Fault("copy", f"{message}, since only one holds whole numbers", at, hint)
    sources = [list[int]() for _ in own.states]
    for number, state in enumerate(theirs.states):
        if (place := own.place(Word(state, state_number(state) is None, at))) is None:
            raise Fault("copy", f"{message}, since it has no state `{state}`", at, hint)
        if own.ends and theirs.ends and own.ends[place] != theirs.ends[number]:
            raise Fault("copy", f"{message}, since their intervals `{state}` differ", at)
        sources[place].append(number)
    events = [In(parent.node, frozenset(states)) for states in sources]
    return tuple([Indicator(event, at) if event.states else Number(ZERO, at) for event in events])


def _one_for_each_state(row: Row, count: int, noun: str, size: int, hint: str | None = None) -> Row:
    if count == size:
        return row
    message = f"this row has {counted(count, noun)} for {counted(size, 'state')}"
    fault = Fault("row-length", message, row.at, hint)
    raise or_decimal_comma(fault, row) if count > size else fault


def _check_range(cells: Sequence[Formula | None], values: list[Decimal]) -> None:
    for cell, value in zip(cells, values):
        if cell and not -LARGEST <= value <= LARGEST:
            raise out_of_range(cell.at)


def _check_held(
    row: Row,
    cells: Sequence[Formula | None],
    values: list[Decimal],
    parameters: Parameters,
    lookup: Lookup,
) -> None:
    """That each probability is in range, and that no 0 among them stands for a lost term."""
    _check_range(cells, values)
    is_lost = any(not value and type(cell) is not Number for cell, value in zip(cells, values))
    if is_lost and (at := parameters.swallowing(row.cells, lookup)):
        message = f"{at.quote} leaves a probability that is too small to be held"
        raise Fault("probability", message, at, "a probability is 0, or at least 5e-324")


def _are_probabilities(numbers: Array) -> Any:
    return (numbers >= 0).all(-1) & (abs(numbers.sum(-1) - 1) < ROW_TOLERANCE / 2)


def _probabilities(
    row: Row, cells: Sequence[Formula | None], values: list[Decimal]
) -> list[Decimal]:
    """A cell of None is `rest`."""
    for place, (cell, value) in enumerate(zip(cells, values)):
        if cell is None and -_TOLERANCE <= value < 0:
            values[place] = ZERO
        elif cell and not 0 <= value <= 1 + _TOLERANCE:
            is_percentage = 2 <= value <= 100 and value == round(value)
            is_written = type(cell) is Number and cell.text
            hint = f"for a percentage, write `{value}%`" if is_written and is_percentage else None
            message = f"a probability is from 0 to 1, not {float(value):.10g}"
            raise or_decimal_comma(Fault("probability", message, cell.at, hint), row)
        elif 0 < value < _SMALLEST:
            message = f"this probability is {value:.3g}, which is too small to be held"
            raise Fault("probability", message, cell.at if cell else row.at)
    if (left := min(values)) < 0:
        message = f"the other cells add up to {float(1 - left):.10g}, leaving `rest` below 0"
        raise Fault("row-sum", message, row.at)
    error = abs((total := sum(values, ZERO)) - 1)
    if _TOLERANCE < error <= _TOLERANCE + _FLOAT_NOISE:
        return [value / total for value in values]
    if error > _TOLERANCE:
        rounded = error < 0.011 and len(set(values)) == 1
        hint = "write `rest` for one of the cells"
        hint = f"write `1/{len(cells)}` for each cell, or `uniform`" if rounded else hint
        raise Fault("row-sum", f"this row adds up to {float(total):.10g}, not 1", row.at, hint)
    return values


def or_decimal_comma(fault: Fault, row: Row) -> Fault:
    """A decimal comma in the row is the likelier cause of the fault."""
    for comma in decimal_commas(row.at.source, row.at):
        comma.place = row.at.source.site(comma.place)
        return comma
    return fault
