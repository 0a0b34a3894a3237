"""Encoding a table's labelled rows for fine-tuning."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from jax_ratab.encoding.cross_fitting import CrossFitting, FoldTest, MemberEncoding
from jax_ratab.encoding.encoded_table import EncodedTable
from jax_ratab.encoding.folds import MOST_HELD_OUT, Split
from jax_ratab.encoding.new_values import read_some_as_new
from jax_ratab.encoding.reading import TableRows, TrainingTable
from jax_ratab.encoding.shuffled_file import ShuffledFile
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.encoding.targets import Target
from jax_ratab.networks.batch import Batch
from jax_ratab.training import Examples, HeldOut, concat_rows, take_rows
from polars_aepc.tables import InputError

_ALL_LABELS = partial(np.ones_like, dtype=bool)


class FinetuningRows(NamedTuple):
    """What `finetune` takes, and the rows to score, which may also have unknown classes."""

    training: Examples | Iterable[Examples]
    held_out: HeldOut | None = None
    folds: np.ndarray | None = None
    validation: Examples | None = None


class LabelledTable:
    """The labelled rows of a table, in encodings that hide from each row the labels that it must.

    Args:
        encoded: The table. Its encoder gets a stand-in for each effect that the labels give.
        wanted: The unfitted encoder whose settings apply, or None to learn nothing from the labels.

    Attributes:
        encoder: The encoder that the model predicts with, which uses all labels.
    """

    def __init__(
        self, encoded: EncodedTable, split: Split, wanted: TableEncoder | None, seed: int
    ) -> None:
        self._encoded, self._table, self._split, self._seed = encoded, encoded.table, split, seed
        self.encoder, self._fitting = encoded.encoder, None
        self._rng = np.random.default_rng([seed, 2])
        if wanted:
            self._fitting = CrossFitting(self.encoder, wanted, self._table, encoded.frames, split)
            self.encoder, encoded.encoder = (
                self._fitting.encoder(_ALL_LABELS),
                self._fitting.label_free,
            )

    def rows(self, X_val: TrainingTable | None) -> FinetuningRows:
        """The rows to train on, and the validation rows: `X_val`, or else those of the split."""
        if X_val is None:
            return self._in_memory() if self._is_whole else self._on_disk(hold_out=True)
        rows = X_val.in_order(X_val.labelled, self._table.target_names)
        held_out = HeldOut(self._weighted(rows, self.encoder.transform(rows.features)))
        known = known_labels(held_out, self._split.target).examples
        return self.all_rows()._replace(held_out=held_out, validation=known)

    def all_rows(self) -> FinetuningRows:
        """Every labelled row, with none held out."""
        if not self._is_whole:
            return self._on_disk(hold_out=False)
        return FinetuningRows(self._examples(self._members([_ALL_LABELS], self.encoder)))

    @property
    def _is_whole(self) -> bool:
        return len(self._table.labelled.weight) == self._table.n_labelled

    def _members(
        self, uses: list[FoldTest], encoder: TableEncoder | None = None
    ) -> list[MemberEncoding]:
        return [self._fitting.member(own, encoder) for own in uses] if self._fitting else []

    def _examples(self, members: list[MemberEncoding], rows: TableRows | None = None) -> Examples:
        """These rows, or the labelled sample. Several members each have their own batch."""
        table, encoded = self._table, self._encoded
        if rows is None and len(table.sample.weight) == table.n_rows:
            rows, batch = table.labelled, encoded.sample.take(np.flatnonzero(table.sample.weight))
        else:
            rows = rows or table.labelled
            batch = encoded.encoder.transform(rows.features)
        if self._fitting:
            folds = self._split.folds(rows)
            is_trained_on = np.stack([member.uses(folds) for member in members])
            batch = self._fitting.encode(members, rows, batch, is_trained_on)
            read_some_as_new(batch, self.encoder, is_trained_on, self._rng)
            batch = batch if len(members) > 1 else take_rows(batch, 0)
        return self._weighted(rows, batch)

    def _weighted(self, rows: TableRows, batch: Batch) -> Examples:
        target = self._split.target
        encoded = target.encode(rows.labels)
        weight = rows.weight / self._table.labelled.weight.mean() * target.weights(encoded)
        return Examples(batch, encoded, weight.astype(np.float32))

    def _in_memory(self) -> FinetuningRows:
        labelled, target = self._table.labelled, self._split.target
        folds = self._split.folds(labelled)
        if not np.any((folds >= 0) * target.weights(target.encode(labelled.labels))):
            return self.all_rows()
        # If most labels validate no member, one encoding from those serves all members.
        uses: list[FoldTest] = [_never_held_out]
        if folds.max() > 0 and 2 * np.sum(folds >= 0) > len(folds):
            uses = [partial(np.not_equal, member) for member in range(self._split.n_folds)]
        rows = self._examples(self._members(uses))
        if folds.max() == 0:
            held = take_rows(rows, folds == 0)
            return FinetuningRows(take_rows(rows, folds < 0), HeldOut(held), validation=held)
        return FinetuningRows(rows, HeldOut.by_folds(rows, folds), folds)

    def _on_disk(self, *, hold_out: bool) -> FinetuningRows:
        """Another pass, for labelled rows that do not fit in memory."""
        table, split = self._table, self._split
        n_held = table.n_labelled * np.mean(split.folds(table.labelled) == 0)
        members = (
            self._members([_never_held_out])
            if hold_out
            else self._members([_ALL_LABELS], self.encoder)
        )
        file, validation = ShuffledFile[Examples](self._seed), []
        for rows in map(TableRows.with_a_label, table):
            examples, held = self._examples(members, rows), hold_out & (split.folds(rows) == 0)
            file.add(take_rows(examples, ~held))
            # One group, or one day, may be far more rows than validation needs.
            is_needed = self._rng.random(len(held)) * n_held < MOST_HELD_OUT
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


def _never_held_out(folds: np.ndarray) -> np.ndarray:
    return folds < 0
