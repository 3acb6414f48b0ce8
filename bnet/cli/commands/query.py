"""bnet query"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from bnet.cli import options
from bnet.cli.commands.evidence import evidence_line
from bnet.cli.output import BOLD, DIM, bar, styled, write_csv, write_json, write_lines, write_table
from bnet.inference import Joint, Marginal, Mixture, Posteriors, joint, query
from bnet.inference.results import shares
from bnet.numerals import probability_text, significant

EXAMPLES = """\
bnet query networks/screening.bn Condition -g Test=positive
bnet query networks/screening.bn -g Test=positive --set prevalence=10% --json
bnet query networks/coin.bn Coin -g Toss=H:631,T:369 --set n=1000
bnet query networks/markers.bn A B --joint
bnet query networks/markers.bn 'P(Disease=Y | A=present or B=present)'"""

_MOST_NUMERIC_STATES_LISTED = 24
_BINS = 12


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    help = "the nodes to ask about (default: all), or one question such as 'P(A=a | B=b)'"
    parser.add_argument("nodes", nargs="*", metavar="NODE", help=help)
    parser.add_argument("--joint", action="store_true", help="give the nodes' joint posterior")
    parser.add_argument(
        "--interval",
        type=options.number,
        default=0.95,
        metavar="SHARE",
        help="the credible interval for numeric and Gaussian nodes (default: 95%%)",
    )
    options.add_conditions(parser)
    options.add_formats(parser)


def run(arguments: Namespace) -> None:
    if not 0 < arguments.interval < 1:
        arguments.usage_error("--interval takes a share between 0 and 1, such as 95%")
    network = options.load_model(arguments)
    conditions, names = options.conditions(arguments, network), arguments.nodes
    if any(name.lstrip().startswith(("P(", "P (")) and name not in network.nodes for name in names):
        if len(names) > 1 or arguments.joint:
            arguments.usage_error("a question P(...) stands alone, in one pair of quotes")
        from bnet.analysis.probability import probability

        _write_probability(arguments, probability(network, names[0], **conditions))
    elif arguments.joint:
        _write_joint(arguments, joint(network, names or None, **conditions))
    else:
        _write_posteriors(arguments, query(network, names or None, **conditions))


def _write_probability(arguments: Namespace, value: float) -> None:
    question = arguments.nodes[0].strip()
    if arguments.json:
        write_json({"question": question, "probability": value})
    elif arguments.csv:
        write_csv(["question", "probability"], [[question, value]])
    else:
        write_lines(f"{question} = {probability_text(value)}")


def _write_joint(arguments: Namespace, result: Joint) -> None:
    names = [node.name for node in result.nodes]
    rows = zip(result, result.probabilities.ravel().tolist())
    if arguments.json:
        cells = [{"states": dict(zip(names, states)), "probability": p} for states, p in rows]
        write_json({"joint": cells, "log10_evidence": result.log10_evidence})
    elif arguments.csv:
        write_csv([*names, "probability"], ([*states, p] for states, p in rows))
    else:
        lines = [[*states, probability_text(p), bar(p)] for states, p in rows]
        write_table(lines, header=[*names, "probability"])


def _write_posteriors(arguments: Namespace, result: Posteriors) -> None:
    moments = {
        name: {"mean": p.mean, "sd": p.sd, "interval": p.interval(arguments.interval)}
        for name, p in result.items()
        if p.is_numeric
    }
    tables = {name: p for name, p in result.items() if isinstance(p, Marginal)}
    if arguments.json:
        extra = {"moments": moments, "interval": arguments.interval} if moments else {}
        write_json({"posteriors": tables, "log10_evidence": result.log10_evidence, **extra})
    elif arguments.csv:
        _write_posteriors_csv(result, moments)
    else:
        write_table(_text_rows(result, moments, arguments.interval))
        if result.scenario.findings:
            write_lines("", evidence_line(result.log10_evidence, bool(result.scenario.measured)))


def _write_posteriors_csv(result: Posteriors, moments: dict[str, Any]) -> None:
    header = ["node", "state", "probability", *(["mean", "sd", "low", "high"] if moments else [])]
    rows: list[list[object]] = []
    for name, posterior in result.items():
        summary = [""] * (len(header) - 3)
        if name in moments:
            summary = [moments[name]["mean"], moments[name]["sd"], *moments[name]["interval"]]
        cells = posterior.items() if isinstance(posterior, Marginal) else [("", "")]
        rows += [[name, state, p, *summary] for state, p in cells]
    write_csv(header, rows)


def _text_rows(
    result: Posteriors, moments: dict[str, Any], mass: float
) -> Iterator[Sequence[str] | str]:
    scenario = result.scenario
    settled = {f.node: "observed" for f in scenario.findings if f.weights is None}
    settled |= {action.node: "set" for action in scenario.interventions}
    for name, posterior in result.items():
        if name in settled:
            is_value = isinstance(posterior, Mixture)
            value = f"{posterior.mean:.15g}" if is_value else max(posterior, key=posterior.get)
            yield styled(f"{name} = {value} ({settled[name]})", DIM)
            continue
        yield styled(name, BOLD)
        if name in moments:
            low, high = map(significant, moments[name]["interval"])
            mean, sd = significant(posterior.mean), significant(posterior.sd)
            yield f"  mean {mean}, sd {sd}, {100 * mass:.10g}% interval {low} to {high}"
        if isinstance(posterior, Marginal):
            binned = name in moments and len(posterior) > _MOST_NUMERIC_STATES_LISTED
            for state, p in _bins(posterior) if binned else posterior.items():
                yield [f"  {state}", probability_text(p), bar(p)]


def _bins(marginal: Marginal) -> Iterator[tuple[str, float]]:
    states, weights = list(marginal), list(marginal.values())
    width = -(-len(states) // _BINS)
    sums = [sum(weights[start : start + width]) for start in range(0, len(states), width)]
    for start, share in zip(range(0, len(states), width), shares(sums)):
        first, last = states[start], states[min(start + width, len(states)) - 1]
        yield first if first == last else f"{first} to {last}", share
