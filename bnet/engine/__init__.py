"""Orders, plans and runs eliminations. It knows integers and arrays, and no names."""

from bnet.engine.clusters import Clusters
from bnet.engine.job import Job, Solution, prepare, unsimplified_operations
from bnet.engine.ordering import greedy_order
from bnet.engine.plan import Plan
from bnet.engine.planner import quick_plan, thorough_plan
from bnet.engine.problem import Array, Budget, Problem, Scope
from bnet.engine.spaces import LINEAR, LOG, Space
from bnet.engine.trace import Choices, most_probable, random_draws, widest_choice

__all__ = [
    "LINEAR",
    "LOG",
    "Array",
    "Budget",
    "Choices",
    "Clusters",
    "Job",
    "Plan",
    "Problem",
    "Scope",
    "Solution",
    "Space",
    "greedy_order",
    "most_probable",
    "prepare",
    "quick_plan",
    "random_draws",
    "thorough_plan",
    "unsimplified_operations",
    "widest_choice",
]
