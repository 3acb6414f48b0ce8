"""Answers the page, which holds the findings and the parameter values and sends them along."""

import os
import shlex
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from bnet.analysis.explanation.information import next_test
from bnet.analysis.queries.check import failed_expectations
from bnet.drawing import plots
from bnet.drawing.cards import (
    ABOUT_OPTIONS,
    FIXED,
    Answers,
    answers,
    finding_roles,
    prior_answers,
)
from bnet.drawing.diagram import draw
from bnet.drawing.outline import Outline
from bnet.drawing.page.board import Entry, Json, board, details
from bnet.errors import BnetError, ImpossibleEvidence, ModelError
from bnet.findings.conditions import Options
from bnet.findings.kinds import Finding
from bnet.inference import Scenario, scenario
from bnet.model import Network
from bnet.model.names import Names, find_node
from bnet.results.distributions import Marginal
from bnet.storage import load


class WatchedFile:
    """A model's file as it now is, and the last network that it gave."""

    def __init__(self, path: str, others: Sequence[str] = ()) -> None:
        self.path, self.others = os.path.abspath(path), list(map(os.path.abspath, others))
        self.network: Network | None = None
        self.fault: BnetError | None = None
        self._files, self._loaded = {self.path, *self.others}, ""
        self.reload()

    def stamp(self) -> str:
        """A text that changes when the file does, or one of its parts."""
        return ";".join(map(_stamp, sorted(self._files)))

    def reload(self) -> None:
        # A load can bring new files to watch, which may have changed while it ran.
        while (stamp := self.stamp()) != self._loaded:
            self._loaded = stamp
            try:
                self.network, self.fault = load(self.path, with_files=self.others), None
                recipe = self.network.recipe
                parts = recipe.parts if recipe else ()
                self._files = {self.path, *self.others, *self.network.files, *parts}
            except BnetError as error:
                self.fault = error
                self._files = self._files | {d.file for d in error.diagnostics if d.file}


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
        self._failures: tuple[Network, list[str]] | None = None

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
            problems.append({"text": error.text, "parameters": _bad_parameters(written, values)})
        else:
            conditions = Conditions.read(variant.network, request)
            about |= self._about(written, variant.network)
            about["command"] = shlex.join(self._command(conditions, values))
            is_known = request["board"] == variant.board["key"]
            reply["board"] = "same" if is_known else variant.board
            reply["unused"] = list(conditions.unused.items())
            try:
                reply |= self._beliefs(variant, conditions)
            except BnetError as error:
                problems.append({"text": error.text, "findings": conditions.blamed(error)})
        problems += [{"text": text} for text in ([] if fault else self._failed(written))]
        return reply

    def _about(self, written: Network, network: Network) -> Json:
        structural = written.recipe.structural if written.parameters and written.recipe else ()
        return {
            "title": written.title or os.path.basename(self.file.path),
            "description": written.description,
            "notes": [ABOUT_OPTIONS] if written.decisions else [],
            "parameters": [
                {
                    "name": name,
                    "written": value,
                    "value": network.parameters.get(name, value),
                    "isWhole": name in structural and value == int(value),
                }
                for name, value in written.parameters.items()
            ],
        }

    def _failed(self, written: Network) -> list[str]:
        if self._failures is None or self._failures[0] is not written:
            failures = failed_expectations(written, **self.budget)
            self._failures = written, [failure.render() for failure in failures]
        return self._failures[1]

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
            "options": [found.options.get(name) for name in variant.names],
            "advice": "\n".join(found.advice),
            "evidence": {"log10": found.beliefs.log10_evidence, "isDensity": bool(case.measured)},
        }

    def _command(self, conditions: Conditions, values: dict[str, str]) -> Iterator[str]:
        yield from ("bnet", "query", self.file.path)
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
        ranking = next_test(network, request["target"], given, **options).ranking
        return {"ranking": [(candidate.node, candidate.bits) for candidate in ranking]}

    def picture(self, request: Json) -> Json:
        network, given, options = self._read(request)
        drawn = draw(network, given, beliefs=True, around=self.around, depth=self.depth, **options)
        format = "html" if request["format"] == "html" else "svg"
        stem = os.path.basename(self.file.path).partition(".")[0]
        return {"text": drawn.render(format).decode(), "name": f"{stem}.{format}"}


def _moments(found: Answers, name: str) -> Json:
    return {"mean": found.beliefs[name].mean, "sd": found.beliefs[name].sd}


def _belief(found: Answers, name: str) -> list[float] | Json | None:
    if name in found.utilities:
        return {"mean": found.utilities[name], "sd": 0}
    if name not in found.beliefs:
        return None
    belief = found.beliefs[name]
    return list(belief.values()) if isinstance(belief, Marginal) else _moments(found, name)


def _bad_parameters(written: Network, values: dict[str, str]) -> list[str]:
    """Those that the model refuses on their own, or else all that were set."""

    def is_refused(name: str) -> bool:
        try:
            written.with_parameters({name: values[name]})
        except BnetError:
            return True
        return False

    return list(filter(is_refused, values)) or list(values)
