"""XMLBIF: reads versions 0.2 and 0.3, the XBIF of 0.3a, and UnBBayes's 0.4 to 0.6.

It writes 0.3, with decisions and utilities as aGrUM has them.
"""

import re
from collections.abc import Iterator
from functools import partial

from bnet.formats import importing
from bnet.formats.catalogue import Params
from bnet.formats.exporting import Export, Keeps, one_line, scale_properties
from bnet.formats.importing import Definition, Draft, Entry, Family, unsupported
from bnet.formats.markup import DECLARATION, Element, xml_text
from bnet.model import Array, Distribution, Kind, Network
from bnet.syntax.source import Fault, Source

_KINDS = {
    **dict.fromkeys(["nature", "discrete", "chance", "discreteprobabilistic"], Kind.DISCRETE),
    "decision": Kind.DECISION,
    "utility": Kind.UTILITY,
}
# Where UnBBayes keeps each part, since version 0.5 and before it.
_UNBBAYES = {
    "title": ("description", "label"),
    "states": ("state", "statename"),
    "edges": ("structure/edge", "structure/arc"),
    "tables": ("conditionaldistributionset/conditionaldistribution", "potential/pot"),
    "owner": ("owner", "private"),
    "parents": ("parents/parent", "condset/condlem"),
    "cells": ("cpt/dependentparentindex", "dpis/dpi"),
}


def read(root: Element, source: Source, params: Params) -> Network:
    is_unbbayes = bool(root.below("network", "variables"))
    draft = Draft(source, decisions_forget=not is_unbbayes)
    for number, network in enumerate(root.all("network")):
        if number:
            message = "this file holds a second network, and bnet reads one from a file"
            raise Fault("unsupported", message, network)
        title = "".join(name.text for name in root.below("header", "name") or network.all("name"))
        draft.title = "" if title == "unknown" else title
        properties = _properties(network)
        draft.description = properties.get("description", properties.get("detailed", ""))
        if is_unbbayes:
            _unbbayes(draft, network, _version(root) if root.tag == "xmlbif" else "0.4")
        else:
            is_old = root.tag == "bif" and _version(root) < "0.3"
            draft.read_each(partial(_part, draft, is_old), network.children)
    return draft.network(params)


def _version(root: Element) -> str:
    return root.attributes.get("version", "").strip()


def _properties(element: Element) -> dict[str, str]:
    found = [re.match(r"(\w*)\s*=?\s*(.*)", p.text, re.DOTALL) for p in element.all("property")]
    return {match[1].lower(): match[2] for match in found if match}


def _begin(draft: Draft, element: Element, name: str, kind: str) -> Entry:
    entry = draft.begin(name, element, _KINDS.get(kind.lower(), Kind.DISCRETE))
    if kind.lower() not in _KINDS:
        raise unsupported(name, f"is a node of the type `{kind}`", element)
    return entry


def _distribution(rows: Array, family: Family) -> Distribution:
    if family.entry.kind is Kind.UTILITY:
        return family.utility(rows)
    return family.table(rows, weights_from=importing.WEIGHTS_FROM)


def _part(draft: Draft, is_old: bool, part: Element) -> None:
    if part.tag == "variable":
        _variable(draft, part)
    elif part.tag in ("definition", "probability"):
        given = [parent.text for parent in part.all("given")]
        build = partial(_table, part, is_old and part.tag == "probability")
        draft.define(part.text_of("for"), Definition(given, part, build))
    elif part.tag not in ("name", "property"):
        raise Fault("unsupported", f"<{part.tag}> is not a part of XMLBIF", part)


def _variable(draft: Draft, element: Element) -> None:
    kind = element.attributes.get("type") or element.text_of("type") or "nature"
    entry, properties = _begin(draft, element, element.text_of("name"), kind), _properties(element)
    entry.description, entry.title = properties.get("description", ""), properties.get("label", "")
    if "observed" in properties or element.text_of("observed"):
        draft.remark(entry.name, importing.SAVED_FINDINGS)
    if entry.kind is not Kind.UTILITY:
        entry.states = tuple([state.text for state in element.all("outcome", "value")])
        if re.fullmatch("[0-9]{1,15}", count := element.text_of("values")):
            importing.check_state_count(entry, int(count))
            entry.states = tuple(map(str, range(int(count))))
        _agrum_states(entry, properties.get("fast", ""))
        importing.read_scale_properties(entry, properties)
    draft.declare(entry)


def _agrum_states(entry: Entry, fast: str) -> None:
    """aGrUM describes a variable as `A{low|high}`, or by its edges as `A[0,1.5,3]`."""
    if not entry.states and (labels := re.search(r"\{(.*)\}$", fast)):
        entry.states = tuple(labels[1].split("|"))
    edges = re.search(r"\[([^\[\]]*)\]$", fast)
    if edges and edges[1].count(",") == len(entry.states) > 1:
        importing.read_scale(entry, "", edges[1].replace(",", " "))


def _table(element: Element, child_slowest: bool, family: Family) -> Distribution:
    for part in element.all("entry", "default"):
        message = f"`{family.name}` is given by <{part.tag}>, and bnet reads only a whole <table>"
        raise Fault("unsupported", message, part)
    tables = [table for table in element.all("table") if table.text]
    if len(tables) > 1:
        raise unsupported(family.name, importing.CREDAL, tables[1])
    if not tables:
        return family.pending()
    family.place = tables[0]
    words = importing.spaced_number_words(re.sub("//.*", "", tables[0].text))
    return _distribution(family.grid(words, child_slowest), family)


def _unbbayes(draft: Draft, network: Element, version: str) -> None:
    tags = {part: old if version < "0.5" else new for part, (new, old) in _UNBBAYES.items()}

    def below(element: Element, part: str) -> list[Element]:
        return element.below(*tags[part].split("/"))

    def variable(element: Element) -> None:
        kind = element.tag if element.tag in _KINDS else element.attributes.get("type", "")
        entry = _begin(draft, element, _name(element), kind)
        entry.title = element.text_of(tags["title"])
        entry.description = "".join(part.text for part in element.below("metaphore", "description"))
        if entry.kind is not Kind.UTILITY:
            entry.states = tuple([_name(state) for state in below(element, "states")])
        draft.declare(entry)

    def definition(element: Element) -> None:
        owner = "".join(map(_name, below(element, "owner")))
        parents = list(map(_name, _indexed(below(element, "parents"))))
        words = " ".join([cell.text for cell in _indexed(below(element, "cells"))]).split()
        if version < "0.6":  # these list the fastest first
            parents.reverse()
        links.pop(owner, None)
        build = (lambda family: _distribution(family.grid(words), family)) if words else None
        draft.define(owner, Definition(parents, element, build))

    links: dict[str, list[Element]] = {}  # all that a decision has
    for edge in below(network, "edges"):
        links.setdefault(edge.attributes.get("child", ""), []).append(edge)
    for group in network.all("variables"):
        draft.read_each(variable, group.children)
    draft.read_each(definition, below(network, "tables"))
    for child, edges in links.items():
        parents = [edge.attributes.get("parent", "") for edge in edges]
        draft.define(child, Definition(parents, edges[0], None))


def _name(element: Element) -> str:
    return element.attributes.get("name", element.text)


def _indexed(parts: list[Element]) -> list[Element]:
    by_index = {part.attributes.get("index", str(n)): part for n, part in enumerate(parts)}
    if by_index.keys() != set(map(str, range(len(parts)))):
        raise Fault("syntax", "the indices in this list do not count from 0", parts[0])
    return [by_index[str(number)] for number in range(len(parts))]


# Writing


_KEEPS = Keeps.DECISIONS | Keeps.MISSING_TABLES | Keeps.LABELS | Keeps.SCALES


def _allowed(name: str) -> str:
    return one_line(name).strip() or "_"


def write(network: Network) -> str:
    export = Export(network, "XMLBIF", _allowed, _allowed, _KEEPS)
    return export.finish(_lines(network, export))


def _tagged(tag: str, *texts: str) -> list[str]:
    return [f"  <{tag}>{xml_text(text)}</{tag}>" for text in texts]


def _property_lines(**properties: str) -> list[str]:
    return _tagged("PROPERTY", *[f"{key} = {text}" for key, text in properties.items() if text])


def _lines(network: Network, export: Export) -> Iterator[str]:
    yield from (DECLARATION, '<BIF VERSION="0.3">', "<NETWORK>")
    yield from _tagged("NAME", network.title or "unknown")
    yield from _property_lines(description=network.description)
    for name, node in network.nodes.items():
        states = export.states[node.states]
        yield f'<VARIABLE TYPE="{"nature" if node.kind is Kind.DISCRETE else node.kind.value}">'
        yield from _tagged("NAME", export.names[name])
        yield from _tagged("OUTCOME", *states or ["0"])
        scale = scale_properties(node, states)
        yield from _property_lines(label=node.title, description=node.description, **scale)
        yield "</VARIABLE>"
    parents = export.parents()
    for name, node in network.nodes.items():
        yield "<DEFINITION>"
        yield from _tagged("FOR", export.names[name])
        yield from _tagged("GIVEN", *parents[name])
        if rows := export.rows(node):
            yield from _tagged("TABLE", " ".join(map(" ".join, rows)))
        yield "</DEFINITION>"
    yield from ("</NETWORK>", "</BIF>")
