"""XMLBIF 0.3, and for reading also 0.2."""

from collections.abc import Iterator
from functools import partial

from bnet.formats.draft import Draft, Family, spaced_number_words, unsupported
from bnet.formats.export import Export, one_line
from bnet.formats.markup import DECLARATION, Element, parse, xml_text
from bnet.model import Network, Table
from bnet.syntax.source import Fault


def read(text: str, file: str | None) -> Network:
    draft = Draft(text, file)
    root = parse(draft.source, "bif")
    is_current = root.attributes.get("version", "").strip() >= "0.3"

    def read_part(part: Element) -> None:
        if part.tag == "variable":
            _variable(draft, part)
        elif part.tag in ("definition", "probability"):
            child_slowest = part.tag == "probability" and not is_current
            given = [parent.text for parent in part.all("given")]
            draft.define(part.text_of("for"), given, part, partial(_table, part, child_slowest))
        elif part.tag not in ("name", "property"):
            raise Fault("unsupported", f"<{part.tag}> is not a part of XMLBIF", part)

    for number, network in enumerate(root.all("network")):
        if number:
            message = "this file holds a second network, and bnet reads one from a file"
            draft.source.report(Fault("unsupported", message, network))
            break
        properties = _properties(network)
        draft.title = "" if network.text_of("name") == "unknown" else network.text_of("name")
        draft.description = properties.get("description", properties.get("detailed", ""))
        draft.read_each(read_part, network.children)
    return draft.network()


def _properties(element: Element) -> dict[str, str]:
    pairs = [part.text.partition("=") for part in element.all("property")]
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _variable(draft: Draft, element: Element) -> None:
    name = element.text_of("name")
    kind = (element.attributes.get("type") or element.text_of("type") or "nature").lower()
    if kind not in ("nature", "discrete", "chance"):
        raise draft.refuse(name, unsupported(name, f"is a {kind} node", element))
    draft.declare(name, [state.text for state in element.all("outcome", "value")], element)
    properties = _properties(element)
    draft.labels[name] = properties.get("description", ""), properties.get("label", ""), ()


def _table(element: Element, child_slowest: bool, family: Family) -> Table:
    for part in element.all("entry", "default"):
        message = f"`{family.name}` is given by <{part.tag}>, and bnet reads only a whole <table>"
        raise Fault("unsupported", message, part)
    tables = list(element.all("table"))
    if len(tables) != 1:
        raise family.fault("table-size", f"has {len(tables)} tables")
    family.place = tables[0]
    return family.table(spaced_number_words(tables[0].text), child_slowest)


def _allowed(name: str) -> str:
    return one_line(name).strip() or "_"


def write(network: Network) -> str:
    export = Export(network, "XMLBIF", _allowed, _allowed, ["titles", "descriptions"])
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
        yield '<VARIABLE TYPE="nature">'
        yield from _tagged("NAME", export.names[name])
        yield from _tagged("OUTCOME", *export.states[node.states])
        yield from _property_lines(label=node.title, description=node.description)
        yield "</VARIABLE>"
    for name, node in network.nodes.items():
        yield "<DEFINITION>"
        yield from _tagged("FOR", export.names[name])
        yield from _tagged("GIVEN", *[export.names[parent] for parent in node.parents])
        yield from _tagged("TABLE", " ".join(map(" ".join, export.rows(node))))
        yield "</DEFINITION>"
    yield from ("</NETWORK>", "</BIF>")
