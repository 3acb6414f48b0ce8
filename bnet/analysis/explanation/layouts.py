"""The rows of a table: every combination of some results, options and interventions."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bnet.analysis.exact import exact_joint
from bnet.analysis.explanation.frequencies import check_combinations
from bnet.analysis.targets import target_names
from bnet.analysis.worlds import Asking, World, reusable
from bnet.errors import QueryError
from bnet.findings.kinds import Action, Observed, Randomised
from bnet.findings.parsing import Given, listed
from bnet.inference import log_joint
from bnet.model import Array, Helper, Network, Node, Premise
from bnet.model.names import Names, find_nodes
from bnet.results.numerics import log_sum, normalised_logs
from bnet.syntax.spelling import unquoted

_PART = re.compile(r'"(?:\\.|[^"\\])*"(?=\s*(?:,|$))|[^,\s](?:\[[^]]*\]|[^,])*')
_DO = re.compile(r"\s*do ?\((.*)\)\s*")


class Pass(NamedTuple):
    """The rows that one scenario serves."""

    place: tuple[int | slice, ...]  # into an array with an axis for each column
    free: list[str]  # the columns that it leaves to the rows
    actions: list[Action]


class Layout:
    """`columns` has a node for each. Those in `are_set` are not observed but set, to each state."""

    def __init__(self, network: Network, by: Names, given: Given, options: Asking) -> None:
        self.network, self.given, self.options = network, listed(given), reusable(options)
        self.added: dict[str, Node] = {}
        self.intervened, names = list[str](), list[str]()
        for text in [by] if isinstance(by, str) or not isinstance(by, Iterable) else by:
            if isinstance(text, str) and text not in network.nodes and (do := _DO.fullmatch(text)):
                parts = [unquoted(x) if x[0] == '"' else x for x in _PART.findall(do[1])]
                names += (own := find_nodes(network, parts or [""]))
                self.intervened += own
            else:
                names += target_names(network, None if text is None else [text], self.added)
        actions = World(network, self.given, self.options, ()).conditions.interventions
        self.fixed = {action.node for action in actions}
        for name in self.fixed.intersection(self.intervened):
            raise QueryError(f"`{name}` is set already, so the rows cannot set it to each state")
        read = [name for node in self.added.values() for name in node.parents]
        read += [name for helper in read if isinstance(helper, Helper) for name in helper.reads]
        are_open = [name for name in network.decisions if name not in self.fixed]
        # A decision that only an expression reads gets a column of its own.
        names = [*[name for name in are_open if name in read and name not in names], *names]
        self.columns = {name: self.added.get(name) or network.nodes[name] for name in names}
        self.are_set = [
            name for name in self.columns if name in are_open or name in self.intervened
        ]
        self._has_open = bool({*are_open} - {*self.are_set})
        for node in [node for node in self.columns.values() if not node.states]:
            raise QueryError(f"`{node.name}` is Gaussian, and a table needs nodes with states")
        check_combinations(self.columns.values())
        self.shape = tuple([len(node.states) for node in self.columns.values()])

    @property
    def titles(self) -> list[str]:
        return [f"do({name})" if name in self.intervened else name for name in self.columns]

    def passes(self) -> Iterator[Pass]:
        """One serves all rows, unless each intervention needs a strategy for other decisions.

        A node that is cut from its parents and then observed is set.
        """
        sizes = {name: len(self.columns[name].states) for name in self.are_set}
        if not self._has_open:
            cuts = [Randomised(f"{n} to each state", n, np.ones(size)) for n, size in sizes.items()]
            yield Pass((), [*self.columns], [*cuts])
            return
        for states in product(*map(range, sizes.values())):
            chosen = dict(zip(sizes, states))
            index = tuple([chosen.get(name, slice(None)) for name in self.columns])
            actions: list[Action] = [
                Observed(f"{n}={self.columns[n].states[x]}", n, x) for n, x in chosen.items()
            ]
            yield Pass(index, [name for name in self.columns if name not in chosen], actions)

    def world(self, own: Pass, asked: Sequence[str], premises: Sequence[Premise] = ()) -> World:
        options: Asking = {**self.options, "do": [self.options.get("do"), own.actions]}
        added, columns = self.added.values(), self.columns
        return World(self.network, self.given, options, asked, premises, added, columns)

    def joint(self, asked: Sequence[Node], is_exact: bool = False) -> Any:
        """ln P(columns, these nodes), or its fraction, but for a factor for each intervention."""
        found = np.empty(
            [*self.shape, *[len(x.states) for x in asked]], object if is_exact else float
        )
        for own in self.passes():
            world = self.world(own, [node.name for node in asked])
            names = [*map(world.factual, own.free), *[node.name for node in asked]]
            if len(set(names)) < len(names):
                raise QueryError(f"a table of `{names[-1]}` needs other nodes to go by")
            case = world.scenario()
            found[own.place] = (
                exact_joint(self.network, case, names) if is_exact else log_joint(case, names)
            )
        return found

    def _within(self, weights: Any, normalise: Callable[[Any], Any]) -> Any:
        """Normalised over the results, for each combination of interventions."""
        results = [axis for axis, name in enumerate(self.columns) if name not in self.are_set]
        moved = np.moveaxis(weights, results, range(len(results)))
        flat = moved.reshape(np.prod(moved.shape[: len(results)], dtype=int), -1)
        return np.moveaxis(normalise(flat).reshape(moved.shape), range(len(results)), results)

    def chances(self, logs: Array) -> Array:
        """Of each row's results, given its interventions. `logs` may have further axes."""
        totals = log_sum(logs.reshape(*self.shape, -1), -1)
        return np.asarray(np.nan_to_num(self._within(totals, normalised_logs)))

    def exact_chances(self, weights: Any) -> Any:
        totals = weights.reshape(*self.shape, -1).sum(-1) * Fraction(1)
        return self._within(totals, lambda own: own / np.where(own.any(0), own.sum(0), 1))

    def rows(self, chances: Array) -> Iterator[tuple[tuple[int, ...], dict[str, str]]]:
        """Each row's index and states, without values that its options keep an expression from."""
        is_kept = np.ones(self.shape, bool)
        for name in self.added.keys() & self.columns if self.are_set else ():
            others = [n for n, own in enumerate(self.columns) if own not in (name, *self.are_set)]
            is_kept &= chances.any(tuple(others), keepdims=True)
        for index in map(tuple, np.argwhere(is_kept).tolist()):
            yield index, {n: node.states[x] for (n, node), x in zip(self.columns.items(), index)}
