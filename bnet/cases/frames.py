"""Dictionaries of columns and the frames of pandas, Polars and Dask, without importing them."""

from collections.abc import Mapping, Set, Sized
from typing import Any

from bnet.errors import DataError


def library(cases: object) -> str:
    return type(cases).__module__.partition(".")[0].removesuffix("_expr")


def titles(cases: Any) -> list[Any]:
    if isinstance(cases, Mapping):
        columns = cases.values()
        if not all(
            isinstance(c, Sized) and not isinstance(c, str | Mapping | Set) for c in columns
        ):
            raise DataError("each column of the cases is a list, with a cell for each row")
        if len(lengths := set(map(len, columns))) > 1:
            raise DataError(f"the columns have from {min(lengths)} to {max(lengths)} rows")
        return list(cases)
    if not hasattr(cases, "columns") or hasattr(cases, "collect"):
        kind = type(cases).__name__
        raise DataError(f"cases are a dict of columns or a pandas or Polars frame, not a {kind}")
    return list(cases.columns)


def with_columns(cases: Any, added: dict[str, Any]) -> Any:
    """A copy of the cases, of the same kind, with more columns."""
    if isinstance(cases, Mapping):
        return {**cases, **added}
    if library(cases) == "polars":
        series = type(cases.to_series())
        return cases.with_columns(
            series(title, cells, str)
            if isinstance(cells, list)
            else series(title, cells, nan_to_null=True)
            for title, cells in added.items()
        )
    import pandas

    kinds = {title: "str" if isinstance(cells, list) else float for title, cells in added.items()}
    return pandas.concat([cases, pandas.DataFrame(added, cases.index).astype(kinds)], axis=1)
