"""Hugin's NET language, with its classes and expressions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from bnet.diagnostics import listing
from bnet.formats import exporting, importing
from bnet.formats.blocks import ESCAPED_STRING, Block, BlockSyntax, Statement, escaped, unescaped
from bnet.formats.catalogue import Params
from bnet.formats.exporting import Export, Keeps, identifier, one_line
from bnet.formats.importing import Definition, Draft, Entry, Family, number_words, unsupported
from bnet.limits import MAX_NESTING, MAX_NODES
from bnet.model import Array, BadRow, Distribution, Gaussian, Intervals, Kind, Network, Node, Table
from bnet.numerals import NUMBER_PATTERN, counted, exact_text
from bnet.syntax.source import Fault, Source, shortened

_NET = BlockSyntax(ESCAPED_STRING, "%.*", ("%",))
_TERM = re.compile(rf"\s*([-+]?)\s*([-+]?)\s*(?:({NUMBER_PATTERN})\s*(?:\*\s*(\w+))?|(\w+))\s*")
_NORMAL = re.compile(r"normal\s*\(([^(),]*),([^(),]*)\)", re.IGNORECASE)
_KINDS = {
    "node": Kind.DISCRETE,
    "discrete node": Kind.DISCRETE,
    "continuous node": Kind.GAUSSIAN,
    "decision": Kind.DECISION,
    "utility": Kind.UTILITY,
}
_UNSUPPORTED = {
    "function": "is a function node",
    "instance": "is an instance outside any class",
    "temporal": "is a temporal clone",
}

Attributes = dict[str, Statement]


class _Instance:
    """One instance, or the whole model."""

    def __init__(self, path: tuple[str, ...] = ()) -> None:
        self.path = path
        # The names that stand for another scope's nodes: bound inputs, and instances' outputs.
        self.links: dict[str, tuple[_Instance, str, Block]] = {}

    def name(self, local: str) -> str:
        scope, steps = self, 0
        while local in scope.links:
            scope, local, place = scope.links[local]
            if (steps := steps + 1) > 10 * MAX_NESTING:
                raise Fault("cycle", f"`{local}` is bound to itself", place)
        return ".".join([*scope.path, local])


def _text(attributes: Attributes, key: str) -> str:
    return attributes[key].text if key in attributes else ""


def _strings(attributes: Attributes, key: str) -> list[str]:
    """aGrUM leaves out the quotes."""
    found = re.findall(rf'({ESCAPED_STRING})|([^\s(),"]+)', _text(attributes, key))
    return [bare or string[1:-1].replace('\\"', '"') for string, bare in found]


def _prose(attributes: Attributes, key: str) -> str:
    return unescaped("".join(_strings(attributes, key)))


def read(source: Source, params: Params) -> Network:
    draft = Draft(source, decisions_forget=True)
    blocks = _laid_out(_NET.parse(source.text).blocks)
    draft.read_each(lambda pair: _block(draft, *pair), blocks)
    return draft.network(params)


def _block(draft: Draft, scope: _Instance, block: Block) -> None:
    """An input that is bound stands for another node, so its own blocks are passed over."""
    words = re.split("[(:]", block.head)[0].split() or [""]
    kinds, name = [word.lower() for word in words[:-1]], words[-1]
    if feature := next((_UNSUPPORTED[kind] for kind in kinds if kind in _UNSUPPORTED), None):
        raise unsupported(draft.begin(scope.name(name), block).name, feature, block)
    family = re.fullmatch(r"potential\s*\(([^|]*)\|?([^|]*)\)", block.head, re.IGNORECASE)
    if kind := _KINDS.get(" ".join(kinds)):
        if name in scope.links:
            return
        entry, attributes = draft.begin(scope.name(name), block, kind), _NET.attributes(block)
        entry.submodel = scope.path
        entry.title, entry.description = _prose(attributes, "label"), _prose(attributes, "hr_desc")
        if kind in (Kind.DISCRETE, Kind.DECISION):
            _states(entry, attributes)
        draft.declare(entry)
    elif family and len(children := family[1].split()) == 1:
        parents = family[2].replace(",", " ").split()
        if children[0] not in scope.links:
            build = partial(_distribution, _NET.attributes(block), parents)
            definition = Definition(list(map(scope.name, parents)), block, build)
            draft.define(scope.name(children[0]), definition)
    elif family:
        raise Fault("unsupported", "a potential for several nodes at once cannot be read", block)
    elif block.head.lower() == "net":
        attributes = _NET.attributes(block)
        title = _prose(attributes, "label") or _prose(attributes, "name")
        draft.title = "" if title in ("unknown", "unnamedBN") else title
        draft.description = _prose(attributes, "hr_desc")
    else:
        raise Fault("syntax", "expected `net`, `node` or `potential (...)` here", block)


def _states(entry: Entry, attributes: Attributes) -> None:
    """States without labels are named by their numbers or their intervals."""
    entry.states = tuple(_strings(attributes, "states"))
    subtype, listed = _text(attributes, "subtype").lower(), _text(attributes, "state_values")
    if subtype == "interval":
        whole = _prose(attributes, "bnet_whole")
        importing.read_scale_properties(entry, {"bnet_intervals": listed, "bnet_whole": whole})
    elif subtype != "label":
        importing.read_scale(entry, listed or _prose(attributes, "bnet_values"), "")
    entry.is_numbered = bool(listed and subtype != "label")
    entry.is_boolean = subtype == "boolean"
    numbered = list(map(str, range(len(entry.states))))
    importing.name_states(entry, ["false", "true"] if subtype == "boolean" else numbered)


def _distribution(attributes: Attributes, parents: list[str], family: Family) -> Distribution:
    """`parents` has their names within the class, as expressions use them."""
    data, model = _text(attributes, "data"), _text(attributes, "model_data")
    words, has_model = number_words(data), bool(number_words(model))
    if not (words or has_model):
        return family.pending()
    family.place = attributes["data" if words else "model_data"]
    worth = family.worth(family.numbers(number_words(_text(attributes, "experience"))))
    if family.entry.kind is Kind.GAUSSIAN:
        inputs = [own for own, parent in zip(parents, family.parents.values()) if not parent.states]
        return _gaussian(data, inputs, worth, family)
    if words:
        rows = family.grid(words)
        if has_model:
            family.remark(importing.SAVED_TABLES)
    else:
        from bnet.formats.hugin_expressions import expression_rows

        rows = expression_rows(model, _strings(attributes, "model_nodes"), parents, family)
    if family.entry.kind is Kind.UTILITY:
        return family.utility(rows)
    return (family.table if words else family.normalised)(rows, worth, weights_from=0)


def _gaussian(data: str, inputs: list[str], worth: Array | None, family: Family) -> Gaussian:
    normals = _NORMAL.findall(data)
    if len(normals) != family.count or number_words(_NORMAL.sub("", data)):
        wanted = counted(family.count, "row")
        raise family.fault("table-size", f"needs `normal (mean, variance)` for {wanted}")
    rows = [
        [*_mean(mean, inputs, family), *family.numbers([variance])] for mean, variance in normals
    ]
    try:
        return Gaussian(family.inputs, rows, worth)
    except BadRow as bad:
        raise family.bad_row(bad, family.place) from None


def _mean(text: str, inputs: list[str], family: Family) -> list[float]:
    weights, position = dict.fromkeys(["", *inputs], 0.0), 0
    while position < len(text) or not position:
        term = _TERM.match(text, position)
        name = (term[4] or term[5] or "") if term else None
        if not term or name not in weights or (position and not term[1]):
            problem = f"has the mean `{shortened(text.strip())}`, not linear in continuous parents"
            raise family.fault("nonlinear", problem)
        weights[name] += (-1) ** (term[1] + term[2]).count("-") * float(term[3] or 1)
        position = term.end()
    return list(weights.values())


# Classes, whose instances are laid out as one network with names such as `Pump.Seal`


_CLASS = re.compile(r"class\s+(\w+)", re.IGNORECASE)
_INSTANCE = re.compile(r"instance\s+(\w+)\s*:\s*(\w+)\s*\(([^;]*);?(.*)\)", re.I | re.DOTALL)
_BINDING = re.compile(r"\s*(\w+)\s*=\s*(\w+)\s*")


def _laid_out(blocks: list[Block]) -> list[tuple[_Instance, Block]]:
    """The blocks of the one class that no other uses, and of all the instances within it."""
    heads = [_CLASS.fullmatch(block.head) for block in blocks]
    classes = {head[1]: block for head, block in zip(heads, blocks) if head}
    if not classes or len(classes) < len(blocks):
        whole = _Instance()
        return [(whole, block) for block in blocks]
    main, scope = _main(classes), _Instance()
    return [(scope, main._replace(head="net")), *_members(main, scope, classes)]


def _instances(block: Block) -> Iterator[tuple[re.Match[str], Block]]:
    return ((head, part) for part in block.blocks if (head := _INSTANCE.fullmatch(part.head)))


def _main(classes: Mapping[str, Block]) -> Block:
    uses: dict[str, list[str]] = {name: [] for name in classes}
    for name, block in classes.items():
        for head, place in _instances(block):
            if head[2] not in classes:
                message = f"`{head[1]}` is an instance of `{head[2]}`, which this file lacks"
                raise Fault("unknown-name", message, place, "paste that class into this file")
            uses[name].append(head[2])
    sizes, depths = dict[str, int](), dict[str, int]()
    try:
        for name in TopologicalSorter(uses).static_order():
            sizes[name] = len(classes[name].blocks) + sum(sizes[used] for used in uses[name])
            depths[name] = 1 + max([depths[used] for used in uses[name]], default=0)
            if sizes[name] > 2 * MAX_NODES or depths[name] > MAX_NESTING:
                limits = f"{MAX_NODES:,} nodes or {MAX_NESTING} levels"
                raise Fault("too-large", f"`{name}` passes the limit of {limits}", classes[name])
    except CycleError as error:
        name = error.args[1][0]
        raise Fault("cycle", f"`{name}` holds an instance of itself", classes[name]) from None
    inner = {used for names in uses.values() for used in names}
    main, *others = [name for name in classes if name not in inner]
    if others:
        message = f"bnet reads one network from a file, and this has {listing([main, *others])}"
        raise Fault("unsupported", message, classes[others[0]])
    return classes[main]


def _members(
    block: Block, scope: _Instance, classes: Mapping[str, Block]
) -> Iterator[tuple[_Instance, Block]]:
    for part in block.blocks:
        if head := _INSTANCE.fullmatch(part.head):
            inner, own = _Instance((*scope.path, head[1])), classes[head[2]]
            declared = {word for member in own.blocks for word in member.head.split()[-1:]}
            for formal, actual in _bindings(head[3], part):
                if formal not in declared:
                    raise Fault("unknown-name", f"`{head[2]}` has no input `{formal}`", part)
                inner.links[formal] = scope, actual, part
            for local, formal in _bindings(head[4], part):
                scope.links[local] = inner, formal, part
            yield from _members(own, inner, classes)
        else:
            yield scope, part


def _bindings(text: str, place: Block) -> Iterator[tuple[str, str]]:
    for item in filter(str.strip, text.split(",")):
        if not (binding := _BINDING.fullmatch(item)):
            raise Fault("syntax", "an instance binds its nodes as in `(In = A; B = Out)`", place)
        yield binding[1], binding[2]


# Writing


_HEADS = {kind: head for head, kind in _KINDS.items() if head != "discrete node"}
_RESERVED = (
    "net|node|potential|class|discrete|continuous|decision|utility|function|instance|temporal"
    "|data|states|experience"
)


def _node_name(name: str) -> str:
    return identifier(name) + "_" * bool(re.fullmatch(_RESERVED, identifier(name).lower()))


def _state_name(name: str) -> str:
    return one_line(name).replace('"', "'").rstrip("\\") or "_"


def _string(text: str) -> str:
    return one_line(escaped(text)).replace('"', "'")


def write(network: Network) -> str:
    export = Export(network, "Hugin NET", _node_name, _state_name, ~Keeps.SUBMODELS)
    return export.finish(_lines(network, export))


def _attribute_lines(**texts: str) -> list[str]:
    return [f'  {key} = "{_string(text)}";' for key, text in texts.items() if text]


def _lines(network: Network, export: Export) -> Iterator[str]:
    yield "net\n{\n  node_size = (120 50);"
    yield from _attribute_lines(label=network.title, HR_Desc=network.description)
    yield "}"
    grid, parents = exporting.positions(network), export.parents()
    bottom = max((row for _, row in grid.values()), default=0)  # Hugin counts upwards
    for name, node in network.nodes.items():
        yield f"\n{_HEADS[node.kind]} {export.names[name]}\n{{"
        yield from _state_lines(node, export.states[node.states])
        yield from _attribute_lines(label=export.title(node), HR_Desc=node.description)
        column, row = grid[name]
        yield f"  position = ({150 * column:.0f} {100 * (bottom - row)});\n}}"
    for name, node in network.nodes.items():
        given = "".join(f" {parent}" for parent in parents[name])
        yield f"\npotential ({export.names[name]}{' |' * bool(given)}{given})\n{{"
        own = node.distribution
        sizes = [len(network.nodes[parent].states) for parent in node.discrete_parents]
        if rows := [_row(export, node, row) for row in export.rows(node)]:
            yield f"  data = {_nested(rows, sizes)};"
        if isinstance(own, Table | Gaussian) and own.worth is not None:
            counts = list(map(exact_text, np.nan_to_num(own.worth, nan=-1).tolist()))
            yield f"  experience = {_nested(counts, sizes)};"
        yield "}"


def _state_lines(node: Node, states: Sequence[str]) -> Iterator[str]:
    if not states:
        return
    yield "  states = (" + " ".join(f'"{state}"' for state in states) + ");"
    is_interval = isinstance(node.scale, Intervals)
    values = node.scale.edges if isinstance(node.scale, Intervals) else node.values
    if values is not None and (is_interval or all(a < b for a, b in pairwise(values))):
        listed = " ".join(exact_text(float(value)) for value in values).replace("inf", "infinity")
        yield f"  subtype = {'interval' if is_interval else 'number'};"
        yield f"  state_values = ({listed});"
        if isinstance(node.scale, Intervals) and node.scale.is_whole:
            yield from _attribute_lines(bnet_whole="true")
    else:  # Hugin's numbered states must rise
        yield from _attribute_lines(**exporting.scale_properties(node, states))


def _nested(rows: list[str], sizes: Sequence[int]) -> str:
    for size in reversed(sizes):
        groups = [rows[start : start + size] for start in range(0, len(rows), size)]
        rows = ["(" + "\n    ".join(group) + ")" for group in groups]
    return rows[0] if rows[0].endswith(")") else f"({rows[0]})"


def _row(export: Export, node: Node, numbers: Sequence[str]) -> str:
    if isinstance(node.distribution, Gaussian):
        inputs = [export.names[name] for name in node.distribution.inputs]
        return f"normal ({exporting.linear_text(numbers, inputs)}, {numbers[-1]})"
    return f"({' '.join(numbers)})" if node.states else numbers[0]
