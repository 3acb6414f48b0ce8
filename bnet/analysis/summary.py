"""A network's structure as plain data."""

from typing import Any

from bnet.model import Gaussian, Network, Node, NoisyMax, When


def info(network: Network) -> dict[str, Any]:
    """The title, the parameters, and each node's states, parents and kind."""
    return {
        "title": network.title,
        "description": network.description,
        "nodes": {
            node.name: {
                "states": list(node.states),
                "parents": list(node.parents),
                "kind": _kind(node),
                "description": node.description,
            }
            for node in network.nodes.values()
        },
        "edges": network.graph.number_of_edges(),
        "parameters": dict(network.parameters),
    }


def _kind(node: Node) -> str:
    if isinstance(node.distribution, NoisyMax):
        return "noisy_or" if len(node.states) == 2 else "noisy_max"
    if isinstance(node.distribution, When):
        return "when"
    return "normal" if isinstance(node.distribution, Gaussian) else "table"
