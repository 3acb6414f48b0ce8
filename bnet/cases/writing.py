"""Guards the files that cases go to, and writes numbers for them."""

import os
from contextlib import suppress

import numpy as np

from bnet.cases.opening import PARQUET, WORKBOOKS
from bnet.diagnostics import Diagnostic
from bnet.errors import DataError
from bnet.files import Output, PathLike, extension
from bnet.model import Array, Network
from bnet.storage import FORMATS


def check_not_input(output: "PathLike | int", source: PathLike) -> None:
    """`output` may be a file descriptor."""
    with suppress(OSError):
        if os.path.isfile(source) and os.path.samefile(output, source):
            message = "the output is this very input, which it would destroy"
            raise DataError([Diagnostic("file", message, os.fspath(source))])


def check_output(output: Output, network: Network, *sources: PathLike) -> None:
    """A slip of the shell's completion, or a link, must not replace a model or an input by rows."""
    if callable(output):
        return
    for kind in (extension(output)[1:], extension(os.path.realpath(output))[1:]):
        if kind in (*FORMATS, *WORKBOOKS, *PARQUET):
            message = f"cases are written as CSV, not as .{kind}"
            raise DataError([Diagnostic("format", message, os.fspath(output))])
    model = network.recipe.file if network.recipe else None
    for source in filter(None, (*sources, model)):
        check_not_input(output, source)


def number_text(columns: Array) -> str:
    """CSV at full precision, with a line for each position along the last axis."""
    import pyarrow
    import pyarrow.csv

    # From buffers, since `pyarrow.array` would import pandas.
    buffers = [pyarrow.py_buffer(column) for column in np.ascontiguousarray(columns)]
    kind, count = pyarrow.float64(), columns.shape[1]
    arrays = [pyarrow.Array.from_buffers(kind, count, [None, buffer]) for buffer in buffers]
    table = pyarrow.RecordBatch.from_arrays(arrays, names=[""] * len(arrays))
    text = pyarrow.BufferOutputStream()
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
    return str(text.getvalue(), "ascii")
