"""Answers by weighted draws, each with a margin, where an exact one is out of reach.

`proposals` makes the draws, `tallies` adds them up, `runs` chooses a proposal and has `witnesses`
check it, and `questions` reads the answers. An exact question loads none of them.

>>> from bnet.inference import scenario
>>> from bnet.inference.approximate import questions
>>> case = scenario(bnet.load("networks/screening.bn"), "Test=positive")
>>> found = questions.evidence(case, sampling_in({"approximate": True}))
>>> round(10**found, 3), found.margin < 0.005
(0.059, True)
"""

from typing import TYPE_CHECKING, Any

from bnet.errors import BnetError, QueryError, TooLarge

if TYPE_CHECKING:
    from bnet.inference.approximate.questions import Sampling


def sampling_in(options: Any, fractions: bool = False) -> "Sampling | None":
    """Takes the keys of an `Approximation` out of the options. None asks for an exact answer."""
    margin, seed = options.pop("margin", None), options.pop("seed", None)
    if not options.pop("approximate", False):
        if margin is not None or seed is not None:
            raise QueryError("an exact answer has no margin and no seed", help="give --approximate")
        return None
    if fractions:
        raise QueryError("a sampled answer has no exact fraction", help="leave out --fractions")
    from bnet.inference.approximate.questions import Sampling

    return Sampling.of(margin, seed, options.get("max_operations"))


def offering_samples(error: BnetError) -> BnetError:
    """The refusal of an exact answer, with the advice to sample where that may help."""
    from bnet.inference.gaussian.groups import Correlated

    (fault, *others), advice = error.diagnostics, "give --approximate for an answer with a margin"
    is_over_budget = isinstance(error, TooLarge) and "an exact answer" in fault.message
    if is_over_budget or isinstance(error, Correlated):
        help = f"{advice}, or {fault.help}" if fault.help else advice
        error.diagnostics = (fault._replace(help=help), *others)
    return error
