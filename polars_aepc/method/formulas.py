"""The formulas of AEPC, as elementwise Float64 expressions.

Nothing here aggregates, so any fit that can supply the statistics can use them.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from polars_aepc.method.settings import Settings

SIDES = ("lower", "upper")

QUARTILES = {"first_quartile": 0.25, "third_quartile": 0.75}
"""Where a model describes the body of a column, whichever quantiles its caps are made of."""

ExprOrArray: TypeAlias = Any
"""An expression, or an array: a frame fit finds its quantiles with NumPy."""


class Parameters(NamedTuple):
    """The four numbers that AEPC learns for a column."""

    lower_cap: pl.Expr
    upper_cap: pl.Expr
    lower_alpha: pl.Expr
    upper_alpha: pl.Expr

    @classmethod
    def of(cls, values: Mapping[str, float | None] | None) -> "Parameters | None":
        """Literals of these values, or None for those of a column that had no finite value."""
        if values is None or values["lower_cap"] is None:
            return None
        return cls(*(pl.lit(values[field], pl.Float64) for field in cls._fields))


class Scores(NamedTuple):
    """What the published rule makes a side's alpha of. `target` is None without one."""

    tail: pl.Expr
    target: pl.Expr | None
    continuity: pl.Expr


def quantile_levels(settings: Settings) -> list[float]:
    """The quantiles that the caps are made of."""
    return sorted({*settings.quartiles, *settings.lower_quantiles, *settings.upper_quantiles})


def fence(near: ExprOrArray, far: ExprOrArray, settings: Settings) -> ExprOrArray:
    """The point some IQRs beyond the `near` quartile, on the side away from the `far` one."""
    return near + settings.iqr_multiplier * (near - far)


def cap(
    side: str, fence: ExprOrArray, quantiles: Mapping[float, ExprOrArray], settings: Settings
) -> ExprOrArray:
    """A side's fence, held between two quantiles."""
    held = fence.clip(*(quantiles[level] for level in settings.cap_quantiles(side)))
    if settings.sides in (side, "both"):
        return held
    # Adding infinity leaves a null cap null.
    return held + (math.inf if side == "upper" else -math.inf)


def scores(statistics: Mapping[str, pl.Expr], side: str, settings: Settings) -> Scores:
    """A side's three scores.

    `statistics` has `rows`, and for the side, as in `lower_count`, the tail's `count` and the
    `median` and `max` of its excess. With a target it also has `labels`, `spread`, and the side's
    `labels` and `shift`, which `target_score` explains.
    """
    s, target = statistics, None
    if "labels" in s:
        target = target_score(s[f"{side}_shift"], s["spread"], s[f"{side}_labels"], s["labels"])
    return Scores(
        tail_score(s[f"{side}_count"], s["rows"], settings),
        target,
        continuity_score(s[f"{side}_median"], s[f"{side}_max"]),
    )


def tail_score(tail_rows: pl.Expr, rows: pl.Expr, settings: Settings) -> pl.Expr:
    """How often the tail occurs."""
    return (tail_rows / rows / settings.full_tail_share).clip(upper_bound=1.0)


def target_score(shift: pl.Expr, spread: pl.Expr, tail_labels: pl.Expr, labels: pl.Expr) -> pl.Expr:
    """How far the target's mean in the tail is from its mean elsewhere, in standard deviations.

    `shift` is the distance from the tail's mean to the mean of *all* labelled rows; scaling it by
    labels / (labels − tail_labels) gives the distance to the other rows without visiting them.
    For classes, means are vectors of shares, `shift` is Euclidean and `spread` is √Σ p(1 − p).
    """
    gap = shift * labels / (labels - tail_labels)
    comparable = (spread > 0) & (tail_labels > 0) & (tail_labels < labels)
    return pl.when(comparable).then((gap / spread).clip(upper_bound=1.0)).otherwise(0.0)


def continuity_score(median_excess: pl.Expr, max_excess: pl.Expr) -> pl.Expr:
    """Near 1 for a tail of similar values, near 0 for one with a wild value; 0 if it is empty."""
    return (median_excess / max_excess).fill_null(0.0)


def alpha(scores: Scores, settings: Settings) -> pl.Expr:
    """The share of the excess to keep, by the published rule."""
    score = settings.tail_weight * scores.tail + settings.continuity_weight * scores.continuity
    if scores.target is None:
        score /= settings.tail_weight + settings.continuity_weight
    else:
        score += settings.target_weight * scores.target
    low, high = settings.alpha_min, settings.alpha_max
    # The weights sum to 1 only up to rounding.
    return (low + (high - low) * score).clip(upper_bound=high)


def soften(x: pl.Expr, parameters: Parameters) -> pl.Expr:
    """Keep a share α of each value's excess over its cap."""

    def shrunk(cap: pl.Expr, alpha: pl.Expr) -> pl.Expr:
        # α = 0 and 1 are special cases, as 0·inf is NaN and cap + (x − cap) need not round to x.
        return (
            pl.when(alpha == 0)
            .then(cap)
            .when(alpha == 1)
            .then(x)
            .otherwise(cap + alpha * (x - cap))
        )

    return (
        pl.when(x < parameters.lower_cap)
        .then(shrunk(parameters.lower_cap, parameters.lower_alpha))
        .when(_above(x, parameters.upper_cap))
        .then(shrunk(parameters.upper_cap, parameters.upper_alpha))
        .otherwise(x)
    )


def restore(x: pl.Expr, parameters: Parameters) -> pl.Expr:
    """The inverse of `soften`, for alphas above 0: the same map with 1 / α."""
    lower_cap, upper_cap, lower_alpha, upper_alpha = parameters
    return soften(x, Parameters(lower_cap, upper_cap, 1 / lower_alpha, 1 / upper_alpha))


def is_hard_clip(parameters: Parameters) -> pl.Expr:
    """Whether a side that is on has α = 0, so that `restore` cannot work."""
    lower = (parameters.lower_alpha == 0) & parameters.lower_cap.is_finite()
    return lower | ((parameters.upper_alpha == 0) & parameters.upper_cap.is_finite())


def tail(x: pl.Expr, parameters: Parameters) -> pl.Expr:
    """−1 below the lower cap, 1 above the upper, 0 between; null for null and NaN."""
    return (
        pl.when(x < parameters.lower_cap)
        .then(-1)
        .when(_above(x, parameters.upper_cap))
        .then(1)
        .when(x.is_not_nan())
        .then(0)
        .cast(pl.Int8)
    )


def _above(x: pl.Expr, cap: pl.Expr) -> pl.Expr:
    # Polars orders NaN above every number.
    return (x > cap) & x.is_not_nan()
