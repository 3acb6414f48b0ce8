"""Drafts a model from cases, and for a classifier shows how well the whole of that works."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from bnet import progress
from bnet.arguments import whole
from bnet.cases.answers import RowInference
from bnet.cases.drafting.known import Arrows, Known, Tiers
from bnet.cases.drafting.states import MOST_EDGES, even_cuts, telling_cuts
from bnet.cases.drafting.structure import Arrow, find_structure, open_arrows, parents_first
from bnet.cases.drafting.survey import note_left_out, survey
from bnet.cases.drafting.text import arrow_text, draft_text, own_statements
from bnet.cases.fit import failing
from bnet.cases.learning import Settings, TableLearner, ancestors
from bnet.cases.opening import open_cases
from bnet.cases.reading import Cases, Reading, Rows
from bnet.cases.rewriting import recompiled, rewritten
from bnet.cases.statistics import Partitions, distinct
from bnet.cases.validate import Validation, are_counts, dealt, judged, scored
from bnet.compiler.recipe import TextRecipe
from bnet.errors import DataError, Note, QueryError, TooLarge, note
from bnet.model import Array, Intervals, Network, Node, Pending, Table
from bnet.model.arrays import as_dict
from bnet.model.names import Names, find_node, match_name
from bnet.model.states import interval_names
from bnet.numerals import counted, significant
from bnet.report import DIM, Block, Cell, Grid, Records, Report, Result, Styled
from bnet.storage import dumps, loads

MAX_COLUMNS = 5_000
MIN_CASES, _FEW_CASES = 10, 100
_MOST_ARROWS_LISTED = 30
_CERTAIN = 1e15  # the worth of a written row, which the cases are not to move


@dataclass(frozen=True)
class Draft(Result):
    """What `draft` returns."""

    network: Network  # with the draft's text, which `save` writes
    cases: float
    arrows: list[Arrow]  # the greatest gain first
    bic: float
    doubtful: list[Arrow]  # the written ones that the cases do not support
    left_out: dict[str, str]  # by column, why it has no node
    validation: Validation | None  # of a classifier

    def report(self) -> Report:
        fields = ("from", "to", "gain", "is_directed")

        def data() -> dict[str, Any]:
            arrows, doubtful = [
                [dict(zip(fields, x)) for x in own] for own in (self.arrows, self.doubtful)
            ]
            figures = self.validation and self.validation.report().json()
            found = {"cases": self.cases, "arrows": arrows, "bic": self.bic, "doubtful": doubtful}
            return found | {"left_out": self.left_out, "validation": figures}

        return Report(data, lambda: Records(fields, self.arrows), self._text)

    def _text(self) -> Iterator[Block]:
        nodes = counted(len(self.network.declared), "node")
        drafted = f"drafted {nodes} and {counted(len(self.arrows), 'arrow')}"
        yield Styled(f"{drafted} from {self.cases:,.10g} cases; BIC {self.bic:.10g}")
        if self.validation:
            yield from ("", *self.validation.report().text())
            return
        rows: list[list[Cell] | Cell] = []
        for arrow in [
            *self.arrows[:_MOST_ARROWS_LISTED],
            *[x for x in self.arrows[_MOST_ARROWS_LISTED:] if x in self.doubtful],
        ]:
            remark = (
                "doubtful"
                if arrow in self.doubtful
                else ""
                if arrow.is_directed
                else "may run either way"
            )
            gain = "" if arrow.gain is None else significant(arrow.gain)
            rows.append([f"{arrow.parent} -> {arrow.child}", gain, Styled(remark, DIM)])
        if more := len(self.arrows) - len(rows):
            rows.append(f"and {more:,} weaker ones, which --json lists")
        yield from ("", Grid(rows, ["arrow", "gain"], [1])) if rows else ()


def draft(
    cases: object,
    *,
    start: Network | None = None,
    target: str | None = None,
    tiers: Tiers = (),
    forbid: Arrows = (),
    max_parents: int | None = None,
    bins: int = 4,
    ignore: Names = (),
    folds: int = 5,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Draft:
    """A first model: states and bins from the columns, arrows by search, and fitted tables.

    Args:
        cases: As for `fit`, but for a Dask frame.
        start: A model whose nodes, arrows and text are kept, as with `--from`.
        target: A node to draft a classifier for, which is then cross-validated.
        tiers: Groups of nodes. No arrow points into an earlier group, and other nodes come last.
        forbid: Arrows that may not be drawn, such as `"Test->Disease"` or `"*->Age"`.
        max_parents: The most for any node. By default the score alone decides, or for a classifier
            it is 2.
        bins: The most for a column of numbers.
        ignore: The titles of columns to leave out.
        folds: Of the cross-validation.
        seed: For dealing the folds.
        **reading: `columns`, `map`, `weight`, `sheet`, `decimal` and `totals`, as for `fit`.

    >>> found = bnet.draft(bnet.sample(bnet.load("networks/simpson.bn"), 50_000, seed=1))
    >>> len(found.arrows), any(arrow.is_directed for arrow in found.arrows)
    (3, False)
    """
    if reading.get("sequence") is not None:
        raise QueryError("a draft takes one row for each case, and no sequences")
    bins, seed = whole(bins, "bins", 2), whole(seed, "seed")
    if bins > MOST_EDGES // 2:
        raise QueryError(f"a draft gives a column at most {MOST_EDGES // 2} bins, not {bins:,}")
    written = Network(()) if start is None else loads(dumps(start)) if _lacks_text(start) else start
    ignored = [ignore] if isinstance(ignore, str) else [] if ignore is None else list(ignore)
    opened, rows, left_out = _read(cases, written, ignored, target, [], reading)
    if opened.totals:  # their numbers are to give no states
        opened, rows, left_out = _read(cases, written, ignored, target, opened.totals, reading)
    outline = opened.network
    if (count := float(rows.weights.sum())) < MIN_CASES:
        hint = "write the model by hand, and `fit` it" if len(rows.weights) < MIN_CASES else None
        message = f"a draft needs {MIN_CASES} cases at least, and these count as {count:.10g}"
        raise DataError(message, hint or "a weight says how many cases its row stands for")
    if count < _FEW_CASES:
        note(f"{count:.10g} cases can show only the strongest arrows, and give rough tables")
    # In one order, so that nothing depends on that of the file.
    rows = rows._replace(columns=dict(sorted(rows.columns.items())))
    if target is None or are_counts(rows.weights):
        rows = distinct(rows)
    else:  # merged, all cases that are alike would go to one fold
        rows = rows.taken(np.lexsort([rows.weights, *rows.columns.values()]))
    aim = None if target is None else find_node(outline, target).name
    if aim and not (aim in rows.columns and outline.nodes[aim].states):
        raise DataError(f"a classifier needs a column with the states of `{aim}`")
    most = (2 if aim else MAX_COLUMNS) if max_parents is None else whole(max_parents, "max_parents")
    known = Known(outline, left_out, tiers, forbid)
    drafter = _Drafter(written, opened, known, aim, most, bins)
    network, arrows, bic = drafter.drafted(rows, drafter.binning(rows))
    failing(network, {})
    doubtful = [own for own in arrows if drafter.is_doubtful(own)]
    validation = drafter.validated(rows, aim, whole(folds, "folds"), seed) if aim else None
    count = int(count) if count.is_integer() else count
    return Draft(network, count, arrows, bic, doubtful, left_out, validation)


def _read(
    cases: object,
    written: Network,
    ignored: list[str],
    target: str | None,
    totals: list[int],
    reading: Reading,
) -> tuple[Cases, Rows, dict[str, str]]:
    """The cases by the nodes that a survey gives them, and why some columns have none."""
    nodes, left_out = survey(cases, written, ignored, totals, reading)
    if len(nodes) > MAX_COLUMNS:
        raise TooLarge(f"a draft takes at most {MAX_COLUMNS:,} columns, not {len(nodes):,}")
    if target in left_out:
        raise DataError(f"`{target}` cannot be the target, since {left_out[target]}")
    note_left_out(left_out)
    if not (outline := written.with_nodes(nodes)).nodes:
        raise DataError("no column is left to make a node of", "a draft needs cases that differ")
    columns = {t: n for t, n in as_dict(reading.get("columns")).items() if n not in left_out}
    with open_cases(cases, outline, {**reading, "columns": columns}) as opened:
        opened.ignore([name for title in ignored if (name := match_name(outline, title))])
        return opened, Rows.joined(list(opened.sound_rows())), left_out


def _lacks_text(network: Network) -> bool:
    return not isinstance(network.recipe, TextRecipe) or bool(network.recipe.overrides)


class _Binned(NamedTuple):
    """A new node, and its state for each that its column was read with. The last is for a blank."""

    node: Node
    states: Any


class _Drafter:
    def __init__(
        self, written: Network, cases: Cases, known: Known, target: str | None, most: int, bins: int
    ) -> None:
        self._written, self._cases, self._known, self._target = written, cases, known, target
        self._most, self._bins = most, bins
        self._free = own_statements(written).keys()

    def binning(self, rows: Rows, fixed: dict[str, _Binned] | None = None) -> dict[str, _Binned]:
        """For the columns of numbers. The target's bins come first, since the others serve it."""
        nodes, found = self._cases.network.nodes, dict(fixed or {})
        names = [n for n in rows.columns if n not in self._written.nodes and n not in found]
        for name in sorted(names, key=lambda name: name != self._target):
            if not isinstance(scale := nodes[name].scale, Intervals):
                continue
            edges, codes, size = list(scale.edges), rows.columns[name], len(nodes[name].states)
            cuts = []
            if (target := self._target) and target != name:
                truths = (
                    found[target].states[rows.columns[target]]
                    if target in found
                    else rows.columns[target]
                )
                counts = _counts([codes, truths], (size, len(nodes[target].states)), rows.weights)
                cuts = telling_cuts(edges, counts, self._bins)
            if not cuts and (shares := _counts([codes], (size,), rows.weights)).any():
                cuts = even_cuts(edges, shares, 2 if target and target != name else self._bins)
            kept = (edges[0], *[edges[cut] for cut in cuts], edges[-1])
            node = nodes[name]._replace(
                states=tuple(interval_names(kept)), scale=Intervals(kept, scale.is_whole)
            )
            found[name] = _Binned(
                node, np.append(np.searchsorted(cuts, range(size), "right"), -1).astype(np.int8)
            )
        return found

    def drafted(
        self, rows: Rows, binning: dict[str, _Binned]
    ) -> tuple[Network, list[Arrow], float]:
        written, rows = self._written, distinct(_in_bins(rows, binning))
        new = [
            binning[n].node if n in binning else node
            for n, node in self._cases.network.nodes.items()
            if n not in written.nodes
        ]
        outline = written.with_nodes(new)
        free = [*self._free, *[node.name for node in new]]
        start = self._as_classifier(outline, self._target, free, rows) if self._target else outline
        rooms = {n: self._most - len(start.nodes[n].parents) for n in free if n != self._target}
        parents, gains = find_structure(start, rows, rooms, self._known)
        loose, doubts, arrows = (
            open_arrows(parents, outline, self._known),
            dict[str, list[str]](),
            [],
        )
        for child in outline.declared:
            for parent in [name for name in parents[child] if name in outline.declared]:
                arrows.append(
                    arrow := Arrow(
                        parent, child, gains.get((parent, child)), (parent, child) not in loose
                    )
                )
                if self.is_doubtful(arrow) or not arrow.is_directed:
                    doubt = "support" if arrow.is_directed else "settle the direction of"
                    doubts.setdefault(child, []).append(
                        f"The cases do not {doubt} {arrow_text(parent, child)}."
                    )
        arrows.sort(
            key=lambda own: (math.inf if own.gain is None else -round(own.gain, 6), own[:2])
        )
        changed = [
            outline.nodes[n]._replace(parents=tuple(parents[n]), distribution=Pending())
            for n in free
            if tuple(parents[n]) != outline.nodes[n].parents
        ]
        cases = f"{rows.weights.sum():,.10g} cases"
        text = draft_text(
            written, outline.with_nodes(changed), parents_first(parents), doubts, cases
        )
        network = (
            recompiled(written.recipe, text)
            if isinstance(written.recipe, TextRecipe)
            else loads(text)
        )
        fitted, bic = self._fitted(network, rows)
        return fitted, arrows, bic

    def is_doubtful(self, arrow: Arrow) -> bool:
        child = self._written.nodes.get(arrow.child)
        return bool(child and arrow.parent in child.parents and (arrow.gain or 0) < 0)

    def _as_classifier(self, outline: Network, target: str, free: list[str], rows: Rows) -> Network:
        """With an arrow from the target to each node that can take one."""
        above, nodes = ancestors(outline, [target]), outline.nodes
        return outline.with_nodes(
            nodes[name]._replace(parents=(*nodes[name].parents, target), distribution=Pending())
            for name in free
            if name in rows.columns and name not in above and target not in nodes[name].parents
            if self._known.allows(target, name) and len(nodes[name].parents) < self._most
        )

    def _fitted(self, network: Network, rows: Rows) -> tuple[Network, float]:
        """Only the tables that are `?` are learnt."""
        kept = [
            n._replace(distribution=Table(own.rows, worth=_CERTAIN))
            for n in network.declared.values()
            if isinstance(own := n.distribution, Table)
        ]
        hidden = [
            name
            for name in network.declared
            if name not in rows.columns or rows.columns[name].max() < 0
        ]
        settings = Settings(hidden=hidden, tolerance=1e-6, max_rounds=100)
        learner = TableLearner(network.with_nodes(kept) if kept else network, settings)
        learnt = learner.learn(Partitions.here(learner.counter([rows], self._cases.source.fault)))
        nodes = [
            network.nodes[node.name]._replace(distribution=_rounded(node.distribution))
            for node in learnt.nodes
            if isinstance(network.nodes[node.name].distribution, Pending)
            and isinstance(node.distribution, Table)
        ]
        return rewritten(network, nodes, {})[0], learnt.bic

    def validated(self, rows: Rows, target: str, folds: int, seed: int) -> Validation:
        """Each fold gets bins, arrows and tables from the other cases alone."""
        fixed = {name: own for name, own in self.binning(rows).items() if name == target}
        truths, parts = _in_bins(rows, fixed).columns[target], []
        folds = min(folds, max(2, int(rows.weights[truths >= 0].sum())))
        for held in dealt(truths, rows.weights, folds, seed):
            others = rows._replace(weights=rows.weights - held).taken(rows.weights > held)
            token = progress.listener.set(None)
            with warnings.catch_warnings(action="ignore", category=Note):
                network, _, _ = self.drafted(others, binning := self.binning(others, fixed))
            progress.listener.reset(token)
            tested = _in_bins(rows._replace(weights=held).taken(held > 0), binning)
            parts.append(scored(RowInference(network), self._cases, tested, target))
            progress.report("Validating", len(parts) / folds)
        return judged(target, network.nodes[target].states, folds, parts)


def _in_bins(rows: Rows, binning: dict[str, _Binned]) -> Rows:
    return rows._replace(
        columns=rows.columns | {n: own.states[rows.columns[n]] for n, own in binning.items()}
    )


def _counts(columns: list[Any], shape: tuple[int, ...], weights: Array) -> Array:
    """Of the cases that have all these columns."""
    is_full = np.all([column >= 0 for column in columns], axis=0)
    cells = np.ravel_multi_index([column[is_full] for column in columns], shape)
    return np.bincount(cells, weights[is_full], math.prod(shape)).reshape(shape).astype(float)


def _rounded(table: Table) -> Table:
    """To three places, or more where the least of a row would not keep two digits."""
    scales = 10 ** np.maximum(3, 1 - np.floor(np.log10(table.rows.min(1, keepdims=True))))
    units, left = np.divmod(table.rows * scales, 1)
    # The cells that lost most go up, as many as make the row add up to 1.
    units += (-left).argsort(kind="stable").argsort() < scales - units.sum(1, keepdims=True)
    if table.worth is None:
        return table
    return Table(
        np.where(np.isnan(table.worth)[:, None], table.rows, units / scales),
        worth=np.rint(table.worth),
    )
