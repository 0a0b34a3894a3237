"""Comparing new rows with those that a model was fitted on."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_aepc.method import QUARTILES
from polars_aepc.model.keys import Keys
from polars_aepc.tables import as_floats, by_name, require, require_numbers

_STANDARD_ERRORS = 5
# A share must also move by this much. The body's are far larger than the others.
LEAST_SHIFT, LEAST_BODY_SHIFT = 0.01, 0.05

_SHARES = {"missing": "missing", "lower": "lower_count", "upper": "upper_count"}
# Each count in a model's table, with the field that it is counted from, and on which side.
_TAILS = {"lower_count": ("lower_cap", np.less), "upper_count": ("upper_cap", np.greater)}
_BODY = {
    f"{side}_{name}": (name, compare)
    for name in QUARTILES
    for side, compare in (("below", np.less), ("above", np.greater))
}


class Comparison(NamedTuple):
    """A share of the new rows, beside the share that the fitted rows lead one to expect.

    Attributes:
        variance: 1 / rows of the new ones, plus the same of the fitted ones.
        bias: How far the two may differ because a group's limits were fitted to its few rows.
    """

    found: Any
    expected: Any
    variance: Any
    bias: Any

    @property
    def shift(self) -> Any:
        """How far apart they are."""
        return abs(self.found - self.expected)

    def has_moved(self, least: Any) -> Any:
        """Whether they differ by more than chance would, and by enough to matter."""
        # The arcsine stabilises the variance, so that one rare value in a short file is no alarm.
        angles = np.arcsin(np.sqrt(np.clip([self.found, self.expected], 0, 1)))
        is_significant = 2 * abs(angles[0] - angles[1]) > _STANDARD_ERRORS * np.sqrt(self.variance)
        return is_significant & (self.shift > least + self.bias)


class DriftCounter:
    """Counts new rows, batch by batch, against the limits in a model's tables."""

    def __init__(self, overall: pl.DataFrame, groups: tuple[Keys, pl.DataFrame] | None) -> None:
        self._keys = groups[0] if groups else None
        table = groups[1] if groups else overall.clear()
        self._names, self._n_groups = overall["column"], len(self._keys or ())
        # Each field is (columns, groups + 1). The last is of all rows, and serves for new groups.
        n_columns = len(self._names)
        self._fitted = {
            name: np.c_[
                table[name].to_numpy().reshape(n_columns, self._n_groups), overall[name].to_numpy()
            ]
            for name in overall.columns[1:]
        }
        self._rows = np.zeros(self._n_groups + 1, np.int64)
        self._finite = np.zeros((n_columns, self._n_groups + 1), np.int64)
        self._beyond = {field: np.zeros(n_columns, np.int64) for field in _TAILS | _BODY}
        self._extremes = np.full((n_columns, 2), [np.inf, -np.inf])

    def add_all(self, rows: pl.LazyFrame) -> None:
        """Count a query's rows, in one streaming pass."""
        schema = rows.collect_schema()
        needed = [*self._names, *(self._keys.names if self._keys else [])]
        require(needed, schema, "the table")
        for name in self._names:
            require_numbers(name, schema[name])
        for batch in rows.select(map(by_name, needed)).collect_batches(engine="streaming"):
            self.add(batch)

    @np.errstate(all="ignore")
    def add(self, batch: pl.DataFrame) -> None:
        """Count rows that have the model's columns, as numbers."""

        def by_group(numbers: np.ndarray | None, length: int) -> Any:
            return length if numbers is None else np.bincount(numbers, minlength=len(self._rows))

        keys, extremes = self._keys, self._extremes
        numbers = keys.numbers(batch).fill_null(len(keys)).to_numpy().astype(int) if keys else None
        sizes = by_group(numbers, batch.height)
        self._rows += sizes
        for i, name in enumerate(self._names):
            x, own = as_floats(batch[name]), numbers
            if not (is_finite := np.isfinite(x)).all():
                x, own = x[is_finite], None if own is None else own[is_finite]
            self._finite[i] += sizes if len(x) == batch.height else by_group(own, len(x))
            if not extremes[i, 0] < extremes[i, 1]:
                extremes[i] = x.min(initial=extremes[i, 0]), x.max(initial=extremes[i, 1])
            for field, (limit, is_beyond) in (_TAILS | _BODY).items():
                values = self._fitted[limit][i] if own is None else self._fitted[limit][i].take(own)
                self._beyond[field][i] += np.count_nonzero(is_beyond(x, values))

    @np.errstate(all="ignore")
    def report(self) -> pl.DataFrame:
        """Each column's shares so far beside the fitted ones, and which have moved."""
        fitted, n_rows = self._fitted, self._rows.sum()
        found = self._beyond | {"missing": n_rows - self._finite.sum(axis=1)}

        def compare(field: str, new: np.ndarray, old: np.ndarray) -> Comparison:
            """Each new row is expected to be like the fitted rows of its own group."""
            total = new.sum(axis=-1)
            weights = np.where(old > 0, new / total[..., None] / old, 0)
            expected = (weights * np.nan_to_num(fitted[field])).sum(axis=1)
            variance = 1 / total + (weights**2 * old).sum(axis=1)
            return Comparison(found[field] / total, expected, variance, weights.sum(axis=1))

        # A column that has lost all its variety has changed, however little it had.
        may_vary = self._extremes[:, 0] != self._extremes[:, 1]
        # The fitted shares that are shown are those of the groups, if there are any.
        totals = {name: own[:, : self._n_groups or 1].sum(axis=1) for name, own in fitted.items()}
        moved, shares = {}, {}
        for kind, field in _SHARES.items():
            comparison = compare(field, self._rows, fitted["rows"])
            moved[kind] = comparison.has_moved(LEAST_SHIFT * (may_vary | (kind == "missing")))
            shares[f"{kind}_share"] = comparison.found
            shares[f"fitted_{kind}_share"] = totals[field] / totals["rows"]
        body = [compare(field, self._finite, fitted["rows"] - fitted["missing"]) for field in _BODY]
        has_body = ~np.isnan(fitted[next(iter(QUARTILES))][:, -1])
        least = LEAST_BODY_SHIFT * may_vary
        moved["body"] = has_body & np.any([own.has_moved(least) for own in body], axis=0)
        shifts = np.max([own.shift for own in body], axis=0)
        shares["body_shift"] = np.where(has_body, shifts, np.nan)

        kinds = [[kind for kind in moved if moved[kind][i]] for i in range(len(self._names))]
        return pl.DataFrame({"column": self._names, **shares}, nan_to_null=True).select(
            "column",
            pl.lit(n_rows, pl.Int64).alias("rows"),
            *shares,
            new_group_rows=pl.lit(self._rows[-1] if self._keys else 0, pl.Int64),
            moved=pl.Series(kinds, dtype=pl.List(pl.String)),
            drifted=pl.Series(list(map(bool, kinds)), dtype=pl.Boolean),
        )
