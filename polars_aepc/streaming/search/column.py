"""The passes over long columns, from knowing nothing to their exact statistics."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from polars_aepc.method import SIDES, Settings
from polars_aepc.streaming.coding import BatchArrays
from polars_aepc.streaming.labels import Labels
from polars_aepc.streaming.positions import Statistics
from polars_aepc.streaming.products import Products
from polars_aepc.streaming.search.first_pass import FirstPass
from polars_aepc.streaming.search.tally import Tally
from polars_aepc.streaming.search.windows import Span, bounds
from polars_aepc.streaming.sorting import joined
from polars_aepc.streaming.threads import Map

Summary = Tally | Products
Request = Callable[[], Summary]
"""Makes an empty summary of one column, for a pass to fill."""


class Search:
    """Narrows one column's windows, a pass at a time, until its statistics are exact.

    The arguments are `FirstPass`'s.

    Attributes:
        request: What the next pass must fill, or None when no more is needed.
        statistics: The result, each as (1, 1).
    """

    def __init__(
        self, settings: Settings, room: int, no_labels: Labels | None, *, sees_all: bool
    ) -> None:
        self._settings, self._room, self._no_labels = settings, room, no_labels
        self.request: Request | None = partial(
            FirstPass, settings, room, no_labels, sees_all=sees_all
        )
        self.statistics: Statistics = {}

    def advance(self, summary: Summary) -> None:
        """Take the summary that `request` asked for, with all rows in it."""
        self.request = None
        found = summary.matrices() if isinstance(summary, Products) else self._conclude(summary)
        self.statistics |= {name: np.reshape(value, (1, 1)) for name, value in found.items()}

    def _conclude(self, tally: Tally) -> Statistics:
        tally.settle()
        spans, found = bounds(tally.windows, self._settings)
        if found is None or (of_labels := tally.label_statistics(spans)) is None:
            if found is None and isinstance(tally, FirstPass):
                spans = tally.likely_spans()
            self.request = partial(Tally, spans, self._room, self._no_labels)
            return {}
        if self._settings.alpha_rule == "least_squares":
            lower, upper = (np.reshape(found[f"{side}_cap"], 1) for side in SIDES)
            self.request = partial(Products, lower, upper, tally.totals)
        return found | of_labels


def finish(
    searches: Mapping[Any, Search], read: Callable[[dict[Any, Request]], Mapping[Any, Summary]]
) -> Statistics:
    """Run passes until no search asks for more, and give the statistics as (columns, 1)."""
    while requests := {key: own.request for key, own in searches.items() if own.request}:
        for key, summary in read(requests).items():
            searches[key].advance(summary)
    return joined((search.statistics for search in searches.values()), axis=0)


def add_arrays(summaries: Iterable[Summary], arrays: BatchArrays, in_parallel: Map) -> None:
    """Give each column's summary a batch's finite values in that column, and their labels."""

    @np.errstate(all="ignore")
    def add(pair: tuple[Summary, np.ndarray]) -> None:
        (summary, x), labels = pair, arrays.labels
        if not (np.isfinite(extremes := [x.min(), x.max()]).all()):
            index = np.isfinite(x).nonzero()[0]
            x, labels = x.take(index), labels and labels.take(index)
            extremes = [x.min(initial=np.inf), x.max(initial=-np.inf)]
        if isinstance(summary, Tally):
            summary.add(x, labels, Span(*map(float, extremes)))
        else:
            summary.add(x, labels)

    list(in_parallel(add, zip(summaries, arrays.columns, strict=True)))
