"""Splits a dear query for many marginals into several.

A node below the evidence is barren to every other target. Asking about a few such nodes at a time
prunes the rest, and with them the links that made one elimination too wide. Gates are split
likewise, since those that are not asked about can be merged and factored.
"""

import math
from collections.abc import Callable

from bnet import progress
from bnet.errors import TooLarge
from bnet.inference.run import Task
from bnet.inference.scenarios import Scenario
from bnet.model import When

# A task below this many operations is left whole.
_WORTH_SPLITTING = 2e9
_PLANNING_PER_TABLE = 2e5
# Most trials are thrown away, so each gets the search that a smaller budget would: a share of the
# ceiling for the whole query, and a glance for a group. A group that is kept is searched again.
_SHARE_SEARCHED, _GLANCE = 0.1, 1e6
_WORTH_SEARCHING_AGAIN = 1e8
_REWRITING_PER_GATE, _FEW_GATES = 5e6, 20


def split_targets(
    scenario: Scenario, names: list[str], task_for: Callable[[Scenario, list[str]], Task]
) -> list[Task]:
    budget = scenario.budget

    def tried(names: list[str], searched: float) -> tuple[Task | None, float]:
        """A task with its operations, after a search that suits a budget of `searched`.

        A glance also shortens the search for a good form of the gates.
        """
        try:
            trial = scenario.within(scenario.batch)
            trial.budget = budget._replace(operations=searched)
            task = task_for(trial if searched <= _GLANCE else scenario, names)
            job = task.job(trial.budget)
            task.case = scenario
        except TooLarge:
            return None, math.inf
        fits = job.peak_bytes <= budget.memory
        return task, job.operations if fits else math.inf

    ceiling = min(_WORTH_SPLITTING, budget.operations)
    whole, whole_work = tried(names, ceiling * _SHARE_SEARCHED)
    if whole and whole_work <= ceiling:
        if whole_work > max(ceiling * _SHARE_SEARCHED, _WORTH_SEARCHING_AGAIN):
            whole.job(budget)  # a plan over the trial's budget has not been sliced
        return [whole]
    structure, wanted = scenario.structure, set(names)
    gates = {v for v, gate in structure.gates.items() if isinstance(gate, When)}
    gates -= scenario.observed.keys()
    asked = {gate for gate in gates if structure.names[gate] in wanted}
    above = {structure.names[v] for v in scenario.relevant() if v not in gates}
    if len(asked) > _FEW_GATES and not _can_rewrite_apart(scenario, gates, asked):
        if whole_work <= budget.operations:
            return [task_for(scenario, names)]
        raise TooLarge(
            f"an exact answer for {len(asked):,} gates would take more than the budget of "
            f"{budget.operations:.2g} operations",
            help="name the nodes that you want, since the top gate and all basic events cost far "
            "less, or raise --max-operations",
        )
    below = [name for name in scenario.network.order if name in wanted and name not in above]
    if not below:
        return [task_for(scenario, names)]

    shared = task_for(scenario, [name for name in names if name in above])
    shared.job().check(budget)
    tasks, spent = [shared], float(shared.job().operations)
    ceiling = min(max(ceiling, 8 * spent), budget.operations)
    waiting, planned = [below], 0
    while waiting and spent < min(whole_work, budget.operations):
        progress.report("Planning", planned / len(below))
        group = waiting.pop()
        task, work = tried(group, min(_GLANCE, ceiling))
        if task:
            spent += _PLANNING_PER_TABLE * len(task.graph.problem.scopes)
        if task is None or work > ceiling:
            if len(group) > 1:
                waiting += [group[: len(group) // 2], group[len(group) // 2 :]]
                continue
            task = task_for(scenario, group)
            task.job().check(budget)
        elif work > _WORTH_SEARCHING_AGAIN:
            task.job(budget).check(budget)
        tasks.append(task)
        spent += task.job().operations
        planned += len(group)
    return tasks if spent < min(whole_work, budget.operations) else [task_for(scenario, names)]


def _can_rewrite_apart(scenario: Scenario, gates: set[int], wanted: set[int]) -> bool:
    """Whether the budget would allow each wanted gate a question of its own."""
    given, left = scenario.relevant(), scenario.budget.operations
    for gate in wanted:
        above = gates.intersection(scenario.structure.ancestry([[gate], given]))
        if (left := left - _REWRITING_PER_GATE * len(above)) < 0:
            return False
    return True
