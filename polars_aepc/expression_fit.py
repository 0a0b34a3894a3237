"""The AEPC fit as one native aggregation."""

from collections.abc import Callable

import polars as pl

from polars_aepc import formulas, target
from polars_aepc.binding import Bound, aggregate, pack
from polars_aepc.columns import as_float64, by_name
from polars_aepc.formulas import SIDES, Parameters
from polars_aepc.settings import Settings
from polars_aepc.transform import transform_with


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
        return on_fitted(x, dtype, _fit(as_float64(x, dtype), labelled, settings)).alias(name)

    if y is None:
        settings.check_without_target()
    targets = [] if y is None else [by_name(y) if isinstance(y, str) else y]
    return pl.pipe_with_dtype([columns, *targets], plan)


def _fit(x: pl.Expr, labelled: tuple[pl.Expr, target.Target] | None, settings: Settings) -> pl.Expr:
    finite = pl.when(x.is_finite())
    rows = {"x": finite.then(x), "caps": _caps(finite.then(x), settings)}
    kind = None
    if labelled:
        y, kind = labelled
        rows["y"] = kind.labels(finite.then(y))
    return aggregate(
        rows,
        lambda bound: aggregate(_statistics(bound, kind), lambda s: _parameters(s, settings)),
    )


def _caps(x: pl.Expr, settings: Settings) -> pl.Expr:
    levels = {str(level): level for level in formulas.quantile_levels(settings)}

    def place(quantiles: Bound) -> pl.Expr:
        at = {q: quantiles[name] for name, q in levels.items()}
        caps = {}
        for side in SIDES:
            near, far = (at[q] for q in settings.near_and_far_quartiles(side))
            caps[side] = formulas.cap(side, formulas.fence(near, far, settings), at, settings)
        return pack(caps).first()

    return aggregate({name: x.quantile(q, "linear") for name, q in levels.items()}, place)


def _statistics(rows: Bound, kind: target.Target | None) -> Bound:
    """Everything that the alphas depend on, one value each."""
    x = rows["x"]
    statistics = {"rows": x.count()}
    if kind:
        statistics |= {"labels": rows["y"].count(), "spread": kind.spread(rows["y"])}
    for side in SIDES:
        cap = rows["caps"].first().struct.field(side)
        in_tail = x < cap if side == "lower" else x > cap
        excess = (x.filter(in_tail) - cap).abs()
        statistics |= {
            f"{side}_cap": cap,
            f"{side}_count": excess.len(),
            f"{side}_median": excess.median(),
            f"{side}_max": excess.max(),
        }
        if kind:
            tail_labels = rows["y"].filter(in_tail)
            statistics |= {
                f"{side}_labels": tail_labels.count(),
                f"{side}_shift": kind.shift(rows["y"], tail_labels),
            }
    return statistics


def _parameters(s: Bound, settings: Settings) -> pl.Expr:
    def alpha(side: str) -> pl.Expr:
        value = formulas.alpha(formulas.scores(s, side, settings), settings)
        return pl.when(s["rows"] > 0).then(value)

    parameters = Parameters(s["lower_cap"], s["upper_cap"], alpha("lower"), alpha("upper"))
    return pack(parameters._asdict()).first()
