"""What a report says about each column: exact counts, and correlations on a sample."""

import numpy as np
import polars as pl

from polars_aepc.expressions import frame_transform
from polars_aepc.method import holds_classes
from polars_aepc.model import Model
from polars_aepc.tables import ReservoirSample, by_name, unnamed, unused_name

_SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 20_000_000


def finite(name: str) -> pl.Expr:
    """A column as Float64, with null for NaN and infinity."""
    x = by_name(name).cast(pl.Float64)
    return pl.when(x.is_finite()).then(x).alias(name)


def changes(model: Model, rows: pl.LazyFrame) -> pl.DataFrame:
    """A row for each column, the most changed first, from one pass over all rows."""
    schema = rows.collect_schema()
    copies = {name: unused_name(f"before {i}", schema) for i, name in enumerate(model.columns)}
    kept = rows.with_columns(finite(name).alias(copy) for name, copy in copies.items())

    def measures(name: str) -> pl.Expr:
        before, after = pl.col(copies[name]), finite(name)
        return pl.struct(
            lower_changed=(after > before).cast(pl.Int64).sum(),
            upper_changed=(after < before).cast(pl.Int64).sum(),
            moved=((after - before).pow(2).mean().sqrt() / before.std(ddof=0)).fill_nan(0),
            min=before.min(),
            max=before.max(),
            min_after=after.min(),
            max_after=after.max(),
            rows=before.is_null().cast(pl.Int64).sum() + before.is_not_null().cast(pl.Int64).sum(),
        ).alias(name)

    if not copies:
        return pl.DataFrame(schema={"column": pl.String})
    query = frame_transform.transform(kept, model).select(map(measures, copies))
    found = query.collect(engine="streaming").row(0, named=True)
    table = pl.DataFrame(
        [{"column": name, **own} for name, own in found.items()], infer_schema_length=None
    )
    changed = (pl.col("lower_changed") + pl.col("upper_changed")) / pl.col("rows")
    return table.with_columns(share_changed=changed).sort(
        "moved", descending=True, nulls_last=True, maintain_order=True
    )


def sample(rows: pl.LazyFrame, names: list[str]) -> pl.DataFrame:
    """These columns of all rows, or of a uniform sample if they are many."""
    most = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // max(len(names), 1), 1000))
    return ReservoirSample.of(rows.select(map(by_name, names)), most_rows=most).frames()[0]


def correlations(column: pl.Series, target: pl.Series) -> list[float | None]:
    """Pearson's and Spearman's. With over two classes, correlation ratios of values and ranks."""
    has_classes = holds_classes(target.name, target.dtype)
    y = pl.col("y").cast(pl.String) if has_classes else finite("y")
    pairs = (
        pl.DataFrame({"x": unnamed(column), "y": unnamed(target)})
        .select(finite("x"), y)
        .drop_nulls()
    )
    x, y = pl.col("x"), pl.col("y")
    if has_classes and pairs["y"].n_unique() > 2:
        pairs = pairs.with_columns(rank=x.rank())
        ratios = (v.mean().over("y").std() / v.std() for v in (x, pl.col("rank")))
    else:
        y = y.rank("dense") if has_classes else y
        ratios = (pl.corr(x, y, method=method) for method in ("pearson", "spearman"))
    found = (pairs.select(ratio).item() for ratio in ratios)
    return [r if r is not None and np.isfinite(r) else None for r in found]
