"""What fine-tuning learns from: labelled rows, in memory or on disk, and those held out."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from jax_ratab.estimators.holdout import MOST_ROWS, HoldOut
from jax_ratab.estimators.rows import LabelledTable, Rows
from jax_ratab.estimators.targets import Classes, ClassWeight, Target
from jax_ratab.tables.encoder import TableEncoder
from jax_ratab.tables.pieces import Sample
from jax_ratab.tables.spool import Spool
from jax_ratab.training.batches import Examples, joined, taken
from polars_aepc import InputError

T = TypeVar("T", bound=Target)

# In a stream, a class with fewer rows is never held out at random.
_RARE = 10


class Split(NamedTuple):
    """Encoded rows to train on, and other rows to validate on or else a fold for each row."""

    training: Examples | Iterable[Examples]
    validation: Examples | None = None
    folds: np.ndarray | None = None


class LabelledRows(Generic[T]):
    """A first pass over the table, which keeps all its rows if they fit and a sample if not.

    Attributes:
        sample: The rows, labelled or not.
        n_labelled: How many have a label and a weight.
        target: What was learned about the labels.
    """

    def __init__(
        self, source: LabelledTable, kind: type[T], class_weight: ClassWeight, hold_out: HoldOut
    ) -> None:
        self._source, self._hold_out = source, hold_out
        self.sample, labelled = Sample(source.table), Sample(source.table)
        classes = None
        for rows in source:
            self.sample.add(*rows)
            rows = rows.where(rows.weight > 0)
            labelled.add(*rows)
            if kind is Classes:
                classes = _count_classes(rows, classes)
        if not labelled.n_rows:
            raise InputError(
                f"None of the {self.sample.n_rows} rows has a value of "
                f"{' or '.join(map(repr, source.target_names))} and a weight above zero."
            )
        self.n_labelled, self._is_whole = labelled.n_rows, labelled.is_whole
        self._rows = Rows(*labelled.frames())
        self._unit = self._rows.weight.mean()
        self._class_weights = self._class_sizes = None
        self.target = kind.fit(self._rows.labels if classes is None else classes[:, :1])
        if isinstance(self.target, Classes) and classes is not None:
            self._class_sizes, totals = (classes.to_series(i).to_numpy() for i in (1, 2))
            weights = self.target.weights(class_weight, totals)
            self._class_weights = weights / np.average(weights, weights=totals)
        if self._is_whole:
            codes = None if classes is None else self.target.encode(self._rows.labels)
            self._folds = hold_out.folds(codes, self._rows.key, self.n_labelled)

    def labels_for_aepc(self) -> pl.Series | None:
        """For each row of the sample, its label unless it is held out; None if that leaves few."""
        is_single = self._rows.labels.width == 1
        if not (self.sample.is_whole and is_single) or np.mean(self._folds < 0) < 0.5:
            return None
        rows = Rows(*self.sample.frames())
        hidden = rows.weight == 0
        hidden[~hidden] = self._folds >= 0
        labels = rows.labels.to_series()
        # To AEPC, text is classes and numbers are values.
        labels = labels.cast(pl.String) if self.target.n_classes else labels
        return labels.set(pl.Series(hidden), None)

    def split(self, table: TableEncoder, seed: int) -> Split:
        """Encode the labelled rows. If they did not fit, that is a second pass."""
        if not self._is_whole:
            return self._spooled(table, seed)
        rows, held = self._encode(self._rows, table), self._folds >= 0
        if not rows.weight[held].any():
            return Split(rows)
        if self._folds.max() > 0:
            return Split(rows, folds=self._folds)
        return Split(taken(rows, ~held), taken(rows, held))

    def encode(self, other: LabelledTable, table: TableEncoder) -> Examples:
        """Another table's rows to validate on, weighted as these are."""
        return self._weighted(validation_rows(other, table, self.target))

    def _encode(self, rows: Rows, table: TableEncoder) -> Examples:
        return self._weighted(_encoded(rows, table, self.target))

    def _weighted(self, rows: Examples) -> Examples:
        weight = rows.weight / self._unit
        if self._class_weights is not None:
            weight = weight * np.append(self._class_weights, 1)[np.asarray(rows.target)]
        return rows._replace(weight=weight.astype(np.float32))

    def _spooled(self, table: TableEncoder, seed: int) -> Split:
        """Rows are held out by a rule, since a query need not repeat its order."""
        share, rng = self._hold_out.share(self.n_labelled), np.random.default_rng(seed)
        cutoff = 1 - share if share else np.inf
        if share and self._rows.key is not None:
            cutoff = self._hold_out.cutoff(self._rows.key, self.n_labelled)
        n_held = self.n_labelled * (
            share if self._rows.key is None else np.mean(self._rows.key >= cutoff)
        )
        spool, validation = Spool[Examples](seed), []
        for rows in self._source:
            rows = rows.where(rows.weight > 0)
            examples, n_rows = self._encode(rows, table), len(rows.weight)
            held = (rng.random(n_rows) if rows.key is None else rows.key) >= cutoff
            if rows.key is None and self._class_sizes is not None:
                held &= self._class_sizes[np.asarray(examples.target)] >= _RARE
            spool.add(taken(examples, ~held))
            # One group, or one day, may be far more rows than validation needs.
            validation.append(taken(examples, held & (rng.random(n_rows) * n_held < MOST_ROWS)))
        held_out = joined(validation)
        return Split(spool, held_out if held_out.weight.any() else None)


def validation_rows(source: LabelledTable, table: TableEncoder, target: Target) -> Examples:
    """A table's labelled rows, or a sample of a large LazyFrame's."""
    sample = Sample(source.table)
    for rows in source:
        sample.add(*rows.where(rows.weight > 0))
    examples = _encoded(Rows(*sample.frames()), table, target)
    is_known = not target.n_classes or np.asarray(examples.target) >= 0
    if not (examples.weight * is_known).any():
        raise InputError("No validation row has a label like those of the training rows.")
    return examples


def _encoded(rows: Rows, table: TableEncoder, target: Target) -> Examples:
    return Examples(table.transform(rows.features), target.encode(rows.labels), rows.weight)


def _count_classes(rows: Rows, so_far: pl.DataFrame | None) -> pl.DataFrame:
    """Each class in order, the number of its rows, and their total weight."""
    labels = rows.labels.to_series()
    names = [f"{labels.name} {total}" for total in ("rows", "weight")]
    new = pl.DataFrame([labels, pl.Series(names[0], np.ones(len(labels)))])
    new = new.with_columns(pl.Series(names[1], rows.weight))
    counts = (new if so_far is None else pl.concat([so_far, new])).group_by(labels.name).sum()
    Classes.check(counts.to_series(), least=0)
    return counts.sort(labels.name)
