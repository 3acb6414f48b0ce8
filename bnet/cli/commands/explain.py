"""bnet explain"""

import math
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from bnet.analysis.explanation import Explanation, Step, explain
from bnet.cli import options
from bnet.cli.output import BOLD, bar, styled, write_json, write_lines, write_records, write_table
from bnet.diagnostics import listing
from bnet.model.repeats import range_name
from bnet.numerals import probability_text, trimmed_power_of_ten

EXAMPLES = """\
bnet explain networks/screening.bn Condition=present -g Test=positive Retest=positive
bnet explain networks/coin.bn Coin=biased -g Toss=H,H,T,H -o path.svg"""

_LONGEST_RUN_LISTED = 10


def configure(parser: ArgumentParser) -> None:
    options.add_target(parser)
    options.add_chart(parser, "the posterior's path")


def run(arguments: Namespace) -> None:
    network = options.load_model(arguments)
    result = explain(network, arguments.target, **options.conditions(arguments, network))
    options.save_chart(arguments, result)
    if arguments.json:
        steps = [step._asdict() for step in result.steps]
        about = {"target": result.target, "log10_odds": result.log10_odds}
        write_json({"prior": result.prior, "steps": steps, **about})
    elif arguments.csv:
        write_records(Step._fields, [Step("prior", None, result.prior, None), *result.steps])
    else:
        remarks: list[str] = []
        write_lines(styled(f"P({result.target})", BOLD))
        header = ["finding", "likelihood ratio", "odds", "probability"]
        write_table(list(_rows(result, remarks)), header, right=[1, 2])
        write_lines(*["", *remarks] if remarks else ())


def _odds_text(log10: float) -> str:
    if math.isinf(log10):
        return "1:0" if log10 > 0 else "0:1"
    larger = trimmed_power_of_ten(abs(log10))
    return f"{larger}:1" if log10 > 0 else f"1:{larger}"


def _ratio_text(log10: float) -> str:
    return "-" if math.isnan(log10) else trimmed_power_of_ten(log10)


def _rows(result: Explanation, remarks: list[str]) -> Iterator[list[str]]:
    odds, steps = result.log10_odds, result.steps
    yield ["prior", "", _odds_text(odds[0]), probability_text(result.prior), bar(result.prior)]
    for _, group in groupby(range(len(steps)), lambda n: result.nodes[n].rpartition("[")[0] or n):
        numbers = list(group)
        for run in [numbers] if len(numbers) > _LONGEST_RUN_LISTED else [[n] for n in numbers]:
            first, last, step = run[0], run[-1], steps[run[-1]]
            name, ratio = step.finding, _ratio_text(odds[last + 1] - odds[first])
            changed = sum(steps[number].ratio_alone is not None for number in run)
            if len(run) > 1:
                name = _run_name([result.nodes[n] for n in run], [steps[n].finding for n in run])
                remark = (
                    f"{changed:,} of these {len(run):,} have another ratio than they would alone"
                )
                remarks += [f"* {name}: {remark}"] * bool(changed)
            elif step.ratio_alone is not None:
                alone = _ratio_text(math.log10(step.ratio_alone) if step.ratio_alone else -math.inf)
                remarks.append(
                    f"* {name} has the ratio {alone} alone; earlier findings make it {ratio}"
                )
            shown = probability_text(step.posterior), bar(step.posterior)
            yield [name + " *" * bool(changed), ratio, _odds_text(odds[last + 1]), *shown]


def _run_name(nodes: list[str], findings: list[str]) -> str:
    counts = Counter(text[len(node) :].removeprefix("=") for node, text in zip(nodes, findings))
    tally = listing(f"{count:,} {value}" for value, count in counts.items())
    return f"{range_name(nodes)} ({tally if len(counts) <= 4 else f'{len(nodes):,} findings'})"
