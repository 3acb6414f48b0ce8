"""The `bn.fit` objects of R's bnlearn: discrete, ordinal, Gaussian and conditional Gaussian nodes.

R's arrays vary fastest in their first axis. That is a table's own state, then come its parents.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from bnet.diagnostics import Diagnostic, listing
from bnet.errors import DataError, note
from bnet.formats.catalogue import Params
from bnet.formats.importing import Definition, Draft, Family, unsupported
from bnet.formats.r_objects import NULL, Malformed, Value, saved
from bnet.limits import MAX_NESTING
from bnet.model import Array, BadRow, Distribution, Gaussian, Kind, Network
from bnet.syntax.source import Fault, Source
from bnet.syntax.tree import Place, Placed

_KINDS = {
    **dict.fromkeys(["bn.fit.dnode", "bn.fit.onode"], Kind.DISCRETE),
    **dict.fromkeys(["bn.fit.gnode", "bn.fit.cgnode"], Kind.GAUSSIAN),
}
_INTERCEPT = "(Intercept)"

Labelled = Sequence[tuple[str, Value]]  # an axis's name and its levels, as in `dimnames`


class _Lineless(Source):
    """A place is a node's number, which only tells faults apart. Each message names its node."""

    def diagnostic(self, fault: Fault) -> Diagnostic:
        return Diagnostic(fault.code, fault.message, self.file, help=fault.help)


def read(content: bytes, file: str | None, params: Params) -> Network:
    try:
        nodes = _fitted(saved(content, file), file).items()
    except (Malformed, RecursionError):
        raise DataError([Diagnostic("r-file", "this file's objects are damaged", file)]) from None
    draft = Draft(_Lineless("", file))
    reader = _FitReader(draft, {name for name, _ in nodes})
    draft.read_each(lambda number: reader.node(*nodes[number], number), range(len(nodes)))
    network = draft.network(params)
    if not reader.unseen:
        return network
    from bnet.formats.impossible_rows import guarded

    return guarded(network, reader.unseen, "NaN")


def _objects(items: Iterable[tuple[str, Value]], depth: int) -> Iterator[tuple[str, Value]]:
    """Also those inside lists, where people keep a network with its data."""
    for name, value in items:
        yield name, value
        if depth < MAX_NESTING and not _classes(value):
            yield from _objects(value.items(), depth + 1)


def _classes(value: Value) -> list[str]:
    return value.attribute("class").strings()


def _fitted(objects: Mapping[str, Value], file: str | None) -> Value:
    """The only fitted network, or else the one that the file is named after."""
    found = list(_objects(objects.items(), 0))
    fitted = [(name, value) for name, value in found if "bn.fit" in _classes(value)]
    stem = os.path.splitext(os.path.basename(file or "").removesuffix(".gz"))[0]
    names = listing(f"`{name}`" for name, _ in fitted if name) or "they have no names"
    if len(fitted) == 1:
        return fitted[0][1]
    if len(namesakes := [value for name, value in fitted if name and name == stem]) == 1:
        note(f"`{stem}` is read, of the networks in this file: {names}")
        return namesakes[0]
    if fitted:
        message = f"this file holds {len(fitted)} fitted networks: {names}"
        hint = "name the file after one of them, or save one alone with `saveRDS`"
    elif any("bn" in _classes(value) for _, value in found):
        message = "this file holds a `bn` object, which has arcs but no states or numbers"
        hint = "in R, save the result of `bn.fit(dag, data)`"
    else:
        classes = listing(dict.fromkeys(f"`{own}`" for _, v in found for own in _classes(v)[:1]))
        message = "this file holds no network of bnlearn's class `bn.fit`"
        hint = f"the classes in it are {classes}" if classes else ""
    raise DataError([Diagnostic("r-file", message, file, help=hint or None)])


@contextmanager
def _laid_out(name: str, place: Placed) -> Iterator[None]:
    try:
        yield
    except (Malformed, RecursionError):
        raise Fault("node", f"`{name}` is not laid out as bnlearn's nodes are", place) from None


class _FitReader:
    def __init__(self, draft: Draft, names: set[str]) -> None:
        self.draft, self.names = draft, names
        self.unseen: dict[str, np.typing.NDArray[np.bool_]] = {}  # by node, its rows of NaN

    def node(self, name: str, node: Value, number: int) -> None:
        entry = self.draft.begin(name, place := Place(number, number))
        with _laid_out(name, place):
            classes, fields = _classes(node), dict(node.items())
            if not (known := [own for own in classes if own in _KINDS]):
                raise unsupported(name, f"is of the class `{(classes or ['list'])[0]}`", place)
            entry.kind, parents = _KINDS[known[0]], fields.get("parents", NULL).strings()
            if entry.kind is Kind.GAUSSIAN:
                build = partial(self._regression, fields)
            else:
                table = fields.get("prob", NULL)
                (_, states), *axes = table.attribute("dimnames").items() or [("", NULL)]
                entry.states = tuple(states.strings())
                parents = self._parents(name, parents, [axis for axis, _ in axes])
                build = partial(self._table, table.numbers(), axes)
        self.draft.declare(entry)
        self.draft.define(name, Definition(parents, place, build))

    def _parents(self, name: str, listed: list[str], axes: list[str]) -> list[str]:
        """`custom.fit` does not check a root's table, so one can be over nodes that have no arc."""
        if name in axes or not set(listed) <= set(axes) <= self.names:
            return listed
        if len(axes) > len(listed):
            self.draft.remark(name, "these nodes get arcs that only their tables have")
        return axes

    def _table(self, cells: Array, axes: Labelled, family: Family) -> Distribution:
        size = len(family.states)
        if not family.parents and len(cells) > size:
            return family.pending("these nodes have several rows but no parents, and so are `?`")
        family.check_table()
        with _laid_out(family.name, family.place):
            rows = _in_order(cells, size, axes, family)
        return family.table(self._filled(rows, np.full(size, 1 / size), family))

    def _regression(self, fields: Mapping[str, Value], family: Family) -> Distribution:
        """A column of coefficients, and an sd, for each combination of the discrete parents."""
        with _laid_out(family.name, family.place):
            given, axes = fields.get("coefficients", NULL), fields.get("dlevels", NULL).items()
            weights = _in_order(given.numbers(), len(family.inputs) + 1, axes, family)
            sds = _in_order(fields.get("sd", NULL).numbers(), 1, axes, family)
            (_, labels), *_ = given.attribute("dimnames").items() or [
                ("", given.attribute("names"))
            ]
            terms = labels.strings()
        # bnlearn goes by position. A name that `lm` has mangled is no reason to refuse.
        if sorted(terms) == sorted(wanted := [_INTERCEPT, *family.inputs]):
            places = {term: place for place, term in enumerate(terms)}
            weights = weights[:, [places[term] for term in wanted]]
        with np.errstate(over="ignore"):
            rows = np.hstack([weights, sds * abs(sds)])
        filler = np.arange(rows.shape[1]) == rows.shape[1] - 1
        try:
            return Gaussian(family.inputs, self._filled(rows, filler.astype(float), family))
        except BadRow as bad:
            raise family.bad_row(bad, family.place) from None

    def _filled(self, rows: Array, filler: Array, family: Family) -> Array:
        """`guarded` sees to it that no answer depends on a filler."""
        if (unseen := np.asarray(np.isnan(rows).any(axis=1))).any():
            self.unseen[family.name] = unseen
        return np.where(unseen[:, None], filler, rows)


def _in_order(cells: Array, width: int, axes: Labelled, family: Family) -> Array:
    """Rows of this width in our order, by the levels that label them."""
    if len(cells) != family.count * width:
        problem = f"has {len(cells):,} numbers in place of {family.count * width:,}"
        raise family.fault("table-size", problem)
    order = np.zeros(1, np.intp)
    discrete = [parent for parent in family.parents.values() if parent.states]
    if len(axes) < len(discrete):
        raise Malformed
    for parent, (_, levels) in zip(discrete, axes):
        places = {level: place for place, level in enumerate(levels.strings())}
        if places.keys() != set(parent.states) or max(places.values()) >= len(places):
            raise family.fault(
                "unknown-state", f"has other levels for `{parent.name}` than its own"
            )
        order = np.add.outer(order, [len(order) * places[s] for s in parent.states]).ravel()
    return cells.reshape(-1, width)[order]
