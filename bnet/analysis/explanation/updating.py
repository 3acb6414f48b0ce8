"""Follows a posterior finding by finding, as odds or as the textbook table of Bayes' rule."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import groupby, pairwise
from typing import NamedTuple, TypeAlias, Unpack

import numpy as np

from bnet.analysis.exact import normalised, written_rows
from bnet.analysis.targets import Target, subject
from bnet.diagnostics import listing
from bnet.errors import QueryError, TooLarge
from bnet.findings.conditions import Options
from bnet.findings.kinds import Observed, event_findings
from bnet.findings.parsing import Given
from bnet.inference import Scenario, fraction_split, lone_splits, posteriors, prefix_splits
from bnet.model import Array, Event, In, MeanQuestion, Network, Not, Question, atoms
from bnet.model.names import range_name
from bnet.model.nodes import member_of
from bnet.numerals import fraction_text, probability_text, significant, trimmed_power_of_ten
from bnet.report import Bar, Block, Cell, Grid, Records, Report, Result, Styled
from bnet.results.numerics import ROUNDING, from_log, from_log_odds, log_sum, normalised_logs
from bnet.results.series import LONGEST_RUN_LISTED

MAX_EXACT_ELIMINATIONS = 500
_SAME_RATIO = 1e-9  # as a difference of logarithms
MAX_HYPOTHESES = 200
_MOST_DISTINCT_LISTED = 30

Number: TypeAlias = float | Fraction


class Step(NamedTuple):
    """A ratio is None when the target was certain already, and infinite when it becomes so."""

    finding: str
    likelihood_ratio: float | None  # given the findings before it
    posterior: float
    ratio_alone: float | None  # set only when the findings before it have changed its ratio


class WorkingRow(NamedTuple):
    """One hypothesis at one finding. Each number is given the findings before that one."""

    state: str
    prior: Number
    likelihood: Number | None  # of the finding; None if the hypothesis was ruled out already
    product: Number
    posterior: Number


@dataclass(frozen=True)
class Explanation(Result):
    """What `explain` returns."""

    target: str
    prior: float
    steps: list[Step]
    log10_odds: list[float]  # the prior's, then after each step; these never overflow
    nodes: list[str]  # that each step observes
    fractions: list[Fraction] | None = None  # the prior, then the posterior after each step
    working: list[list[WorkingRow]] | None = None  # for each step; in fractions if they were asked

    def report(self) -> Report:
        return Report(self._json, self._records, self._text)

    def _json(self) -> dict[str, object]:
        steps = [step._asdict() for step in self.steps]
        data = {"prior": self.prior, "steps": steps, "target": self.target}
        data["log10_odds"] = self.log10_odds
        if self.fractions:
            texts = list(map(fraction_text, self.fractions))
            data |= {"fractions": texts, "fraction": texts[-1]}
            for step, text in zip(steps, texts[1:]):
                step["fraction"] = text
        if self.working is not None:
            data["working"] = [list(map(_working_json, rows)) for rows in self.working]
        return data

    def _records(self) -> Records:
        if self.working is not None:
            tables = zip(self.steps, self.working)
            rows = ([step.finding, *map(_plain, row)] for step, table in tables for row in table)
            return Records(["finding", *WorkingRow._fields], rows)
        steps = [Step("prior", None, self.prior, None), *self.steps]
        if not self.fractions:
            return Records(Step._fields, steps)
        exact = zip(steps, map(fraction_text, self.fractions))
        return Records([*Step._fields, "fraction"], ([*step, text] for step, text in exact))

    def _text(self) -> Iterator[Block]:
        remarks: list[str] = []
        header = ["finding", "likelihood ratio", "odds", *["fraction"] * bool(self.fractions)]
        yield Styled(f"P({self.target})")
        yield Grid(list(self._rows(remarks)), [*header, "probability"], right=[1, 2])
        yield from ["", *remarks] if remarks else ()
        for step, rows in zip(self.steps, self.working or ()):
            yield from ("", Styled(step.finding), _working_grid(rows))

    def _after(self, count: int) -> list[Cell]:
        """The cells for the odds and the probability after some findings."""
        p = self.steps[count - 1].posterior if count else self.prior
        if not self.fractions:
            return [_odds_text(self.log10_odds[count]), probability_text(p), Bar(p)]
        holds, whole = self.fractions[count].as_integer_ratio()
        odds = ":".join(fraction_text(Fraction(side)) for side in (holds, whole - holds))
        return [odds, fraction_text(self.fractions[count]), probability_text(p), Bar(p)]

    def _ratio(self, start: int, end: int) -> str:
        log10 = self.log10_odds[end] - self.log10_odds[start]
        if not (self.fractions and math.isfinite(log10)):
            return _ratio_text(log10)
        before, after = self.fractions[start], self.fractions[end]
        return fraction_text(after * (1 - before) / (before * (1 - after)))

    def _runs(self) -> Iterator[list[int]]:
        """The steps one by one, but a long run of one repeat's members together."""
        repeats = [member and member.repeat for member in map(member_of, self.nodes)]
        for _, group in groupby(range(len(repeats)), lambda step: repeats[step] or step):
            run = list(group)
            # Tosses of a coin repeat a few ratios, while each DNA marker has one of its own.
            ratios = {f"{self.steps[step].likelihood_ratio or 0:.6g}" for step in run}
            most = _MOST_DISTINCT_LISTED if len(ratios) > len(run) / 2 else LONGEST_RUN_LISTED
            yield from [run] if len(run) > most else [[step] for step in run]

    def _rows(self, remarks: list[str]) -> Iterator[list[Cell]]:
        yield ["prior", "", *self._after(0)]
        for run in self._runs():
            steps = [self.steps[number] for number in run]
            name, ratio = steps[0].finding, self._ratio(run[0], run[-1] + 1)
            changed = sum(step.ratio_alone is not None for step in steps)
            if len(run) > 1:
                name = _run_name([self.nodes[n] for n in run], [step.finding for step in steps])
                if changed:
                    some = f"{changed:,} of these {len(run):,}"
                    remarks.append(f"* {name}: {some} have another ratio than they would alone")
            elif (alone := steps[0].ratio_alone) is not None:
                text = _ratio_text(math.log10(alone) if alone else -math.inf)
                remarks.append(
                    f"* {name} has the ratio {text} alone; earlier findings make it {ratio}"
                )
            yield [name + " *" * bool(changed), ratio, *self._after(run[-1] + 1)]


def explain(
    network: Network,
    target: Target,
    given: Given = None,
    *,
    fractions: bool = False,
    working: bool = False,
    **options: Unpack[Options],
) -> Explanation:
    """The prior of an event, and what each finding does to it.

    Args:
        network: The model.
        target: The event, such as `"Condition=present"` or `"X > 3"`.
        given: The findings, in the order in which to take them.
        fractions: Whether to work out the result's `fractions` too, in exact arithmetic.
        working: Whether to work out the table of Bayes' rule for each finding.
        options: `likelihood`, `do`, `max_memory` and `max_operations`, as for `query`.

    >>> network = bnet.load("networks/screening.bn")
    >>> (step,) = bnet.explain(network, "Condition=present", "Test=positive").steps
    >>> round(step.likelihood_ratio, 6), round(step.posterior, 4)
    (19.0, 0.161)
    """
    label, question, case = subject(network, target, given, in_turn=True, **options)
    if not isinstance(question, Question):
        what = "a mean" if isinstance(question, MeanQuestion) else "no probability"
        message = f"`{label}` is {what}, which has no odds or likelihood ratios"
        raise QueryError(message, help="follow an event, such as 'X > 3'")
    found = _explanation(label, case, question.event)
    rivals = _hypotheses(case.network, label, question.event) if working else {}
    if fractions:
        path, *joints = _exact_splits(network, case, [question.event, *rivals.values()])
        found = replace(found, fractions=[normalised(split)[0] for split in path])
        by_step = [[split[0] for split in splits] for splits in zip(*joints)]
        return replace(found, working=_exact_working(list(rivals), by_step)) if working else found
    if working:
        logs = np.array([prefix_splits(case, event)[0] for event in rivals.values()])
        return replace(found, working=_log_working(list(rivals), logs.T))
    return found


def _explanation(label: str, case: Scenario, event: Event) -> Explanation:
    odds = np.subtract(*prefix_splits(case, event))
    prior, *path = from_log_odds(odds).tolist()
    with np.errstate(invalid="ignore"):
        ratios, alone = np.diff(odds), np.full(len(path), np.nan)
        # Without the other findings the network can be much harder, and these are only remarks.
        with suppress(TooLarge):
            if np.isfinite(odds[0]) and len(path) > 1:
                alone = _ratios_alone(case, event, odds[0])
        slack = _SAME_RATIO * (1 + np.minimum(np.abs(alone), np.abs(odds[:-1])))
        alone[~(np.abs(ratios - alone) > slack)] = np.nan
    labels, nodes = [f.label for f in case.findings], [f.node for f in case.findings]
    steps = list(map(Step, labels, map(_ratio, ratios), path, map(_ratio, alone)))
    return Explanation(label, prior, steps, (odds / math.log(10)).tolist(), nodes)


def _ratios_alone(case: Scenario, event: Event, prior_odds: float) -> Array:
    """The logarithm of each finding's likelihood ratio, were it the first."""
    findings, ratios = case.findings, np.full(len(case.findings), np.nan)
    seen = {n: finding for n, finding in enumerate(findings) if isinstance(finding, Observed)}
    if seen and all(isinstance(atom, In) for atom in atoms(event)):
        # One reverse pass with the event and one without it serve all the observed states.
        chances, nodes = [], case.network.nodes
        for side in (event, Not(event)):
            assumed = case.with_findings(event_findings(case.network, [("", side)]))
            found = posteriors(assumed, [finding.node for finding in seen.values()])
            chances.append([found[f.node][nodes[f.node].states[f.state]] for f in seen.values()])
        accurate = np.where(np.array(chances) > 1e-290, chances, np.nan)
        ratios[list(seen)] = np.subtract(*np.log(accurate))
    if others := np.flatnonzero(np.isnan(ratios)).tolist():
        splits = lone_splits(case.with_findings(findings[n] for n in others), event)
        ratios[others] = np.subtract(*splits) - prior_odds
    return ratios


def _exact_splits(
    network: Network, case: Scenario, events: list[Event]
) -> list[list[tuple[Fraction, Fraction]]]:
    """By event and number of findings, the chances of those findings with it and without it."""
    turns, rows_of = range(len(case.findings) + 1), written_rows(network, case)
    if (count := len(turns) * len(events)) > MAX_EXACT_ELIMINATIONS:
        raise TooLarge(
            f"these fractions would take {count:,} eliminations, "
            f"and the limit is {MAX_EXACT_ELIMINATIONS}",
            help="`query --fractions` gives the last posterior alone",
        )
    prefixes = [case.with_findings(case.findings[:turn]) for turn in turns]
    return [[fraction_split(prefix, event, rows_of) for prefix in prefixes] for event in events]


def _ratio(log: float) -> float | None:
    return None if math.isnan(log) else from_log(log)


def _plain(cell: object) -> object:
    return fraction_text(cell) if isinstance(cell, Fraction) else cell


def _working_json(row: WorkingRow) -> dict[str, object]:
    cells = row._asdict()
    exact = {key: fraction_text(x) for key, x in cells.items() if isinstance(x, Fraction)}
    numbers = {key: float(cells[key]) for key in exact}
    return cells | numbers | ({"fractions": exact} if exact else {})


def _odds_text(log10: float) -> str:
    if math.isinf(log10):
        return "1:0" if log10 > 0 else "0:1"
    larger = trimmed_power_of_ten(abs(log10))
    return f"{larger}:1" if log10 > 0 else f"1:{larger}"


def _ratio_text(log10: float) -> str:
    return "-" if math.isnan(log10) else trimmed_power_of_ten(log10)


def _run_name(nodes: list[str], findings: list[str]) -> str:
    counts = Counter(text[len(node) :].removeprefix("=") for node, text in zip(nodes, findings))
    tally = listing(f"{count:,} {value}" for value, count in counts.items())
    return f"{range_name(nodes)} ({tally if len(counts) <= 4 else f'{len(nodes):,} findings'})"


def _hypotheses(network: Network, label: str, event: Event) -> dict[str, Event]:
    """Each state of the target's node or, for any other event, itself and its opposite."""
    if not isinstance(event, In):
        return {label: event, f"not ({label})": Not(event)}
    states = network.nodes[event.node].states
    if len(states) > MAX_HYPOTHESES:
        raise TooLarge(f"the working lists at most {MAX_HYPOTHESES} states, not {len(states):,}")
    return {state: In(event.node, frozenset([place])) for place, state in enumerate(states)}


def _exact_working(states: Sequence[str], joints: list[list[Fraction]]) -> list[list[WorkingRow]]:
    """From P(hypothesis, findings so far), by number of findings and then by hypothesis."""
    tables = []
    for before, after in pairwise(joints):
        old, new = sum(before), sum(after)
        rows = zip(states, before, after)
        tables.append(
            [WorkingRow(s, a / old, b / a if a else None, b / old, b / new) for s, a, b in rows]
        )
    return tables


def _log_working(states: Sequence[str], joints: Array) -> list[list[WorkingRow]]:
    """The same from logarithms."""
    tables, shares = [], normalised_logs(joints.T).T.tolist()
    steps = zip(pairwise(joints.tolist()), pairwise(shares), log_sum(joints, 1).tolist())
    for logs, chances, old in steps:
        tables.append(
            [
                WorkingRow(s, prior, from_log(b - a) if prior else None, from_log(b - old), after)
                for s, a, b, prior, after in zip(states, *logs, *chances)
            ]
        )
    return tables


def _number_text(number: Number | None, is_share: bool = False) -> str:
    if number is None:
        return "-"
    if isinstance(number, Fraction):
        return fraction_text(number)
    # A likelihood that is 1 comes out of logarithms a little off.
    if not is_share and abs(number - 1) < ROUNDING:
        return "1"
    return (probability_text if is_share or number < 1 else significant)(number)


def _working_grid(rows: list[WorkingRow]) -> Grid:
    are_shares = True, False, False, True
    lines: list[list[Cell]] = [
        [f"  {row.state}", *map(_number_text, row[1:], are_shares)] for row in rows
    ]
    lines.append(["  sum", "1", "", _number_text(sum(row.product for row in rows)), "1"])
    return Grid(lines, ["", *WorkingRow._fields[1:]])
