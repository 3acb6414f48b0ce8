"""The same network, with float64 tables, in the engines that bnet is compared with."""

import logging


def to_pyagrum(network):
    import pyagrum as gum

    peer = gum.BayesNet()
    for node in network.nodes.values():
        peer.add(gum.LabelizedVariable(node.name, "", list(node.states)))
    for node in network.nodes.values():
        # Its tables list the fastest-varying variable first.
        for parent in reversed(node.parents):
            peer.addArc(parent, node.name)
        peer.cpt(node.name).fillWith(node.distribution.rows.ravel().tolist())
    return peer


def to_pgmpy(network):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    nodes = network.nodes
    peer = DiscreteBayesianNetwork()
    peer.add_nodes_from(nodes)
    peer.add_edges_from(network.graph.edges)
    for node in nodes.values():
        table = TabularCPD(
            node.name,
            len(node.states),
            node.distribution.rows.T,
            evidence=list(node.parents) or None,
            evidence_card=[len(nodes[parent].states) for parent in node.parents] or None,
            state_names={name: list(nodes[name].states) for name in (node.name, *node.parents)},
        )
        peer.add_cpds(table)
    return peer
