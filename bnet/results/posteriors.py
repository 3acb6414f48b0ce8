"""What `query` and `joint` return, and how they read."""

from bisect import bisect
from collections.abc import ItemsView, Iterator, Mapping, Sequence, ValuesView
from itertools import accumulate, pairwise, product
from typing import TYPE_CHECKING, Any

from bnet.inference.scenarios import Scenario
from bnet.model import Array, Node
from bnet.model.names import match_name, match_state
from bnet.numerals import fraction_text, power_of_ten_text, probability_text
from bnet.report import DIM, Bar, Block, Cell, Grid, Records, Report, Result, Styled
from bnet.results.distributions import Marginal, Mixture, is_at_midpoints
from bnet.results.series import Series, long_repeats, settled_nodes
from bnet.results.shares import shares

if TYPE_CHECKING:
    from fractions import Fraction

_MOST_NUMERIC_STATES_LISTED = 24
BINS = 12
SPIKE = 0.2  # a likeliest state with more than this gets a bar of its own
TAIL = 0.005  # of the mass, on either side of a distribution's body
NARROW = 1 / 3  # a body with less than this share of the axis is shown by itself


def evidence_line(log10: float, is_density: bool) -> str:
    name = "density of the evidence" if is_density else "P(evidence)"
    return f"{name} = {power_of_ten_text(log10)}"


class Posteriors(Mapping[str, Marginal | Mixture], Result):
    """By node, a `Marginal`, or a `Mixture` for a Gaussian node.

    >>> found = bnet.query(bnet.load("networks/screening.bn"), "Condition", "Test=positive")
    >>> round(found["Condition"]["present"], 4), round(10**found.log10_evidence, 4)
    (0.161, 0.059)
    """

    interval: float = 0.95  # the share that a report's credible intervals hold
    fractions: "dict[str, dict[str, Fraction]] | None" = None  # by node and state, if asked for
    is_filtered: bool = False  # whether each member of a repeat was given only its past
    # If it was sampled: by node and state the half-width of a 95% interval, and from how many.
    margins: dict[str, dict[str, float]] | None = None
    draws: int | None = None

    def __init__(
        self, scenario: Scenario, by_node: Mapping[str, Marginal | Mixture], log10_evidence: float
    ) -> None:
        self.scenario, self._by_node, self.log10_evidence = scenario, by_node, log10_evidence

    def __getitem__(self, name: str) -> Marginal | Mixture:
        try:
            return self._by_node[name]
        except KeyError:
            if (exact := match_name(self.scenario.original, str(name))) is None:
                raise
        return self._by_node[exact]

    def __contains__(self, name: object) -> bool:
        return (
            name in self._by_node or match_name(self.scenario.original, str(name)) in self._by_node
        )

    def values(self) -> ValuesView[Marginal | Mixture]:
        return self._by_node.values()

    def items(self) -> ItemsView[str, Marginal | Mixture]:
        return self._by_node.items()

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_node)

    def __len__(self) -> int:
        return len(self._by_node)

    def __repr__(self) -> str:
        return f"Posteriors({dict(self._by_node)!r})"

    def report(self) -> Report:
        return Report(self._json, self._records, self._text)

    def _moments(self) -> dict[str, tuple[float, float, float, float]]:
        numeric = {name: belief for name, belief in self.items() if belief.is_numeric}
        return {name: (p.mean, p.sd, *p.interval(self.interval)) for name, p in numeric.items()}

    def _fraction_texts(self) -> dict[str, dict[str, str]]:
        exact = (self.fractions or {}).items()
        return {name: {s: fraction_text(p) for s, p in row.items()} for name, row in exact}

    def _json(self) -> dict[str, object]:
        tables = {name: belief for name, belief in self.items() if isinstance(belief, Marginal)}
        data: dict[str, object] = {"posteriors": tables, "log10_evidence": self.log10_evidence}
        if moments := self._moments():
            data["moments"] = {
                name: {"mean": mean, "sd": sd, "interval": ends}
                | ({"interval_at_midpoints": True} if is_at_midpoints(self[name]) else {})
                for name, (mean, sd, *ends) in moments.items()
            }
            data["interval"] = self.interval
        if self.fractions is not None:
            data["fractions"] = self._fraction_texts()
        return data

    def _records(self) -> Records:
        moments, exact = self._moments(), self._fraction_texts()
        summary = ["mean", "sd", "low", "high"] if moments else []
        rows = (
            [name, state, p, *moments.get(name, [""] * len(summary))]
            + ([exact[name][state]] if exact else [])
            for name, belief in self.items()
            for state, p in (belief.items() if isinstance(belief, Marginal) else [("", "")])
        )
        return Records(
            ["node", "state", "probability", *summary] + ["fraction"] * bool(exact), rows
        )

    def _text(self) -> Iterator[Block]:
        settled, exact = settled_nodes(self.scenario), self._fraction_texts()
        repeats = [] if exact else long_repeats(self.scenario, self, self.is_filtered)
        series_of = {name: series for series in repeats for name in series.beliefs}
        rows: list[list[Cell] | Cell] = []
        for name, belief in self.items():
            if name not in series_of:
                rows += self._node_rows(name, belief, settled.get(name), exact.get(name))
            elif name == next(iter(series_of[name].beliefs)):
                yield from (Grid(rows), *self._series_blocks(series_of[name]))
                rows = []
        yield from (Grid(rows), *self._ending())

    def _ending(self) -> Iterator[Block]:
        if self.scenario.findings:
            yield from ("", evidence_line(self.log10_evidence, bool(self.scenario.measured)))

    def _series_blocks(self, series: Series) -> list[Block]:
        past = ", each given the findings up to its own index" * self.is_filtered
        return [Styled(series.name + past), series.grid(self.interval)]

    def _node_rows(
        self, name: str, belief: Marginal | Mixture, role: str | None, exact: dict[str, str] | None
    ) -> Iterator[list[Cell] | Cell]:
        if role:
            value = f"{belief.mean:.15g}" if isinstance(belief, Mixture) else _likeliest(belief)
            yield Styled(f"{name} = {value} ({role})", DIM)
            return
        yield Styled(name)
        if belief.is_numeric:
            mean, sd, low, high = belief.moment_texts(self.interval)
            ends = f"{100 * self.interval:.10g}% interval {low} to {high}"
            yield f"  mean {mean}, sd {sd}, {ends}" + " (at midpoints)" * is_at_midpoints(belief)
        if isinstance(belief, Marginal):
            is_long = belief.is_numeric and len(belief) > _MOST_NUMERIC_STATES_LISTED
            rows = zip(belief, belief.values(), belief.chance_texts())
            for state, p, text in _bins(belief) if is_long and not exact else rows:
                yield [f"  {state}", *([exact[state]] if exact else ()), text, Bar(p)]


def _likeliest(marginal: Marginal) -> str:
    return max(marginal, key=marginal.__getitem__)


def body(weights: Sequence[float]) -> range:
    """The places between a distribution's tails, leaving aside a spike such as "no loss"."""
    most = max(weights)
    others = [0 if weight == most > SPIKE else weight for weight in weights]
    below = list(accumulate(others if any(others) else weights))
    start, last = (bisect(below, below[-1] * share) for share in (TAIL, 1 - TAIL))
    start = 0 if start < BINS else min(start, len(weights) - BINS)
    return range(start, min(len(weights), max(last + 1, start + BINS)))


def _bins(marginal: Marginal) -> Iterator[tuple[str, float, str]]:
    states, weights = list(marginal), list(marginal.values())
    if len(shown := body(weights)) >= NARROW * len(states):
        shown = range(len(states))
    width = -(-len(shown) // BINS)
    cuts = {0, *range(shown.start, min(shown.stop + width, len(states)), width), len(states)}
    if (most := max(weights)) > SPIKE:
        cuts |= {weights.index(most), weights.index(most) + 1}
    spans = list(pairwise(sorted(cuts)))
    for (start, stop), share in zip(spans, shares([sum(weights[a:b]) for a, b in spans])):
        first, last = states[start], states[stop - 1]
        ends = f"{first.partition('..')[0]} to {last.rpartition('..')[2]}"
        yield first if first == last else ends, share, marginal.chance_text(share, start, stop)


class Joint(Mapping[tuple[str, ...], float], Result):
    """The probability of each combination of states. `probabilities` has an axis for each node.

    >>> found = bnet.joint(bnet.load("networks/screening.bn"), ["Condition", "Test"])
    >>> round(found["present", "positive"], 6), found.probabilities.shape
    (0.0095, (2, 2))
    """

    fractions: "dict[tuple[str, ...], Fraction] | None" = None  # if they were asked for
    margins: Array | None = None  # like `probabilities`, if those were sampled

    def __init__(self, nodes: Sequence[Node], probabilities: Array, log10_evidence: float) -> None:
        self.nodes, self.probabilities = tuple(nodes), probabilities
        self.log10_evidence = log10_evidence

    def __getitem__(self, states: tuple[str, ...]) -> float:
        states = states if isinstance(states, tuple) else (states,)
        places = [match_state(node, state) for node, state in zip(self.nodes, states)]
        if len(states) != len(self.nodes) or None in places:
            raise KeyError(states)
        return float(self.probabilities[tuple(places)])

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        return product(*[node.states for node in self.nodes])

    def __len__(self) -> int:
        return self.probabilities.size

    def __repr__(self) -> str:
        return f"<Joint of {', '.join(node.name for node in self.nodes)}>"

    def _extra(self) -> Mapping[str, Sequence[object]]:
        """Further columns, with a value for each combination."""
        exact = self.fractions
        return {"fraction": [fraction_text(exact[states]) for states in self]} if exact else {}

    def _texts(self) -> list[list[str]]:
        exact = list(self._extra().values())
        chances = map(probability_text, self.probabilities.ravel().tolist())
        return [list(map(str, cells)) for cells in zip(*exact, chances)]

    def report(self) -> Report:
        names, more = [node.name for node in self.nodes], self._extra()

        def cells() -> Iterator[tuple[Any, ...]]:
            return zip(self, self.probabilities.ravel().tolist(), *more.values())

        def data() -> dict[str, object]:
            joint = [
                {"states": dict(zip(names, states)), "probability": p, **dict(zip(more, others))}
                for states, p, *others in cells()
            ]
            return {"joint": joint, "log10_evidence": self.log10_evidence}

        def records() -> Records:
            rows = ([*states, *others] for states, *others in cells())
            return Records([*names, "probability", *more], rows)

        def text() -> list[Block]:
            rows = ([*s, *texts, Bar(p)] for (s, p, *_), texts in zip(cells(), self._texts()))
            return [Grid(rows, [*names, *["fraction"] * bool(self.fractions), "probability"])]

        return Report(data, records, text)
