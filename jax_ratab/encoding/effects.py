"""Finding the keys and texts that say something about the target, and measuring what they say.

An effect is fitted to the residuals of a linear model of the other columns. So a shop is not
credited with what its region or the season explains, and the effect has less noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from jax_ratab.encoding.categories import FEW_VALUES, Category
from jax_ratab.encoding.cleaning import as_strings
from jax_ratab.encoding.dates import Date, local_times
from jax_ratab.encoding.features import Feature
from jax_ratab.encoding.keys import DATE_PARTS, Key
from jax_ratab.encoding.numbers import Number, as_numbers
from jax_ratab.encoding.scaling import power_of_two
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.encoding.text import MOST_TEXTS, Text
from jax_ratab.encoding.vocabulary import LEAST_ROWS
from jax_ratab.networks.batch import sample_positions

N_PARTS = 5
"""A training row gets effects that are fitted without its own part of the rows."""

_PENALTIES = {Key: (0.5, 2.0, 8.0, 32.0, 128.0), Text: (1.0, 4.0, 16.0)}
# An effect is kept if its out-of-part correlation with the residuals is this many standard errors.
# Numbers are seldom keys, so more is asked of them.
_LEAST_SCORE, _LEAST_SCORE_OF_NUMBERS = 3.0, 6.0
_RANGES_OF_A_NUMBER = 32
_YEARS_TO_FIND_HOLIDAYS = 3
_LINEAR_PENALTY = 10.0
_MOST_LINEAR_ROWS, _MOST_LINEAR_COLUMNS, _MOST_LINEAR_CELLS = 20_000, 256, 50_000_000


@dataclass(frozen=True)
class Effect:
    """A feature whose `effects` are worth fitting, and how to fit them.

    Attributes:
        feature: With random effects, on which a network can pre-train without seeing a label.
        located: What its `locate` gave for the labelled rows.
        penalty: How far effects are shrunk towards 0.
        scale: Their usual size, which they are divided by.
    """

    feature: Any
    located: Any
    penalty: float
    scale: float

    def solve(self, rows: np.ndarray, residuals: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The feature's `effects`, from the labelled rows under this mask and their residuals."""
        located = self.located[rows]
        effects = self.feature.solve(located, residuals, weight[rows], self.penalty) / self.scale
        if isinstance(self.feature, Key):
            # The count is scaled up to all rows, so that it means the same in every fit.
            beyond_least = (self.feature.counts(located) - LEAST_ROWS).clip(0)
            counts = LEAST_ROWS + beyond_least / max(rows.mean(), 1e-9)
            # As an input, its log is centred on 20 rows.
            sizes = np.where(np.isnan(effects[:, 0]), np.nan, np.log(counts / 20) / 2)
            effects = np.column_stack([sizes, effects])
        return np.asarray(effects, np.float32)


class EffectFinder:
    """The effects that a table's labelled rows support.

    Which features have them, their penalty and their scale are chosen on all labels, from a coarse
    grid. Everything else is fitted on the rows that `solve` is given.

    Args:
        encoder: Fitted without labels.
        frame: The labelled rows.
        outputs: Their labels as numbers on a scale near 1, with NaN for one that is missing.
        parts: Each row's part, from 0 to `N_PARTS` − 1.
    """

    def __init__(
        self,
        encoder: TableEncoder,
        frame: pl.DataFrame,
        outputs: np.ndarray,
        weight: np.ndarray,
        parts: np.ndarray,
    ) -> None:
        self._outputs, self._weight, self._parts = outputs, weight / weight.mean(), parts
        self._encoder, self._frame = encoder, frame
        found = (
            self._judge(*candidate)
            for feature in encoder.features_
            for candidate in self._candidates(feature)
        )
        self.effects = [effect for effect in found if effect]

    def solve(self, rows: np.ndarray) -> list[np.ndarray]:
        """A table for each of `effects`, from the labels under this mask alone."""
        if not self.effects:
            return []
        residuals = self._residuals(rows)
        return [effect.solve(rows, residuals, self._weight) for effect in self.effects]

    @cached_property
    def _inputs(self) -> np.ndarray:
        return _linear_inputs(self._encoder, self._frame)

    @cached_property
    def _all_residuals(self) -> np.ndarray:
        return self._residuals(np.ones(len(self._parts), bool))

    def _candidates(self, feature: Feature) -> Iterator[tuple[Key | Text, Any, np.ndarray | None]]:
        """Features that might have effects, the rows located, and any numbers that they are."""
        column, n_effects = self._encoder.read(self._frame, feature.name), self._outputs.shape[1]
        if isinstance(feature, Text):
            is_learned = np.zeros(len(column), bool)
            is_learned[sample_positions(len(column), MOST_TEXTS)] = True
            located = feature.locate(as_strings(column).set(pl.Series(~is_learned), None))
            nothing = np.zeros((len(feature.ngrams), n_effects), np.float32)
            yield replace(feature, effects=nothing), located, None
            return
        numbers = None
        if isinstance(feature, Number):
            values = as_numbers(column)
            is_whole = (values % 1 == 0).all()
            if not (is_whole and FEW_VALUES < values.n_unique() < values.count() / 2):
                return
            numbers = values.to_numpy()
        elif isinstance(feature, Category) and not feature.has_many_values:
            return
        parts: list[str | None] = [None]
        if isinstance(feature, Date):
            # Within fewer years, one day's shock would pass for a holiday.
            n_years = local_times(column, feature.time_zone).dt.year().drop_nulls().n_unique()
            parts = [*DATE_PARTS] if n_years >= _YEARS_TO_FIND_HOLIDAYS else ["day"]
        for part in parts:
            key = replace(Key.fit(column, n_effects, part), name=feature.name)
            if len(key.values) > FEW_VALUES:
                yield key, key.locate(column), numbers

    def _judge(
        self, feature: Key | Text, located: Any, numbers: np.ndarray | None
    ) -> Effect | None:
        """The effect with the penalty that predicts each part best, unless it is only noise."""
        residuals, weight = self._all_residuals, self._weight
        if numbers is not None:
            residuals = _without_trend(residuals, numbers)
        predictions = {p: np.zeros_like(residuals) for p in _PENALTIES[type(feature)]}
        for part in range(N_PARTS):
            own, others = self._parts == part, self._parts != part
            rows = located[others], residuals[others], weight[others]
            for penalty, predicted in predictions.items():
                effects = feature.look_up(located[own], feature.solve(*rows, penalty))
                predicted[own] = np.nan_to_num(effects)
        penalty = min(predictions, key=lambda p: (weight @ (residuals - predictions[p]) ** 2).sum())
        best = predictions[penalty]
        products = weight * (_without_tails(residuals) * _without_tails(best)).sum(axis=1)
        least = _LEAST_SCORE if numbers is None else _LEAST_SCORE_OF_NUMBERS
        if products.sum() <= least * np.linalg.norm(products):
            return None
        random = np.random.default_rng(len(feature.effects)).normal(size=feature.effects.shape)
        feature = replace(feature, effects=random.astype(np.float32))
        return Effect(feature, located, penalty, power_of_two(np.mean(best[best != 0] ** 2) ** 0.5))

    def _residuals(self, rows: np.ndarray) -> np.ndarray:
        """What a ridge regression that is fitted to the rows under this mask leaves of them."""
        outputs, weight = self._outputs[rows], self._weight[rows]
        is_present = ~np.isnan(outputs)
        mean = weight @ np.nan_to_num(outputs) / (weight @ is_present).clip(1e-9)
        centred = np.where(is_present, outputs - mean, 0)
        some = sample_positions(len(outputs), _MOST_LINEAR_ROWS)
        inputs = self._inputs[np.flatnonzero(rows)[some]]
        weighted = inputs.T * weight[some].astype(np.float32)
        gram = weighted @ inputs + _LINEAR_PENALTY * np.eye(len(weighted))
        coefficients = np.linalg.solve(gram, weighted @ centred[some]).astype(np.float32)
        return np.where(is_present, centred - (self._inputs @ coefficients)[rows], 0)


def _linear_inputs(encoder: TableEncoder, frame: pl.DataFrame) -> np.ndarray:
    """A constant, the numbers and dates, and the categories that have few values as indicators."""
    plain = [
        feature
        for feature in encoder.features_
        if isinstance(feature, Number | Date)
        or (isinstance(feature, Category) and not feature.has_many_values)
    ]

    def columns() -> Iterator[np.ndarray]:
        yield np.ones(frame.height)
        for feature in sorted(plain, key=lambda feature: isinstance(feature, Category)):
            for values in feature.encode(encoder.read(frame, feature.name)):
                if isinstance(feature, Category):
                    yield from (values == code for code in range(feature.cardinality))
                else:
                    yield np.nan_to_num(values).clip(-5, 5)

    most = min(_MOST_LINEAR_COLUMNS, max(_MOST_LINEAR_CELLS // frame.height, 1))
    return np.stack([column.astype(np.float32) for column in islice(columns(), most)], axis=1)


def _without_tails(values: np.ndarray) -> np.ndarray:
    """Centred values in the same order, of which no few rows make up most of a sum."""
    compressed = np.arcsinh(values / (np.abs(values).mean() or 1))
    return np.asarray(compressed - compressed.mean(axis=0))


def _without_trend(residuals: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The residuals less their mean over nearby numbers, which a network learns by itself."""
    edges = np.nanquantile(numbers, np.linspace(0, 1, _RANGES_OF_A_NUMBER + 1)[1:-1])
    ranges = edges.searchsorted(numbers)
    sums = np.stack([np.bincount(ranges, own) for own in residuals.T], axis=1)
    return np.asarray(residuals - sums[ranges] / np.bincount(ranges)[ranges, None])
