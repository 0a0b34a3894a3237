"""The least-squares alphas of a numeric target, as one native aggregation."""

from collections.abc import Callable, Sequence

import polars as pl

from polars_aepc.method import least_squares
from polars_aepc.method.binding import Bound, aggregate, pack
from polars_aepc.method.formulas import Parameters
from polars_aepc.method.settings import Settings


def fit(x: pl.Expr, y: pl.Expr, caps: pl.Expr, settings: Settings) -> pl.Expr:
    """A struct of `Parameters`, given a struct of the `lower_cap` and the `upper_cap`."""
    steps = [_covariances, _inputs, *least_squares.steps(settings)]

    def with_alphas(rows: Bound) -> pl.Expr:
        low, high = (rows["caps"].first().struct.field(name) for name in Parameters._fields[:2])
        alphas = _chain(_parts(rows["x"], rows["y"], low, high), steps)
        return aggregate({"lower_cap": low, "upper_cap": high, "alphas": alphas}, _parameters)

    return aggregate({"x": x, "y": y, "caps": caps}, with_alphas)


def _parts(x: pl.Expr, y: pl.Expr, low: pl.Expr, high: pl.Expr) -> Bound:
    labelled = x.is_finite() & y.is_finite()
    x, y = x.filter(labelled), y.filter(labelled)
    clipped = x.clip(low, high)
    # Measuring from the first row keeps the digits of values far from zero, and makes those that
    # never vary exactly 0.
    return {
        "0": clipped - clipped.first(),
        "1": (x - low).clip(upper_bound=0),
        "2": (x - high).clip(lower_bound=0),
        "y": y - y.first(),
    }


def _covariances(v: Bound) -> Bound:
    def covariance(a: object, b: object) -> pl.Expr:
        return pl.cov(v[str(a)], v[str(b)], ddof=0)

    S = {f"S{i}{j}": covariance(i, j) for i, j in least_squares.PAIRS}
    return S | {f"d{i}": covariance(i, "y") / v["y"].std(ddof=0) for i in range(3)}


def _inputs(v: Bound) -> Bound:
    return {**v, **{f"A{i}{j}": v[f"d{i}"] * v[f"d{j}"] for i, j in least_squares.PAIRS}}


def _chain(values: Bound, steps: Sequence[Callable[[Bound], Bound]]) -> pl.Expr:
    """A struct of what the last step makes, each step's values being computed once."""
    if not steps:
        return pack(values).first()
    return aggregate(values, lambda bound: _chain(steps[0](bound), steps[1:]))


def _parameters(v: Bound) -> pl.Expr:
    fitted = pl.when(v["lower_cap"].is_not_null())
    alphas = (fitted.then(v["alphas"].struct.field(name)) for name in Parameters._fields[2:])
    return pack(Parameters(v["lower_cap"], v["upper_cap"], *alphas)._asdict()).first()
