"""Opens cases of any kind, from a path or a frame, with their columns matched to a network."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from bnet.cases.reading import Cases, Reading
from bnet.cases.sources.columns import Source
from bnet.cases.sources.frames import Frame, is_dask
from bnet.cases.sources.header import Titles
from bnet.errors import DataError, QueryError
from bnet.files import extension, reading, reading_text
from bnet.model import Network
from bnet.model.arrays import as_dict

WORKBOOKS = ("xlsx", "xlsm", "xlsb", "xls", "ods")
PARQUET = ("parquet", "pq")


def _opener(network: Network, options: Reading) -> tuple[Titles, Callable[[Source], Cases]]:
    renamed, weight = as_dict(options.get("columns")), options.get("weight")
    if options.get("sequence") is None:
        names = Titles(network, renamed, weight)
        return names, lambda source: Cases(source, names, options)
    from bnet.cases.sequences import Sequences, with_repeats

    names = Titles(with_repeats(network), renamed, weight)
    return names, lambda source: Sequences(source, names, options, network)


def is_partitioned(cases: object, options: Mapping[str, object]) -> bool:
    if is_dask(cases) and options.get("sequence") is not None:
        message = "the steps of a case may lie in different partitions of a Dask frame"
        raise DataError(message, "compute it first")
    return is_dask(cases)


def frame_cases(frame: Frame, network: Network, options: Reading) -> Cases:
    _refuse_sheet(options.get("sheet"))
    return _opener(network, options)[1](frame)


@contextmanager
def open_cases(cases: Any, network: Network, options: Reading) -> Iterator[Cases]:
    """Cases from a path or a frame."""
    names, opened = _opener(network, options)
    with open_source(cases, names, options) as source:
        with _naming(cases):
            found = opened(source)
        yield found


@contextmanager
def open_source(cases: Any, names: Titles, options: Reading) -> Iterator[Source]:
    if not isinstance(cases, str | os.PathLike):
        _refuse_sheet(options.get("sheet"))
        yield Frame(cases)
        return
    with ExitStack() as stack:
        with _naming(cases):
            source = _source(stack, os.fspath(cases), names, options.get("sheet"))
        yield source


@contextmanager
def _naming(cases: Any) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        file = os.fspath(cases) if isinstance(cases, str | os.PathLike) else None
        raise DataError(f._replace(file=f.file or file) for f in error.diagnostics) from None


def _refuse_sheet(sheet: str | None) -> None:
    if sheet is not None:
        raise QueryError("only a workbook has sheets")


def _source(stack: ExitStack, file: str, names: Titles, sheet: str | None) -> Source:
    # Each reader's library takes a while to import.
    if (kind := extension(file)[1:]) in WORKBOOKS:
        from bnet.cases.sources.workbook import Workbook

        return Workbook(stack.enter_context(reading(file)), file, names, sheet)
    _refuse_sheet(sheet)
    if kind in PARQUET or os.path.isdir(file):
        from bnet.cases.sources.parquet import ParquetFile

        return ParquetFile(file)
    from bnet.cases.sources.csv_file import CsvFile

    return CsvFile(stack.enter_context(reading_text(file)), file, names)
