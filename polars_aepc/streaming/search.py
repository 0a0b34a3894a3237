"""The passes over one column, from knowing nothing to its exact statistics."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from polars_aepc.method import Settings
from polars_aepc.streaming.cells import Cells
from polars_aepc.streaming.census import Census
from polars_aepc.streaming.products import Products
from polars_aepc.streaming.ranks import Ranks, Span
from polars_aepc.streaming.rows import Scope
from polars_aepc.streaming.tally import Tally
from polars_aepc.streaming.windows import Location, locate

# In standard errors. A rank that falls outside its window costs a pass, never exactness.
_MARGIN = 4.5
# These passes take the cuts that are usually best; later ones those that are sure to make progress.
_HOPEFUL_PASSES = 3
_SPARSE_SAMPLE = 1 << 13

Request = Callable[[], Any]
"""Makes an empty summary, for a pass to fill."""


class Search:
    """Narrows the windows, a pass at a time, until the caps and the tails are known exactly.

    Args:
        scope: How the rows are divided and labelled.
        settings: The constants of the method.
        room: About how many values it may hold.
        rows: The source's rows, if known.
        whole: Whether one summary sees all rows, not a share to be merged.

    Attributes:
        request: What the next pass must fill, or None when no more is needed.
        statistics: Then, for each group, the caps, what `formulas.scores` takes, and for least
            squares what its steps take.
    """

    def __init__(
        self, scope: Scope, settings: Settings, room: int, rows: int | None, *, whole: bool
    ) -> None:
        self._scope, self._settings, self._room = scope, settings, room
        self._passes = 0
        # Each pass starts from what the earlier ones proved, so the search cannot go in circles.
        self._proved: Location | None = None
        stride = 1 + (rows or 0) * 21 // (20 * room)
        if whole and scope.n_groups is None:
            # A short column is held whole by the guess, so its sample may as well be sparse.
            stride = max(stride, room // _SPARSE_SAMPLE)
        self.request: Request | None = partial(Census, scope, settings, room, stride, whole=whole)
        self.statistics: dict[str, np.ndarray] = {}

    def advance(self, summary: Census | Tally | Products) -> None:
        """Take the summary that `request` asked for, with all rows in it."""
        self.request, self._passes = None, self._passes + 1
        if isinstance(summary, Census):
            self._after_census(summary)
        elif isinstance(summary, Tally):
            ranks = summary.ranks(self._extremes)
            self._proved = locate(ranks, self._settings, within=self._proved)
            if not self._conclude(summary, self._proved):
                self._look_closer(self._proved, ranks, 1)
        else:
            self.statistics |= summary.matrices()

    def _after_census(self, census: Census) -> None:
        self._rows, self._extremes, self._labels = census.rows, census.extremes(), census.labels
        tally = census.guess and census.guess.tally
        if tally and self._conclude(tally, locate(tally.ranks(self._extremes), self._settings)):
            return
        ranks, weight = census.sample.ranks(self._extremes), census.sample.stride
        location = locate(ranks, self._settings, margin=_MARGIN if weight > 1 else 0)
        self._proved = None if weight > 1 else location
        self._look_closer(location, ranks, weight)

    def _look_closer(self, location: Location, ranks: Ranks, weight: int) -> None:
        hopeful = self._passes < _HOPEFUL_PASSES
        cells = Cells.around(location, at_gaps=not hopeful)
        cells = cells.within_memory(ranks, weight, self._room, linear=hopeful)
        self.request = partial(Tally, self._scope, cells)

    def _conclude(self, tally: Tally, location: Location) -> bool:
        """Set the statistics, if the tally holds all that they need."""
        if not location.known:
            return False
        found = {"rows": self._rows}
        if self._labels:
            found |= {"labels": self._labels.count, "spread": self._labels.spread()}
        for (side, tail), extreme in zip(location.tails.items(), self._extremes, strict=True):
            cap, count = tail.cap.low, tail.rows.low
            found |= {
                f"{side}_cap": cap,
                f"{side}_count": count,
                f"{side}_median": np.where(count > 0, tail.median_excess, np.nan),
                f"{side}_max": np.where(count > 0, abs(extreme - cap), np.nan),
            }
            if self._labels:
                if (labels := tally.tail_labels(side, cap, count)) is None:
                    return False
                found[f"{side}_labels"] = labels.count
                found[f"{side}_shift"] = self._labels.shift(labels)
        self.statistics, self._proved = found, None
        if self._settings.alpha_rule == "least_squares":
            self._ask_for_products(tally)
        return True

    def _ask_for_products(self, tally: Tally) -> None:
        caps = Span(self.statistics["lower_cap"], self.statistics["upper_cap"])
        labels = self._labels if self._scope.n_classes is None else None
        self.request = partial(Products, self._scope, caps, labels)
        if tally.n_kept == self._rows.sum():
            products = self.request()
            products.add(tally.kept())
            self.advance(products)
