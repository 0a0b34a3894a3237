"""What one pass learns of the order of a long column's values."""

import bisect
import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple, Self

import numpy as np

from polars_aepc.method import QUARTILES, SIDES, Settings
from polars_aepc.streaming.positions import Order, Statistics, locate
from polars_aepc.streaming.search.sketch import Sketch

# With less, a thinned window's error could be as large as the window, which would never narrow.
_LEAST_CAPACITY = 512


class Span(NamedTuple):
    """A range of values, with both ends."""

    low: float = -math.inf
    high: float = math.inf

    def within(self, other: "Span") -> "Span":
        """Both ends moved inside the other."""
        return Span(*(min(max(end, other.low), other.high) for end in self))

    def misses(self, other: "Span") -> bool:
        """Whether the two have no value in common."""
        return self.low > other.high or self.high < other.low


Spans = Mapping[Hashable, Span]
"""A span for each quantile, cap and tail's median, by the name that `locate` gives it."""

EVERYTHING: Spans = {"all": Span()}


def after(value: float) -> float:
    """The next float."""
    return math.nextafter(value, math.inf)


def thinned_capacity(room: int) -> int:
    """The capacity of a sketch that cannot be kept whole in this room."""
    return max(room // 32, _LEAST_CAPACITY)


class Windows:
    """An `Order` that holds the values inside some spans, and counts the rows below their ends.

    Values that equal an end are only counted, so ties take no memory.

    Attributes:
        spans: The windows.
        edges: Each end of a window and the float after it, in order.
        counts: How many values are below each edge.
        rows: How many values there are.
        extremes: The least and the greatest of them.
    """

    def __init__(self, spans: Spans, capacity: float = math.inf) -> None:
        self.spans, self.rows, self.extremes = spans, 0, Span(math.inf, -math.inf)
        ends = {end for span in spans.values() for end in span}
        self.edges = sorted(ends | set(map(after, ends)))
        self.counts = np.zeros(len(self.edges), np.int64)
        self._sketches = {span: Sketch(capacity) for span in spans.values() if span.low < span.high}
        # The edges at which each window's inside starts and stops.
        self._insides = {
            span: (self.edges.index(after(span.low)), self.edges.index(span.high))
            for span in self._sketches
        }

    @property
    def n_held(self) -> int:
        """How many values it holds."""
        return sum(map(len, self._sketches.values()))

    def count(self, rows: int, extremes: Span) -> None:
        """Note that so many more values exist. Each must also reach `add` or `counts`."""
        self.rows += rows
        self.extremes = Span(
            min(self.extremes.low, extremes.low), max(self.extremes.high, extremes.high)
        )

    def add(self, values: np.ndarray) -> None:
        """Count these values below the edges, and hold those that are inside a window."""
        values = np.sort(values)
        below = values.searchsorted(self.edges)
        self.counts += below
        for span, (start, stop) in self._insides.items():
            self._sketches[span].add(values[below[start] : below[stop]].copy())

    def merge(self, other: Self) -> None:
        """Take in the other's values. Its spans are the same."""
        self.count(other.rows, other.extremes)
        self.counts += other.counts
        for span, sketch in self._sketches.items():
            sketch.merge(other._sketches[span])

    def fit_in(self, room: int) -> None:
        """Thin the fullest windows, until it holds no more than this or all are thinned."""
        for sketch in sorted(self._sketches.values(), key=len, reverse=True):
            if self.n_held > room:
                sketch.limit(thinned_capacity(room))

    def narrowed(self, spans: Spans) -> "Windows":
        """The same values in narrower windows. None of its own may have been thinned."""
        outer = dict.fromkeys(spans, Span()) if self.spans == EVERYTHING else self.spans
        new = Windows({name: spans[name].within(outer[name]) for name in spans if name in outer})
        new.count(self.rows, self.extremes)
        new.counts[:] = [self.below(edge, 1) for edge in new.edges]
        sources = {span: outer[name] for name, span in new.spans.items()}
        for span, sketch in new._sketches.items():
            sketch.add(self._sketches[sources[span]].between(*span))
        return new

    def value(self, rank: float, direction: int) -> np.float64:
        """See `Order`."""
        least, greatest = self.extremes
        if not 0 < rank < self.rows - 1:
            return np.float64(least if rank <= 0 else greatest)
        cell = int(self.counts.searchsorted(rank, "right"))
        bounds = [
            self._sketches[span].value(int(rank - self.counts[start]), direction)
            for span, (start, stop) in self._insides.items()
            if start < cell <= stop
        ]
        if direction < 0:
            return np.float64(max([least, *self.edges[cell - 1 : cell], *bounds]))
        ends = [math.nextafter(edge, -math.inf) for edge in self.edges[cell : cell + 1]]
        return np.float64(min([greatest, *ends, *bounds]))

    def below(self, limit: float, direction: int) -> int:
        """See `Order`."""
        if not self.extremes.low < limit <= self.extremes.high:
            return 0 if limit <= self.extremes.low else self.rows
        cell = bisect.bisect_left(self.edges, limit)
        most = int(self.counts[cell]) if cell < len(self.edges) else self.rows
        if self.edges[cell : cell + 1] == [limit]:
            return most
        bounds = [
            int(self.counts[start]) + self._sketches[span].below(limit, direction)
            for span, (start, stop) in self._insides.items()
            if start < cell <= stop
        ]
        if direction < 0:
            return max([int(self.counts[cell - 1]) if cell else 0, *bounds])
        return min([most, *bounds])


class Sample(NamedTuple):
    """An `Order` whose bounds allow for a `margin` of so many standard errors around each rank.

    It says where the ranks of all rows probably lie, given some of them.
    """

    windows: Windows
    margin: float

    @property
    def rows(self) -> int:
        """See `Order`."""
        return self.windows.rows

    def value(self, rank: float, direction: int) -> np.float64:
        """See `Order`. The second term of the slack covers ranks near either end."""
        variance = max(rank * (1 - rank / max(self.rows, 1)), 0)
        slack = math.ceil(self.margin * math.sqrt(variance) + self.margin**2 / 4)
        return self.windows.value(rank + direction * slack, direction)

    def below(self, limit: float, direction: int) -> int:
        """See `Order`."""
        return self.windows.below(limit, direction)


def bounds(order: Order, settings: Settings) -> tuple[Spans, Statistics | None]:
    """The spans that hold all that the statistics need, and those too if nothing is in doubt."""
    outer, inner = (locate(order, settings, lean) for lean in (1, -1))
    values = {name: own + inner.needed[name] for name, own in outer.needed.items()}
    spans = {name: Span(float(min(own)), float(max(own))) for name, own in values.items()}
    # A quantile that cannot equal a cap has no say in it, and need not be found exactly.
    for level in {*settings.lower_quantiles, *settings.upper_quantiles}:
        is_quartile = level in (*settings.quartiles, *QUARTILES.values())
        if not is_quartile and all(spans[level].misses(spans[side, "cap"]) for side in SIDES):
            del spans[level]
    first, second = (
        [*own.statistics.values(), *(value for name in spans for value in own.needed[name])]
        for own in (outer, inner)
    )
    return spans, outer.statistics if np.array_equal(first, second, equal_nan=True) else None
