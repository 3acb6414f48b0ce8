"""Matches what people type to nodes and states: exactly, or else loosely if that is unique."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TypeAlias

from bnet.diagnostics import listing, nearest
from bnet.errors import BnetError, EvidenceError, QueryError
from bnet.model.network import Network
from bnet.model.node import Node, state_number

Names: TypeAlias = str | Iterable[str] | None

_RANGE = re.compile(r"(.+)\[(-?[0-9]{1,18})\.\.(-?[0-9]{1,18})\]")
_TRUTH_WORDS = {True: ("true", "yes"), False: ("false", "no")}


def loose(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _loose_names(network: Network) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for name in dict.fromkeys([*network.nodes, *network.repeats]):
        index.setdefault(loose(name), []).append(name)
    return index


def match_name(network: Network, text: str) -> str | None:
    """The node, or the repeated node, that a text names."""
    if text in network.nodes or text in network.repeats:
        return text
    matches = network.derived(_loose_names).get(loose(text), [])
    return matches[0] if len(matches) == 1 else None


def match_range(network: Network, text: str) -> list[str] | None:
    """The members that a text such as `Pump[1..3]` names."""
    found = _RANGE.fullmatch(text.strip())
    if not found or (base := match_name(network, found[1])) not in network.repeats:
        return None
    indices = range(int(found[2]), int(found[3]) + 1)[: len(network.nodes) + 1]
    names = [f"{base}[{index}]" for index in indices]
    return names if names and all(name in network.nodes for name in names) else None


def unknown_node(network: Network, text: str, kind: type[BnetError]) -> BnetError:
    if rivals := network.derived(_loose_names).get(loose(text)):
        return kind(f"`{text}` could mean any of {listing(rivals)}", help="write the name exactly")
    if "=" in text and (name := match_name(network, text.partition("=")[0])):
        hint = f"write just `{name}` here; findings go after --given"
        return kind(f"`{text}` is a state, where a node is needed", help=hint)
    if members := network.repeats.get(text.partition("[")[0]):
        return kind(f"there is no node `{text}`", help=f"there are {members[0]} to {members[-1]}")
    match = nearest(text, [*network.repeats, *network.nodes])
    hint = f"did you mean `{match}`?" if match else f"the nodes are {listing(network.nodes)}"
    return kind(f"there is no node `{text}`", help=hint)


def find_nodes(network: Network, names: Names) -> list[str]:
    """The nodes named, with a repeated node standing for its members. None means every node."""
    if names is None:
        return list(network.nodes)
    if isinstance(names, str) and names in network.nodes:
        return [names]
    found: dict[str, None] = {}
    for text in [names] if isinstance(names, str) or not isinstance(names, Iterable) else names:
        name = match_name(network, str(text))
        if name is not None:
            found.update(dict.fromkeys([name] if name in network.nodes else network.repeats[name]))
        elif members := match_range(network, str(text)):
            found.update(dict.fromkeys(members))
        else:
            raise unknown_node(network, str(text), QueryError)
    return list(found)


def find_node(network: Network, text: str) -> Node:
    names = find_nodes(network, text)
    if len(names) > 1:
        raise QueryError(
            f"`{text}` is a repeated node", help=f"name one member, such as {names[0]}"
        )
    return network.nodes[names[0]]


def match_state(node: Node, value: object) -> int | None:
    """The position of the state that a value names. A number is never taken as a position."""
    states = node.states
    if (text := str(value)) in states:
        return states.index(text)
    words = _TRUTH_WORDS[value] if isinstance(value, bool) else (loose(text),)
    matches = [place for place, state in enumerate(states) if loose(state) in words]
    if not matches and (number := state_number(text.strip())) is not None:
        matches = [place for place, state in enumerate(states) if state_number(state) == number]
    return matches[0] if len(matches) == 1 else None


def find_state(node: Node, value: object) -> int:
    place = match_state(node, value)
    if place is not None:
        return place
    match = nearest(str(value), node.states)
    if re.search(",.+=", str(value)):
        message = f"`{node.name}` has no state `{value}`"
        raise EvidenceError(message, help="put a space between findings, not a comma")
    hint = f"did you mean `{match}`? " if match else ""
    raise EvidenceError(
        f"`{node.name}` has no state `{value}`",
        help=f"{hint}{'Its' if match else 'its'} states are {listing(node.states, 12)}",
    )
