"""Members of repeated nodes, taken together."""

from collections.abc import Sequence

from bnet.model.distributions import NoisyMax, Table
from bnet.model.network import Network


def range_name(names: Sequence[str]) -> str:
    """`Toss[1..4]` for the members from `Toss[1]` to `Toss[4]`."""
    if names[0] == names[-1]:
        return names[0]
    (base, _, first), (other, _, last) = names[0].rpartition("["), names[-1].rpartition("[")
    return f"{base}[{first[:-1]}..{last}" if base == other != "" else f"{names[0]}..{names[-1]}"


def tied_groups(network: Network) -> list[list[str]]:
    """All nodes in groups. The members of a repeat that share one written table go together."""
    base_of = {name: base for base, members in network.repeats.items() for name in members}
    groups: dict[object, list[str]] = {}
    for name, node in network.nodes.items():
        is_tied = name in base_of and isinstance(node.distribution, Table | NoisyMax)
        key = (base_of[name], id(node.distribution), node.states) if is_tied else name
        groups.setdefault(key, []).append(name)
    return list(groups.values())
