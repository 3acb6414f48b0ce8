"""The likeliest minimal cut sets of a fault tree."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Unpack

from bnet.analysis.reliability.importance import failure_text, top_event
from bnet.analysis.targets import Target
from bnet.arguments import whole
from bnet.diagnostics import listing
from bnet.errors import QueryError, note
from bnet.findings.conditions import Options
from bnet.findings.kinds import Observed
from bnet.findings.parsing import Given
from bnet.inference import Scenario, log_evidence
from bnet.logic.cut_sets import Readings, cheapest_cut_sets
from bnet.logic.truth_tables import as_gates
from bnet.model import Event, In, Network, Node, Pending, Table, When, mentioned
from bnet.model.events import substituted
from bnet.numerals import counted, power_of_ten_text
from bnet.report import Bar, Block, Cell, Grid, Records, Report, Result, Styled
from bnet.results.numerics import from_log, log_sum

_OTHERWISE = "`mpe --top` lists the likeliest outcomes of any model"


class CutSet(NamedTuple):
    """Basic events whose failures together cause the target, with none to spare."""

    nodes: tuple[str, ...]
    probability: float | None  # that all of them fail; None if one has no number yet
    log10_probability: float | None


@dataclass(frozen=True)
class CutSets(Result):
    """What `cutsets` returns."""

    target: str
    cut_sets: list[CutSet]
    complete: bool  # there are no others
    failures: dict[str, str]  # for each node listed, the state in which it has failed
    coherent: bool = True  # if not, a set causes the target only while other events work
    ranked_by: str = "probability"  # or "size", where some events have no numbers

    def report(self) -> Report:
        return Report(
            lambda: {**vars(self), "cut_sets": [entry._asdict() for entry in self.cut_sets]},
            lambda: Records(
                ("nodes", "order", *CutSet._fields[1:]),
                [(" & ".join(nodes), len(nodes), *rest) for nodes, *rest in self.cut_sets],
            ),
            self._text,
        )

    def _text(self) -> Iterator[Block]:
        if not self.cut_sets or not self.cut_sets[0].nodes:
            holds = "holds whatever fails" if self.coherent else "holds when nothing fails"
            yield f"{self.target} {holds if self.cut_sets else 'cannot happen'}"
            return
        sets, is_by_size = counted(len(self.cut_sets), "minimal cut set"), self.ranked_by == "size"
        best = f": the {'smallest' if is_by_size else 'likeliest'}"
        yield Styled(f"{self.target}{' has' if self.complete else best} {sets}")
        is_plain = len(set(self.failures.values())) == 1
        rows: list[list[Cell] | Cell] = []
        for nodes, _, log10 in self.cut_sets:
            names = nodes if is_plain else [f"{node}={self.failures[node]}" for node in nodes]
            if is_by_size or log10 is None:
                rows.append([str(len(nodes)), ", ".join(names)])
            else:
                share = 10 ** (log10 - (self.cut_sets[0].log10_probability or 0))
                rows.append([power_of_ten_text(log10), Bar(share), ", ".join(names)])
        state = f" ({min(self.failures.values())})" if is_plain else ""
        header = ["size"] if is_by_size else ["probability", ""]
        yield Grid(rows, [*header, f"events{state}"], right=[0])
        if not self.coherent:
            yield "The logic has negation: each set causes the target if no other event fails."
            yield from () if is_by_size else ["Its probability leaves out that the others work."]


def cutsets(
    network: Network,
    target: Target | None = None,
    given: Given = None,
    *,
    top: int = 20,
    **options: Unpack[Options],
) -> CutSets:
    """The likeliest minimal cut sets of an event, which gates or tables of 0 and 1 must define.

    With negation, a cut set causes the event when nothing else fails. If some basic events have no
    probabilities yet, the smallest sets are found.

    Args:
        network: The model. The basic events under the gates must have no parents.
        target: The top event, such as `"Cooling=lost"`. By default, the first state of the one
            gate that no other reads.
        given: The states of basic events that are known.
        top: How many cut sets to find, at most.
        options: `do`, which may also fix a gate, `max_memory` and `max_operations`.

    >>> found = bnet.cutsets(bnet.load("networks/fault_tree.bn"), "Cooling=lost")
    >>> [cut.nodes for cut in found.cut_sets[:2]], found.complete
    ([('Power',), ('Pump[1]', 'Pump[2]')], True)
    """
    top = whole(top, "top", 1)
    label, event, case = top_event(network, target, given, options)
    known = _known_states(case)
    nodes, event = as_gates(case.network.nodes, event, known)
    readings = Readings(nodes, event, known)
    for name in readings.by_node:
        _check_basic(nodes[name])
    tables = {n: t for n in readings.by_node if isinstance(t := nodes[n].distribution, Table)}
    failures = _failures(readings, event, tables)
    logs = {n: min(0.0, float(log_sum(tables[n].log_rows[0, [*failures[n]]]))) for n in tables}
    sound = {n: min(set(range(len(nodes[n].states))) - failures[n], default=0) for n in failures}
    known |= {name: sound[name] for name, log in logs.items() if log == -math.inf}
    is_by_size = len(tables) < len(failures)

    names = list(nodes)
    variables = {name: variable for variable, name in enumerate(names)}
    gates = {variables[name]: gate for name, gate in readings.gates.items()}
    sets, complete, negated = cheapest_cut_sets(
        gates | {len(names): When(event)},
        variables,
        [*[len(node.states) for node in nodes.values()], 2],
        top=len(names),
        known={variables[name]: state for name, state in known.items()},
        sound={variables[name]: state for name, state in sound.items()},
        costs={variables[name]: 1 if is_by_size else -logs[name] for name in failures},
        count=top,
        budget=case.budget,
    )
    found = []
    for members in sorted(map(sorted, sets), key=lambda members: (len(members), members)):
        own_names = tuple([names[variable] for variable in members])
        if not all(name in tables for name in own_names):
            found.append(CutSet(own_names, None, None))
            continue
        chances = sorted([float(tables[n].rows[0, [*failures[n]]].sum()) for n in own_names])
        log = math.fsum([logs[name] for name in own_names])
        found.append(CutSet(own_names, math.prod(chances) or from_log(log), log / math.log(10)))
    if not is_by_size:
        found.sort(key=lambda c: (-(c.probability or 0), -round(c.log10_probability or 0, 10)))
    if sure := listing([names[v] for v in sorted(negated) if logs.get(names[v]) == 0]):
        note(f"outside a set these count as working, though they are sure to fail: {sure}")
    listed = {
        name: failure_text(nodes[name], failures[name]) for cut in found for name in cut.nodes
    }
    return CutSets(
        label, found, complete, listed, not negated, "size" if is_by_size else "probability"
    )


def _known_states(case: Scenario) -> dict[str, int]:
    known = {}
    for finding in (*case.interventions, *case.findings):
        if not isinstance(finding, Observed) or case.network.nodes[finding.node].parents:
            raise QueryError(
                f"cut sets take only the states of basic events as findings, not `{finding.label}`",
                help="`--do` fixes a gate whatever its inputs are",
            )
        known[finding.node] = finding.state
    if case.findings:
        log_evidence(case)  # refuses impossible findings
    return known


def _check_basic(node: Node) -> None:
    if isinstance(node.distribution, Pending) and node.distribution.refusal:
        raise QueryError([node.distribution.refusal])
    if node.parents or not isinstance(node.distribution, Table | Pending):
        raise QueryError(
            f"cut sets need gates over independent basic events, and `{node.name}` is neither a "
            "`when` node, a table of 0 and 1, nor a table without parents",
            help=f"write a common cause as a basic event in an `or` gate; {_OTHERWISE}",
        )


def _failures(
    readings: Readings, top: Event, tables: Mapping[str, Table]
) -> dict[str, frozenset[int]]:
    """Each basic event's states of failure, which is all that a gate may ask of it."""
    failures, two_ways = readings.failures()
    asked: dict[str, set[frozenset[int]]] = {name: set() for name in failures}

    def noted(atom: Event) -> Event:
        for name in [name for name in mentioned(atom) if name in asked]:
            if not isinstance(atom, In):
                raise QueryError(f"cut sets take no arithmetic, as on `{name}`", help=_OTHERWISE)
            asked[name].add(atom.states)
        return atom

    for event in (top, *[gate.event for gate in readings.gates.values()]):
        substituted(event, noted)
    for name, ways in asked.items():
        states = readings.nodes[name].states
        # Of `Power (on, lost)` the gates may only ever name the rare state.
        is_named = name in two_ways and len(ways) == 1 and name in tables and states[0] != "failed"
        if is_named and min(ways) and tables[name].rows[0, [*min(ways)]].sum() < 0.5:
            failures[name] = min(ways)
        sides = failures[name], frozenset(range(len(states))) - failures[name]
        if any(side & way and side - way for side in sides for way in ways):
            message = f"the gates ask for several kinds of failure of `{name}`"
            raise QueryError(f"cut sets need one failure of each event, but {message}", _OTHERWISE)
    return failures
