"""Answers the page, which holds the findings and the parameter values and sends them along."""

import os
import shlex
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from bnet.analysis.explanation.information import next_test
from bnet.analysis.queries.check import failed_expectations
from bnet.drawing import plots
from bnet.drawing.cards import (
    FIXED,
    Answers,
    answers,
    finding_roles,
    prior_answers,
)
from bnet.drawing.diagram import draw, page
from bnet.drawing.outline import Outline
from bnet.drawing.page.board import Entry, Json, board, details
from bnet.errors import BnetError, ImpossibleEvidence, ModelError, hearing_notes
from bnet.findings.conditions import Options
from bnet.findings.kinds import Finding, nodes_of
from bnet.inference import Scenario, scenario
from bnet.model import Network
from bnet.model.influence import Diagram
from bnet.model.names import Names, find_node
from bnet.results.distributions import Marginal
from bnet.storage import load

_REST_AFTER_A_FAULT = 10  # times as long as the load took


class WatchedFile:
    """A model's file as it now is, and the last network that it gave."""

    def __init__(self, path: str, others: Sequence[str] = ()) -> None:
        self.path, self.others = os.path.abspath(path), list(map(os.path.abspath, others))
        self.network: Network | None = None
        self.fault: BnetError | None = None
        self.notes: list[str] = []
        self._files, self._loaded, self._retry = {self.path, *self.others}, "", 0.0
        self.reload()

    def stamp(self) -> str:
        """A text that changes when the file does, or one of its parts, or its fault."""
        return f"{self._times()};{hash(str(self.fault))}"

    def _times(self) -> str:
        return ";".join(map(_stamp, sorted(self._files)))

    def reload(self) -> None:
        # A load that fails does not say which files it looked for, so it is tried again.
        if self.fault and time.monotonic() > self._retry:
            self._loaded = ""
        # A load can bring new files to watch, which may have changed while it ran.
        while (times := self._times()) != self._loaded:
            self._loaded, start = times, time.monotonic()
            try:
                with hearing_notes() as notes:
                    self.network = load(self.path, with_files=self.others)
                self.fault, self.notes, recipe = None, notes, self.network.recipe
                parts = recipe.parts if recipe else ()
                self._files = {self.path, *self.others, *self.network.files, *parts}
            except BnetError as error:
                self.fault = error
                self._retry = start + _REST_AFTER_A_FAULT * (time.monotonic() - start)


def _stamp(path: str) -> str:
    with suppress(OSError):
        status = os.stat(path)
        return f"{status.st_mtime_ns} {status.st_size} {status.st_ino}"
    return "missing"


class Variant:
    """The file's network with some parameter values, and what is worked out once for it."""

    def __init__(self, written: Network, values: dict[str, str], around: Names, depth: int) -> None:
        self.written, self.values = written, values
        self.network = written.with_parameters(values)
        self.outline = Outline(self.network, around, depth)
        self.names = list(self.outline.box_of)  # in the page's order
        self.board = board(self.outline, self.network.nodes)
        self._priors: list[Answers | None] = []

    def priors(self, case: Scenario) -> Answers | None:
        self._priors = self._priors or [prior_answers(case, self.names)]
        return self._priors[0]


class Conditions(NamedTuple):
    """The page's findings that fit a network, and why the others do not, by their numbers."""

    used: dict[int, tuple[Entry, list[Finding]]]
    unused: dict[int, str]

    @classmethod
    def read(cls, network: Network, request: Json) -> "Conditions":
        conditions = cls({}, {})
        for number, entry in enumerate(map(Entry._make, request["findings"])):
            try:
                conditions.used[number] = entry, entry.findings(network)
            except BnetError as error:
                conditions.unused[number] = error.diagnostics[0].message
        return conditions

    def findings(self, are_set: bool) -> list[Finding]:
        used = self.used.values()
        return [f for entry, found in used if (entry.option == "do") == are_set for f in found]

    def early(self, network: Network) -> Json | None:
        """The first finding on what an open decision affects, with the last such decision."""
        fixed = {e.node for e, _ in self.used.values() if e.option == "do"}
        fixed |= {entry.node for entry, _ in self.used.values()} & {*network.decisions}
        diagram = Diagram(network.nodes, network.order, fixed)
        for number, (_, found) in self.used.items():
            if decision := diagram.last_to_affect([name for f in found for name in nodes_of(f)]):
                options = network.nodes[decision].states
                return {"finding": number, "decision": decision, "options": options}
        return None

    def blamed(self, error: BnetError) -> list[int]:
        """The findings that clash, or else those that the error names."""
        if isinstance(error, ImpossibleEvidence):
            labels = set(error.findings)
            return [
                n for n, (_, found) in self.used.items() if any(f.label in labels for f in found)
            ]
        message = error.diagnostics[0].message
        return [
            number
            for number, (entry, found) in self.used.items()
            if f"`{entry.node}`" in message or any(f.label in message for f in found)
        ]


class Session:
    def __init__(
        self, path: str, around: Names, depth: int, budget: Options, others: Sequence[str] = ()
    ) -> None:
        self.file = WatchedFile(path, others)
        self.around, self.depth, self.budget = around, depth, budget
        # Inference runs outside the lock, so that advice never holds up a click.
        self._lock = threading.RLock()
        self._variant: Variant | None = None
        self._surveyed: tuple[Network, list[str], list[str]] | None = None

    def stamp(self) -> str:
        if self.file.fault:
            with self._lock:
                self.file.reload()
        return self.file.stamp()

    def written(self) -> Network:
        """The last network that the file gave."""
        with self._lock:
            self.file.reload()
            if self.file.network is None:
                raise ModelError(self.file.fault.diagnostics if self.file.fault else ())
            return self.file.network

    def variant(self, values: dict[str, str]) -> Variant:
        with self._lock:
            written, known = self.written(), self._variant
            if known is None or known.written is not written or known.values != values:
                known = self._variant = Variant(written, values, self.around, self.depth)
            return known

    def _values(self, request: Json) -> dict[str, str]:
        """The values that were set, unless the file has since been given others."""
        written = self.written().parameters
        return {n: str(value) for n, value, then in request["parameters"] if written.get(n) == then}

    def _read(self, request: Json) -> tuple[Network, list[Finding], Options]:
        network = self.variant(self._values(request)).network
        conditions = Conditions.read(network, request)
        return network, conditions.findings(False), {**self.budget, "do": conditions.findings(True)}

    def answer(self, request: Json) -> Json:
        """As much as can be said, beside every problem that stands in the way of the rest."""
        about: Json = {"title": os.path.basename(self.file.path), "parameters": []}
        problems: list[Json] = []
        reply: Json = {"about": about, "problems": problems, "unused": [], "board": None}
        try:
            written, values = self.written(), self._values(request)
        except BnetError as error:
            return reply | {"problems": [{"text": error.text}]}
        if fault := self.file.fault:
            reply["isOld"] = True
            problems.append({"text": str(fault)})
        try:
            variant = self.variant(values)
        except BnetError as error:
            about |= self._about(written, written)
            culprits = _refused(written, values) or list(values)
            problems.append({"text": error.text, "parameters": culprits})
            with suppress(BnetError):
                reply["board"] = None if request["board"] else self.variant({}).board
        else:
            conditions = Conditions.read(variant.network, request)
            about |= self._about(written, variant.network)
            about["command"] = shlex.join(self._command(written, conditions, values))
            is_known = request["board"] == variant.board["key"]
            reply["board"] = "same" if is_known else variant.board
            reply["unused"] = list(conditions.unused.items())
            try:
                early = conditions.early(variant.network) if written.decisions else None
                reply |= {"early": early} if early else self._beliefs(variant, conditions)
            except BnetError as error:
                problems.append({"text": error.text, "findings": conditions.blamed(error)})
        problems += [{"text": text} for text in ([] if fault else self._survey(written)[0])]
        return reply

    def _about(self, written: Network, network: Network) -> Json:
        return {
            "title": written.title or os.path.basename(self.file.path),
            "description": written.description,
            "notes": [f"Note: {text}" for text in self.file.notes],
            "parameters": [
                {
                    "name": name,
                    "written": value,
                    "value": network.parameters.get(name, value),
                    "isWhole": name in self._survey(written)[1],
                }
                for name, value in written.parameters.items()
            ],
        }

    def _survey(self, written: Network) -> tuple[list[str], list[str]]:
        """The `expect` lines that fail, and the parameters that take only whole numbers."""
        if self._surveyed is None or self._surveyed[0] is not written:
            failures = [each.render() for each in failed_expectations(written, **self.budget)]
            values = written.parameters
            structural = written.recipe.structural if values and written.recipe else ()
            halves = {n: str(x + 0.5) for n, x in values.items() if n in structural and not x % 1}
            self._surveyed = written, failures, _refused(written, halves)
        return self._surveyed[1:]

    def _beliefs(self, variant: Variant, conditions: Conditions) -> Json:
        given, do = conditions.findings(False), conditions.findings(True)
        options: Options = {**self.budget, "do": do}
        case = scenario(variant.network, given, **options)
        found, roles = answers(case, variant.names), finding_roles(case)
        before = variant.priors(case) if given or do else None
        beliefs = [_belief(found, name) for name in variant.names]
        numbers = {name: number for number, name in enumerate(variant.names)}
        for box in variant.outline.boxes:
            # The member that the page shows: the first that is open, or else the last.
            free = (node for node in box.members if roles.get(node.name) not in FIXED)
            name = (node := next(free, box.members[-1])).name
            if box.form == "plot" and not node.states and name in found.beliefs:
                prior = before.beliefs.get(name) if before else None
                plot = plots.histogram(found.beliefs[name], prior, roles.get(name) in FIXED)
                beliefs[numbers[name]] = {**_moments(found, name), "histogram": plot}
        return {
            "beliefs": beliefs,
            "priors": before and [_belief(before, name) for name in variant.names],
            "strategy": _strategy(found),
            "evidence": {"log10": found.beliefs.log10_evidence, "isDensity": bool(case.measured)},
        }

    def _command(
        self, network: Network, conditions: Conditions, values: dict[str, str]
    ) -> Iterator[str]:
        yield from ("bnet", "decide" if network.decisions else "query", self.file.path)
        yield from ("--with", *self.file.others) if self.file.others else ()
        flags = {"given": "-g", "event": "-g", "likelihood": "--likelihood", "do": "--do"}
        flag = ""
        for (option, node, value), _ in conditions.used.values():
            if flags[option] != flag:
                yield (flag := flags[option])
            if option == "likelihood":
                value = ",".join(f"{state}:{weight}" for state, weight in value)
            text = value if option == "event" else f"{node}={value}"
            # The space keeps a text that starts with a dash from reading as an option.
            yield " " * text.startswith("-") + text
        if values:
            yield from ("--set", *[f"{name}={value}" for name, value in values.items()])

    def details(self, request: Json) -> Json:
        network = self.variant(self._values(request)).network
        return details(network, find_node(network, request["node"]))

    def advice(self, request: Json) -> Json:
        network, given, options = self._read(request)
        with hearing_notes() as notes:
            ranking = next_test(network, request["target"], given, **options).ranking
        return {"ranking": [(each.node, each.bits) for each in ranking], "notes": notes}

    def picture(self, request: Json) -> Json:
        network, given, options = self._read(request)
        stem = os.path.basename(self.file.path).partition(".")[0]
        if request["format"] == "html":
            outline = Outline(network, self.around, self.depth)
            text = page(outline, scenario(network, given, **options), request["pins"])
            return {"text": text, "name": f"{stem}.html"}
        drawn = draw(network, given, beliefs=True, around=self.around, depth=self.depth, **options)
        return {"text": drawn.svg, "name": f"{stem}.svg"}


def _strategy(found: Answers) -> Json | None:
    """With lists for mappings, whose keys JavaScript would put in an order of its own."""
    if found.strategy is None:
        return None
    rows = [
        row._asdict()
        | {"decision": name, "given": [*row.given.items()], "options": [*row.options.items()]}
        for name, policy in found.strategy.policies.items()
        for row in policy
    ]
    return {"worth": found.strategy.expected_utility, "rows": rows}


def _moments(found: Answers, name: str) -> Json:
    return {"mean": found.beliefs[name].mean, "sd": found.beliefs[name].sd}


def _belief(found: Answers, name: str) -> list[float] | Json | None:
    if name in found.utilities:
        return {"mean": found.utilities[name], "sd": 0}
    if name not in found.beliefs:
        return None
    belief = found.beliefs[name]
    return list(belief.values()) if isinstance(belief, Marginal) else _moments(found, name)


def _refused(written: Network, values: dict[str, str]) -> list[str]:
    """The parameters whose values the model refuses on their own."""

    def is_refused(name: str) -> bool:
        try:
            written.with_parameters({name: values[name]})
        except BnetError:
            return True
        return False

    return list(filter(is_refused, values))
