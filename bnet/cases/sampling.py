"""Cases drawn from a network."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Unpack

import numpy as np

from bnet import progress
from bnet.cases.case_file import check_output
from bnet.errors import QueryError, TooLarge
from bnet.files import Output, writing_text
from bnet.inference import Given, Options, Scenario, scenario
from bnet.inference.draws import Sampler
from bnet.model import Network
from bnet.numerals import bytes_text
from bnet.spreadsheet import csv_line, inert

MAX_SAMPLES = 10**10


def _chunks(case: Scenario, count: int, seed: int | None) -> Iterator[dict[str, Any]]:
    if not all(isinstance(number, Integral) and number >= 0 for number in (count, seed or 0)):
        raise QueryError("the number of samples and the seed are whole numbers, 0 or more")
    if count > MAX_SAMPLES:
        raise TooLarge(f"at most {MAX_SAMPLES:,} samples are drawn at once")
    return Sampler(case, seed).chunks(count)


def sample(
    network: Network,
    count: int,
    given: Given = None,
    *,
    seed: int | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Independent, exact samples as a dict of columns: arrays of states' names, or of values."""
    case = scenario(network, given, **options)
    chunks, nodes = _chunks(case, count, seed), network.nodes
    if (size := 8 * count * len(nodes)) > case.budget.memory:
        budget = bytes_text(case.budget.memory)
        message = f"these samples would take {bytes_text(size)}, and the budget is {budget}"
        raise TooLarge(message, help="`sample_file` writes any number in little memory")
    names = {name: np.array(node.states, object) for name, node in nodes.items() if node.states}
    parts = {name: [np.empty(0, np.int32 if name in names else float)] for name in nodes}
    for chunk in chunks:
        for name, drawn in chunk.items():
            parts[name].append(drawn.astype(parts[name][0].dtype))
    columns = ((name, np.concatenate(parts.pop(name))) for name in nodes)
    return {name: names[name].take(drawn) if name in names else drawn for name, drawn in columns}


def sample_file(
    network: Network,
    count: int,
    output: Output,
    given: Given = None,
    *,
    seed: int | None = None,
    **options: Unpack[Options],
) -> None:
    """Write the same samples as CSV, into a file or into a function that takes text."""
    check_output(output)
    chunks, done = _chunks(scenario(network, given, **options), count, seed), 0
    cells = {
        states: np.array([csv_line([inert(state)]) for state in states], object)
        for states in {node.states for node in network.nodes.values()}
    }
    with writing_text(output) as write:
        write(csv_line(map(inert, network.nodes)) + "\n")
        for chunk in chunks:
            columns = [
                cells[node.states].take(drawn).tolist()
                if node.states
                else map(repr, drawn.tolist())
                for node, drawn in zip(network.nodes.values(), chunk.values())
            ]
            lines = list(map(",".join, zip(*columns)))
            write("\n".join(lines) + "\n")
            progress.report("Sampling", (done := done + len(lines)) / count)
