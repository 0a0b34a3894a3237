"""The AEPC fit as one native aggregation."""

from collections.abc import Callable, Sequence

import polars as pl

from polars_aepc.expressions.transform import transform_with
from polars_aepc.method import (
    SIDES,
    Bound,
    Parameters,
    Settings,
    aggregate,
    formulas,
    least_squares,
    pack,
    target,
)
from polars_aepc.tables import ParameterError, as_float64, by_name

_Labelled = tuple[pl.Expr, target.TargetStatistics] | None


def fit(columns: pl.Expr, y: str | pl.Expr | None, settings: Settings) -> pl.Expr:
    """A struct of `Parameters` for each column."""

    def unfitted(x: pl.Expr) -> pl.Expr:
        # Derived from the column so that it is an aggregation, with one value for each group.
        nothing = pl.when(x.len() < 0).then(0.0)
        return pack(dict.fromkeys(Parameters._fields, nothing))

    return _for_each(columns, y, settings, lambda x, dtype, fitted: fitted, unfitted)


def fit_transform(columns: pl.Expr, y: str | pl.Expr | None, settings: Settings) -> pl.Expr:
    """Each column softened with its own fit."""
    return _for_each(columns, y, settings, transform_with, lambda x: x)


def _for_each(
    columns: pl.Expr,
    y: str | pl.Expr | None,
    settings: Settings,
    on_fitted: Callable[[pl.Expr, pl.DataType, pl.Expr], pl.Expr],
    on_target: Callable[[pl.Expr], pl.Expr],
) -> pl.Expr:
    """Fit each column once a selector has expanded, when its name and dtype are known."""

    def plan(inputs: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        x, dtype = inputs[0]
        name = x.meta.output_name()
        labelled = None
        if y is not None:
            labels, labels_dtype = inputs[1]
            if labels.meta.output_name() == name:
                return on_target(x).alias(name)
            labelled = labels, target.for_dtype(labels.meta.output_name(), labels_dtype)
        rule = _by_score if settings.alpha_rule == "score" else _by_least_squares
        return on_fitted(x, dtype, rule(as_float64(x, dtype), labelled, settings)).alias(name)

    if y is None:
        settings.check_without_target()
    targets = [] if y is None else [by_name(y) if isinstance(y, str) else y]
    return pl.pipe_with_dtype([columns, *targets], plan)


def _by_least_squares(x: pl.Expr, labelled: _Labelled, settings: Settings) -> pl.Expr:
    assert labelled is not None
    y, kind = labelled
    if kind.has_classes:
        raise ParameterError(
            f"The target {y.meta.output_name()!r} holds classes, and an expression fits "
            "least-squares alphas to numbers only. Use frame.aepc.fit, or cast two classes to 0/1."
        )
    caps = aggregate(
        _quantiles(x, settings),
        lambda quantiles: pack({f"{side}_cap": _cap(side, quantiles, settings) for side in SIDES}),
    )
    steps = [_covariances, _inputs, *least_squares.steps(settings)]

    def with_alphas(rows: Bound) -> pl.Expr:
        low, high = (rows["caps"].first().struct.field(name) for name in Parameters._fields[:2])
        alphas = _chain(_parts(rows["x"], rows["y"], low, high), steps)
        return aggregate({"lower_cap": low, "upper_cap": high, "alphas": alphas}, _with_caps)

    return aggregate({"x": x, "y": kind.labels(y), "caps": caps}, with_alphas)


def _by_score(x: pl.Expr, labelled: _Labelled, settings: Settings) -> pl.Expr:
    """The published rule. `aggregate` is slow, so it gets only totals and the outer rows."""
    quantiles = _quantiles(x, settings)
    totals, columns, kind = {"rows": x.is_finite().sum(), **quantiles}, {"x": x}, None
    if labelled:
        y, kind = labelled
        y = columns["y"] = kind.labels(y)
        totals["y"] = kind.totals(y.filter(x.is_finite() & kind.is_labelled(y)))
    low, high = settings.lower_quantiles[1], settings.upper_quantiles[0]
    outer = ~x.is_between(quantiles[str(low)], quantiles[str(high)])
    totals["outer"] = pack(columns).filter(outer).implode()
    return aggregate(
        totals,
        lambda bound: aggregate(
            _statistics(bound, kind, settings), lambda s: _parameters(s, settings)
        ),
    )


def _quantiles(x: pl.Expr, settings: Settings) -> Bound:
    finite = x.filter(x.is_finite())
    return {str(q): finite.quantile(q, "linear") for q in formulas.quantile_levels(settings)}


def _cap(side: str, quantiles: Bound, settings: Settings) -> pl.Expr:
    at = {level: quantiles[str(level)] for level in formulas.quantile_levels(settings)}
    near, far = (at[level] for level in settings.near_and_far_quartiles(side))
    cap: pl.Expr = formulas.cap(side, formulas.fence(near, far, settings), at, settings)
    return cap.first()


def _statistics(totals: Bound, kind: target.TargetStatistics | None, settings: Settings) -> Bound:
    """Everything that the alphas depend on, one value each."""
    outer = totals["outer"].explode(empty_as_null=False).struct
    x = outer.field("x")
    statistics = {"rows": totals["rows"].first(), **(kind.overall(totals["y"]) if kind else {})}
    for side in SIDES:
        cap = _cap(side, totals, settings)
        in_tail = x.is_finite() & (x < cap if side == "lower" else x > cap)
        excess = (x.filter(in_tail) - cap).abs()
        statistics |= {
            f"{side}_cap": cap,
            f"{side}_count": excess.len(),
            f"{side}_median": excess.median(),
            f"{side}_max": excess.max(),
        }
        if kind:
            y = outer.field("y")
            tail_labels = y.filter(in_tail & kind.is_labelled(y))
            statistics |= {
                f"{side}_labels": tail_labels.len(),
                f"{side}_shift": kind.shift(totals["y"], tail_labels),
            }
    return statistics


def _parameters(s: Bound, settings: Settings) -> pl.Expr:
    def alpha(side: str) -> pl.Expr:
        value = formulas.alpha(formulas.scores(s, side, settings), settings)
        return pl.when(s["rows"] > 0).then(value)

    parameters = Parameters(s["lower_cap"], s["upper_cap"], alpha("lower"), alpha("upper"))
    return pack(parameters._asdict()).first()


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


def _with_caps(v: Bound) -> pl.Expr:
    fitted = pl.when(v["lower_cap"].is_not_null())
    alphas = (fitted.then(v["alphas"].struct.field(name)) for name in Parameters._fields[2:])
    return pack(Parameters(v["lower_cap"], v["upper_cap"], *alphas)._asdict()).first()
