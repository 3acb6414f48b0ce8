"""The probability of an event after each finding in turn."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bnet import progress
from bnet.engine import LOG, Array, Plan, Problem, Scope, prepare, quick_plan
from bnet.inference.events import log_event_split
from bnet.inference.findings import Finding
from bnet.inference.gates import GateBuilder
from bnet.inference.scenario import Scenario
from bnet.model import Event, In, atoms

# Up to this many findings, a fresh query for each is as cheap and has the better plans.
_FEW_FINDINGS = 24
_MOST_CELLS_CARRIED = 4096

Factor = tuple[Scope, Array]


def log_splits(scenario: Scenario, event: Event) -> list[Array]:
    """`log_event_split` given none of the findings, then the first, the first two, and so on."""
    findings = scenario.findings
    log_event_split(scenario, event)  # names the clash, if there is one
    is_discrete = all(isinstance(atom, In) for atom in atoms(event))
    nodes = scenario.network.nodes
    stand_alone = all(nodes[n].parents == nodes[n].discrete_parents for n in scenario.measured)
    if len(findings) > _FEW_FINDINGS and is_discrete and stand_alone:
        splits = _Filter(scenario, event).splits()
    else:
        prefixes = (scenario.with_findings(findings[:k]) for k in range(len(findings) + 1))
        splits = (log_event_split(prefix, event) for prefix in prefixes)
    found = []
    for split in splits:
        found.append(split)
        progress.report("Explaining", len(found) / (len(findings) + 1))
    return found


class _Filter:
    """Carries the past as one table over the variables that later findings still need.

    A long run of findings then takes linear time. While that table would be large, the past is
    kept as it is.
    """

    def __init__(self, scenario: Scenario, event: Event) -> None:
        self.scenario = scenario = scenario.with_findings(scenario.findings)
        self.bare = scenario.with_findings(())
        self.lowered = scenario.own_lowered()
        self.gates = GateBuilder(self.lowered)
        self.target, self.holds = self.gates.literal(event)
        self.included: set[int] = set()
        self.plans: dict[object, tuple[Problem, Plan | None]] = {}

    def _needed(self, variables: Scope) -> list[Factor]:
        """The tables of these variables and their ancestors that are not included yet."""
        scopes, waiting = self.lowered.scopes, [v for v in variables if v not in self.included]
        self.included.update(waiting)
        for variable in waiting:
            fresh = set(scopes[variable]) - self.included
            self.included |= fresh
            waiting += sorted(fresh)
        return [(scopes[v], LOG.of(self.lowered.tables[v])) for v in waiting]

    def _entries(self) -> Iterator[tuple[list[Factor], dict[int, int]]]:
        """For the start and for each finding: the factors that it adds, and what it observes."""
        yield self._needed((self.target,)), {}
        seen = set(self.bare.measured)
        for finding in self.scenario.findings:
            if finding.value is None:
                yield self._discrete(finding)
            elif finding.node in seen:
                yield [], {}
            else:
                from bnet.inference.gaussian import GaussianGroup

                seen.add(finding.node)
                self.bare.measured[finding.node] = finding.value
                group = GaussianGroup(self.bare, [self.scenario.network.nodes[finding.node]])
                yield [*self._needed(group.scope), (group.scope, group.log_likelihood)], {}

    def _discrete(self, finding: Finding) -> tuple[list[Factor], dict[int, int]]:
        weights: Any
        if finding.event is not None:
            variable, weights = self.gates.literal(finding.event)
        else:
            variable, weights = self.lowered.variables[finding.node], finding.weights
        factors = self._needed((variable,))
        if finding.state is None:
            return [*factors, ((variable,), LOG.of(np.asarray(weights, float)))], {}
        if variable == self.target:
            certain = np.where(np.arange(len(self.holds)) == finding.state, 0.0, -np.inf)
            return [*factors, ((variable,), certain)], {}
        links = self.lowered.settled_by(variable, finding.state)
        return factors, {v: state for v, state in links.items() if v != self.target}

    def splits(self) -> Iterator[Array]:
        entries = list(self._entries())
        last_use = {
            variable: turn
            for turn, (factors, states) in enumerate(entries)
            for scope in (*[scope for scope, _ in factors], states)
            for variable in scope
        }
        last_use[self.target] = len(entries)
        carried: list[Factor] = []
        observed: dict[int, int] = {}
        offset = 0.0
        for turn, (factors, states) in enumerate(entries):
            observed |= states
            carried = [_conditioned(factor, observed) for factor in carried + factors]
            live = {self.target: None} | {
                v: None for s, _ in carried for v in s if last_use[v] > turn
            }
            is_small = math.prod(self.lowered.sizes[v] for v in live) <= _MOST_CELLS_CARRIED
            keep = tuple(live) if is_small and len(live) < 30 else (self.target,)
            table = self._solve(carried, keep)
            logs = np.logaddexp.reduce(table.reshape(len(self.holds), -1), axis=1)
            sides = (logs[self.holds], logs[~self.holds])
            yield np.array([np.logaddexp.reduce(side, initial=-np.inf) for side in sides]) + offset
            if len(keep) == len(live):
                carried = [(keep, table - (largest := logs.max()))]
                offset += largest

    def _solve(self, factors: list[Factor], keep: Scope) -> Array:
        # Numbered afresh, the turns of a long run all look alike and share one plan.
        number = {variable: place for place, variable in enumerate(keep)}
        scopes = tuple([tuple([number.setdefault(v, len(number)) for v in s]) for s, _ in factors])
        key = (tuple([self.lowered.sizes[v] for v in number]), scopes, tuple(range(len(keep))))
        if key not in self.plans:
            if len(self.plans) > 100:
                self.plans.clear()
            self.plans[key] = (problem := Problem(*key)), quick_plan(problem)
        problem, plan = self.plans[key]
        job = prepare(problem, [table for _, table in factors], LOG, self.scenario.budget, plan)
        job.check(self.scenario.budget)
        return job.run().total


def _conditioned(factor: Factor, observed: dict[int, int]) -> Factor:
    scope, table = factor
    if not any(variable in observed for variable in scope):
        return factor
    index = tuple([observed.get(variable, slice(None)) for variable in scope])
    return tuple([v for v in scope if v not in observed]), table[index]
