"""Converting other libraries' tables and targets to Polars.

Narwhals recognises and collects the frames. Each column is then converted on its own, because one
of mixed types must not fail a table that does not use it. Narwhals and PyArrow are imported on
first use, to keep `import polars_aepc` quick.
"""

from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_aepc.tables.errors import ColumnError, InputError

_PANDAS_NULLS = ("NAType", "NaTType")

TableLike: TypeAlias = Any
"""A frame of Polars, pandas, Arrow or another library that Narwhals knows, a NumPy matrix, a dict
of columns, or one row or a list of rows as dicts."""


def as_frame(table: TableLike, names: Sequence[str] | None = None) -> pl.DataFrame:
    """The table in memory. A matrix's columns are `names`, or else x0, x1 and so on."""
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if is_frame(table):
        columns = [_as_series(str(name), column) for name, column in _columns(table)]
        for name, count in Counter(column.name for column in columns).most_common(1):
            if count > 1:
                raise ColumnError(f"The table has {count} columns named {name!r}. Rename them.")
        return pl.DataFrame(columns)
    if has_names(table):
        return _from_dicts(table)
    matrix = np.asarray(table, dtype=None if hasattr(table, "dtype") else object)
    if matrix.ndim != 2:
        raise InputError(
            f"Expected a frame or a matrix; got {type(table).__name__} of shape {matrix.shape}."
        )
    names = names or [f"x{index}" for index in range(matrix.shape[1])]
    if len(names) != matrix.shape[1]:
        raise InputError(f"The matrix has {matrix.shape[1]} columns, not {len(names)}.")
    return pl.DataFrame([_as_series(*column) for column in zip(names, matrix.T, strict=True)])


def as_target(y: Any, rows: int, role: str = "target") -> pl.Series:
    """An array or a Series as the target, or another `role`, of a table of this many rows."""
    if hasattr(y, "__array__") and not hasattr(y, "__len__"):
        y = np.asarray(y)
    if np.ndim(y) == 2 and np.shape(y)[1] == 1:
        y = as_frame(y).to_series()
    elif np.ndim(y) != 1:
        raise InputError(f"The {role} must be one column; it has shape {np.shape(y)}.")
    target = _as_series(str(getattr(y, "name", None) or ("y" if role == "target" else role)), y)
    if target.dtype == pl.Object:
        raise InputError(f"The {role} {target.name!r} must hold values of one type.")
    if len(target) != rows:
        raise InputError(f"The table has {rows} rows, and the {role} has {len(target)}.")
    return target


def check_row_count(n_rows: int, source: str) -> None:
    """Refuse more rows than the installed Polars can number, which is 2³² − 1 by default."""
    if n_rows > (most := pl.select(pl.get_index_type().max()).item()):
        raise InputError(
            f"{source} has {n_rows:,} rows, and this build of Polars counts to {most:,}. Install "
            "polars[rt64]."
        )


def is_frame(table: TableLike) -> bool:
    """Whether the table's columns have names and types of their own."""
    import narwhals.stable.v2 as nw
    import pyarrow as pa

    if isinstance(table, pl.DataFrame | pl.LazyFrame | pa.RecordBatch) or _is_pandas_frame(table):
        return True
    return isinstance(nw.from_native(table, pass_through=True), nw.DataFrame | nw.LazyFrame)


def has_names(table: TableLike) -> bool:
    """Whether the table is a frame, a dict or a list of dicts, rather than a matrix."""
    is_list = isinstance(table, list) and bool(table)
    # One kind of SciPy's sparse matrices is a dict too.
    is_dict = isinstance(table[0] if is_list else table, Mapping) and not hasattr(table, "shape")
    return is_dict or is_frame(table)


def keep_categories(features: pl.DataFrame, table: TableLike) -> pl.DataFrame:
    """Make the table's pandas categories Categorical; Polars takes some for plain numbers."""
    if not _is_pandas_frame(table):
        return features
    declared = {str(name) for name, dtype in table.dtypes.items() if dtype.name == "category"}
    return pl.DataFrame(
        [c.cast(pl.String).cast(pl.Categorical) if c.name in declared else c for c in features]
    )


def _from_dicts(table: Any) -> pl.DataFrame:
    if isinstance(table, Mapping) and all(map(_is_column, table.values())):
        return pl.DataFrame([_as_series(str(name), cells) for name, cells in table.items()])
    rows = [
        {str(name): None if type(x).__name__ in _PANDAS_NULLS else x for name, x in row.items()}
        for row in ([table] if isinstance(table, Mapping) else table)
    ]
    return pl.from_dicts(rows, infer_schema_length=None, strict=False)


def _is_column(value: Any) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping)


def _is_pandas_frame(table: TableLike) -> bool:
    from narwhals.dependencies import is_pandas_dataframe

    return is_pandas_dataframe(table)


def _columns(table: TableLike) -> Any:
    """The name and the values of each column of another library's frame."""
    import narwhals.stable.v2 as nw
    import pyarrow as pa

    if _is_pandas_frame(table):
        return table.items()
    if not isinstance(table, pa.RecordBatch):
        table = nw.from_native(table).lazy().collect().to_arrow()
    return zip(table.column_names, table.columns, strict=True)


def _in_a_type_of_arrow(values: Any) -> Any:
    """A pandas column as one that Arrow takes: periods as their start, and intervals as text."""
    import pandas as pd

    column = pd.Series(values)
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time
    if isinstance(column.dtype, pd.IntervalDtype):
        column = column.astype("category")
    if isinstance(column.dtype, pd.CategoricalDtype):
        kind = column.cat.categories.inferred_type
        if kind in ("interval", "period") or kind.startswith("mixed"):
            names = [str(category) for category in column.cat.categories]
            # Mapping, unlike renaming, allows both 1 and "1".
            return column.cat.codes.map(dict(enumerate(names))).astype("category")
    return column


def _as_series(name: str, values: Any) -> pl.Series:
    import pyarrow as pa

    from polars_aepc.tables.arrow_types import for_polars

    if isinstance(values, pl.Series):
        return values.alias(name)
    if type(getattr(values, "dtype", None)).__module__.startswith("pandas"):
        values = _in_a_type_of_arrow(values)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        # NumPy would drop a pandas time zone, and turn a NaN in a list of text into "nan".
        values = (
            values if hasattr(values, "iloc") or isinstance(values, list) else np.asarray(values)
        )
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            # Mixed types are an error only if the column turns out to be used.
            return pl.Series(name, list(values), dtype=pl.Object)
    dtype = for_polars(name, values.type)
    return pl.Series(name, values if dtype == values.type else values.cast(dtype))
