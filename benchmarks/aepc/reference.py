"""The right answers, from plain NumPy on one whole column at a time."""

from pathlib import Path

import numpy as np
import polars as pl
from tables import KEY, TARGET, Table

LEVELS = (0.005, 0.025, 0.25, 0.75, 0.975, 0.995)

Answer = dict[str, float]
"""Some of the figures that `figures` gives, under the keys that `label` makes."""

# A sample of the groups, since a loop over them all would outlast the benchmark.
CHECKED_GROUPS = range(5)


def label(column: str, figure: str | float, group: int | None = None) -> str:
    """The key of a column's named figure, or of its quantile at a level."""
    return f"{column} {figure} {group}"


def figures(table: Table, folder: Path) -> Answer:
    """Each column's sum, quantiles and AEPC parameters."""
    rows, found = pl.scan_parquet(folder), {}
    for group in CHECKED_GROUPS if table.groups else [None]:
        own = rows if group is None else rows.filter(pl.col(KEY) == group)
        y = own.select(TARGET).collect().to_series().to_numpy()
        for name in table.columns:
            x = own.select(name).collect().to_series().to_numpy()
            found |= {label(name, k, group): float(v) for k, v in _column(x, y).items()}
    sums = rows.select(pl.col(table.columns).sum()).collect(engine="streaming")
    return found | {label(name, "sum"): total for name, total in sums.row(0, named=True).items()}


def _column(x: np.ndarray, y: np.ndarray) -> dict[str | float, float]:
    q = dict(zip((*LEVELS, 0.5), np.quantile(x, (*LEVELS, 0.5)), strict=True))
    iqr = q[0.75] - q[0.25]
    lower = min(max(q[0.25] - 3 * iqr, q[0.005]), q[0.025])
    upper = min(max(q[0.75] + 3 * iqr, q[0.975]), q[0.995])
    found = q | {"lower_cap": lower, "upper_cap": upper}
    for side, cap, tail in (("lower", lower, x < lower), ("upper", upper, x > upper)):
        score = 0.0
        if tail.any():
            excess = abs(x[tail] - cap)
            score += 0.3 * min(tail.mean() / 0.05, 1)
            score += 0.5 * min(abs(y[tail].mean() - y[~tail].mean()) / y.std(), 1)
            score += 0.2 * np.median(excess) / excess.max()
        found[f"{side}_alpha"] = 0.1 + 0.8 * score
    return found
