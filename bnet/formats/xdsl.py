"""GeNIe's and SMILE's XDSL, with its equations, utilities and time slices."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import count, islice
from typing import assert_never

import numpy as np

from bnet import model
from bnet.formats import exporting, importing
from bnet.formats.blocks import escaped, unescaped
from bnet.formats.catalogue import Params
from bnet.formats.exporting import Export, Keeps, texts, unicode_identifier
from bnet.formats.importing import Definition, Draft, Entry, Family, Formula, unsupported
from bnet.formats.markup import DECLARATION, Element, xml_text
from bnet.model import Array, Distribution, Gaussian, In, Kind, Network, Node, NoisyMax
from bnet.numerals import exact_text
from bnet.syntax.source import Fault, Source

_UTILITY_TAGS = ("utility", "mau", "maux")
_KINDS = {
    **dict.fromkeys(["cpt", "deterministic", "noisymax"], Kind.DISCRETE),
    **dict.fromkeys(_UTILITY_TAGS, Kind.UTILITY),
    "decision": Kind.DECISION,
    "equation": Kind.GAUSSIAN,  # or whatever its formula turns out to be
}
_NO_TITLES = ("unknown", "Unnamed")
_AGRUM = re.compile(r'<!-- This network was created by (py)?Agrum|app="aGrUM', re.IGNORECASE)


def read(root: Element, source: Source, params: Params) -> Network:
    draft = Draft(source)
    reader = _XdslReader(draft, root)
    draft.read_each(reader.declare, reader.elements)
    draft.read_each(reader.define, reader.elements)
    for dynamic in root.all("dynamic"):
        draft.read_each(reader.define_later, dynamic.children)
    if any(entry.is_repeated for entry in draft.entries.values()):
        counts = [part.attributes.get("numslices", "") for part in root.all("dynamic")]
        draft.slices = next((int(n) for n in counts if re.fullmatch("[1-9][0-9]{0,8}", n)), 10)
    for genie in root.below("extensions", "genie"):
        title = genie.attributes.get("name", "")
        draft.title = "" if title in _NO_TITLES else title
        draft.description = unescaped(genie.text_of("comment"))
        _labels(draft, genie, ())
    if any(part.children for part in root.all("cases")):
        draft.remark("", "the cases that are saved in this file are not entered as findings")
    if not draft.needs_language:
        return draft.network(params)
    from bnet.formats.generation import generated

    network = generated(draft, params)
    if root.attributes.get("rejectoutliers") == "true":
        _refuse_outliers(network, draft, reader.by_name)
    return network


def _refuse_outliers(network: Network, draft: Draft, elements: Mapping[str, Element]) -> None:
    """GeNIe then drops each sample in which an equation leaves its bounds."""
    for name, entry in draft.entries.items():
        if name in elements and elements[name].tag == "equation" and not entry.states:
            low, high = _bounds(elements[name], entry)
            for member in network.repeats.get(name, [name]):
                values = network.nodes[member].values
                ends = (-math.inf, math.inf) if values is None else (values.min(), values.max())
                if ends[0] < low or ends[1] > high:
                    hint = "without `rejectoutliers`, a finding does the same: -g"
                    hint += f" '{low:g} <= {name} <= {high:g}'"
                    raise unsupported(name, "drops samples outside its bounds", entry.place, hint)


def _name(element: Element) -> str:
    return element.attributes.get("id", "")


def _parents(element: Element) -> list[str]:
    return element.text_of("parents").split()


class _XdslReader:
    def __init__(self, draft: Draft, root: Element) -> None:
        self.draft = draft
        self.elements = [element for part in root.all("nodes") for element in part.children]
        self.by_name = {_name(element): element for element in self.elements}
        self.equations = {_name(part): part.text_of("definition") for part in self.elements}
        self.utilities = _Utilities(draft, self.by_name)
        self.in_equations = {p for e in self.elements if e.tag == "equation" for p in _parents(e)}
        self.is_agrum = "grum" in draft.source.text.lower() and _AGRUM.search(draft.source.text)
        self.later = {_name(part) for dynamic in root.all("dynamic") for part in dynamic.children}

    def declare(self, element: Element) -> None:
        if _name(element) in self.utilities.sums:
            return
        entry = self.draft.begin(_name(element), element, _KINDS.get(element.tag, Kind.DISCRETE))
        if element.tag not in _KINDS:
            raise unsupported(entry.name, f"is a node of the kind <{element.tag}>", element)
        entry.is_repeated = element.attributes.get("dynamic") == "plate"
        if entry.kind is Kind.UTILITY:
            self.utilities.prepare(entry, element)
        elif element.tag == "equation":
            self._prepare_equation(entry, element)
        else:
            states = [state.attributes for state in element.all("state")]
            entry.states = tuple([state.get("id") or state.get("label", "") for state in states])
            values = element.text_of("values") or element.text_of("pointvalues")
            importing.read_scale(entry, values, element.text_of("intervals"))
            importing.read_scale_properties(
                entry, {_name(p): p.text for p in element.all("property")}
            )
            if not all(entry.states):
                importing.name_states(entry)
        self.draft.declare(entry)

    def _prepare_equation(self, entry: Entry, element: Element) -> None:
        from bnet.formats.genie_equations import needs_intervals

        self.draft.has_formulas = True
        is_free = entry.name not in self.in_equations
        has_intervals = element.below("discretization", "interval")
        if is_free and has_intervals and needs_intervals(element.text_of("definition")):
            _discretise(entry, element, is_open=False)
            self.draft.remark(entry.name, "these nodes are read as their intervals")

    def define(self, element: Element) -> None:
        name, parents = _name(element), _parents(element)
        if (entry := self.draft.entries.get(name)) and self.by_name[name] is element:
            if entry.is_repeated and self._anchors(parents) and name not in self.later:
                message = f"`{name}` has no table for the slices after the first"
                raise Fault("no-distribution", message, element)
            self.draft.define(name, self._definition(element, parents, []))

    def define_later(self, element: Element) -> None:
        """The axes are the ordinary parents, then the ones in the slice before."""
        name, order = _name(element), _order(element)
        if name in self.by_name and name not in self.draft.entries:
            return
        if not (order and name in self.by_name and self.draft.entries[name].is_repeated):
            raise Fault("node", f"`{name}` is no node of the time slices, with an order", element)
        if order > 1:
            hint = "unroll the network in GeNIe, and save that"
            raise importing.unconfirmed(
                name, f"has temporal parents of order {order}", element, hint
            )
        ordinary = _parents(self.by_name[name])
        links = [(parent, 0) for parent in ordinary if parent not in self._anchors(ordinary)]
        links += [(parent, 1) for parent in _parents(element)]
        definition = self._definition(element, [p for p, _ in links], [lag for _, lag in links])
        self.draft.define(name, definition, order)

    def _anchors(self, names: list[str]) -> list[str]:
        """The nodes that act on the first slice only."""
        kinds = {n: self.by_name[n].attributes.get("dynamic") for n in names if n in self.by_name}
        return [name for name, kind in kinds.items() if kind in ("anchor", "init")]

    def _definition(self, element: Element, parents: list[str], lags: list[int]) -> Definition:
        build: importing.Build = partial(self._distribution, element)
        if element.tag not in ("equation", "maux"):
            parents = list(map(self._as_states, parents))
        return Definition(parents, element, build, lags)

    def _as_states(self, name: str) -> str:
        """A table is over the intervals of an equation node, so they become a node of their own."""
        draft, element = self.draft, self.by_name.get(name)
        if not (element and element.below("discretization", "interval") and name in draft.entries):
            return name
        if draft.entries[name].states:
            return name
        from bnet.formats.genie_equations import binned

        helper = f"{name}_interval"
        while helper in self.by_name:
            helper += "_"
        if helper not in draft.entries:
            entry = draft.begin(helper, element)
            entry.is_repeated = draft.entries[name].is_repeated
            _discretise(entry, element, is_open=True)
            draft.declare(entry)
            draft.define(helper, Definition([name], element, binned))
        return helper

    def _distribution(self, element: Element, family: Family) -> Distribution | Formula:
        def words(tag: str) -> list[str]:
            return importing.spaced_number_words(element.text_of(tag))

        if element.tag == "equation":
            from bnet.formats.genie_equations import translated

            return translated(element.text_of("definition"), family, self.equations)
        if _KINDS.get(element.tag) is Kind.UTILITY:
            return self.utilities.distribution(element, family)
        if element.tag == "noisymax":
            return _noisy_max(words, family)
        if element.tag == "deterministic":
            places = {state: place for place, state in enumerate(family.states)}
            results = element.text_of("resultingstates").split()
            return family.function(family.results(results, places.get))
        if not (cells := words("probabilities")):
            return family.pending()
        rows = family.grid(cells)
        if self.is_agrum and len(family.parents) > 1:
            self.draft.remark("", f"this file is signed by aGrUM, so {importing.AGRUM_ORDER}")
            rows = family.first_parent_fastest(rows)
        return family.table(rows)


def _order(element: Element) -> int:
    order = element.attributes.get("order", "")
    return int(order) if re.fullmatch("[0-9]{1,9}", order) else 0


def _bounds(element: Element, entry: Entry) -> list[float]:
    bounds = {"lower": "-inf", "upper": "inf"}
    for definition in element.all("definition"):
        bounds = {key: definition.attributes.get(key, bounds[key]) for key in bounds}
    return list(importing.numbers(list(bounds.values()), entry.name, element).tolist())


def _discretise(entry: Entry, element: Element, is_open: bool) -> None:
    intervals = [part.attributes for part in element.below("discretization", "interval")]
    uppers = importing.numbers(
        [part.get("upper", "") for part in intervals], entry.name, element
    ).tolist()
    edges = (
        [-math.inf, *uppers[:-1], math.inf] if is_open else [_bounds(element, entry)[0], *uppers]
    )
    entry.kind = Kind.DISCRETE
    importing.set_scale(entry, edges, True, [part.get("label", "") for part in intervals])


def _noisy_max(words_of: Callable[[str], list[str]], family: Family) -> Distribution:
    """`strengths` lists each parent's states in the order of their rows. The leak's row is last."""
    family.check_parents()
    size, sizes = len(family.states), list(map(len, family.parent_states))
    cells = family.numbers(words_of("parameters"))
    if len(cells) != (sum(sizes) + 1) * size:
        wanted = f"{sum(sizes) + 1} rows of {size}"
        raise family.fault("table-size", f"has {len(cells)} parameters for {wanted}")
    if not cells.any():
        return family.pending()
    words = words_of("strengths") or [str(state) for n in sizes for state in range(n)]
    strengths, causes = iter(words), list[In]()
    for parent, states in zip(family.parents, sizes):
        order = list(islice(strengths, states))
        if sorted(order) != sorted(map(str, range(states))) or len(words) != sum(sizes):
            raise family.fault("gate", f"has strengths that do not order the states of `{parent}`")
        causes += [In(parent, frozenset([int(state)])) for state in order]
    rows = family.without_residues(cells.reshape(-1, size))
    acting = np.flatnonzero((rows[:-1] != (np.arange(size) == size - 1)).any(axis=1))
    try:
        return NoisyMax(
            [causes[i] for i in acting], rows[[*acting, -1]], importing.FOREIGN_TOLERANCE
        )
    except model.BadRow as bad:
        row = f"for `{causes[acting[bad.row]].node}`" if bad.row < len(acting) else "for the leak"
        raise family.fault("row-sum", f"has a row {row} that {bad.problem}") from None


def _labels(draft: Draft, element: Element, submodel: tuple[str, ...]) -> None:
    for part in element.all("node", "submodel"):
        title = " ".join(unescaped(part.text_of("name")).split("\n"))
        if part.tag == "submodel":
            _labels(draft, part, (*submodel, title or _name(part)))
        elif entry := draft.entries.get(_name(part)):
            entry.title, entry.submodel = title, submodel
            entry.description = unescaped(part.text_of("comment"))


# Utilities


def _listed(element: Element, tag: str) -> Array:
    name = _name(element)
    found = importing.numbers(importing.spaced_number_words(element.text_of(tag)), name, element)
    if not np.isfinite(found).all():
        raise Fault("number", f"`{name}` holds a number that is not finite", element)
    return found


class _Utilities:
    """GeNIe combines utilities in further nodes, MAUs. In bnet they have no children, and add up.

    Where every MAU is a weighted sum, each utility takes its weight and the MAUs go. Otherwise the
    inner ones become numeric nodes, and the outermost a utility with a formula over them.
    """

    def __init__(self, draft: Draft, elements: Mapping[str, Element]) -> None:
        self.draft = draft
        self.elements = {name: part for name, part in elements.items() if part.tag in _UTILITY_TAGS}
        self.parents = {
            name: _parents(part) for name, part in self.elements.items() if part.tag != "utility"
        }
        self.inner = {parent for parents in self.parents.values() for parent in parents}
        self.weights: dict[str, Decimal] = {}
        self.sums: set[str] = set()  # the MAUs that are no nodes
        if self.inner <= self.elements.keys() and all(
            self.elements[name].tag == "mau" for name in self.parents
        ):
            self.sums = set(self.parents)
            draft.read_each(self._spread, self._outermost_first())
        else:
            draft.has_formulas = True

    def _outermost_first(self) -> list[str]:
        try:
            order = list(TopologicalSorter(self.parents).static_order())
        except CycleError as error:
            name = error.args[1][0]
            fault = Fault("cycle", f"`{name}` is its own part", self.elements[name])
            self.draft.source.report(fault)
            return []
        return [name for name in reversed(order) if name in self.sums]

    def _spread(self, name: str) -> None:
        element, parents = self.elements[name], self.parents[name]
        weights = _listed(element, "weights").tolist()
        if len(weights) != len(parents):
            raise Fault("table-size", f"`{name}` needs one weight for each parent", element)
        for parent, weight in zip(parents, weights):
            if self._spans_slices(name, parent) and weight != 1:
                raise unsupported(name, "gives a weight to a utility in the time slices", element)
            share = self.weights.get(name, 1) * Decimal(repr(weight))
            self.weights[parent] = self.weights.get(parent, 0) + share
        self.draft.remark(name, "utilities add up in bnet, so these sums are not kept as nodes")

    def _spans_slices(self, name: str, parent: str) -> bool:
        """GeNIe makes the utility of every slice a parent of a MAU that is outside them."""
        own, theirs = (self.elements[n].attributes.get("dynamic") for n in (name, parent))
        return theirs == "plate" != own

    def prepare(self, entry: Entry, element: Element) -> None:
        if self.sums:
            return
        for parent in self.parents.get(entry.name, ()):
            if parent in self.elements and self._spans_slices(entry.name, parent):
                raise unsupported(
                    entry.name, "has a formula over a utility in every slice", element
                )
        if entry.name in self.inner:
            self.draft.remark(entry.name, "utilities that others combine become numeric nodes")
            entry.kind = Kind.DISCRETE if element.tag == "utility" else Kind.GAUSSIAN
            if element.tag == "utility":
                importing.set_scale(entry, np.unique(_listed(element, "utilities")).tolist(), False)
                entry.is_numbered = True

    def distribution(self, element: Element, family: Family) -> Distribution | Formula:
        if element.tag != "utility":
            from bnet.formats.genie_equations import translated

            expression = element.text_of("expression") or self._weighted_sum(element, family)
            return translated(f"{family.name}={expression}", family, {})
        if not (words := importing.spaced_number_words(element.text_of("utilities"))):
            return family.pending()
        values = family.grid(words, size=1).ravel()
        if family.states:
            return family.function(np.unique(values, return_inverse=True)[1])
        if (weight := self.weights.get(family.name, 1)) != 1:
            family.remark("these utilities are multiplied by their weights in the sum")
            listed = _listed(element, "utilities").tolist()
            values = np.array([float(weight * Decimal(repr(value))) for value in listed])
        return family.utility(values)

    def _weighted_sum(self, element: Element, family: Family) -> str:
        """Decisions among a MAU's parents choose between sets of weights."""
        parts = [p.name for p in family.parents.values() if p.name in self.elements]
        choosers = [(p.name, p.states) for p in family.parents.values() if p.name not in parts]
        weights = _listed(element, "weights")
        if not parts or len(weights) != len(parts) * np.prod([len(s) for _, s in choosers]):
            raise family.fault("table-size", "needs one weight for each parent and each choice")
        rows = weights.reshape(-1, len(parts)).tolist()
        sums = ["+".join(f"{exact_text(w)}*{part}" for w, part in zip(row, parts)) for row in rows]
        return _switched(choosers, sums)


def _switched(parents: Sequence[tuple[str, Sequence[str]]], rows: Sequence[str]) -> str:
    """One expression for GeNIe, from one for each combination of some parents' states."""
    for name, states in reversed(parents):
        cases = [f'"{states[n % len(states)]}",{row}' for n, row in enumerate(rows)]
        starts = range(0, len(rows), len(states))
        rows = [f"Switch({name},{','.join(cases[n : n + len(states)])})" for n in starts]
    return rows[0]


# Writing, by GeNIe's schema


_KEEPS = ~(Keeps.MISSING_TABLES | Keeps.WORTHS)
_MOST_PADDED_PARENTS = 4

Parts = dict[str, list[str]]  # the words in each of a node's elements


def write(network: Network) -> str:
    exporting.refuse_memories(network)
    export = Export(network, "XDSL", unicode_identifier, unicode_identifier, _KEEPS)
    return export.finish(_lines(network, export))


def _lines(network: Network, export: Export) -> Iterator[str]:
    yield from (DECLARATION, '<smile version="1.0" id="Network" numsamples="10000">', "<nodes>")
    for name in network.order:  # SMILE wants parents first
        yield from _node_lines(export, network.nodes[name])
    yield from ("</nodes>", "<extensions>")
    yield f'<genie version="1.0" app="bnet" name="{xml_text(network.title or "unknown")}">'
    yield from _comment(network.description)
    yield from _extension_lines(network, export)
    yield from ("</genie>", "</extensions>", "</smile>")


def _states(export: Export, node: Node) -> list[str]:
    """The schema needs two, so a single state gets a second, which changes no answer."""
    states = export.states[node.states]
    return [*states, f"not_{states[0]}"] if len(states) == 1 else states


def _written_parents(export: Export, node: Node) -> list[str]:
    """Each parent that gets a second state doubles the table, so with many the arcs go instead."""
    single = {name for name in node.parents if len(export.network.nodes[name].states) == 1}
    keeps_all = len(single) <= _MOST_PADDED_PARENTS or isinstance(node.distribution, model.Decision)
    return [name for name in node.parents if keeps_all or name not in single]


def _row_parents(export: Export, node: Node) -> list[Node]:
    parents = map(export.network.nodes.__getitem__, _written_parents(export, node))
    return [parent for parent in parents if parent.states]


def _rows(export: Export, node: Node) -> Array:
    """With rows and cells for the states that `_states` adds."""
    rows = export.numbers(node)
    assert rows is not None, "missing tables have been refused"
    inner = 1
    for parent in reversed(_row_parents(export, node)):
        if (size := len(parent.states)) == 1:
            blocks = rows.reshape(-1, 1, inner * rows.shape[1])
            rows = np.repeat(blocks, 2, axis=1).reshape(-1, rows.shape[1])
        inner *= max(size, 2)
    return np.pad(rows, [(0, 0), (0, int(len(node.states) == 1))])


def _definition(export: Export, node: Node) -> tuple[str, Parts]:
    match own := node.distribution:
        case NoisyMax() if parts := _noisy_parts(export.network, node, own):
            return "noisymax", parts
        case model.Table() | NoisyMax() | model.Pending():
            return "cpt", {"probabilities": list(map(" ".join, texts(_rows(export, node))))}
        case model.When() | model.Computed():
            states, results = _states(export, node), _rows(export, node).argmax(axis=1)
            return "deterministic", {"resultingstates": [states[place] for place in results]}
        case Gaussian():
            return "equation", {"definition": [_equation(export, node, own)]}
        case model.Decision():
            return "decision", {}
        case model.Utility():
            return "utility", {"utilities": list(map(" ".join, texts(_rows(export, node))))}
        case _:
            assert_never(own)


def _node_lines(export: Export, node: Node) -> Iterator[str]:
    (kind, parts), states = _definition(export, node), _states(export, node)
    yield f'  <{kind} id="{export.names[node.name]}">'
    yield from (f'    <state id="{state}" />' for state in states)
    parents = [export.names[name] for name in _written_parents(export, node)]
    if len(parents) < len(node.parents):
        export.remark(node, "these nodes lose their arcs from parents with one state")
    for tag, words in {"parents": parents, **parts}.items():
        if words:
            yield f"    <{tag}>{' '.join(words)}</{tag}>"
    if len(node.states) == 1:
        export.remark(node, "XDSL needs two states, so these nodes get a second that adds nothing")
    for key, text in exporting.scale_properties(node, states).items():
        added = f" {text.split()[-1]}" * (len(node.states) == 1)
        yield f'    <property id="{key}">{text}{added}</property>'
    yield f"  </{kind}>"


def _equation(export: Export, node: Node, own: Gaussian) -> str:
    inputs, draws = [export.names[name] for name in own.inputs], []
    for row in texts(_rows(export, node)):
        mean, variance = exporting.linear_text(row, inputs), float(row[-1])
        sd = math.sqrt(variance)
        spread = exact_text(sd) if sd * sd == variance else f"Sqrt({row[-1]})"
        draws.append(f"Normal({mean},{spread})" if variance else mean)
    parents = _row_parents(export, node)
    choosers = [(export.names[parent.name], _states(export, parent)) for parent in parents]
    return f"{export.names[node.name]}={_switched(choosers, draws)}"


def _noisy_parts(network: Network, node: Node, gate: NoisyMax) -> Parts | None:
    """A gate fits when each parent's states act separately, and one of them does nothing."""
    sizes = {parent: len(network.nodes[parent].states) for parent in node.parents}
    if not gate.causes or min(len(node.states), *sizes.values()) < 2:
        return None
    effects: dict[str, dict[int, list[float]]] = {parent: {} for parent in node.parents}
    for cause, row in zip(gate.causes, gate.rows.tolist()):
        if not isinstance(cause, In) or not cause.states.isdisjoint(effects[cause.node]):
            return None
        effects[cause.node] |= dict.fromkeys(sorted(cause.states), row)
    strengths, rows = [], []
    for parent, acting in effects.items():
        idle = [state for state in range(sizes[parent]) if state not in acting]
        if not idle:
            return None
        strengths += [*acting, *idle]
        rows += [*acting.values(), *[[0.0] * (len(node.states) - 1) + [1.0]] * len(idle)]
    cells = [exact_text(number) for row in [*rows, gate.rows[-1].tolist()] for number in row]
    return {"strengths": list(map(str, strengths)), "parameters": cells}


def _comment(text: str) -> list[str]:
    return [f"  <comment>{xml_text(escaped(text))}</comment>"] if text else []


def _look(title: str, column: float, row: int) -> Iterator[str]:
    left, top = round(30 + 150 * column), 30 + 100 * row
    yield f"  <name>{xml_text(escaped(title))}</name>"
    yield '  <interior color="eaf2f8" />\n  <outline color="33475b" />'
    yield '  <font color="000000" name="Arial" size="8" />'
    yield f"  <position>{left} {top} {left + 120} {top + 50}</position>"


def _extension_lines(network: Network, export: Export) -> Iterator[str]:
    grid, inside = exporting.positions(network), tuple[str, ...]()
    taken = set(export.names.values())
    identifiers = (name for number in count(1) if (name := f"Submodel{number}") not in taken)
    for node in sorted(network.nodes.values(), key=lambda node: node.submodel):
        while inside != node.submodel[: len(inside)]:
            inside = inside[:-1]
            yield "</submodel>"
        for title in node.submodel[len(inside) :]:
            yield f'<submodel id="{next(identifiers)}">'
            yield from _look(title, *grid[node.name])
        inside = node.submodel
        yield f'<node id="{export.names[node.name]}">'
        yield from _look(node.title or node.name, *grid[node.name])
        yield from _comment(node.description)
        yield "</node>"
    yield from ["</submodel>"] * len(inside)
