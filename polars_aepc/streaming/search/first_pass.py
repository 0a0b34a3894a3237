"""The first pass over a long column, which has no earlier one to say where to look."""

from typing import Self

import numpy as np

from polars_aepc.method import Settings
from polars_aepc.streaming.labels import Labels
from polars_aepc.streaming.search.tally import Tally
from polars_aepc.streaming.search.windows import (
    EVERYTHING,
    Sample,
    Span,
    Spans,
    Windows,
    bounds,
    thinned_capacity,
)

_ROWS_FOR_EACH_SAMPLED = 64
# These are in standard errors. A rank that falls outside its window costs a pass, never exactness.
# The second is wider, since it is used several times and rows once let go cannot be had back.
_SAMPLE_MARGIN, _GUESS_MARGIN = 4.5, 6
_ROWS_BEFORE_A_GUESS, _GROWTH_BETWEEN_GUESSES = 1 << 16, 4


class FirstPass(Tally):
    """A `Tally` that guesses its windows as it goes, and draws a sample in case they are wrong.

    It starts by holding every value. Now and then it takes the rows so far as a sample of all, and
    narrows its windows to suit, so that its memory grows with the root of the rows. If the rows
    drift, a rank leaves its window, and it stops guessing.

    Args:
        sees_all: Whether it will get all rows. One that is to be merged only draws the sample.
    """

    def __init__(
        self, settings: Settings, room: int, no_labels: Labels | None, *, sees_all: bool
    ) -> None:
        super().__init__(EVERYTHING if sees_all else {}, room, no_labels)
        self._settings, self._next_guess = settings, _ROWS_BEFORE_A_GUESS
        self._sample = Windows(EVERYTHING, thinned_capacity(room))
        # Each task has its own seed, or files that repeat would be sampled at the same positions.
        self._random = np.random.default_rng(0 if sees_all else None)

    def add(self, x: np.ndarray, labels: Labels | None, extremes: Span) -> None:
        """See `Tally`."""
        super().add(x, labels, extremes)
        index = np.arange(0, len(x), _ROWS_FOR_EACH_SAMPLED)
        index += self._random.integers(_ROWS_FOR_EACH_SAMPLED, size=len(index))
        drawn = x.take(index[: index.searchsorted(len(x))])
        self._sample.count(len(drawn), extremes)
        self._sample.add(drawn)

    def merge(self, other: Self) -> None:
        """See `Tally`."""
        super().merge(other)
        self._sample.merge(other._sample)

    def likely_spans(self) -> Spans:
        """Where the sample says that a second pass should look."""
        return bounds(Sample(self._sample, _SAMPLE_MARGIN), self._settings)[0]

    def _make_room(self) -> None:
        old, rows = self.windows.spans, self.windows.rows
        if not old or (rows < self._next_guess and self._n_held() <= self._room):
            return
        self._next_guess = _GROWTH_BETWEEN_GUESSES * rows
        spans, _ = bounds(Sample(self.windows, _GUESS_MARGIN), self._settings)
        has_left = any(spans[name].misses(old[name]) for name in spans if name in old)
        windows = self.windows.narrowed(spans)
        if self._tails:
            self._tails.narrow(spans)
        self._watch(windows)
        if has_left or self._n_held() > self._room * 3 // 4:
            self._tails = None
            self._watch(windows.narrowed({}))

    def _n_held(self) -> int:
        return max(self.windows.n_held, self._tails.n_held if self._tails else 0)
