"""A network as the flat program that the single file runs.

The program only knows tables and indicators, so whatever else the page can change becomes a helper
node: a row of a noisy gate, an intervention that can be lifted, an event that can be retracted. So
does each term of a utility, with a state for each of its cells. A decision is left to chance.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import count

import numpy as np

from bnet.drawing.page.board import Json
from bnet.drawing.page.formulas import Formulas
from bnet.errors import QueryError, TooLarge
from bnet.findings.kinds import Holds
from bnet.inference.circuits import FlatProgram, flat_program
from bnet.inference.conditioning import for_findings
from bnet.model import (
    AllOf,
    Computed,
    Event,
    Function,
    FunctionTable,
    In,
    Kind,
    Network,
    Node,
    NoisyMax,
    Pending,
    Table,
    Term,
    Utility,
    When,
    mentioned,
)
from bnet.model.influence import Diagram, forgets

MAX_PRODUCTS = 3_000_000
_REFUSAL = "a page cannot hold this model"
_INSTEAD = "`bnet view` can show it, and `draw` can save it as .svg, .png or .pdf"


def _obstacle(network: Network, node: Node) -> str | None:
    if node.kind is Kind.GAUSSIAN:
        return "is Gaussian, and the page only sums over states"
    if forgets(node) and len(network.decisions) > 1:
        return "knows only its parents, and the page would give it a memory"
    return "has no numbers yet" if isinstance(node.distribution, Pending) else None


def _check_order(network: Network, events: Sequence[Holds]) -> None:
    """The page takes the decisions in one order, so no findings may make the order matter."""
    hinted = [[name] for name, node in network.nodes.items() if node.kind is Kind.DISCRETE]
    hinted += [list(mentioned(finding.event)) for finding in events]
    diagram = Diagram(network.nodes, network.order, hinted=hinted)
    for _, message, hint in diagram.disorders(diagram.stages()):
        raise QueryError(f"{_REFUSAL}: under some findings, {message}", help=hint)


def _decisions(network: Network) -> list[Json]:
    """In order, each with the nodes that it is the first to know, and with all that it knows.

    Advice leaves those out in turn where it can: what cannot matter, what is remembered, the rest.
    """
    diagram, known, decisions = Diagram(network.nodes, network.order), list[str](), []
    for stage in reversed(diagram.stages()):
        parents = network.nodes[stage.decision].parents
        known += (learns := sorted({*parents} - {*known}, key=diagram.rank.__getitem__))
        knows = sorted(known, key=lambda n: (n in stage.situation, n in parents, diagram.rank[n]))
        decisions.append({"name": stage.decision, "learns": learns, "knows": knows})
        known.append(stage.decision)
    return decisions


class _Rewriting:
    def __init__(self, network: Network) -> None:
        self.nodes = dict(network.nodes)
        self._names = (name for n in count() if (name := f"helper {n}") not in network.nodes)

    def add(self, node: Node) -> str:
        name = next(self._names)
        self.nodes[name] = Node(name, node.states, node.parents, node.distribution)
        return name

    def result(self, function: Function) -> str:
        states = tuple(map(str, range(function.size)))
        return self.add(Node("", states, mentioned(function), Computed(function)))

    def cells(self, term: Term) -> str:
        """A node whose state is the cell of this term that applies."""
        if not (axes := [a if isinstance(a, str) else self.result(a) for a in term.axes]):
            return self.add(Node("", ("0",), (), Table([1])))
        numbers = np.arange(size := term.values.size).reshape(term.values.shape)
        return self.result(Function((FunctionTable(tuple(axes), numbers, size),)))

    def forcible(self, name: str) -> tuple[str, str]:
        """A node with this one's own mechanism, and a switch whose second state ignores that."""
        node, size = self.nodes[name], len(self.nodes[name].states)
        own, switch = self.add(node), self.add(Node("", ("off", "on"), (), Table([0.5, 0.5])))
        table = Table([np.eye(size), np.full((size, size), 1 / size)])
        self.nodes[name] = Node(name, node.states, (switch, own), table)
        return own, switch

    def tables(self, name: str) -> list[str]:
        """The table nodes whose cells, end to end, are this node's rows."""
        node = self.nodes[name]
        if not isinstance(gate := node.distribution, NoisyMax):
            return [name]
        effects = [self.add(Node("", node.states, (), Table(row))) for row in gate.rows]
        certain, mildest = np.eye(len(node.states)), len(node.states) - 1

        def strikes() -> Iterator[Event]:
            for effect, cause in zip(effects, [*gate.causes, None]):
                for state in range(mildest):
                    drawn = In(effect, frozenset([state]))
                    yield drawn if cause is None else AllOf((cause, drawn))

        causes = list(strikes())
        rows = certain[[*list(range(mildest)) * len(effects), mildest]]
        self.nodes[name] = Node(name, node.states, mentioned(*causes), NoisyMax(causes, rows))
        return effects


def program(
    network: Network, formulas: Formulas, forced: Collection[str], events: Sequence[Holds]
) -> tuple[FlatProgram, Json]:
    """The program, and the places in its buffer that the page writes to."""
    network = for_findings(network, events)
    for node in network.nodes.values():
        if obstacle := _obstacle(network, node):
            raise QueryError(f"{_REFUSAL}: `{node.name}` {obstacle}", help=_INSTEAD)
    if network.decisions[1:]:
        _check_order(network, events)
    rewriting = _Rewriting(network)
    decisions = _decisions(network) if network.decisions else []
    steps = [name for each in decisions for name in (*each["learns"], each["name"])]
    # The page runs the program once for each way in which the decisions can unfold.
    runs = math.prod([len(network.nodes[name].states) for name in steps])
    for name in network.decisions:
        states = network.nodes[name].states
        rewriting.nodes[name] = Node(name, states, (), Table([1 / len(states)] * len(states)))
    utilities = {}
    for name, node in network.nodes.items():
        if isinstance(node.distribution, Utility):
            del rewriting.nodes[name]
            utilities[name] = node.distribution, list(map(rewriting.cells, node.distribution.terms))
    forcible = {name: rewriting.forcible(name) for name in forced}
    truths = {
        finding.label: rewriting.add(
            Node("", ("true", "false"), mentioned(finding.event), When(finding.event))
        )
        for finding in events
    }
    moved = [name for name in formulas.cells if name not in utilities]
    tables = {n: rewriting.tables(forcible[n][0] if n in forcible else n) for n in moved}
    is_rewritten = decisions or rewriting.nodes.keys() != network.nodes.keys()
    try:
        flat = flat_program(
            Network(rewriting.nodes.values()) if is_rewritten else network,
            {name for names in tables.values() for name in names},
            max(1, MAX_PRODUCTS // runs),
        )
    except TooLarge:
        message = f"{_REFUSAL}: its plan needs over {MAX_PRODUCTS:,} products"
        raise TooLarge(message, help=_INSTEAD) from None
    places = flat.indicators
    return flat, {
        "nodes": [
            (name, int(places[name]), node.states, node.parents)
            for name, node in network.nodes.items()
            if name not in utilities
        ],
        "candidates": [n for n, node in network.declared.items() if node.kind is Kind.DISCRETE],
        "decisions": decisions,
        "utilities": [
            {
                "name": name,
                "terms": [(int(places[n]), len(rewriting.nodes[n].states)) for n in terms],
                "amounts": utility.rows[0].tolist(),
                "steps": formulas.cells.get(name),
            }
            for name, (utility, terms) in utilities.items()
        ],
        "indicators": [(int(places[n]), len(node.states)) for n, node in rewriting.nodes.items()],
        "switches": [(name, int(places[switch])) for name, (_, switch) in forcible.items()],
        "events": [
            (label, int(places[n]), rewriting.nodes[n].parents) for label, n in truths.items()
        ],
        "tables": [
            (name, np.concatenate([np.ravel(flat.cells[t]) for t in tables[name]]).tolist(), steps)
            for name, steps in formulas.cells.items()
            if name in tables
        ],
    }
