"""Variable elimination over a semiring. It knows integers and arrays, and no names.

A `Problem` says which tables to multiply and what to keep. The planner makes it a `Plan` of steps,
and a `Job` runs that in the kernel.

>>> import numpy as np
>>> prior, child = np.log([0.2, 0.8]), np.log([[0.9, 0.1], [0.5, 0.5]])
>>> problem = Problem(sizes=[2, 2], scopes=[(0,), (0, 1)], keep=(1,))
>>> np.exp(eliminate(problem, [prior, child], LOG, Budget(1e6, 1e6))).round(2)
array([0.58, 0.42])
"""

from bnet import native

native.prefer_compiled(__name__, __path__)

from bnet.engine.executor import Job, eliminate, tables_of  # noqa: E402
from bnet.engine.kernel import Factor, Solution  # noqa: E402
from bnet.engine.ordering import Ordering  # noqa: E402
from bnet.engine.plan import Plan  # noqa: E402
from bnet.engine.planner import forward_pass, quick_plan  # noqa: E402
from bnet.engine.problem import Array, Budget, Fold, Phase, Problem, Scope  # noqa: E402
from bnet.engine.semirings import EXACT, LINEAR, LOG, Semiring  # noqa: E402

__all__ = [
    "EXACT",
    "LINEAR",
    "LOG",
    "Array",
    "Budget",
    "Factor",
    "Fold",
    "Job",
    "Ordering",
    "Phase",
    "Plan",
    "Problem",
    "Scope",
    "Semiring",
    "Solution",
    "eliminate",
    "forward_pass",
    "quick_plan",
    "tables_of",
]
