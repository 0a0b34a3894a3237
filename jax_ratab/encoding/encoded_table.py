"""The third step of a fit: encoding a table's rows for pre-training and for fine-tuning."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from jax_ratab.encoding import cross_fitting
from jax_ratab.encoding.folds import MOST_HELD_OUT, Split
from jax_ratab.encoding.reading import TableRows, TrainingTable
from jax_ratab.encoding.shuffled_file import ShuffledFile
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.encoding.targets import Target
from jax_ratab.networks.batch import Batch
from jax_ratab.training import Examples, HeldOut, concat_rows, take_rows
from polars_aepc.tables import InputError, ReservoirSample, TableLike, pieces


class FinetuningRows(NamedTuple):
    """What `finetune` takes, and the rows to score, which may also have unknown classes."""

    training: Examples | Iterable[Examples]
    held_out: HeldOut | None = None
    folds: np.ndarray | None = None
    validation: Examples | None = None


class EncodedTable:
    """A table and its `X_unlabeled`, with an encoder that is fitted to them unless it already is.

    Args:
        split: The rows' folds, if they have labels. AEPC then gets the labels as its target, but
            no member's encoding uses those that validate it.

    Attributes:
        encoder: The encoder that the model predicts with.
        n_rows: The number of rows in both tables.
        sample: The samples of both tables, in an encoding that uses no held-out label.
    """

    def __init__(
        self,
        table: TrainingTable,
        X_unlabeled: TableLike,
        encoder: TableEncoder,
        split: Split | None = None,
    ) -> None:
        self._table, self._sources, self._frames = table, [table.frame], [table.sample.features]
        self.n_rows = table.n_rows
        if X_unlabeled is not None:
            more = ReservoirSample.of(X_unlabeled, table.features)
            self._sources.append(X_unlabeled)
            self._frames += more.frames()
            self.n_rows += more.n_rows
        # `_shared` encodes the sample. `_members` differ from it only in their alphas.
        self.encoder = self._shared = encoder
        self._members: list[TableEncoder] = []
        if not encoder.is_fitted:
            self._fit(split)
        self.sample = concat_rows([self._shared.transform(frame) for frame in self._frames])

    def pretraining_rows(self, n_needed: int, seed: int) -> Batch | Iterable[Batch]:
        """The sample if it has all rows or enough of them; else every row, shuffled on disk."""
        if self.sample.n_rows >= min(n_needed, self.n_rows):
            return self.sample
        file = ShuffledFile[Batch](seed)
        for source in self._sources:
            for piece in pieces(source, self._table.features):
                file.add(self._shared.transform(piece))
        return file

    def labelled_rows(self, split: Split, X_val: TableRows | None, seed: int) -> FinetuningRows:
        """The labelled rows, and the validation rows: `X_val`, or else those of the split."""
        is_whole = len(self._table.labelled.weight) == self._table.n_labelled
        rows = self._in_memory(split) if is_whole else self._on_disk(split, seed)
        if X_val is None:
            return rows
        held_out = HeldOut(self._weighted(X_val, split.target))
        known = known_labels(held_out, split.target).examples
        return rows._replace(held_out=held_out, validation=known)

    def _fit(self, split: Split | None) -> None:
        sample, n_rows = self._table.sample, self._table.n_rows
        more = self._frames[1] if len(self._frames) > 1 else None
        fit = partial(TableEncoder.fit, X=sample.features, X_unlabeled=more, n_rows=n_rows)
        if split is None or (labels := split.target.for_aepc(sample.labels)) is None:
            fit(self.encoder)
            return
        folds, labels = split.folds(sample), labels.set(pl.Series(sample.weight == 0), None)
        if folds.max() < 1 or 2 * np.sum(folds >= 0) <= labels.count():
            # Most labels validate no member, so one encoding from those serves all members.
            fit(self.encoder, y=labels.set(pl.Series(folds >= 0), None))
            return
        self._shared = fit(cross_fitting.without_labels(self.encoder))
        refit = partial(cross_fitting.with_labels, self._shared, self.encoder, self._frames)
        self._members = [
            refit(labels.set(pl.Series(folds == member), None)) for member in range(split.n_folds)
        ]
        self.encoder = refit(labels)

    def _weighted(self, rows: TableRows, target: Target, batch: Batch | None = None) -> Examples:
        encoded = target.encode(rows.labels)
        weight = rows.weight / self._table.labelled.weight.mean() * target.weights(encoded)
        batch = batch or self._shared.transform(rows.features)
        return Examples(batch, encoded, weight.astype(np.float32))

    def _in_memory(self, split: Split) -> FinetuningRows:
        table, batch = self._table, None
        if len(table.sample.weight) == table.n_rows:
            batch = self.sample.take(np.flatnonzero(table.sample.weight))
        rows = self._weighted(table.labelled, split.target, batch)
        folds = split.folds(table.labelled)
        if not rows.weight[folds >= 0].any():
            return FinetuningRows(rows)
        if folds.max() == 0:
            held = take_rows(rows, folds == 0)
            return FinetuningRows(take_rows(rows, folds < 0), HeldOut(held), validation=held)
        if self._members:
            own = cross_fitting.for_each_member(rows.batch, table.labelled.features, self._members)
            rows = rows._replace(batch=own)
        return FinetuningRows(rows, HeldOut.by_folds(rows, folds), folds)

    def _on_disk(self, split: Split, seed: int) -> FinetuningRows:
        """A second pass, for labelled rows that do not fit in memory."""
        n_held = self._table.n_labelled * np.mean(split.folds(self._table.labelled) == 0)
        file, validation, rng = ShuffledFile[Examples](seed), [], np.random.default_rng(seed)
        for rows in map(TableRows.with_a_label, self._table):
            examples, held = self._weighted(rows, split.target), split.folds(rows) == 0
            file.add(take_rows(examples, ~held))
            # One group, or one day, may be far more rows than validation needs.
            is_needed = rng.random(len(held)) * n_held < MOST_HELD_OUT
            validation.append(take_rows(examples, held & is_needed))
        if not (held_out := concat_rows(validation)).weight.any():
            return FinetuningRows(file)
        return FinetuningRows(file, HeldOut(held_out), validation=held_out)


def known_labels(rows: HeldOut, target: Target) -> HeldOut:
    """The rows without those of a class that training lacked, which have no loss."""
    known = take_rows(rows, target.strata(np.asarray(rows.examples.target)) >= 0)
    if not known.examples.weight.any():
        raise InputError("No validation row has a label like those of the training rows.")
    return known
