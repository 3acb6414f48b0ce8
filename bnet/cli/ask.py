"""The commands that ask a model about probabilities."""

from argparse import Namespace
from typing import Any

import bnet
from bnet.analysis import targets
from bnet.cli import options
from bnet.cli.emitter import emit
from bnet.cli.options import command, flag, listed, option
from bnet.numerals import with_margin
from bnet.report import Records, Report

_FRACTIONS = flag("--fractions", "also give exact fractions")
_SAMPLING = options.together(
    flag("--approximate", "sample, and give each number with its 95%% margin"),
    option("--margin M", "stop sampling at this margin (default: 0.005)", type=options.positive),
    option("--seed N", "the same seed gives the same draws (default: 1)", type=options.whole),
)


def _sampling(arguments: Namespace) -> dict[str, Any]:
    if not arguments.approximate and (arguments.margin or arguments.seed is not None):
        arguments.usage_error("--margin and --seed go with --approximate")
    return options.picked(arguments, "approximate", "margin", "seed")


@command(
    """bnet query networks/screening.bn Condition -g Test=positive
    bnet query networks/screening.bn -g Test=positive --set prevalence=10% --json
    bnet query networks/coin.bn Coin -g Toss=H:631,T:369 --set n=1000
    bnet query networks/markers.bn A B --joint
    bnet query networks/markers.bn 'P(Disease=Y | A=present or B=present)'
    bnet query networks/screening.bn Condition -g Test=positive --fractions
    bnet query networks/unknown_bias.bn 'E(Bias | Toss[1] = H)'
    bnet query networks/simpson.bn \\
        'P(Outcome=success | do(Treatment=open)) - P(Outcome=success | do(Treatment=keyhole))'
    bnet query networks/losses.bn 'tail_mean(sum(Loss), 99%)'
    bnet query networks/recovery.bn Recovery -g Drug=yes Recovery=yes --had Drug=no
    bnet query networks/coin.bn 'count(Toss = H)'
    bnet query networks/screening.bn -g Test=positive --approximate --margin 0.001
    bnet query networks/coin.bn Toss -g Toss=H,?,H --filter -o timeline.svg""",
    options.QUESTION,
    options.HAD,
    option(
        "nodes NODE",
        "nodes or expressions such as 'A + B' (default: all nodes), or one question: "
        "P(...), E(...), quantile(...), tail_mean(...), or arithmetic on them",
        nargs="*",
    ),
    flag("--joint", "give the nodes' joint posterior"),
    option(
        "--interval SHARE",
        "the credible interval for numeric and Gaussian nodes (default: 95%%)",
        type=options.number,
        default=0.95,
    ),
    _FRACTIONS,
    flag("--filter", "give member t of a repeated node only the findings up to index t"),
    _SAMPLING,
    options.chart("a repeated node as a timeline"),
)
def query(arguments: Namespace) -> None:
    if not 0 < arguments.interval < 1:
        arguments.usage_error("--interval takes a share between 0 and 1, such as 95%")
    (network, conditions), names = options.loaded(arguments), arguments.nodes
    conditions |= options.picked(arguments, "fractions") | _sampling(arguments)
    is_question = any(targets.is_question(network, name) for name in names)
    if (is_question or arguments.joint) and (arguments.filter or arguments.chart):
        arguments.usage_error("--filter and -o go with the posteriors of a repeated node")
    if is_question and (len(names) > 1 or arguments.joint):
        arguments.usage_error(
            "a question such as P(...) stands alone, in one pair of quotes; `table` takes several"
        )
    if is_question:
        emit(bnet.ask(network, names[0], **conditions), arguments)
    elif arguments.joint:
        emit(bnet.joint(network, names or None, **conditions), arguments)
    else:
        conditions |= options.picked(arguments, "interval", "filter")
        emit(bnet.query(network, names or None, **conditions), arguments)


@command(
    """bnet evidence networks/screening.bn -g Test=positive Retest=positive
    bnet evidence model.uai --given-file model.evid --max-memory 8G --json""",
    options.QUESTION,
    _SAMPLING,
)
def evidence(arguments: Namespace) -> None:
    from bnet.inference import scenario
    from bnet.inference.approximate import sampling_in
    from bnet.inference.joints import log10_of_findings
    from bnet.results.posteriors import evidence_line

    sampling = sampling_in(_sampling(arguments) | options.budget(arguments))
    network, conditions = options.loaded(arguments)
    log10: Any = log10_of_findings(case := scenario(network, **conditions), sampling)
    data, is_density = {"log10_evidence": log10}, bool(case.measured)
    if sampling:
        from bnet.results.estimates import draws_line, sampled_evidence_line

        data |= {"margin": log10.margin, "draws": log10.draws}
        lines = [sampled_evidence_line(log10, is_density)]
        lines += f"log10 = {with_margin(log10, log10.margin)}", draws_line(log10.draws)
    else:
        lines = [evidence_line(log10, is_density), f"log10 = {log10:.10g}"]
    emit(
        Report(lambda: data, lambda: Records([*data], [[*data.values()]]), lambda: lines), arguments
    )


@command(
    """bnet mpe networks/markers.bn -g A=present
    bnet mpe networks/screening.bn Condition Retest -g Test=positive
    bnet mpe networks/fault_tree.bn Pump Power -g Cooling=lost --top 5""",
    options.QUESTION,
    option(
        "nodes NODE",
        "the nodes to choose states for, with the others summed out (default: all)",
        nargs="*",
    ),
    option("--top N", "list this many of the best, likeliest first", type=options.whole),
    flag("--approximate", "if the search uses up the budget, give the best so far and a bound"),
)
def mpe(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    conditions |= options.picked(arguments, "top", "approximate")
    emit(bnet.mpe(network, arguments.nodes or None, **conditions), arguments)


@command(
    """bnet table networks/markers.bn Disease --by A B
    bnet table networks/screening.bn Condition --by Retest -g Test=positive --csv
    bnet table networks/simpson.bn 'P(Outcome = success)' --by 'do(Treatment)'
    bnet table networks/cohort.bn 'E(-Cost)' 'E(Health) / wtp' --by Strategy --icer -o plane.svg""",
    options.QUESTION,
    options.HAD,
    option(
        "targets TARGET",
        "a node, for its posterior; or questions (default: the expected utility)",
        nargs="*",
    ),
    listed("--by NODE", "the results and decisions to go by; 'do(NODE)' sets a node"),
    flag("--icer", "rank the rows by two questions, a cost and then an effect"),
    _FRACTIONS,
    options.chart("the cost-effectiveness plane, with --icer"),
)
def table(arguments: Namespace) -> None:
    if arguments.chart and not arguments.icer:
        arguments.usage_error("-o draws the plane of --icer")
    network, conditions = options.loaded(arguments)
    conditions |= options.picked(arguments, "fractions", "icer")
    emit(bnet.table(network, arguments.targets, arguments.by, **conditions), arguments)


@command(
    """bnet freq networks/screening.bn Condition Test
    bnet freq networks/screening.bn Condition Test Retest --per 100000 -o tree.svg""",
    options.QUESTION,
    option("nodes NODE", "the levels of the tree, in order", nargs="+"),
    option("--per N", "the size of the crowd (default: 10000)", type=options.whole, default=10_000),
    options.chart("the tree"),
)
def freq(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    emit(bnet.freq(network, arguments.nodes, per=arguments.per, **conditions), arguments)


@command(
    """bnet explain networks/screening.bn Condition=present -g Test=positive Retest=positive
    bnet explain networks/coin.bn Coin=biased -g Toss=H,H,T,H -o path.svg
    bnet explain networks/markers.bn Disease=Y -g A=present B=absent --working --fractions""",
    options.QUESTION,
    options.EVENT,
    options.chart("the posterior's path"),
    _FRACTIONS,
    flag("--working", "also show the table of Bayes' rule for each finding"),
)
def explain(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    forms = options.picked(arguments, "fractions", "working")
    emit(bnet.explain(network, arguments.target, **forms, **conditions), arguments)


@command(
    """bnet independent networks/burglar_alarm.bn John Mary --given Alarm
    bnet independent networks/burglar_alarm.bn Burglary Earthquake --given John -o path.svg
    bnet independent networks/simpson.bn Treatment Outcome --adjust""",
    options.MODEL,
    option("first A", "a node, or a repeated node"),
    option("second B", "another"),
    listed("-g --given NODE", "the nodes that are known"),
    listed("--do NODE", "the nodes that are set"),
    flag("--adjust", "find what to adjust for, to get the effect of A on B from observations"),
    listed("--unobserved NODE", "with --adjust, the nodes that cannot be used"),
    options.FORMATS,
    options.chart("the network with the open path"),
)
def independent(arguments: Namespace) -> None:
    network, ends = options.load_model(arguments), (arguments.first, arguments.second)
    chosen = options.picked(arguments, "given", "do", "adjust", "unobserved")
    emit(bnet.independent(network, *ends, **chosen), arguments)


@command(
    """bnet plan networks/screening.bn Condition -g Test=positive
    bnet plan model.uai --evidence --given-file model.evid --max-memory 1G""",
    options.QUESTION,
    option("nodes NODE", "the nodes to ask about (default: all)", nargs="*"),
    options.one_of(
        flag("--joint", "plan the nodes' joint posterior"),
        flag("--evidence", "plan P(evidence) alone"),
    ),
)
def plan(arguments: Namespace) -> None:
    if arguments.evidence and arguments.nodes:
        arguments.usage_error("--evidence takes no nodes")
    network, conditions = options.loaded(arguments)
    targets = [] if arguments.evidence else arguments.nodes or None
    emit(bnet.plan(network, targets, joint=arguments.joint, **conditions), arguments)
