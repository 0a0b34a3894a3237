"""The tools that are compared. Each takes a table and its folder, and gives the call to time.

Imports come before that call, and reading the files is part of it.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from reference import CHECKED_GROUPS, LEVELS, Answer, label
from tables import KEY, TARGET, Table

import polars_aepc as aepc

Call = Callable[[], Callable[[], Answer]]
"""Does the work, and gives what reads the answer from its result."""

Contender = Callable[[Table, Path], Call]

_OUTPUT = "out.parquet"
_PARAMETERS = ("lower_cap", "upper_cap", "lower_alpha", "upper_alpha")


def bare_scan(table: Table, folder: Path) -> Call:
    """Reading every value once, the target's too."""

    def call():
        sums = pl.scan_parquet(folder).select(pl.all().sum()).collect(engine="streaming")
        return lambda: {label(name, "sum"): sums[name].item() for name in table.columns}

    return call


def polars_quantiles(table: Table, folder: Path) -> Call:
    """The six quantiles of each column that the caps are made of, and nothing else."""
    wanted = {(name, q): label(name, q) for name in table.columns for q in LEVELS}

    def call():
        found = _aggregate(
            table, folder, [pl.col(n).quantile(q, "linear").alias(wanted[n, q]) for n, q in wanted]
        )
        return lambda: {
            label(name, q, row.get(KEY)): row[column]
            for row in _checked_rows(table, found)
            for (name, q), column in wanted.items()
        }

    return call


def polars_quantile_list(table: Table, folder: Path) -> Call:
    """The same six as a list, which Polars finds together, but not in groups."""

    def call():
        found = _aggregate(table, folder, [pl.col(table.columns).quantile(list(LEVELS), "linear")])
        return lambda: _by_level(found.row(0, named=True))

    return call


def numpy_quantiles(table: Table, folder: Path) -> Call:
    """The same six, in one call for each column."""

    def call():
        frame = pl.read_parquet(folder, columns=table.columns)
        found = {column.name: np.quantile(column.to_numpy(), LEVELS) for column in frame}
        return lambda: _by_level(found)

    return call


def duckdb_quantiles(table: Table, folder: Path) -> Call:
    """The same six, with `quantile_cont`."""
    import duckdb

    def call():
        quantiles = ", ".join(f"quantile_cont({name}, {list(LEVELS)})" for name in table.columns)
        row = duckdb.read_parquet(str(folder / "*.parquet")).aggregate(quantiles).fetchall()[0]
        return lambda: _by_level(dict(zip(table.columns, row, strict=True)))

    return call


def winsorizer(table: Table, folder: Path) -> Call:
    """feature-engine's `Winsorizer.fit`, which finds two quantiles."""
    import pandas as pd
    from feature_engine.outliers import Winsorizer

    def call():
        frame = pd.read_parquet(folder, columns=table.columns)
        fitted = Winsorizer(capping_method="quantiles", tail="both", fold=0.025).fit(frame)
        caps = {0.025: fitted.left_tail_caps_, 0.975: fitted.right_tail_caps_}
        return lambda: {label(name, q): caps[q][name] for q in caps for name in table.columns}

    return call


def squashing_scaler(table: Table, folder: Path) -> Call:
    """skrub's `SquashingScaler.fit`, which finds the median and the quartiles."""
    from skrub import SquashingScaler

    def call():
        fitted = SquashingScaler().fit(pl.read_parquet(folder, columns=table.columns))
        names = np.array(table.columns)[fitted.robust_cols_]
        medians = zip(names, fitted.robust_scaler_.center_, strict=True)
        return lambda: {label(name, 0.5): median for name, median in medians}

    return call


def expression_fit(table: Table, folder: Path) -> Call:
    """`pl.col(...).aepc.fit`."""

    def call():
        found = _aggregate(table, folder, [pl.col(table.columns).aepc.fit(TARGET)])
        return lambda: {
            label(name, field, row.get(KEY)): row[name][field]
            for row in _checked_rows(table, found)
            for name in table.columns
            for field in _PARAMETERS
        }

    return call


def frame_fit(table: Table, folder: Path) -> Call:
    """`frame.aepc.fit`."""

    def call():
        model = _fit(table, folder)
        return lambda: {
            label(row["column"], field, row.get(KEY)): row[field]
            for row in _checked_rows(table, model.summary())
            for field in _PARAMETERS
        }

    return call


def polars_copy(table: Table, folder: Path) -> Call:
    """`scan_parquet` straight into `sink_parquet`."""
    return lambda: _sink(table, folder, pl.scan_parquet(folder), lambda rows: rows)


def frame_transform(table: Table, folder: Path) -> Call:
    """The same with `frame.aepc.transform` between them, checked by undoing it."""
    model = _fit(table, folder)

    def call():
        softened = pl.scan_parquet(folder).aepc.transform(model)
        return _sink(table, folder, softened, lambda rows: rows.aepc.inverse_transform(model))

    return call


def polars_clip(table: Table, folder: Path) -> Call:
    """The same with a clip of each column at two of its quantiles, which are then its extremes."""
    ends = LEVELS[0], LEVELS[-1]
    clips = [x.clip(*(x.quantile(q, "linear") for q in ends)) for x in map(pl.col, table.columns)]

    def call():
        pl.scan_parquet(folder).with_columns(clips).sink_parquet(out := folder.with_name(_OUTPUT))

        def answer() -> Answer:
            greatest = pl.scan_parquet(out).max().collect()
            out.unlink()
            return {label(name, ends[1]): greatest[name].item() for name in table.columns}

        return answer

    return call


def frame_fit_transform(table: Table, folder: Path) -> Call:
    """The same with `frame.aepc.fit_transform`, checked by undoing it with a fit of its own."""

    def call():
        softened = pl.scan_parquet(folder).aepc.fit_transform(TARGET, by=table.by)
        return _sink(
            table, folder, softened, lambda rows: rows.aepc.inverse_transform(_fit(table, folder))
        )

    return call


def _fit(table: Table, folder: Path) -> aepc.Model:
    return pl.scan_parquet(folder).aepc.fit(TARGET, by=table.by, progress=False)


def _aggregate(table: Table, folder: Path, values: list[pl.Expr]) -> pl.DataFrame:
    rows = pl.scan_parquet(folder)
    return (rows.group_by(KEY).agg(values) if table.groups else rows.select(values)).collect()


def _checked_rows(table: Table, found: pl.DataFrame) -> list[dict]:
    return (found.filter(pl.col(KEY).is_in(CHECKED_GROUPS)) if table.groups else found).to_dicts()


def _by_level(found: dict[str, list[float]]) -> Answer:
    return {label(n, q): v for n in found for q, v in zip(LEVELS, found[n], strict=True)}


def _sink(
    table: Table, folder: Path, rows: pl.LazyFrame, undo: Callable[[pl.LazyFrame], pl.LazyFrame]
) -> Callable[[], Answer]:
    out = folder.with_name(_OUTPUT)
    rows.sink_parquet(out)

    def answer() -> Answer:
        sums = undo(pl.scan_parquet(out)).select(pl.all().sum()).collect(engine="streaming")
        out.unlink()
        return {label(name, "sum"): sums[name].item() for name in table.columns}

    return answer
