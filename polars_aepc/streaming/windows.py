"""Where the caps and the tails' medians can lie, and which values would settle them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polars_aepc.method import SIDES, Settings, formulas
from polars_aepc.streaming.ranks import Ranks, Span


class Window(NamedTuple):
    """A range of values.

    Attributes:
        span: Its ends.
        open: Where its rows need a closer look.
        proves: For each end, where the rows before it must be counted even so.
    """

    span: Span
    open: np.ndarray
    proves: Sequence[np.ndarray]


class Tail(NamedTuple):
    """Bounds on one side's cap, on the number of rows beyond it, and on their two middle values."""

    cap: Span
    rows: Span
    middle: tuple[Span, Span]

    @property
    def known(self) -> np.ndarray:
        """Where all three are exact."""
        middle = self.middle[0].known & self.middle[1].known
        return np.asarray(self.cap.known & self.rows.known & (middle | (self.rows.high == 0)))

    @property
    def median_excess(self) -> np.ndarray:
        """The rows' median distance from the cap, where it is known."""
        first, second = (abs(value.low - self.cap.low) for value in self.middle)
        return np.asarray(first + (second - first) / 2)


@dataclass(frozen=True)
class Location:
    """What some ranks say of the two tails, and the windows in which to learn the rest.

    Attributes:
        ends: For each quantile and median, bounds on the two values that it lies between.
    """

    quantiles: Mapping[float, Span]
    tails: Mapping[str, Tail]
    windows: Mapping[Hashable, Window]
    ends: Sequence[tuple[Span, Span]]

    @property
    def known(self) -> bool:
        """Whether nothing is left to learn, in any group."""
        return all(tail.known.all() for tail in self.tails.values())


def locate(
    ranks: Ranks, settings: Settings, *, margin: float = 0, within: Location | None = None
) -> Location:
    """Carry the bounds on the quantiles through to the caps and the tails.

    Args:
        ranks: The values seen.
        settings: Which quantiles make the caps.
        margin: If the values are a sample, how many standard errors to allow around each rank.
        within: An earlier location, whose bounds and windows the new ones may not leave.
    """
    windows: dict[Hashable, Window] = {}
    nowhere = np.zeros(len(ranks.rows), bool)

    def inside(name: Hashable, span: Span) -> Span:
        return span.within(within.windows[name].span) if within else span

    def mark(name: Hashable, span: Span, is_open: np.ndarray, *proves: np.ndarray) -> None:
        is_open = is_open & within.windows[name].open if within else is_open
        windows[name] = Window(span, is_open, proves or (nowhere, nowhere))

    neighbours, quantiles, ends = {}, {}, []
    for level in formulas.quantile_levels(settings):
        position = (ranks.rows - 1) * level
        slack = _slack(ranks.rows, level, margin)
        below, above = _around(ranks, position - slack, position + slack)
        ends.append((below, above))
        neighbours[level] = inside(level, Span(below.low, above.high))
        quantiles[level] = neighbours[level] if margin else _interpolate(below, above, position)
        if within:
            quantiles[level] = quantiles[level].within(within.quantiles[level])

    # A quantile or fence that cannot equal a cap has no say in it, and need not be found exactly.
    # For a fence, it is enough to prove that the quartiles are that far apart, or that close.
    caps, has_a_say = {}, dict.fromkeys(quantiles, nowhere)
    apart = close = nowhere
    for side in SIDES:
        fence, cap = _fence_and_cap(side, quantiles, settings)
        caps[side] = cap
        for level in settings.quartiles:
            has_a_say[level] = has_a_say[level] | fence.meets(cap)
        for level in settings.cap_quantiles(side):
            has_a_say[level] = has_a_say[level] | quantiles[level].meets(cap)
        beyond = fence.high < cap.low if side == "lower" else fence.low > cap.high
        apart, close = apart | beyond, close | ~beyond
    proves = dict(zip(settings.quartiles, [(close, apart), (apart, close)], strict=True))
    for level, span in neighbours.items():
        mark(level, span, has_a_say[level], *proves.get(level, ()))

    tails = {}
    for side in SIDES:
        cap = inside((side, "cap"), caps[side])
        count = ranks.below(cap) if side == "lower" else ranks.above(cap)
        slack = _slack(count.high, 0.5, margin)
        first, last = (count.low - 1) / 2 - slack, (count.high - 1) / 2 + slack
        if side == "upper":
            first, last = ranks.rows - 1 - last, ranks.rows - 1 - first
        below, above = _around(ranks, first, last)
        switched_on = np.isfinite(cap.low)
        mark((side, "cap"), cap, switched_on)
        mark((side, "median"), inside((side, "median"), Span(below.low, above.high)), switched_on)
        tails[side] = Tail(cap, count, (below, above))
    return Location(quantiles, tails, windows, [*ends, *(t.middle for t in tails.values())])


def _slack(rows: np.ndarray, level: float, margin: float) -> np.ndarray:
    """How many ranks a sample's quantile may be off; the second term covers few rows."""
    return np.asarray(margin * np.sqrt(rows * level * (1 - level)) + margin**2 / 4)


def _around(ranks: Ranks, first: np.ndarray, last: np.ndarray) -> tuple[Span, Span]:
    """The value at or before one fractional rank, and the value at or after another."""
    before, after = np.floor(first).astype(np.int64), np.ceil(last).astype(np.int64)
    return ranks.value(before), ranks.value(after)


def _interpolate(below: Span, above: Span, position: np.ndarray) -> Span:
    # The same operations as Polars' quantile, so that ties with a cap fall the same way.
    quantile = np.fmin(position % 1 * (above.high - below.low) + below.low, above.high)
    exact = below.known & above.known
    return Span(np.where(exact, quantile, below.low), np.where(exact, quantile, above.high))


def _fence_and_cap(
    side: str, quantiles: Mapping[float, Span], settings: Settings
) -> tuple[Span, Span]:
    """Both rise with every quantile but the far quartile, so their bounds lie at two corners."""
    near, far = (quantiles[level] for level in settings.near_and_far_quartiles(side))
    fence = Span(
        formulas.fence(near.low, far.high, settings), formulas.fence(near.high, far.low, settings)
    )
    low, high = (
        formulas.cap(side, fence[end], {q: span[end] for q, span in quantiles.items()}, settings)
        for end in (0, 1)
    )
    return fence, Span(low, high)
