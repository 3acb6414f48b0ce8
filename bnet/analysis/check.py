"""Checks a model file and runs its `expect` lines."""

from collections.abc import Mapping
from typing import NamedTuple, Unpack

from bnet.analysis.probability import probability
from bnet.diagnostics import Diagnostic
from bnet.errors import BnetError
from bnet.files import PathLike
from bnet.inference import Options
from bnet.model import Network
from bnet.storage import load


class Report(NamedTuple):
    diagnostics: list[Diagnostic]  # empty when all is well
    network: Network | None  # None when the file could not be loaded


def check(
    path: PathLike, params: Mapping[str, float | str] | None = None, **options: Unpack[Options]
) -> Report:
    """Every fault in a file. `expect` lines run on the parameters as written, not on `params`."""
    try:
        written = load(path)
        network = written.with_parameters(params or {})
    except BnetError as error:
        return Report(list(error.diagnostics), None)
    return Report(failed_expectations(written, **options), network)


def failed_expectations(network: Network, **options: Unpack[Options]) -> list[Diagnostic]:
    failures = []
    for question, expected, tolerance, _, place in network.expectations:
        try:
            value = probability(network, question, **options)
        except BnetError as error:
            cause = error.diagnostics[0]
            failures.append(place._replace(code=cause.code, message=cause.message, help=cause.help))
            continue
        if not abs(value - expected) <= tolerance:
            failures.append(
                place._replace(
                    code="expect",
                    message=f"this probability is {value:.12g}, not {expected:.12g}",
                    help=f"they differ by {abs(value - expected):.2g}, and {tolerance:.2g} is "
                    "allowed; `within` sets the tolerance",
                )
            )
    return failures
