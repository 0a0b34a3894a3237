"""A bounded random sample of a column. It says where to look, and never decides a result."""

from typing import Self

import numpy as np

from polars_aepc.streaming.ranks import Ranks, Span
from polars_aepc.streaming.rows import Context, Rows, Scope, concatenate, no_rows


class Sample:
    """One row at random from every `stride`, which doubles whenever the sample outgrows `room`."""

    def __init__(self, scope: Scope, room: int, stride: int, seed: int | None) -> None:
        self.stride = stride
        self._scope, self._room = Scope(scope.n_groups, labelled=False, n_classes=None), room
        self._parts, self._size = [no_rows(self._scope)], 0
        self._random = np.random.default_rng(seed)

    def add(self, rows: Rows) -> None:
        """Draw from these rows too."""
        unlabelled = Context(self._scope, len(rows.x), rows.context.groups, None)
        self._append(self._thinned(Rows(rows.x, unlabelled), self.stride))

    def merge(self, other: Self) -> None:
        """Draw from the other's rows too. The two strides differ by a power of two."""
        self._widen(max(other.stride // self.stride, 1))
        self._append(self._thinned(concatenate(other._parts), self.stride // other.stride))

    def ranks(self, extremes: Span) -> Ranks:
        """The sampled values in order."""
        rows = concatenate(self._parts)
        return Ranks(rows.x, rows.context.groups, extremes)

    def _append(self, rows: Rows) -> None:
        self._parts.append(rows)
        self._size += len(rows.x)
        while self._size > self._room:
            self._widen(2)

    def _widen(self, factor: int) -> None:
        if factor > 1:
            self._parts = [self._thinned(concatenate(self._parts), factor)]
            self.stride, self._size = self.stride * factor, len(self._parts[0].x)

    def _thinned(self, rows: Rows, stride: int) -> Rows:
        index = np.arange(0, len(rows.x), stride)
        index += (self._random.random(len(index)) * stride).astype(np.intp)
        return rows.take(index[: index.searchsorted(len(rows.x))])
