"""The least-squares rule: the alphas that make the softened column most correlated with y.

A softened value is w·(b, l, u), with w = (1, α_L, α_U), b the value clipped to the caps, and l and
u the signed excesses below and above them. Its squared correlation with the target, summed over
one-hot classes, is wᵀAw / wᵀSw: S is the covariance of (b, l, u), and A = Σ ccᵀ / var(y), with c
their covariance with y. Within the alphas' range that ratio peaks at a corner, at the peak of an
edge, or at its free peak, so nine candidates are compared.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add

import polars as pl

from polars_aepc.method.binding import Bound
from polars_aepc.method.settings import Settings

PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
"""The entries of a symmetric 3 × 3 matrix."""

INPUTS = [*(f"{matrix}{i}{j}" for matrix in "SA" for i, j in PAIRS), "d0", "d1", "d2"]
"""S, A, and a vector d such that the free peak lies along S⁻¹d. For a numeric target, d is c."""

_CANDIDATES = 9
# Squared correlations this close differ by rounding only.
_RELATIVE_TIE, _ABSOLUTE_TIE = 1e-11, 1e-14

_Vector = Sequence[pl.Expr | float]


def steps(settings: Settings) -> list[Callable[[Bound], Bound]]:
    """Elementwise steps from `INPUTS` to the two alphas, each run on the values of the last."""
    return [_without_unit, partial(_candidates, settings), _correlations, _best, _choice]


def _without_unit(v: Bound) -> Bound:
    """Scale to a total variance of 1, so that products of four entries stay within range."""
    variance = v["S00"] + v["S11"] + v["S22"]
    return {name: v[name] / (variance.sqrt() if name[0] == "d" else variance) for name in v}


def _candidates(settings: Settings, v: Bound) -> Bound:
    low, high = settings.alpha_min, settings.alpha_max
    # Ties go to the first, so the smallest alphas come first.
    points: list[_Vector] = [
        (low, low),
        (low, _edge_peak(v, (1, low, 0), (0, 0, 1))),
        (_edge_peak(v, (1, 0, low), (0, 1, 0)), low),
        (low, high),
        (high, low),
        _free_peak(v),
        (high, _edge_peak(v, (1, high, 0), (0, 0, 1))),
        (_edge_peak(v, (1, 0, high), (0, 1, 0)), high),
        (high, high),
    ]

    def in_range(alpha: pl.Expr | float) -> pl.Expr:
        if isinstance(alpha, pl.Expr):
            return alpha.fill_nan(low).fill_null(low).clip(low, high)
        return pl.lit(alpha, pl.Float64)

    return {
        **{name: value for name, value in v.items() if name[0] != "d"},
        **{f"lower{k}": in_range(lower) for k, (lower, _) in enumerate(points)},
        **{f"upper{k}": in_range(upper) for k, (_, upper) in enumerate(points)},
    }


def _edge_peak(v: Bound, start: _Vector, along: _Vector) -> pl.Expr:
    """The t at which the ratio peaks for w = start + t·along: a root of a quadratic."""
    ends = ((start, start), (start, along), (along, along))
    n0, n1, n2 = (_form(v, "A", *pair) for pair in ends)
    d0, d1, d2 = (_form(v, "S", *pair) for pair in ends)
    a, b, c = n2 * d1 - n1 * d2, n2 * d0 - n0 * d2, n1 * d0 - n0 * d1
    root = (b * b - 4 * a * c).clip(lower_bound=0).sqrt()
    # These two formulas give the same root. Each avoids cancellation for one sign of b.
    return pl.when(b <= 0).then(2 * c / (root - b)).otherwise((b + root) / (-2 * a))


def _free_peak(v: Bound) -> _Vector:
    """S⁻¹d by cofactors, scaled so that its first entry is 1."""

    def s(i: int, j: int) -> pl.Expr:
        return _entry(v, "S", i % 3, j % 3)

    def cofactor(i: int, j: int) -> pl.Expr:
        return s(i + 1, j + 1) * s(i + 2, j + 2) - s(i + 1, j + 2) * s(i + 2, j + 1)

    w = [reduce(add, (cofactor(i, j) * v[f"d{j}"] for j in range(3))) for i in range(3)]
    return w[1] / w[0], w[2] / w[0]


def _correlations(v: Bound) -> Bound:
    def squared_correlation(k: int) -> pl.Expr:
        w = (1, v[f"lower{k}"], v[f"upper{k}"])
        ratio = _form(v, "A", w, w) / _form(v, "S", w, w)
        return pl.when(ratio.is_finite()).then(ratio).otherwise(0.0)

    points = {name: value for name, value in v.items() if name[0] not in "SA"}
    return points | {f"fit{k}": squared_correlation(k) for k in range(_CANDIDATES)}


def _best(v: Bound) -> Bound:
    best = pl.max_horizontal(v[f"fit{k}"] for k in range(_CANDIDATES))
    return {**v, "enough": best - best.abs() * _RELATIVE_TIE - _ABSOLUTE_TIE}


def _choice(v: Bound) -> Bound:
    return {
        f"{side}_alpha": pl.coalesce(
            pl.when(v[f"fit{k}"] >= v["enough"]).then(v[f"{side}{k}"]) for k in range(_CANDIDATES)
        )
        for side in ("lower", "upper")
    }


def _form(v: Bound, matrix: str, left: _Vector, right: _Vector) -> pl.Expr:
    """leftᵀ·M·right, without the terms that are plainly zero."""
    terms = (
        _entry(v, matrix, i, j) * (p * q)
        for i, p in enumerate(left)
        for j, q in enumerate(right)
        if all(isinstance(factor, pl.Expr) or factor for factor in (p, q))
    )
    return reduce(add, terms, pl.lit(0.0))


def _entry(v: Bound, matrix: str, i: int, j: int) -> pl.Expr:
    return v[f"{matrix}{min(i, j)}{max(i, j)}"]
