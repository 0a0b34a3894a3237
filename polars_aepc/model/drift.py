"""Comparing new rows with those that a model was fitted on."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_aepc.method import QUARTILES
from polars_aepc.model.keys import Keys
from polars_aepc.tables import as_floats, by_name, require, require_numbers

_STANDARD_ERRORS = 5
# A share must also move by this much. The body's are far larger than the others.
_LEAST_SHIFT, _LEAST_BODY_SHIFT = 0.01, 0.05

_SHARES = {"missing": "missing", "lower": "lower_count", "upper": "upper_count"}
# Each count in a model's table, with the field that it is counted from, and on which side.
_TAILS = {"lower_count": ("lower_cap", np.less), "upper_count": ("upper_cap", np.greater)}
_BODY = {
    f"{side}_{name}": (name, compare)
    for name in QUARTILES
    for side, compare in (("below", np.less), ("above", np.greater))
}

_Arrays = dict[str, np.ndarray]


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


class _Counts(NamedTuple):
    """What a pass found. `rows` and `finite` are by group, and the others by column only."""

    rows: np.ndarray
    finite: np.ndarray
    beyond: _Arrays
    is_constant: np.ndarray


@np.errstate(all="ignore")
def check(
    rows: pl.LazyFrame, overall: pl.DataFrame, groups: tuple[Keys, pl.DataFrame] | None
) -> pl.DataFrame:
    """Each column's shares in `rows` beside those in a model's tables, and which have moved."""
    keys, table = groups or (None, overall.clear())
    names, n_groups = overall["column"].to_list(), len(keys or ())
    # Each field is (columns, groups + 1). The last is of all rows, and serves for new groups.
    fitted = {
        name: np.c_[table[name].to_numpy().reshape(len(names), n_groups), overall[name].to_numpy()]
        for name in overall.columns[1:]
    }
    counts = _count(rows, names, keys, fitted)
    n_rows, n_finite = counts.rows.sum(), counts.finite.sum(axis=1)
    found = counts.beyond | {"missing": n_rows - n_finite}

    def compare(field: str, new: np.ndarray, old: np.ndarray) -> Comparison:
        """Each new row is expected to be like the fitted rows of its own group."""
        total = new.sum(axis=-1)
        weights = np.where(old > 0, new / total[..., None] / old, 0)
        expected, bias = (weights * np.nan_to_num(fitted[field])).sum(axis=1), weights.sum(axis=1)
        return Comparison(
            found[field] / total, expected, 1 / total + (weights**2 * old).sum(1), bias
        )

    # A column that has lost all its variety has changed, however little it had.
    may_vary = ~counts.is_constant
    # The fitted shares that are shown are those of the groups, if there are any.
    totals = {name: values[:, : n_groups or 1].sum(axis=1) for name, values in fitted.items()}
    moved, shares = {}, {}
    for kind, field in _SHARES.items():
        comparison = compare(field, counts.rows, fitted["rows"])
        moved[kind] = comparison.has_moved(_LEAST_SHIFT * (may_vary | (kind == "missing")))
        shares[f"{kind}_share"] = comparison.found
        shares[f"fitted_{kind}_share"] = totals[field] / totals["rows"]
    body = [compare(field, counts.finite, fitted["rows"] - fitted["missing"]) for field in _BODY]
    has_body = ~np.isnan(fitted[next(iter(QUARTILES))][:, -1])
    least = _LEAST_BODY_SHIFT * may_vary
    moved["body"] = has_body & np.any([own.has_moved(least) for own in body], axis=0)
    shares["body_shift"] = np.where(has_body, np.max([own.shift for own in body], axis=0), np.nan)

    kinds = [[kind for kind in moved if moved[kind][i]] for i in range(len(names))]
    return pl.DataFrame({"column": overall["column"], **shares}, nan_to_null=True).select(
        "column",
        pl.lit(n_rows, pl.Int64).alias("rows"),
        *shares,
        new_group_rows=pl.lit(counts.rows[-1] if keys else 0, pl.Int64),
        moved=pl.Series(kinds, dtype=pl.List(pl.String)),
        drifted=pl.Series(list(map(bool, kinds)), dtype=pl.Boolean),
    )


def _count(rows: pl.LazyFrame, names: list[str], keys: Keys | None, fitted: _Arrays) -> _Counts:
    schema, needed = rows.collect_schema(), [*names, *(keys.names if keys else [])]
    require(needed, schema, "the table")
    for name in names:
        require_numbers(name, schema[name])
    shape, limits = fitted["rows"].shape, _TAILS | _BODY
    in_groups, finite = np.zeros(shape[1], np.int64), np.zeros(shape, np.int64)
    beyond = {field: np.zeros(len(names), np.int64) for field in limits}
    extremes = np.full((len(names), 2), [np.inf, -np.inf])

    def by_group(numbers: np.ndarray | None, length: int) -> Any:
        return length if numbers is None else np.bincount(numbers, minlength=shape[1])

    for batch in rows.select(map(by_name, needed)).collect_batches(engine="streaming"):
        numbers = keys.numbers(batch).fill_null(len(keys)).to_numpy().astype(int) if keys else None
        sizes = by_group(numbers, batch.height)
        in_groups += sizes
        for i, name in enumerate(names):
            x, own = as_floats(batch[name]), numbers
            if not (is_finite := np.isfinite(x)).all():
                x, own = x[is_finite], None if own is None else own[is_finite]
            finite[i] += sizes if len(x) == batch.height else by_group(own, len(x))
            if not extremes[i, 0] < extremes[i, 1]:
                extremes[i] = x.min(initial=extremes[i, 0]), x.max(initial=extremes[i, 1])
            for field, (limit, is_beyond) in limits.items():
                values = fitted[limit][i] if own is None else fitted[limit][i].take(own)
                beyond[field][i] += np.count_nonzero(is_beyond(x, values))
    return _Counts(in_groups, finite, beyond, extremes[:, 0] == extremes[:, 1])
