"""Exact derivatives of a posterior by the named parameters and by every table entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any, NamedTuple, Unpack, overload

import numpy as np

from bnet.analysis.records import Records
from bnet.analysis.target import Subject, Target, subject
from bnet.errors import QueryError
from bnet.formats.bn_writer import event_text
from bnet.inference import Given, Options, Scenario
from bnet.inference.clashes import impossible
from bnet.inference.events import event_findings, split_probability
from bnet.inference.gradients import log_gradients
from bnet.model import Array, In, Network, NoisyMax, Not, Table, atoms
from bnet.model.repeats import range_name, tied_groups


class Derivative(NamedTuple):
    parameter: str  # a name, or an entry such as `P(Test=positive | Condition=absent)`
    value: float
    derivative: float


class _Entries:
    """All the numbers of a network's tables and noisy gates, end to end."""

    def __init__(self, network: Network) -> None:
        self.network, nodes = network, network.nodes
        groups = [(names, nodes[names[0]].distribution) for names in tied_groups(network)]
        tables = [(n, d.rows) for n, d in groups if isinstance(d, Table | NoisyMax)]
        tables = [(names, rows) for names, rows in tables if rows.shape[1] > 1]
        self.groups = [names for names, _ in tables]
        self.values = np.concatenate([np.zeros(0), *[rows.ravel() for _, rows in tables]])
        self.starts = np.cumsum([0, *[rows.size for _, rows in tables]]).tolist()
        self.places = {
            n: slice(*self.starts[i : i + 2]) for i, g in enumerate(self.groups) for n in g
        }
        counts, widths = np.array([rows.shape for _, rows in tables], int).reshape(-1, 2).T
        self.widths = np.repeat(widths, counts)  # by row
        self.row_starts = self.widths.cumsum() - self.widths
        self.row = np.repeat(np.arange(len(self.widths)), self.widths)  # by entry
        self.largest = np.lexsort((self.values, self.row))[self.row_starts + self.widths - 1]
        self.others = 1 - self.values
        self.others[self.largest] = self._row_sums(np.where(self._is_largest(), 0, self.values))

    def _is_largest(self) -> Any:
        return self.largest[self.row] == np.arange(len(self.row))

    def _row_sums(self, numbers: Array) -> Any:
        return np.bincount(self.row, numbers, len(self.widths))

    def flattened(self, gradients: dict[str, Array]) -> Array:
        flat = np.zeros(len(self.values))
        for name, gradient in gradients.items():
            if name in self.places:
                flat[self.places[name]] += gradient.ravel()
        return flat

    def along_rows(self, gradient: Array) -> Any:
        """The slope as one entry rises and the rest of its row falls in proportion.

        If the rest is all zeros, it changes evenly.
        """
        # Measuring from the largest entry keeps the small ones from being lost in the sums.
        gradient = gradient - gradient[self.largest][self.row]
        weighted = gradient * self.values
        evenly = self._row_sums(gradient)[self.row] / (self.widths - 1)[self.row]
        rest = self._row_sums(weighted)[self.row] - weighted
        return gradient - np.divide(rest, self.others, out=evenly, where=self.others > 0)

    def name(self, entry: int) -> str:
        group = int(np.searchsorted(self.starts, entry, side="right")) - 1
        nodes = self.network.nodes
        first, last = nodes[self.groups[group][0]], nodes[self.groups[group][-1]]
        row, state = divmod(entry - self.starts[group], len(first.states))
        conditions = []
        if isinstance(gate := first.distribution, NoisyMax):
            cause = event_text(self.network, gate.causes[row]) if gate.causes[row:] else "the leak"
            conditions.append(f"{cause} alone")
        else:
            for parents in reversed(list(zip(first.parents, last.parents))):
                row, place = divmod(row, len(states := nodes[parents[0]].states))
                conditions.insert(0, f"{range_name(parents)}={states[place]}")
        given = f" | {', '.join(conditions)}" if conditions else ""
        return f"P({range_name(self.groups[group])}={first.states[state]}{given})"

    def is_mirror(self, entry: int) -> bool:
        """The second of two entries only repeats the first, with the other sign."""
        row = self.row[entry]
        return bool(self.widths[row] == 2 and entry > self.row_starts[row])


class Ranking(Sequence[Derivative]):
    """Derivatives by falling size. Entries are only named when they are looked at."""

    def __init__(self, named: list[Derivative], entries: _Entries, slopes: Array, cut: Any) -> None:
        self._named, self._entries, self._slopes = named, entries, slopes
        sizes = np.abs(np.concatenate([[entry.derivative for entry in named], slopes]))
        # Sizes that differ by rounding alone keep their order: parameters first.
        order = np.argsort(-(sizes.view(np.int64) >> 20), kind="stable") - len(named)
        self._order = order[np.isin(order, cut, invert=True)] if len(cut) else order

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, rank: int) -> Derivative: ...
    @overload
    def __getitem__(self, rank: slice) -> list[Derivative]: ...
    def __getitem__(self, rank: int | slice) -> Derivative | list[Derivative]:
        if isinstance(rank, slice):
            return [self[each] for each in range(len(self))[rank]]
        if (entry := int(self._order[rank])) < 0:
            return self._named[entry]
        numbers = self._entries.values[entry], self._slopes[entry] + 0.0
        return Derivative(self._entries.name(entry), *map(float, numbers))

    def without_mirrors(self) -> Iterator[Derivative]:
        for rank, entry in enumerate(self._order):
            if entry < 0 or not self._entries.is_mirror(entry):
                yield self[rank]


@dataclass(frozen=True)
class Sensitivities(Records):
    target: str
    probability: float
    derivatives: Ranking
    refused: dict[str, str]  # by parameter, why it has no exact derivative

    def records(self) -> Ranking:
        return self.derivatives

    def leading(self, count: int) -> list[Derivative]:
        """The largest that are not 0, with one entry for each row of two."""
        moving = takewhile(lambda entry: entry.derivative, self.derivatives.without_mirrors())
        return list(islice(moving, count))


def sensitivity(
    network: Network, target: Target, given: Given = None, **options: Unpack[Options]
) -> Sensitivities:
    """How fast the target's probability moves with each number in the model."""
    label, event, case = about = subject(network, target, given, **options)
    if not all(isinstance(atom, In) for atom in atoms(event)):
        raise QueryError("exact derivatives need a target on nodes with states, not a Gaussian")
    probability, terms = _gradient_terms(about)
    forced = {action.node for action in case.interventions}
    terms = [(w, {n: g for n, g in found.items() if n not in forced}) for w, found in terms]
    entries = network.derived(_Entries)
    flat = [weight * entries.flattened(gradients) for weight, gradients in terms]
    gradient, scale = flat[0] + flat[1], np.abs(flat[0]) + np.abs(flat[1])
    # Where the two terms agree to rounding, the entry has no bearing on the target.
    gradient[np.abs(gradient) < 1e-14 * scale] = 0
    named, refused = _parameters(network, case, terms)
    if not np.isfinite(gradient).all():
        raise QueryError("some of these derivatives are beyond the range of floating point")
    spans = [entries.places[g[0]] for g in entries.groups if forced and forced.issuperset(g)]
    cut = [entry for span in spans for entry in range(span.start, span.stop)]
    return Sensitivities(
        label, probability, Ranking(named, entries, entries.along_rows(gradient), cut), refused
    )


Terms = list[tuple[float, dict[str, Array]]]


def _gradient_terms(about: Subject) -> tuple[float, Terms]:
    """The probability, and two gradients whose weighted sum is its own."""
    _, event, case = about
    holds, fails = (
        log_gradients(case.adding(*event_findings(case.network, [("", side)])))
        for side in (event, _opposite(case, event))
    )
    if holds and fails:
        logs = np.array([holds[0], fails[0]])
        probability = split_probability(logs)
        spread = probability * split_probability(logs[::-1])
        return probability, [(spread, holds[1]), (-spread, fails[1])]
    # A certain target can still be moved, by an entry that is 0.
    whole, certain = log_gradients(case), holds or fails
    if not (whole and certain):
        raise impossible(case)
    sign = 1.0 if holds else -1.0
    return float(bool(holds)), [(sign, certain[1]), (-sign, whole[1])]


def _opposite(case: Scenario, event: Any) -> Any:
    if not isinstance(event, In):
        return Not(event)
    return In(
        event.node, frozenset(range(len(case.network.nodes[event.node].states))) - event.states
    )


def _parameters(
    network: Network, case: Scenario, terms: Terms
) -> tuple[list[Derivative], dict[str, str]]:
    named, refused = [], {}
    for name, value in network.parameters.items() if network.recipe else ():
        assert network.recipe
        if name in network.recipe.structural:
            refused[name] = "it sets a range, an index or an event"
            continue
        try:
            tangents = network.recipe.tangents(name)
        except QueryError as error:
            refused[name] = error.diagnostics[0].message
            continue
        if case.measured and any(network.nodes[node].is_gaussian for node in tangents):
            refused[name] = "it moves a Gaussian node; `sweep` shows its effect"
            continue
        slope = sum(
            weight * float(np.vdot(gradients[node], tangent))
            for node, tangent in tangents.items()
            for weight, gradients in terms
            if node in gradients
        )
        named.append(Derivative(name, value, slope + 0.0))
    return named, refused
