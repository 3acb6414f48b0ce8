"""Conditional linear Gaussian nodes, solved for every state of their discrete parents at once.

Each node is one equation with noise of variance 1. Givens rotations make the equations
triangular in an order that keeps them sparse. No variance is ever subtracted from another, so
nearly noiseless sensors and far-out observations stay accurate.

A number here is a float, or an array with an axis for each discrete parent of the group.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, cast

import networkx as nx
import numpy as np

from bnet.diagnostics import listing
from bnet.engine import Array, Problem, Scope, greedy_order
from bnet.errors import QueryError, TooLarge
from bnet.inference.layout import observed_part
from bnet.inference.scenario import Scenario
from bnet.model import Gaussian, Network, Node

MAX_COMPONENTS = 2**20

# Coefficients by the rank of a hidden node, and the right-hand side under `_CONSTANT`.
Equation: TypeAlias = dict[int, Any]
_CONSTANT = 2**62


class GaussianGroup:
    """Hidden Gaussian nodes that are linked, with the observed ones that depend on them."""

    def __init__(self, scenario: Scenario, members: Sequence[Node]) -> None:
        lowered = scenario.lowered
        parents = {v for node in members for v in lowered.open_scope(node.discrete_parents)}
        self.scope: Scope = tuple(sorted(parents - scenario.observed.keys()))
        self.shape = tuple(lowered.sizes[variable] for variable in self.scope)
        self.hidden = _elimination_order(members, scenario.measured)
        self._check_size(scenario, members)
        rank = {name: place for place, name in enumerate(self.hidden)}

        equations = [self._equation(scenario, node, rank) for node in members]
        # For each hidden node, the equation that gives it from the nodes after it.
        self.pivots: dict[int, Equation] = {}
        log_density: Any = -math.log(2 * math.pi) / 2 * (len(members) - len(rank))
        with np.errstate(all="ignore"):
            for equation, log_scale in sorted(equations, key=lambda pair: min(pair[0])):
                residual = self._rotate_in(equation)
                log_density = log_density + log_scale - residual * residual / 2
            for place, pivot in self.pivots.items():
                log_density = log_density - np.log(abs(pivot[place]))
        if not np.isfinite(log_density).all():
            names = listing(node.name for node in members)
            raise QueryError(f"the values of {names} are beyond the range of floating point")
        observed = len(members) > len(rank)
        self.log_likelihood: Array = np.zeros(self.shape) + (log_density if observed else 0.0)

    def _check_size(self, scenario: Scenario, members: Sequence[Node]) -> None:
        components = math.prod(self.shape)
        numbers = 8 * sum(len(node.parents) + 2 for node in members)
        if components > MAX_COMPONENTS or 8 * components * numbers > scenario.budget.memory:
            raise TooLarge(
                f"the Gaussian nodes {listing((node.name for node in members), 3)} depend on "
                f"{len(self.scope)} unobserved discrete nodes, which makes too many mixture "
                f"components: {min(components, 1e300):.3g}",
                help=f"the limit is {MAX_COMPONENTS:,}, within the memory budget; "
                "observing discrete parents lowers the count",
            )

    def _equation(
        self, scenario: Scenario, node: Node, rank: dict[str, int]
    ) -> tuple[Equation, Any]:
        """(node - mean) / sd = noise, and the logarithm of 1 / sd."""
        gaussian, lowered = cast(Gaussian, node.distribution), scenario.lowered
        parents = lowered.open_scope(node.discrete_parents)
        rows = gaussian.rows.reshape(*[lowered.sizes[v] for v in parents], -1)
        rows = rows[observed_part(scenario, parents)]
        free = [variable for variable in parents if variable not in scenario.observed]
        if free:
            rows = rows.transpose(-1, *np.argsort(free))
            rows = rows.reshape(
                -1, *[n if v in free else 1 for v, n in zip(self.scope, self.shape)]
            )
        constant, *weights, variance = rows if free else rows.tolist()
        scale = variance**-0.5
        equation: Equation = {}
        for name, weight in zip((node.name, *gaussian.inputs), (-1.0, *weights)):
            if name in rank:
                equation[rank[name]] = -weight * scale
            else:
                value: Any = scenario.measured[name]
                if isinstance(value, np.ndarray):  # one for each case, along a leading axis
                    value = value.reshape(-1, *[1] * len(self.scope))
                constant = constant + weight * value
        equation[_CONSTANT] = constant * scale
        return equation, np.log(scale)

    def _rotate_in(self, equation: Equation) -> Any:
        """Merge an equation into the triangle, and return the part that nothing can explain."""
        while (first := min(equation)) != _CONSTANT:
            pivot = self.pivots.setdefault(first, equation)
            if pivot is equation:
                return 0.0
            a, b = pivot.pop(first), equation.pop(first)
            length = math.hypot(a, b) if type(a) is type(b) is float else np.hypot(a, b)
            idle = length == 0
            cosine, sine = (a + idle) / (length + idle), b / (length + idle)
            for place in pivot.keys() | equation.keys():
                upper, lower = pivot.get(place, 0.0), equation.get(place, 0.0)
                pivot[place] = cosine * upper + sine * lower
                equation[place] = cosine * lower - sine * upper
            pivot[first] = length
        return equation[_CONSTANT]

    def per_component(self, number: Any) -> Array:
        return np.broadcast_to(number, self.shape).reshape(-1)

    def conditionals(self) -> Iterator[tuple[int, Array, dict[int, Array], Array]]:
        """From the last hidden node to the first: its intercept, weights on later ones, and sd."""
        for place in reversed(range(len(self.hidden))):
            pivot = self.pivots[place]
            terms = {key: self.per_component(value / pivot[place]) for key, value in pivot.items()}
            weights = {key: -value for key, value in terms.items() if place < key < _CONSTANT}
            yield place, terms[_CONSTANT], weights, self.per_component(1 / abs(pivot[place]))

    def moments(self) -> Iterator[tuple[str, Array, Array]]:
        """Each hidden node's posterior means and variances, by mixture component."""
        # A node's clique is itself and the later nodes that it, or an earlier one, is tied to.
        ties = [self.pivots[place].keys() - {_CONSTANT} for place in range(len(self.hidden))]
        cliques = []
        for tied in ties:
            cliques.append(clique := sorted(tied))
            if len(clique) > 1:
                ties[clique[1]].update(clique[1:])
        means: dict[int, Array] = {}
        roots: dict[int, Array] = {}  # by node, a square root of its clique's covariance
        for place, intercept, weights, sd in self.conditionals():
            later = cliques[place][1:]
            means[place] = intercept + sum(weights[other] * means[other] for other in weights)
            if later:
                known = roots[later[0]][:, np.searchsorted(cliques[later[0]], later)]
                if known.shape[2] > len(later) + 8:
                    known = np.swapaxes(np.linalg.qr(known.swapaxes(1, 2), mode="r"), 1, 2)
            else:
                known = np.zeros((len(sd), 0, 0))
            root = roots[place] = np.zeros((len(sd), len(later) + 1, known.shape[2] + 1))
            root[:, 1:, 1:], root[:, 0, 0] = known, sd
            for row, other in enumerate(later):
                if other in weights:
                    root[:, 0, 1:] += weights[other][:, None] * known[:, row]
            yield self.hidden[place], means[place], (root[:, 0] ** 2).sum(axis=1)


def _inputs(node: Node) -> tuple[str, ...]:
    return cast(Gaussian, node.distribution).inputs


def _elimination_order(members: Sequence[Node], measured: dict[str, float]) -> list[str]:
    hidden = [node.name for node in members if node.name not in measured]
    if len(hidden) < 3:
        return hidden
    number = {name: place for place, name in enumerate(hidden)}
    scopes = [
        tuple([number[name] for name in (node.name, *_inputs(node)) if name in number])
        for node in members
    ]
    return [hidden[place] for place in greedy_order(Problem([1] * len(hidden), scopes)) or ()]


def _gaussians_upward(network: Network) -> "nx.DiGraph[str]":
    graph: nx.DiGraph[str] = nx.DiGraph()
    for node in network.nodes.values():
        if node.is_gaussian:
            graph.add_node(node.name)
            graph.add_edges_from((node.name, parent) for parent in _inputs(node))
    return graph


def gaussian_groups(scenario: Scenario, targets: Sequence[str]) -> list[GaussianGroup]:
    """The groups that the measurements and the targets need. Observed nodes separate groups."""
    network, measured = scenario.network, scenario.measured
    upward = network.derived(_gaussians_upward)
    needed = {name for layer in nx.bfs_layers(upward, [*measured, *targets]) for name in layer}
    names = [name for name in network.order if name in needed]
    linked = nx.utils.UnionFind(names)
    for name in names:
        linked.union(name, *[parent for parent in upward[name] if parent not in measured])
    members: dict[object, list[Node]] = {}
    for name in names:
        node = network.nodes[name]
        # Readings that touch nothing hidden share a group when they share discrete parents.
        is_plain = name in measured and all(parent in measured for parent in upward[name])
        members.setdefault(node.discrete_parents if is_plain else linked[name], []).append(node)
    return [GaussianGroup(scenario, nodes) for nodes in members.values()]
