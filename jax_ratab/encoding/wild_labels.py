"""Telling a wild label, such as 9999 for "unknown", from the end of a long tail.

AEPC's continuity score is a tail's median excess over its largest. Here it is taken on the logs of
the labels' distances from their median. On that scale every power law has the same shape and a
score near 0.2, however long its tail, while a label that belongs to no tail takes the score to 0.
"""

import numpy as np
import polars as pl

_MOST_WILD, _TAIL = 5, 20
_LEAST_CONTINUITY = 0.08
# Where labels tie, as ratings do, any step out would have a score of 0. So there must be a gap too.
_LEAST_GAP = 4.0
# No tail with a finite mean leaves this gap more than once in a hundred tables.
_SURE_GAP = 100.0
_KEPT_AT_EACH_END = _MOST_WILD + _TAIL + 1


def extremes(labels: pl.DataFrame, positions: pl.Series, so_far: pl.DataFrame) -> pl.DataFrame:
    """Add a piece's labels to each `target`'s lowest and highest so far: `value` and `position`."""
    kept = []
    for index, column in enumerate(labels):
        rows = pl.DataFrame({"value": column, "position": positions}).drop_nulls()
        rows = rows.with_columns(target=index)
        rows = pl.concat([so_far.filter(target=index), rows]) if so_far.width else rows
        ends = [end(_KEPT_AT_EACH_END, by="value") for end in (rows.bottom_k, rows.top_k)]
        kept.append(pl.concat(ends).unique("position"))
    return pl.concat(kept)


def wild_labels(ends: pl.DataFrame, sample: pl.Series, n_labels: int) -> pl.DataFrame:
    """Those of a target's `extremes` that are wild: at most five, and one in a hundred."""
    distance = (pl.col("value") - sample.median()).abs()
    ends = ends.with_columns(distance=distance).sort("distance", descending=True)
    distances = ends["distance"].to_numpy()
    for count in range(min(max(n_labels // 100, 1), _MOST_WILD), 0, -1):
        # The nearest of the suspects, then the tail without them, and last the tail's cap.
        tail = distances[count - 1 : count + _TAIL + 1]
        if len(tail) == _TAIL + 2 and tail[-1] > 0 and tail[0] > _LEAST_GAP * tail[1]:
            excess = np.log(tail[:-1]) - np.log(tail[-1])
            if np.median(excess) / excess[0] < _LEAST_CONTINUITY or tail[0] > _SURE_GAP * tail[1]:
                return ends.head(count).sort("position")
    return ends.clear()
