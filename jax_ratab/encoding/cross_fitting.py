"""Encodings that use labels, fitted so that no row sees its own, nor those of its validators.

With folds, every label validates some member. So each member trains on its own encoding, fitted
without its fold, and the model predicts with one that is fitted on all labels. AEPC's alphas and
the effects of keys and texts differ between these: the caps, scales and vocabularies use no label.

An effect rests on a few rows, so a training row's own label would show in it. Each training row
therefore gets the effects that were fitted without its part of the rows as well.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from jax_ratab.encoding.categories import MOST_CODES, Category
from jax_ratab.encoding.effects import N_PARTS, EffectFinder
from jax_ratab.encoding.features import Feature
from jax_ratab.encoding.folds import Split
from jax_ratab.encoding.keys import Key
from jax_ratab.encoding.numbers import Number, as_numbers, fit_aepc
from jax_ratab.encoding.reading import TableRows, TrainingTable
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.encoding.text import MOST_TEXTS, Text
from jax_ratab.networks.batch import Batch
from polars_aepc import Settings

_USING_LABELS = ("alpha_rule", "tail_weight", "target_weight", "continuity_weight")
# A value with fewer rows gets no vector of its own, which a network would only learn by heart.
_ROWS_FOR_A_VECTOR = 30

FoldTest = Callable[[np.ndarray], np.ndarray]
"""From the rows' folds to whether each row's label may be used."""


class MemberEncoding(NamedTuple):
    """An encoding from some of the labels.

    Attributes:
        uses: Which labels those are.
        encoder: For the rows whose labels it does not use.
        by_part: For the other rows: the effects' tables, fitted without each part in turn.
    """

    uses: FoldTest
    encoder: TableEncoder
    by_part: list[list[np.ndarray]]


def without_labels(encoder: TableEncoder) -> TableEncoder:
    """An unfitted encoder with the same caps, whose alphas need no target."""
    defaults = {name: getattr(Settings(), name) for name in _USING_LABELS}
    settings = encoder.aepc_settings
    return replace(encoder, preprocessing=settings and replace(settings, **defaults))


class CrossFitting:
    """Makes encodings of a table from any of its folds' labels.

    Args:
        fitted: An encoder that was fitted without labels.
        wanted: The unfitted encoder whose settings give the alphas.
        frames: The table's sample, and that of any unlabelled rows.

    Attributes:
        label_free: An encoder with the layout of all those encodings, which uses no label.
    """

    def __init__(
        self,
        fitted: TableEncoder,
        wanted: TableEncoder,
        table: TrainingTable,
        frames: list[pl.DataFrame],
        split: Split,
    ) -> None:
        self._wanted, self._split, rows = wanted, split, table.labelled
        self._folds, self._parts = split.folds(rows), split.parts(rows, N_PARTS)
        self._sample, self._sample_folds = table.sample, split.folds(table.sample)
        self._numbers = {
            f.name: pl.concat(as_numbers(fitted.read(frame, f.name)) for frame in frames)
            for f in fitted.features_
            if isinstance(f, Number) and f.aepc
        }
        outputs = split.target.for_effects(rows.labels)
        self._finder = EffectFinder(fitted, rows.features, outputs, rows.weight, self._parts)
        self.label_free = copy.copy(fitted)
        self.label_free.features_ = self._without_effects(fitted, frames)
        self._first_effect = len(self.label_free.features_)
        self.label_free.features_ += [effect.feature for effect in self._finder.effects]

    def encoder(self, uses: FoldTest) -> TableEncoder:
        """An encoder whose alphas and effects come from these labels."""
        labels = self._split.target.for_aepc(self._sample.labels)
        is_hidden = ~uses(self._sample_folds) | (self._sample.weight == 0)
        labels = None if labels is None else labels.set(pl.Series(is_hidden), None)
        alphas = fit_aepc(self._numbers, labels, self._wanted.aepc_settings)
        encoder, features = copy.copy(self.label_free), self.label_free.features_
        encoder.preprocessing = self._wanted.preprocessing
        encoder.features_ = [
            replace(f, aepc=alphas.get(f.name)) if isinstance(f, Number) else f
            for f in features[: self._first_effect]
        ]
        tables = zip(self._finder.effects, self._finder.solve(uses(self._folds)), strict=True)
        encoder.features_ += [replace(effect.feature, effects=table) for effect, table in tables]
        return encoder

    def member(self, uses: FoldTest, encoder: TableEncoder | None = None) -> MemberEncoding:
        """The encoding of a member that trains on these labels, whose `encoder` may be at hand."""
        used = uses(self._folds)
        by_part = [self._finder.solve(used & (self._parts != part)) for part in range(N_PARTS)]
        return MemberEncoding(uses, encoder or self.encoder(uses), by_part)

    def encode(
        self,
        members: list[MemberEncoding],
        rows: TableRows,
        batch: Batch,
        is_trained_on: np.ndarray,
    ) -> Batch:
        """Labelled rows with a leading axis of members, from their `label_free` encoding.

        Args:
            is_trained_on: Whether each member uses each row's label, as (members, rows).
        """
        batch = Batch(*(np.stack([part] * len(members)) for part in batch))
        parts = np.where(is_trained_on, self._split.parts(rows, N_PARTS), -1)
        encoder = self.label_free
        for index, (feature, places) in enumerate(
            zip(encoder.features_, encoder.places, strict=True)
        ):
            if index >= self._first_effect:
                column = encoder.read(rows.features, feature.name)
                values = self._effects(members, index, column, parts)
                own = slice(places.stop - values.shape[-1], places.stop)
                batch.numeric[..., own] = np.nan_to_num(values)
                batch.missing[..., own] = np.isnan(values)
            elif isinstance(feature, Number) and feature.aepc:
                column = encoder.read(rows.features, feature.name)
                for numeric, member in zip(batch.numeric, members, strict=True):
                    [values] = member.encoder.features_[index].encode(column)
                    numeric[:, places.start] = np.nan_to_num(values)
        return batch

    def _without_effects(self, fitted: TableEncoder, frames: list[pl.DataFrame]) -> list[Feature]:
        """The encoder's features, less the texts that the effects replace."""
        effects, features = self._finder.effects, []
        texts = {e.feature.name for e in effects if isinstance(e.feature, Text)}
        penalties = {e.feature.name: e.penalty for e in effects if isinstance(e.feature, Key)}
        for feature in fitted.features_:
            if isinstance(feature, Category) and feature.has_many_values:
                columns = [fitted.read(frame, feature.name) for frame in frames]
                feature = _with_fewer_codes(feature, columns, penalties.get(feature.name, np.inf))
            if not (isinstance(feature, Text) and feature.name in texts):
                features.append(feature)
        return features

    def _effects(
        self, members: list[MemberEncoding], index: int, column: pl.Series, parts: np.ndarray
    ) -> np.ndarray:
        """A feature's effects for each member and row. Part −1 is the rows that validate it."""
        feature = self._finder.effects[index - self._first_effect].feature
        values = np.empty((*parts.shape, feature.effects.shape[1]), np.float32)
        step = MOST_TEXTS if isinstance(feature, Text) else max(len(column), 1)
        for start in range(0, len(column), step):
            located = feature.locate(column.slice(start, step))
            for number, member in enumerate(members):
                whole = member.encoder.features_[index].effects  # type: ignore[union-attr]
                tables = [whole, *(own[index - self._first_effect] for own in member.by_part)]
                for part, table in enumerate(tables, start=-1):
                    own = np.flatnonzero(parts[number, start : start + step] == part)
                    values[number, start + own] = feature.look_up(located[own], table)
        return values


def _with_fewer_codes(category: Category, columns: list[pl.Series], penalty: float) -> Category:
    """The category with codes only for the values that have rows enough to learn a vector from.

    A few rows are enough if the values' effects are large beside the noise, which a small `penalty`
    shows, and if all of the values have codes.
    """
    n_values = len(category.values)
    least = min(4 * penalty, _ROWS_FOR_A_VECTOR) if n_values < MOST_CODES else _ROWS_FOR_A_VECTOR
    codes = np.concatenate([category.positions(column) for column in columns])
    n_kept = int(np.sum(category.counts(codes) >= least))
    pooled = category.pooled or n_kept < n_values
    return replace(category, values=category.values[:n_kept], pooled=pooled)
