"""The formulas of AEPC, as elementwise Float64 expressions.

Nothing here aggregates, so any fit that can supply the statistics can use them.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from polars_aepc.errors import ParameterError
from polars_aepc.settings import Settings


class Parameters(NamedTuple):
    """The four numbers that AEPC learns for a column."""

    lower_cap: pl.Expr
    upper_cap: pl.Expr
    lower_alpha: pl.Expr
    upper_alpha: pl.Expr


def quantile_levels(settings: Settings) -> list[float]:
    """The quantiles that `caps` needs."""
    return sorted({*settings.quartiles, *settings.lower_quantiles, *settings.upper_quantiles})


def caps(quantiles: Mapping[float, pl.Expr], settings: Settings) -> tuple[pl.Expr, pl.Expr]:
    """The lower and upper cap: fences some IQRs out, each held between two quantiles."""
    q1, q3 = (quantiles[level] for level in settings.quartiles)
    reach = settings.iqr_multiplier * (q3 - q1)
    lower = (q1 - reach).clip(*(quantiles[level] for level in settings.lower_quantiles))
    upper = (q3 + reach).clip(*(quantiles[level] for level in settings.upper_quantiles))
    fitted = pl.when(q1.is_not_null())
    return (
        fitted.then(-math.inf) if settings.sides == "upper" else lower,
        fitted.then(math.inf) if settings.sides == "lower" else upper,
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
    """Near 1 for a tail that is bunched, near 0 for one with a wild value; 0 if it is empty."""
    return (median_excess / max_excess).fill_null(0.0)


def alpha(
    tail: pl.Expr, target: pl.Expr | None, continuity: pl.Expr, settings: Settings
) -> pl.Expr:
    """The share of the excess to keep, from the three scores. `target` is None without one."""
    score = settings.tail_weight * tail + settings.continuity_weight * continuity
    if target is not None:
        score += settings.target_weight * target
    elif (weight := settings.tail_weight + settings.continuity_weight) > 0:
        score /= weight
    else:
        raise ParameterError("The settings put all weight on the target, but no target was given.")
    return settings.alpha_min + (settings.alpha_max - settings.alpha_min) * score


def soften(x: pl.Expr, parameters: Parameters) -> pl.Expr:
    """Keep a share α of each value's excess over its cap."""

    def shrunk(cap: pl.Expr, alpha: pl.Expr) -> pl.Expr:
        # The ends are spelled out because 0·inf is NaN and cap + (x − cap) need not round to x.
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
    return soften(
        x,
        parameters._replace(
            lower_alpha=1 / parameters.lower_alpha, upper_alpha=1 / parameters.upper_alpha
        ),
    )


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
