"""GeNIe's and SMILE's XDSL."""

from collections.abc import Iterator
from functools import partial
from itertools import count, islice

import numpy as np

from bnet.errors import note
from bnet.formats.draft import FOREIGN_TOLERANCE, Draft, Family, spaced_number_words, unsupported
from bnet.formats.export import Export, identifier
from bnet.formats.markup import DECLARATION, Element, parse, xml_text
from bnet.model import BadRow, Distribution, In, Network, Node, NoisyMax, When
from bnet.numerals import exact_text

_UNSUPPORTED = {
    "decision": "is a decision node",
    "utility": "is a utility node",
    "mau": "is a utility node",
    "equation": "is an equation node",
    "noisyadder": "is a noisy-adder node",
}


def read(text: str, file: str | None) -> Network:
    draft = Draft(text, file)
    root = parse(draft.source, "smile")
    for part in root.all("nodes", "dynamic"):
        draft.read_each(partial(_node, draft, part.tag == "dynamic"), part.children)
    for extensions in root.all("extensions"):
        for genie in extensions.all("genie"):
            title = genie.attributes.get("name", "")
            draft.title = "" if title == "unknown" else title
            draft.description = genie.text_of("comment")
            _labels(draft, genie, ())
    network = draft.network()
    if any(part.children for part in root.all("cases")):
        note("the cases that are saved in this file are not entered as findings")
    return network


def _node(draft: Draft, is_dynamic: bool, element: Element) -> None:
    name, kind = element.attributes.get("id", ""), element.tag
    feature = None
    if is_dynamic or element.attributes.get("dynamic", "contemporal") != "contemporal":
        feature = "is part of a time slice"
    elif kind not in ("cpt", "deterministic", "noisymax"):
        feature = _UNSUPPORTED.get(kind, f"is a node of the kind <{kind}>")
    if feature:
        raise draft.refuse(name, unsupported(name, feature, element))
    states = [s.attributes.get("id") or s.attributes.get("label", "") for s in element.all("state")]
    draft.declare(name, states, element)
    draft.define(name, element.text_of("parents").split(), element, partial(_distribution, element))


def _distribution(element: Element, family: Family) -> Distribution:
    if element.tag == "noisymax":
        return _noisy_max(element, family)
    if element.tag == "deterministic":
        places = {state: place for place, state in enumerate(family.states)}
        return family.function(element.text_of("resultingstates").split(), places.get)
    return family.table(spaced_number_words(element.text_of("probabilities")))


def _noisy_max(element: Element, family: Family) -> NoisyMax:
    """`strengths` lists each parent's states in the order of their rows. The leak's row is last."""
    size, sizes = len(family.states), list(map(len, family.parent_states))
    numbers = family.numbers(spaced_number_words(element.text_of("parameters")))
    if len(numbers) != (sum(sizes) + 1) * size:
        wanted = f"{sum(sizes) + 1} rows of {size}"
        raise family.fault("table-size", f"has {len(numbers)} parameters for {wanted}")
    words = element.text_of("strengths").split() or [str(s) for n in sizes for s in range(n)]
    strengths, causes = iter(words), list[In]()
    for parent, states in zip(family.parents, sizes):
        order = list(islice(strengths, states))
        if sorted(order) != sorted(map(str, range(states))) or len(words) != sum(sizes):
            raise family.fault("gate", f"has strengths that do not order the states of `{parent}`")
        causes += [In(parent, frozenset([int(state)])) for state in order]
    rows = numbers.reshape(-1, size)
    acting = np.flatnonzero((rows[:-1] != (np.arange(size) == size - 1)).any(axis=1))
    try:
        return NoisyMax([causes[i] for i in acting], rows[[*acting, -1]], FOREIGN_TOLERANCE)
    except BadRow as bad:
        row = f"for `{causes[acting[bad.row]].node}`" if bad.row < len(acting) else "for the leak"
        raise family.fault("row-sum", f"has a row {row} that {bad.problem}") from None


def _labels(draft: Draft, element: Element, submodel: tuple[str, ...]) -> None:
    for part in element.all("node", "submodel"):
        name, title = part.attributes.get("id", ""), part.text_of("name")
        if part.tag == "submodel":
            _labels(draft, part, (*submodel, title or name))
        else:
            draft.labels[name] = part.text_of("comment"), "" if title == name else title, submodel


def write(network: Network) -> str:
    export = Export(
        network, "XDSL", identifier, identifier, ["titles", "descriptions", "submodels"]
    )
    return export.finish(_lines(network, export))


def _lines(network: Network, export: Export) -> Iterator[str]:
    yield from (DECLARATION, '<smile version="1.0" id="Network" numsamples="10000">', "<nodes>")
    for name in network.order:  # SMILE wants parents first
        yield from _node_lines(network, export, network.nodes[name])
    yield from ("</nodes>", "<extensions>")
    yield f'<genie version="1.0" app="bnet" name="{xml_text(network.title or "unknown")}">'
    yield from _comment(network.description)
    yield from _extension_lines(network, export)
    yield from ("</genie>", "</extensions>", "</smile>")


def _node_lines(network: Network, export: Export, node: Node) -> Iterator[str]:
    states = export.states[node.states]
    if parts := _noisy_parts(network, node):
        kind = "noisymax"
    elif isinstance(node.distribution, When):
        results = [states[row.index("1")] for row in export.rows(node)]
        kind, parts = "deterministic", {"resultingstates": results}
    else:
        kind, parts = "cpt", {"probabilities": list(map(" ".join, export.rows(node)))}
    yield f'  <{kind} id="{export.names[node.name]}">'
    yield from (f'    <state id="{state}" />' for state in states)
    for tag, words in {"parents": [export.names[p] for p in node.parents], **parts}.items():
        if words:
            yield f"    <{tag}>{' '.join(words)}</{tag}>"
    yield f"  </{kind}>"


def _noisy_parts(network: Network, node: Node) -> dict[str, list[str]] | None:
    """A gate fits when each parent's states act separately, and one of them does nothing."""
    gate = node.distribution
    if not isinstance(gate, NoisyMax) or not gate.causes:
        return None
    effects: dict[str, dict[int, list[float]]] = {parent: {} for parent in node.parents}
    for cause, row in zip(gate.causes, gate.rows.tolist()):
        if not isinstance(cause, In) or not cause.states.isdisjoint(effects[cause.node]):
            return None
        effects[cause.node] |= dict.fromkeys(sorted(cause.states), row)
    strengths, rows = [], []
    for parent, acting in effects.items():
        idle = [state for state in range(len(network.nodes[parent].states)) if state not in acting]
        if not idle:
            return None
        strengths += [*acting, *idle]
        rows += [*acting.values(), *[[0.0] * (len(node.states) - 1) + [1.0]] * len(idle)]
    numbers = [exact_text(number) for row in [*rows, gate.rows[-1].tolist()] for number in row]
    return {"strengths": list(map(str, strengths)), "parameters": numbers}


def _comment(text: str) -> list[str]:
    return [f"  <comment>{xml_text(text)}</comment>"] if text else []


def _look(title: str, column: int, row: int) -> Iterator[str]:
    left, top = 30 + 150 * column, 30 + 100 * row
    yield f"  <name>{xml_text(title)}</name>"
    yield '  <interior color="eaf2f8" />\n  <outline color="33475b" />'
    yield '  <font color="000000" name="Arial" size="8" />'
    yield f"  <position>{left} {top} {left + 120} {top + 50}</position>"


def _extension_lines(network: Network, export: Export) -> Iterator[str]:
    grid, inside = export.grid(), tuple[str, ...]()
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
