"""Hands frames and sparse matrices to the library as plain columns. Their libraries are never imported here."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.int64] | NDArray[np.float64] | tuple[NDArray[np.int64], list[str]]
Source = str | tuple[str, list[tuple[str, Column]]]

MISSING = np.iinfo(np.int64).min


def text(value: Any) -> str:
    """A value as a file would hold it: lists are joined by `|`, and the float 7.0 is the id 7."""
    if isinstance(value, list | tuple | np.ndarray):
        return "|".join(map(text, value))
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _from_pandas(series: Any) -> Column:
    kind = series.dtype.kind
    if kind == "M":
        return np.asarray(series.to_numpy("datetime64[us]")).view(np.int64)
    if kind in "ib" or (kind == "u" and series.dtype.itemsize < 8):
        return np.asarray(
            series.astype("Int64").to_numpy(np.int64, na_value=MISSING) if series.hasnans else series, np.int64
        )
    if kind == "f":
        values = np.asarray(series.to_numpy(na_value=np.nan))
        if values.dtype == np.float64:
            return values
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):  # lists cannot be hashed
        codes, values = series.map(text, na_action="ignore").factorize()
    return np.asarray(codes, np.int64), [text(value) for value in np.asarray(values)]


def _from_polars(series: Any) -> Column:
    name = str(series.dtype.base_type())
    if name in ("Date", "Datetime"):
        series = series.dt.epoch("us")
    elif name in ("List", "Array"):
        series = series.cast(list[str]).list.join("|")
    if name == "Boolean" or (series.dtype.is_integer() and name not in ("UInt64", "Int128", "UInt128")):
        return np.asarray(series.cast(int).fill_null(MISSING).to_numpy(), np.int64)
    if name == "Float64":
        return np.asarray(series.to_numpy(), np.float64)
    if name in ("Categorical", "Enum", "Null"):
        series = series.cast(str)
    values = series.drop_nulls().unique()
    codes = series.replace_strict(values, np.arange(len(values)), default=-1, return_dtype=int)
    return np.asarray(codes.to_numpy(), np.int64), [text(value) for value in values.to_numpy()]


def _holds_integers(series: Any, column: Column) -> bool:
    if not isinstance(column, tuple):
        return bool(column.dtype == np.int64 or np.array_equal(column, np.floor(column), equal_nan=True))
    return all(isinstance(value, int | np.integer) for value in series.head(100).to_list() if value is not None)


def source(name: str, data: Any) -> tuple[Source, list[str]]:
    """A path, a pandas or Polars frame or a SciPy sparse matrix as a source, and its columns of integers."""
    if isinstance(data, str | os.PathLike):
        return os.fsdecode(data), []
    if hasattr(data, "tocoo"):
        matrix = data.tocoo(copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        ids: list[tuple[str, Column]] = [("user", matrix.row.astype(np.int64)), ("item", matrix.col.astype(np.int64))]
        return (name, [*ids, ("rating", matrix.data.astype(np.float64))]), ["user", "item"]
    if hasattr(data, "get_columns"):
        named, convert = [(series.name, series) for series in data.get_columns()], _from_polars
    elif hasattr(data, "reset_index") and hasattr(data, "columns"):
        indices = [index for index in data.index.names if index is not None and index not in data.columns]
        named, convert = list((data.reset_index(indices) if indices else data).items()), _from_pandas
    else:
        kinds = "a path, a pandas or Polars DataFrame, or a SciPy sparse matrix"
        raise TypeError(f"{name} must be {kinds}, not {type(data).__name__}")
    columns = [(str(label).strip(), convert(series)) for label, series in named]
    integers = [
        label for (label, column), (_, series) in zip(columns, named, strict=True) if _holds_integers(series, column)
    ]
    return (name, columns), integers
