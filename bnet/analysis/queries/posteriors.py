"""Posteriors of nodes and expressions: apart, jointly, as fractions, or filtered along a repeat."""

from typing import Unpack, cast

from bnet.analysis.queries.grids import note_coarse_grids
from bnet.analysis.targets import asked
from bnet.analysis.worlds import Estimating
from bnet.arguments import interval_mass
from bnet.errors import BnetError, QueryError
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference import joint_posterior, posteriors, scenario
from bnet.inference.approximate import offering_samples, sampling_in
from bnet.inference.joints import joint_scope
from bnet.inference.marginals import chance_nodes
from bnet.model import Network
from bnet.model.names import Names
from bnet.results.posteriors import Joint, Posteriors


def query(
    network: Network,
    targets: Names = None,
    given: Given = None,
    *,
    interval: float = 0.95,
    fractions: bool = False,
    filter: bool = False,
    **options: Unpack[Estimating],
) -> Posteriors:
    """The posterior of each of some nodes.

    Args:
        network: The model.
        targets: A node, a repeat, an expression such as `"A + B"`, or a list. None means all, or
            the sequences of a model with event trees.
        given: The findings: a dict, a text such as `"Test=positive"`, or a list of either.
        interval: The share that the credible intervals hold in the result's report.
        fractions: Whether to work out the result's `fractions` too, in exact arithmetic.
        filter: Whether member t of a repeat is given only the findings up to index t.
        options: `likelihood` takes a weight for each state of some nodes, `do` interventions, and
            `had` what would have been otherwise, all in the forms of `given`. `max_memory` and
            `max_operations` are the budgets. `approximate` samples until the result's `margins` are
            at most `margin`, repeatably from a `seed`.

    >>> network = bnet.load("networks/screening.bn")
    >>> found = bnet.query(network, "Condition", {"Test": "positive"}, fractions=True)
    >>> round(found["Condition"]["present"], 4), found.fractions["Condition"]["present"]
    (0.161, Fraction(19, 118))
    """
    interval, sampling = (
        interval_mass(interval),
        sampling_in(options, fractions) if options else None,
    )
    if targets is None:
        targets = getattr(network, "sequences", None) or None
    if filter and fractions:
        raise QueryError(
            "a filtered series is not worked out as fractions",
            help="drop --filter, and ask for one member with the findings up to its index",
        )
    if filter and sampling:
        raise QueryError(
            "a filtered series is not sampled",
            help="drop --filter, and ask for one member with the findings up to its index",
        )
    if filter and options.get("had"):
        raise QueryError("a counterfactual rests on all that happened, so it is not filtered")
    if filter:
        from bnet.analysis.queries.filtering import filtered_posteriors

        case, (names,) = asked(network, given, options, targets)
        found = filtered_posteriors(case, names)
    else:
        if "had" not in options and (targets is None or _has_states(network, targets)):
            case = scenario(network, given, **cast(Options, options))
        else:
            case, (targets,) = asked(network, given, options, targets)
        if sampling:
            from bnet.inference.approximate import questions

            found = questions.posteriors(case, chance_nodes(case, targets), sampling)
        else:
            try:
                found = posteriors(case, targets)
            except BnetError as error:
                raise offering_samples(error) from None
    found.interval = interval
    if fractions:
        from bnet.analysis.exact import exact_marginals

        found.fractions = exact_marginals(network, case, list(found))
    note_coarse_grids(case, found, found, sampling is None)
    return found


def _has_states(network: Network, target: Names) -> bool:
    node = getattr(network, "nodes", {}).get(target) if type(target) is str else None
    return bool(node and node.states)


def joint(
    network: Network,
    targets: Names,
    given: Given = None,
    *,
    fractions: bool = False,
    **options: Unpack[Estimating],
) -> Joint:
    """The joint posterior of some nodes with states.

    Args:
        network: The model.
        targets: The nodes or expressions, in the order of the result's axes. None means all.
        given: The findings.
        fractions: Whether to work out the result's `fractions` too, in exact arithmetic.
        options: `likelihood`, `do`, `had`, the budgets and `approximate`, as for `query`.

    >>> found = bnet.joint(bnet.load("networks/markers.bn"), ["A", "B"], "Disease=Y")
    >>> round(found["present", "absent"], 4)
    0.72
    """
    sampling = sampling_in(options, fractions)
    case, (names,) = asked(network, given, options, targets)
    if sampling:
        from bnet.inference.approximate import questions

        return questions.joint(case, joint_scope(case, chance_nodes(case, names)), sampling)
    try:
        found = joint_posterior(case, names)
    except BnetError as error:
        raise offering_samples(error) from None
    if fractions:
        from bnet.analysis.exact import exact_joint

        found.fractions = dict(zip(found, exact_joint(network, case, names).flat))
    return found
