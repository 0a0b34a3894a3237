"""Comparing new rows with the training rows, column by column.

AEPC's own check takes the numbers, the dates and the lengths of free texts. The categories' shares
go through the same test.
"""

from collections.abc import Collection
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

import polars_aepc as aepc
from jax_ratab.archive import Document
from jax_ratab.encoding.categories import FEW_VALUES
from jax_ratab.encoding.cleaning import as_strings, blank_as_null
from jax_ratab.encoding.dates import Date, as_days, local_times
from jax_ratab.encoding.numbers import Number, as_numbers
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.encoding.text import Text
from jax_ratab.encoding.vocabulary import LEAST_ROWS, Vocabulary
from polars_aepc.display import figure
from polars_aepc.model import LEAST_BODY_SHIFT, LEAST_SHIFT, Comparison
from polars_aepc.tables import require

_NEARLY_ALL = 0.99
# Numbers seem to be in another unit if most of them are beyond one of the quantiles that cut off
# this share of the training rows' sizes, and their typical size has changed by this factor.
_TAIL, _LEAST_FACTOR = 0.025, 1.5

_SHARES = [
    f"{whose}{kind}_share"
    for kind in ("missing", "lower", "upper", "new")
    for whose in ("", "fitted_")
]
_SCHEMA: dict[str, Any] = {
    "column": pl.String,
    "rows": pl.Int64,
    **dict.fromkeys([*_SHARES, "body_shift"], pl.Float64),
    "moved": pl.List(pl.String),
    "drifted": pl.Boolean,
    "broken": pl.String,
}


class Sizes(NamedTuple):
    """The logs of the absolute values of a column, where it is not 0."""

    n_rows: int
    mean: float
    low: float
    high: float


class CategoryCounts(NamedTuple):
    """A column of categories.

    Attributes:
        counts: Of the gaps, the values outside the vocabulary, each of its commonest, and the rest.
        nearly_new: The share of the rows whose value would be outside the vocabulary if the row
            were left out. New rows have this many more unknown values (Good 1953).
    """

    counts: list[int]
    nearly_new: float


class TrainingSummary(NamedTuple):
    """What a model keeps about its training rows' columns, to compare new rows with.

    Attributes:
        numbers: Fitted to each column that is not categories, if there is any.
        timelines: The columns in which later rows are expected to be beyond these.
    """

    n_rows: int
    numbers: aepc.Model | None
    sizes: dict[str, Sizes]
    categories: dict[str, CategoryCounts]
    timelines: list[str]

    @classmethod
    def of(cls, encoder: TableEncoder, rows: pl.DataFrame, times: Collection[str] = ()) -> Self:
        """Measure the rows. `times` names any columns beside the dates that move on with time."""
        measured, vocabularies = _kinds(encoder)
        numbers, model, sizes = _as_numbers(encoder, rows, measured), None, {}
        if measured:
            model = aepc.FrameNamespace(numbers).fit(columns=numbers.columns, progress=False)
        timelines = [n for n, own in measured.items() if isinstance(own, Date) or n in times]
        for name, feature in measured.items():
            logs = _log_sizes(numbers[name])
            if isinstance(feature, Number) and name not in timelines and len(logs):
                low, high = np.quantile(logs, [_TAIL, 1 - _TAIL], method="nearest")
                sizes[name] = Sizes(len(logs), logs.mean(), low, high)
        categories = {
            name: _category_counts(vocabulary, encoder.read(rows, name))
            for name, vocabulary in vocabularies.items()
        }
        return cls(rows.height, model, sizes, categories, timelines)

    def to_document(self) -> Document:
        """Its part of a saved model."""
        return self._asdict() | {"numbers": self.numbers and self.numbers.to_document()}

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """The inverse of `to_document`."""
        return cls(
            document["n_rows"],
            document["numbers"] and aepc.Model.from_document(document["numbers"]),
            {name: Sizes(*own) for name, own in document["sizes"].items()},
            {name: CategoryCounts(*own) for name, own in document["categories"].items()},
            document["timelines"],
        )


class Watcher:
    """Counts new rows, a piece at a time, and reports how they differ from a summary's."""

    def __init__(self, encoder: TableEncoder, summary: TrainingSummary) -> None:
        self._encoder, self._summary = encoder, summary
        self._measured, self._vocabularies = _kinds(encoder)
        self._numbers = summary.numbers and summary.numbers.drift_counter()
        self._counts = {n: np.zeros(len(own.counts), int) for n, own in summary.categories.items()}
        # Each column's count of sizes, their sum, and how many are low and high.
        self._sizes = {name: np.zeros(4) for name in summary.sizes}

    def add(self, rows: pl.DataFrame) -> None:
        """Count more rows."""
        require(self._encoder.used_columns, rows.columns, "the table")
        numbers = _as_numbers(self._encoder, rows, self._measured)
        if self._numbers:
            self._numbers.add(numbers)
        for name, fitted in self._summary.sizes.items():
            logs = _log_sizes(numbers[name])
            beyond = np.sum(logs < fitted.low), np.sum(logs > fitted.high)
            self._sizes[name] += np.array([len(logs), logs.sum(), *beyond])
        for name, vocabulary in self._vocabularies.items():
            positions = vocabulary.positions(self._encoder.read(rows, name))
            self._counts[name] += _counted(vocabulary, positions)

    @np.errstate(all="ignore")
    def report(self) -> pl.DataFrame:
        """The table that an estimator's `check` gives."""
        of_numbers = self._numbers.report().to_dicts() if self._numbers else []
        found = [*map(self._of_numbers, of_numbers), *map(self._of_categories, self._counts)]
        for column in found:
            if "missing" in column["moved"] and column["missing_share"] >= _NEARLY_ALL:
                column["broken"] = "its values are missing"
            column["drifted"] = bool(column["moved"] or column["broken"])
        by_name = {column["column"]: column for column in found}
        ordered = [by_name[name] for name in self._encoder.used_columns]
        return pl.from_dicts(ordered, pl.Schema(_SCHEMA)).fill_nan(None)

    def _of_numbers(self, column: dict[str, Any]) -> dict[str, Any]:
        name, column["broken"] = column["column"], None
        if name in self._summary.timelines:
            is_earlier = (column["lower_share"] or 0) > column["fitted_lower_share"]
            unexpected = ["missing", *["lower"] * is_earlier]
            column["moved"] = [kind for kind in column["moved"] if kind in unexpected]
        if fitted := self._summary.sizes.get(name):
            count, total, *beyond = self._sizes[name]
            factor = np.exp(total / count - fitted.mean)
            outside = Comparison(max(beyond) / count, _TAIL, 1 / count + 1 / fitted.n_rows, 0)
            if outside.has_moved(0.5) and max(factor, 1 / factor) > _LEAST_FACTOR:
                column["broken"] = (
                    f"its values are about {figure(factor, 2)} times those in training, as if in "
                    "another unit"
                )
        return column

    def _of_categories(self, name: str) -> dict[str, Any]:
        new, (counts, nearly_new) = self._counts[name], self._summary.categories[name]
        old = np.array(counts)

        def compare(index: int | slice, first: int, more: float = 0) -> Comparison:
            """Some counts' shares of those from the `first` on, of which `more` is expected."""
            n_new, n_old = new[first:].sum(), old[first:].sum()
            expected = old[index] / n_old + more
            return Comparison(new[index] / n_new, expected, 1 / n_new + 1 / n_old, 0)

        missing, unknown = compare(0, 0), compare(1, 1, nearly_new)
        known = compare(slice(2, None), 2)
        # The commonest of many values were partly so by luck, so the rest together tend to gain.
        changes = np.where(known.has_moved(0), known.found - known.expected, 0)[:-1]
        # A column that has lost all its variety has changed, however little it had.
        least = LEAST_BODY_SHIFT * (np.count_nonzero(new[1:]) > 1)
        moved = {
            "missing": missing.has_moved(LEAST_SHIFT),
            "new": unknown.has_moved(LEAST_SHIFT) and unknown.found > unknown.expected,
            "body": max(changes.clip(0).sum(), -changes.clip(max=0).sum()) > least,
        }
        is_broken = moved["new"] and unknown.found >= _NEARLY_ALL
        return {
            "column": name,
            "rows": new.sum(),
            "missing_share": missing.found,
            "fitted_missing_share": missing.expected,
            "new_share": unknown.found,
            "fitted_new_share": unknown.expected,
            "body_shift": known.shift[:-1].sum() / 2,
            "moved": [kind for kind in moved if moved[kind]],
            "broken": "its values are all new to the model" if is_broken else None,
        }


def _kinds(encoder: TableEncoder) -> tuple[dict[str, Number | Date | Text], dict[str, Vocabulary]]:
    """The columns that are watched as numbers, and the others, each with its largest vocabulary."""
    features = encoder.features_
    measured = {f.name: f for f in features if isinstance(f, Number | Date | Text)}
    others = [f for f in features if isinstance(f, Vocabulary) and f.name not in measured]
    return measured, {f.name: f for f in sorted(others, key=lambda f: len(f.values))}


def _as_numbers(
    encoder: TableEncoder, rows: pl.DataFrame, features: dict[str, Number | Date | Text]
) -> pl.DataFrame:
    def measure(feature: Number | Date | Text) -> pl.Series:
        column = encoder.read(rows, feature.name)
        if isinstance(feature, Date):
            return pl.Series(as_days(local_times(column, feature.time_zone)))
        if isinstance(feature, Text):
            return blank_as_null(as_strings(column)).str.len_chars().cast(pl.Float64)
        return as_numbers(column)

    return pl.DataFrame({name: measure(feature) for name, feature in features.items()})


def _log_sizes(column: pl.Series) -> np.ndarray:
    sizes = np.abs(column.to_numpy())
    return np.asarray(np.log(sizes[sizes > 0]))


def _counted(vocabulary: Vocabulary, positions: np.ndarray) -> np.ndarray:
    known = vocabulary.counts(positions)
    outside = np.sum(positions < 0), np.sum(positions == len(known))
    return np.array([*outside, *known[:FEW_VALUES], known[FEW_VALUES:].sum()])


def _category_counts(vocabulary: Vocabulary, column: pl.Series) -> CategoryCounts:
    positions = vocabulary.positions(column)
    known = vocabulary.counts(positions)
    left_out = as_strings(column).filter(positions == len(known)).unique_counts().to_numpy()
    least_kept = max(LEAST_ROWS, int(left_out.max(initial=0)) + 1)
    nearly_new = known[known <= least_kept].sum() / max(np.sum(positions >= 0), 1)
    return CategoryCounts(_counted(vocabulary, positions).tolist(), float(nearly_new))
