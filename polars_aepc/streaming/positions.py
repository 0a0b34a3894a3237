"""From the order of a column's values to its caps, its tails and its quartiles."""

from collections.abc import Hashable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from polars_aepc.method import QUARTILES, SIDES, Settings, formulas

Statistics = dict[str, Any]
"""Arrays by name: the caps, the quartiles, and what `formulas.scores` and least squares take."""

OUTWARD = {"lower": -1, "upper": 1}


class Order(Protocol):
    """Finite values in order: one set of them, or many side by side, which then take arrays.

    Where an answer is not known exactly, a `direction` of −1 asks for a lower bound on it, and 1
    for an upper one.
    """

    @property
    def rows(self) -> Any:
        """How many there are."""

    def value(self, rank: Any, direction: int) -> Any:
        """The value that has this many before it. Beyond either end, it is that end's."""

    def below(self, limit: Any, direction: int) -> Any:
        """How many values are less than the limit."""


class Positions(NamedTuple):
    """The statistics, and by name the values in the order that each of them was made from."""

    statistics: Statistics
    needed: dict[Hashable, list[Any]]


def locate(order: Order, settings: Settings, lean: int = 0) -> Positions:
    """Every statistic that depends on the values alone.

    With a `lean` of 1, each doubt is settled so that the caps and the tails' medians lie furthest
    out, and with −1 furthest in. The truth lies between those two results.
    """
    needed: dict[Hashable, list[Any]] = {}

    def around(name: Hashable, position: Any, direction: int) -> tuple[Any, Any]:
        pair = order.value(np.floor(position), direction), order.value(np.ceil(position), direction)
        needed.setdefault(name, []).extend(pair)
        return pair

    @cache
    def quantile(level: float, direction: int) -> Any:
        position = (order.rows - 1) * level
        first, second = around(level, position, direction)
        # The same operations as Polars' quantile, so that ties with a cap fall the same way.
        return np.fmin(position % 1 * (second - first) + first, second)

    def beyond(side: str, limit: Any, direction: int) -> Any:
        if side == "lower":
            return order.below(limit, direction)
        return order.rows - order.below(np.nextafter(limit, np.inf), direction)

    found = {"rows": order.rows}
    for side in SIDES:
        direction, (near, far) = OUTWARD[side] * lean, settings.near_and_far_quartiles(side)
        fence = formulas.fence(quantile(near, direction), quantile(far, -direction), settings)
        limits = {level: quantile(level, direction) for level in settings.cap_quantiles(side)}
        cap = formulas.cap(side, fence, limits, settings)
        needed[side, "cap"], count = [cap], beyond(side, cap, direction)
        start, last = (0, 0) if side == "lower" else (order.rows - count, order.rows - 1)
        middle = around((side, "median"), start + (count - 1) / 2, direction)
        first, second, most = (abs(value - cap) for value in (*middle, order.value(last, 0)))
        found |= {
            f"{side}_cap": cap,
            f"{side}_count": count,
            f"{side}_median": np.where(count > 0, first + (second - first) / 2, np.nan),
            f"{side}_max": np.where(count > 0, most, np.nan),
        }
    for name, level in QUARTILES.items():
        found[name] = quantile(level, lean)
        found[f"below_{name}"] = beyond("lower", found[name], lean)
        found[f"above_{name}"] = beyond("upper", found[name], lean)
    return Positions(found, needed)
