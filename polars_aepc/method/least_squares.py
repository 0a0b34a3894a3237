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

from polars_aepc.method.binding import Named
from polars_aepc.method.settings import Settings

PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
"""The entries of a symmetric 3 × 3 matrix."""

INPUTS = [f"{matrix}{i}{j}" for matrix in "SA" for i, j in PAIRS]

_CANDIDATES = 9
# Squared correlations this close differ by rounding only.
_RELATIVE_TIE, _ABSOLUTE_TIE = 1e-11, 1e-14

_Vector = Sequence[pl.Expr | float]
_Matrix = Callable[[int, int], pl.Expr]


def steps(settings: Settings) -> list[Named]:
    """Steps for `let`, from the `INPUTS` to `lower_alpha` and `upper_alpha`."""
    # A total variance of 1 keeps products of four entries within range.
    variance = _entry("S", 0, 0) + _entry("S", 1, 1) + _entry("S", 2, 2)
    fits = {f"fit{k}": pl.field(f"fit{k}") for k in range(_CANDIDATES)}
    best = pl.max_horizontal(fits.values())
    return [
        {name: pl.field(name) / variance for name in INPUTS},
        *_greatest_ratio(),
        _quadratics(settings),
        _candidates(settings),
        {f"fit{k}": _squared_correlation(k) for k in range(_CANDIDATES)},
        {name: pl.when(fit.is_finite()).then(fit).otherwise(0.0) for name, fit in fits.items()},
        {"enough": best * (1 - _RELATIVE_TIE) - _ABSOLUTE_TIE},
        {f"{side}_alpha": _first_good_enough(side) for side in ("lower", "upper")},
    ]


def _greatest_ratio() -> list[Named]:
    """Steps to `peak`, the greatest λ with det(A − λS) = 0, by Viète's formula for a cubic."""
    S, A, f = partial(_entry, "S"), partial(_entry, "A"), pl.field

    def determinant(matrix: _Matrix) -> pl.Expr:
        return reduce(add, (matrix(0, j) * _cofactor(matrix, 0, j) for j in range(3)))

    def derivative(matrix: _Matrix, along: _Matrix) -> pl.Expr:
        terms = (_cofactor(matrix, i, j) * along(i, j) * (1 if i == j else 2) for i, j in PAIRS)
        return reduce(add, terms)

    # The roots' mean, the sum of their products in pairs, and their product, each times det(S).
    sums = {"mean": derivative(S, A) / 3, "pairs": derivative(A, S), "product": determinant(A)}
    mean, radius = f("mean"), f("radius")
    cosine = (f("product") - mean * f("pairs") + 2 * mean.pow(3)) / (2 * radius.pow(3))
    angle = cosine.clip(-1, 1).fill_nan(1).arccos() / 3
    return [
        {**sums, "determinant": determinant(S)},
        {name: f(name) / f("determinant") for name in sums},
        {"radius": (mean.pow(2) - f("pairs") / 3).clip(lower_bound=0).sqrt()},
        {"peak": mean + 2 * radius * angle.cos()},
    ]


def _edges(settings: Settings) -> dict[str, tuple[_Vector, _Vector]]:
    """Each edge of the alphas' range, as the w = start + t·along on it."""
    ends = {"least": settings.alpha_min, "most": settings.alpha_max}
    edges: dict[str, tuple[_Vector, _Vector]] = {}
    for name, alpha in ends.items():
        edges[f"lower_{name}"] = (1, alpha, 0), (0, 0, 1)
        edges[f"upper_{name}"] = (1, 0, alpha), (0, 1, 0)
    return edges


def _candidates(settings: Settings) -> Named:
    low, high = settings.alpha_min, settings.alpha_max
    # Ties go to the first, so the smallest alphas come first.
    points: list[_Vector] = [
        (low, low),
        (low, _edge_peak("lower_least")),
        (_edge_peak("upper_least"), low),
        (low, high),
        (high, low),
        _free_peak(),
        (high, _edge_peak("lower_most")),
        (_edge_peak("upper_most"), high),
        (high, high),
    ]

    def in_range(alpha: pl.Expr | float) -> pl.Expr:
        if isinstance(alpha, pl.Expr):
            return alpha.fill_nan(low).fill_null(low).clip(low, high)
        return pl.lit(alpha, pl.Float64)

    return {
        **{f"lower{k}": in_range(lower) for k, (lower, _) in enumerate(points)},
        **{f"upper{k}": in_range(upper) for k, (_, upper) in enumerate(points)},
    }


def _quadratics(settings: Settings) -> Named:
    """For each edge, the terms of a·t² + b·t + c, which is 0 where the ratio peaks along it."""
    terms: dict[str, pl.Expr] = {}
    for edge, (start, along) in _edges(settings).items():
        pairs = ((start, start), (start, along), (along, along))
        n0, n1, n2 = (_form("A", *pair) for pair in pairs)
        d0, d1, d2 = (_form("S", *pair) for pair in pairs)
        own = {"a": n2 * d1 - n1 * d2, "b": n2 * d0 - n0 * d2, "c": n1 * d0 - n0 * d1}
        terms |= {f"{edge}_{name}": term for name, term in own.items()}
    return terms


def _edge_peak(edge: str) -> pl.Expr:
    a, b, c = (pl.field(f"{edge}_{name}") for name in "abc")
    root = (b * b - 4 * a * c).clip(lower_bound=0).sqrt()
    # These two formulas give the same root. Each avoids cancellation for one sign of b.
    return pl.when(b <= 0).then(2 * c / (root - b)).otherwise((b + root) / (-2 * a))


def _free_peak() -> _Vector:
    """The w that A − peak·S takes to 0. It is a row of cofactors, scaled to start with 1."""

    def singular(i: int, j: int) -> pl.Expr:
        return _entry("A", i, j) - pl.field("peak") * _entry("S", i, j)

    w = [_cofactor(singular, 0, j) for j in range(3)]
    return w[1] / w[0], w[2] / w[0]


def _squared_correlation(k: int) -> pl.Expr:
    w = (1, pl.field(f"lower{k}"), pl.field(f"upper{k}"))
    return _form("A", w, w) / _form("S", w, w)


def _first_good_enough(side: str) -> pl.Expr:
    return pl.coalesce(
        pl.when(pl.field(f"fit{k}") >= pl.field("enough")).then(pl.field(f"{side}{k}"))
        for k in range(_CANDIDATES)
    )


def _cofactor(matrix: _Matrix, i: int, j: int) -> pl.Expr:
    i1, i2, j1, j2 = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
    return matrix(i1, j1) * matrix(i2, j2) - matrix(i1, j2) * matrix(i2, j1)


def _form(matrix: str, left: _Vector, right: _Vector) -> pl.Expr:
    """leftᵀ·M·right, without the terms that are plainly zero."""
    terms = (
        _entry(matrix, i, j) * (p * q)
        for i, p in enumerate(left)
        for j, q in enumerate(right)
        if all(isinstance(factor, pl.Expr) or factor for factor in (p, q))
    )
    return reduce(add, terms, pl.lit(0.0))


def _entry(matrix: str, i: int, j: int) -> pl.Expr:
    return pl.field(f"{matrix}{min(i, j)}{max(i, j)}")
