"""Checks a model file and runs its `expect` lines."""

import os
from collections.abc import Mapping
from typing import NamedTuple, Unpack

from bnet.analysis.queries.probability import answer
from bnet.compiler.recipe import TextRecipe
from bnet.diagnostics import Diagnostic
from bnet.errors import BnetError
from bnet.files import PathLike
from bnet.findings.conditions import Options
from bnet.model import Network, Pending
from bnet.model.arrays import as_dict
from bnet.model.names import range_name
from bnet.numerals import counted
from bnet.report import Records, Report
from bnet.storage import Paths, load
from bnet.syntax.source import Fault, Site, Source

_DEFAULT_TOLERANCE = 1e-9  # relative
_WHAT = {"P": "this probability", "E": "this mean"}
_COLUMNS = ["file", "line", "column", "code", "message"]


class Checked(NamedTuple):
    """What `check` returns."""

    diagnostics: list[Diagnostic]  # empty when all is well
    network: Network | None  # None when the file could not be loaded

    @property
    def verdict(self) -> str:
        if self.diagnostics or self.network is None:
            return counted(len(self.diagnostics), "fault")
        tests = len(self.network.expectations)
        met = f", {counted(tests, 'expectation')} met" if tests else ""
        return f"ok, {counted(len(self.network.declared), 'node')}{met}"

    def report(self) -> Report:
        faults = [fault.to_json() for fault in self.diagnostics]
        lines = (line for fault in self.diagnostics for line in (*fault.render().split("\n"), ""))
        return Report(
            lambda: {"diagnostics": faults},
            lambda: Records(_COLUMNS, ([fault[key] for key in _COLUMNS] for fault in faults)),
            lambda: [*lines, self.verdict],
        )

    def _repr_html_(self) -> str:
        return self.report().html()


def check(
    path: PathLike,
    params: Mapping[str, float | str] | None = None,
    *,
    with_files: Paths = (),
    **options: Unpack[Options],
) -> Checked:
    """Every fault in a file, each table that is still to come, and each `expect` line that fails.

    Args:
        path: A model in any supported format.
        params: Other parameter values to check it with. `expect` lines use the written ones.
        with_files: More files of an Open-PSA model.
        options: `max_memory` and `max_operations`, as for `query`.

    >>> bnet.check("networks/screening.bn").diagnostics
    []
    """
    try:
        written = load(path, with_files=with_files)
        network = written.with_parameters(as_dict(params))
    except BnetError as error:
        return Checked(list(error.diagnostics), None)
    refusals = [getattr(node.distribution, "refusal", None) for node in network.declared.values()]
    faults = [*dict.fromkeys(filter(None, refusals)), *_pending(network, os.fspath(path))]
    return Checked(faults + failed_expectations(written, **options), network)


def _pending(network: Network, file: str) -> list[Diagnostic]:
    groups: dict[str, list[str]] = {}
    for name, node in network.declared.items():
        if isinstance(node.distribution, Pending) and not node.distribution.refusal:
            groups.setdefault(node.member.repeat if node.member else name, []).append(name)
    hint = "write its numbers, or learn them with `bnet fit`"
    messages = {names[0]: f"`{range_name(names)}` has no table yet" for names in groups.values()}
    if not (messages and isinstance(recipe := network.recipe, TextRecipe)):
        return [Diagnostic("pending", message, file, help=hint) for message in messages.values()]
    source, starts, faults = Source(recipe.text, file), recipe.statements, []
    for name, message in messages.items():
        number = source.line(starts[name]) - 1
        line = Site(source, starts[name], source.line_starts[number] + len(source.lines[number]))
        faults.append(source.diagnostic(Fault("pending", message, line, hint)))
    return faults


def failed_expectations(network: Network, **options: Unpack[Options]) -> list[Diagnostic]:
    failures = []
    for sides, questions, within, _, place in network.expectations:
        try:
            value, expected = [answer(network, side, questions, options) for side in sides]
        except BnetError as error:
            cause = error.diagnostics[0]
            failures.append(place._replace(code=cause.code, message=cause.message, help=cause.help))
            continue
        tolerance = _DEFAULT_TOLERANCE * abs(expected) if within is None else within
        if not abs(value - expected) <= tolerance:
            what = _WHAT.get(sides[0].lone, "this")
            failures.append(
                place._replace(
                    code="expect",
                    message=f"{what} is {value:.12g}, not {expected:.12g}",
                    help=f"they differ by {abs(value - expected):.2g}, and {tolerance:.2g} is "
                    "allowed; `within` sets the tolerance",
                )
            )
    return failures
