"""Hugin's NET language."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from bnet.formats.blocks import ESCAPED_STRING, Block, Dialect, Statement
from bnet.formats.draft import Draft, Family, number_words, unsupported
from bnet.formats.export import Export, identifier, one_line
from bnet.model import BadRow, Distribution, Gaussian, Network, Node
from bnet.numerals import counted
from bnet.syntax.source import Fault, shortened

_NET = Dialect(ESCAPED_STRING, "%.*", ("%",))
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TERM = re.compile(rf"\s*([-+]?)\s*([-+]?)\s*(?:({_NUMBER})\s*(?:\*\s*(\w+))?|(\w+))\s*")
_NORMAL = re.compile(r"normal\s*\(([^(),]*),([^(),]*)\)", re.IGNORECASE)
_UNSUPPORTED = {
    "decision": "is a decision node",
    "utility": "is a utility node",
    "function": "is a function node",
    "instance": "is an instance of another network",
    "temporal": "is part of a time slice",
}
_RESERVED = (*_UNSUPPORTED, "net", "node", "potential", "class", "discrete", "continuous", "data")

Attributes = dict[str, Statement]


def _strings(attributes: Attributes, key: str) -> list[str]:
    text = attributes[key].text if key in attributes else ""
    return [string[1:-1].replace('\\"', '"') for string in re.findall(ESCAPED_STRING, text)]


def _prose(attributes: Attributes, key: str) -> str:
    text = "".join(_strings(attributes, key))
    return re.sub(r"\\([\\n])", lambda escape: "\n" if escape[1] == "n" else "\\", text)


def read(text: str, file: str | None) -> Network:
    draft = Draft(text, file)
    blocks = _NET.parse(draft.source).blocks
    if len(blocks) == 1 and blocks[0].head.lower().startswith("class"):
        blocks = [blocks[0]._replace(head="net"), *blocks[0].blocks]
    draft.read_each(partial(_block, draft), blocks)
    return draft.network()


def _block(draft: Draft, block: Block) -> None:
    words = re.split("[(:]", block.head)[0].split() or [""]
    kinds, name = [word.lower() for word in words[:-1]], words[-1]
    if feature := next((_UNSUPPORTED[kind] for kind in kinds if kind in _UNSUPPORTED), None):
        raise draft.refuse(name, unsupported(name, feature, block))
    attributes = _NET.attributes(block)
    family = re.fullmatch(r"potential\s*\(([^|]*)\|?([^|]*)\)", block.head, re.IGNORECASE)
    if kinds in (["node"], ["discrete", "node"], ["continuous", "node"]):
        draft.declare(name, None if "continuous" in kinds else _states(attributes), block)
        title = _prose(attributes, "label")
        draft.labels[name] = _prose(attributes, "hr_desc"), "" if title == name else title, ()
    elif family and len(children := family[1].split()) == 1:
        parents = family[2].replace(",", " ").split()
        draft.define(children[0], parents, block, partial(_distribution, attributes))
    elif family:
        raise Fault("unsupported", "a potential for several nodes at once cannot be read", block)
    elif block.head.lower() == "net":
        draft.title = _prose(attributes, "label") or _prose(attributes, "name")
        draft.description = _prose(attributes, "hr_desc")
    else:
        raise Fault("syntax", "expected `net`, `node` or `potential (...)` here", block)


def _states(attributes: Attributes) -> list[str]:
    """States without labels are named by their numbers or their intervals."""
    labels = _strings(attributes, "states")
    subtype = attributes["subtype"].text if "subtype" in attributes else ""
    values = number_words(attributes["state_values"].text) if "state_values" in attributes else []
    if subtype == "interval":
        values = [f"{low} - {high}" for low, high in pairwise(values)]
    elif subtype == "boolean":
        values = ["false", "true"]
    if len(values) != len(labels):
        values = list(map(str, range(len(labels)))) if labels else values
    return [label or value for label, value in zip(labels, values)] or values


def _distribution(attributes: Attributes, family: Family) -> Distribution:
    if "model_data" in attributes and number_words(attributes["model_data"].text):
        hint = "in Hugin, switch its table from expressions to manual, and save it again"
        raise unsupported(family.name, "is given by expressions", attributes["model_data"], hint)
    if "data" not in attributes:
        raise family.fault("no-distribution", "has no `data`")
    family.place = data = attributes["data"]
    if family.states:
        return family.table(number_words(data.text))
    normals = _NORMAL.findall(data.text)
    if len(normals) != family.count or number_words(_NORMAL.sub("", data.text)):
        wanted = counted(family.count, "row")
        raise family.fault("table-size", f"needs `normal (mean, variance)` for {wanted}")
    rows = [[*_mean(mean, family), *family.numbers([variance])] for mean, variance in normals]
    try:
        return Gaussian(family.inputs, rows)
    except BadRow as bad:
        raise family.bad_row(bad, data) from None


def _mean(text: str, family: Family) -> list[float]:
    weights, position = dict.fromkeys(["", *family.inputs], 0.0), 0
    while position < len(text) or not position:
        term = _TERM.match(text, position)
        name = (term[4] or term[5] or "") if term else None
        if not term or name not in weights or (position and not term[1]):
            problem = f"has the mean `{shortened(text.strip())}`, not linear in continuous parents"
            raise family.fault("nonlinear", problem)
        weights[name] += (-1) ** (term[1] + term[2]).count("-") * float(term[3] or 1)
        position = term.end()
    return list(weights.values())


def _node_name(name: str) -> str:
    return f"{name}_" if name.lower() in _RESERVED else identifier(name)


def _state_name(name: str) -> str:
    return one_line(name).replace('"', "'").rstrip("\\") or "_"


def _string(text: str) -> str:
    return one_line(text.replace("\\", "\\\\").replace("\n", "\\n")).replace('"', "'")


def write(network: Network) -> str:
    keeps = ["Gaussian nodes", "titles", "descriptions"]
    export = Export(network, "Hugin NET", _node_name, _state_name, keeps)
    return export.finish(_lines(network, export))


def _attribute_lines(**texts: str) -> list[str]:
    return [f'  {key} = "{_string(text)}";' for key, text in texts.items() if text]


def _lines(network: Network, export: Export) -> Iterator[str]:
    yield "net\n{\n  node_size = (120 50);"
    yield from _attribute_lines(label=network.title, HR_Desc=network.description)
    yield "}"
    grid = export.grid()
    for name, node in network.nodes.items():
        yield f"\n{'continuous ' * node.is_gaussian}node {export.names[name]}\n{{"
        if node.states:
            states = " ".join(f'"{state}"' for state in export.states[node.states])
            yield f"  states = ({states});"
        yield from _attribute_lines(label=export.title(node), HR_Desc=node.description)
        yield f"  position = ({150 * grid[name][0]} {100 * grid[name][1]});\n}}"
    for name, node in network.nodes.items():
        given = "".join(f" {export.names[parent]}" for parent in node.parents)
        yield f"\npotential ({export.names[name]}{' |' * bool(given)}{given})\n{{"
        rows = [_row(export, node, row) for row in export.rows(node)]
        for parent in reversed(node.discrete_parents):
            size = len(network.nodes[parent].states)
            groups = [rows[start : start + size] for start in range(0, len(rows), size)]
            rows = ["(" + "\n    ".join(group) + ")" for group in groups]
        yield f"  data = {rows[0]};\n}}"


def _row(export: Export, node: Node, numbers: Sequence[str]) -> str:
    if not isinstance(node.distribution, Gaussian):
        return f"({' '.join(numbers)})"
    terms = [
        f"{w} * {export.names[name]}" for w, name in zip(numbers[1:], node.distribution.inputs)
    ]
    return f"normal ({' + '.join([numbers[0], *terms]).replace('+ -', '- ')}, {numbers[-1]})"
