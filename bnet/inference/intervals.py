"""A node's mean, sd and quantiles where its states leave its value open."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from bnet.compiler import compile_question, with_helpers
from bnet.errors import EvidenceError, QueryError, TooLarge, note
from bnet.inference.batches import parts
from bnet.inference.expectations import stakes
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario
from bnet.model import Array, Computed, Helper, Intervals, MeanQuestion, Node, Term
from bnet.model.states import mean_and_sd
from bnet.numbers.insides import Inside, is_named
from bnet.results.numerics import refusing_overflow

_EVERY = slice(None)
# An sd below this share of the distances from a centre would be lost in their rounding.
_LEAST_SD = 1e-4


class Summary:
    """From the states' probabilities, and from further queries where those tell more.

    Arrays end in an axis for the cases of the scenario's batch, and are NaN for an impossible one.
    `node` is as it was written. An intervention sets its interval, and leaves what is inside.
    """

    def __init__(self, node: Node, chances: Array, case: Scenario) -> None:
        self.node, self.chances, self.case = node, chances, case
        names = case.original.nodes if case.findings or case.batch else ()
        self.is_compared = any(type(n) is Helper and node.name in n.reads for n in names)

    def _with(self, helpers: list[str], rows: Any = _EVERY) -> Scenario:
        case = self.case
        network = with_helpers(case.original, helpers)
        own = Scenario(network, case.findings, case.budget, case.interventions, case.policies)
        arrays = (case.batch.columns, case.batch.rows) if case.batch else ()
        return own.over(
            *[{case.structure.names[v]: x[rows] for v, x in each.items()} for each in arrays]
        )

    @cached_property
    def position(self) -> tuple[list[str], Array]:
        """The helper that says in which piece of its interval the value is, and their shares."""
        if not self.is_compared:
            return [], np.ones((len(self.chances), 1))
        from bnet.compiler.intervals.means import position
        from bnet.inference.pieces import refuse_narrowed

        helper, shares = position(self.case.original, self.node)
        refuse_narrowed(self._with([helper]), [helper])
        return [helper], shares

    def pieces(self) -> Iterator[tuple[slice, Array]]:
        """Some cases, and their probabilities by row of the table, by interval and by piece."""
        node, (helpers, shares) = self.node, self.position
        names = [*(node.parents if is_named(node) else ()), node.name, *helpers]
        if not names[1:]:
            yield _EVERY, self.chances[None, :, None]
            return
        case = self._with(helpers)
        scope = tuple([case.structure.variables[name] for name in names])
        for rows, answer in parts(case, Request((scope,))):
            joint = answer.posterior(answer.joint(scope))
            yield rows, joint.reshape(-1, *shares.shape, joint.shape[-1])

    def _spread_nodes(self) -> Iterator[Node]:
        """A computed node that is set has just that value, and leaves none open below it."""
        nodes, waiting = self.case.original.nodes, [self.node]
        seen = {action.node for action in self.case.interventions}
        while waiting:
            if type((node := waiting.pop()).scale) is Intervals:
                yield node
            elif node.name not in seen and getattr(node.distribution, "is_at_midpoints", False):
                seen.add(node.name)
                waiting += [nodes[parent] for parent in node.parents]

    @cached_property
    def _is_open(self) -> bool:
        return not self.case.interventions or any(self._spread_nodes())

    @cached_property
    def reads_named(self) -> bool:
        return any(map(is_named, self._spread_nodes()))

    @cached_property
    def formula(self) -> str | None:
        """A computed node's, unless its states tell all."""
        own, has_bins = self.node.distribution, type(self.node.scale) is Intervals
        return own.text if isinstance(own, Computed) and self._is_open and not has_bins else None

    @cached_property
    def mean(self) -> Array:
        return self.expected(self.formula) if self.formula else self._moments[0]

    @cached_property
    def sd(self) -> Array:
        return self._spread(self.formula) if self.formula else self._moments[1]

    @cached_property
    def has_moments(self) -> bool:
        """A node's states can be shown although its mean or its sd is refused."""
        try:
            _ = self.sd
        except (TooLarge, EvidenceError, QueryError) as error:
            note(f"`{self.node.name}` has no mean and sd shown: {error.diagnostics[0].message}")
            return False
        return True

    @cached_property
    def _moments(self) -> Array:
        if type(self.node.scale) is not Intervals or not self._is_open:
            return np.array(mean_and_sd(self.chances, np.asarray(self.node.values)[:, None]))
        inside, shares = Inside(self.node), self.position[1]
        means, sds = inside.means, inside.sds
        if self.is_compared:
            means, sds = inside.piece_means(shares, False), inside.sds_in_pieces(shares)
        means, sds = means.reshape(-1, 1), sds.repeat(shares.shape[-1])[:, None]
        found = np.empty((2, self.chances.shape[-1]))
        for rows, weights in self.pieces():
            found[:, rows] = mean_and_sd(weights.reshape(len(means), -1), means, sds)
        return found

    def _spread(self, formula: str) -> Array:
        """A formula's sd. Cases share a centre, and so a query, as far as rounding allows."""
        # A square stays within the range of floats if its root is within 1e50 of the unit.
        unit = 10.0 ** round(math.log10(np.abs(np.asarray(self.node.values)).max() or 1), -2)
        in_units = f" / {unit!r}" * (unit != 1)

        def squares_about(centre: float, rows: Any) -> Array:
            return self.expected(f"(({formula} - ({centre!r})){in_units})^2", rows)

        means, found = self.mean, np.full(len(self.mean), np.nan)
        waiting = [np.argsort(means)[: np.count_nonzero(~np.isnan(means))]]
        while waiting:
            if not len(rows := waiting.pop()):
                continue
            centre = float(means[rows[len(rows) // 2]])
            squares, offsets = squares_about(centre, rows), (means[rows] - centre) / unit
            other = centre + unit * math.sqrt(max(squares.max(), 0))
            if (step := (other - centre) / unit) and offsets.any():
                # The square's own pieces give a slightly other mean, which a second centre finds.
                own = (squares - squares_about(other, rows) + step**2) / (2 * step)
                squares -= np.where(offsets, own**2, 0)
            found[rows] = unit * (sds := np.sqrt(np.maximum(squares, 0)))
            is_lost = sds < _LEAST_SD * step
            waiting += rows[is_lost & (offsets < 0)], rows[is_lost & (offsets > 0)]
        return found

    def expected(self, formula: str, rows: Any = _EVERY) -> Array:
        asked = compile_question(self.case.original, f"E({formula})", apart=True)
        assert isinstance(asked, MeanQuestion)
        case, groups = self._with([*asked.nodes], rows), dict[str, list[Term]]()
        for term in asked.terms:  # pairs of nodes, all asked at once, would make one great table
            groups.setdefault(min(term.nodes) if term.nodes[1:] else "", []).append(term)
        # Unlike a joint for each case, stakes let the pieces be summed out once for all cases.
        sides = [stakes(case, terms, ()).reshape(2, -1) for terms in groups.values()]
        with refusing_overflow():
            total = sum([gains - losses for gains, losses in sides])
        return np.where(np.isnan(self.chances[0, rows]), np.nan, total)

    def interval(self, tail: float) -> tuple[float, float] | None:
        """For one case. None where only whole states can be given."""
        if not is_named(self.node):
            return None
        ((_, weights),), inside = self.pieces(), Inside(self.node)
        pieces = weights[..., 0], self.position[1]
        return inside.quantile(*pieces, tail, False), inside.quantile(*pieces, tail, True)
