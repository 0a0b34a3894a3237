"""Comparing new rows with those that a model was fitted on."""

from collections.abc import Mapping

import polars as pl

from polars_aepc.method import Parameters, formulas
from polars_aepc.tables import as_float64, by_name

_COUNTS = {"missing": "missing", "lower": "lower_count", "upper": "upper_count"}


def check(
    rows: pl.LazyFrame,
    parameters: Mapping[str, Parameters | None],
    in_new_group: pl.Expr,
    fitted: pl.DataFrame,
) -> pl.DataFrame:
    """Each column's shares in `rows`, beside those in a model's `fitted` table."""
    schema = rows.collect_schema()
    flags = {"rows": pl.lit(True), "new": in_new_group}
    for i, (name, own) in enumerate(parameters.items()):
        x = as_float64(by_name(name), schema[name])
        finite = x.is_finite().fill_null(False)
        tail = pl.lit(0) if own is None else formulas.tail(x, own)
        flags |= {
            f"missing{i}": ~finite,
            f"lower{i}": finite & (tail == -1),
            f"upper{i}": finite & (tail == 1),
        }
    counts = (
        rows.with_columns(flag.alias(name) for name, flag in flags.items())
        # Polars would count in 32 bits.
        .select(pl.col(*flags).cast(pl.Int64).sum())
        .collect(engine="streaming")
        .row(0, named=True)
    )

    totals = fitted.group_by("column", maintain_order=True).agg(
        pl.col("rows", *_COUNTS.values()).sum()
    )
    # Polars divides by a scalar less exactly, and equal shares should compare equal.
    seen, shares = pl.Series([counts["rows"]] * totals.height, dtype=pl.Int64), {}
    for kind, count in _COUNTS.items():
        found = pl.Series([counts[f"{kind}{i}"] for i in range(len(parameters))], dtype=pl.Int64)
        shares[f"{kind}_share"] = (found / seen).fill_nan(None)
        shares[f"fitted_{kind}_share"] = totals[count] / totals["rows"]
    return pl.DataFrame({"column": totals["column"], **shares}).select(
        "column",
        pl.lit(counts["rows"], pl.Int64).alias("rows"),
        *shares,
        pl.lit(counts["new"], pl.Int64).alias("new_group_rows"),
    )
