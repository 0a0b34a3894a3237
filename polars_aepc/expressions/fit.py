"""The AEPC fit as one native aggregation."""

import sys
from collections.abc import Callable
from functools import lru_cache, partial

import polars as pl

from polars_aepc.expressions.transform import soften, with_struct
from polars_aepc.method import (
    PAIRS,
    SIDES,
    Named,
    Parameters,
    Settings,
    aggregate,
    formulas,
    least_squares,
    let,
    let_scalars,
    once,
    pack,
    target,
)
from polars_aepc.method.target import TargetStatistics
from polars_aepc.tables import as_float64, by_name

_Labelled = tuple[pl.Expr, TargetStatistics] | None


def fit(columns: pl.Expr, y: str | pl.Expr | None, settings: Settings) -> pl.Expr:
    """A struct of `Parameters` for each column."""

    def unfitted(x: pl.Expr) -> pl.Expr:
        # Derived from the column so that it is an aggregation, with one value for each group.
        nothing = pl.when(x.len() < 0).then(0.0)
        return pack(dict.fromkeys(Parameters._fields, nothing))

    return _for_each(columns, y, settings, lambda x, dtype, fitted: fitted, unfitted)


def fit_transform(columns: pl.Expr, y: str | pl.Expr | None, settings: Settings) -> pl.Expr:
    """Each column softened with its own fit."""
    return _for_each(columns, y, settings, partial(with_struct, step=soften), lambda x: x)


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
            kind = target.for_dtype(labels.meta.output_name(), labels_dtype)
            labelled = kind.labels(labels), kind
        rule = _by_score if settings.alpha_rule == "score" else _by_least_squares
        fitted = once(rule(as_float64(x, dtype), labelled, settings))
        return on_fitted(x, dtype, fitted).alias(name)

    if y is None:
        settings.check_without_target()
    targets = [] if y is None else [by_name(y) if isinstance(y, str) else y]
    return pl.pipe_with_dtype([columns, *targets], plan)


def _by_score(x: pl.Expr, labelled: _Labelled, settings: Settings) -> pl.Expr:
    """The published rule. It needs some totals, and the few outer rows, which hold both tails."""
    totals, columns, kind = _quantiles(x, settings), {"x": x}, None
    if labelled:
        y, kind = labelled
        columns["y"] = y
        totals["y"] = kind.totals(y.filter(_is_finite(x) & kind.is_labelled(y)))
    low, high = (
        totals[_name(q)] for q in (settings.lower_quantiles[1], settings.upper_quantiles[0])
    )
    outer = pack(columns).filter(~x.is_between(low, high)).implode()
    totals["outer"] = outer.list.filter(pl.element().struct.field("x").is_finite())
    totals["rows"] = _is_finite(x).sum()
    return let_scalars(totals, _parameters_by_score(kind, settings))


def _is_finite(x: pl.Expr) -> pl.Expr:
    # This is faster than `is_finite`. Polars orders NaN above every number.
    return x.is_between(-sys.float_info.max, sys.float_info.max)


def _name(level: float) -> str:
    """Settings with a level of 1 and of 1.0 are equal, and so share their cached expressions."""
    return str(float(level))


def _quantiles(x: pl.Expr, settings: Settings) -> dict[str, pl.Expr]:
    finite = x.filter(_is_finite(x))
    return {_name(q): finite.quantile(q, "linear") for q in formulas.quantile_levels(settings)}


def _caps(settings: Settings) -> Named:
    """The step from the quantiles to the caps."""
    at, caps = {level: pl.field(_name(level)) for level in formulas.quantile_levels(settings)}, {}
    for side in SIDES:
        near, far = (at[level] for level in settings.near_and_far_quartiles(side))
        caps[f"{side}_cap"] = formulas.cap(side, formulas.fence(near, far, settings), at, settings)
    return caps


@lru_cache
def _parameters_by_score(kind: TargetStatistics | None, settings: Settings) -> pl.Expr:
    """From a struct of the totals to the parameters. It is the same for every column.

    Polars takes far longer to plan a long chain of steps than a short one, so there are few.
    """
    f, each = pl.field, pl.element()
    x, y = (f("outer").list.eval(each.struct.field(name)) for name in "xy")
    # A side's field first lists how far each outer row is beyond its cap, then its tail's labels.
    beyond = {"lower": f("lower_cap") - x, "upper": x - f("upper_cap")}
    statistics, tails = {"rows": f("rows")}, {}
    for side in SIDES:
        tails[f"{side}_excess"] = f(side).list.filter(each > 0)
        excess = f(f"{side}_excess").list
        own = {"count": excess.len(), "median": excess.median(), "max": excess.max()}
        if kind:
            labels = y.list.gather(f(side).list.eval((each > 0).arg_true()))
            tails[side] = labels.list.filter(kind.is_labelled(each))
            own |= {"labels": f(side).list.len(), "shift": kind.shift(f("y"), f(side))}
            statistics |= {name: f("y").struct.field(name) for name in ("labels", "spread")}
        statistics |= {f"{side}_{name}": value for name, value in own.items()}
    alphas = [
        formulas.alpha(formulas.scores(statistics, side, settings), settings) for side in SIDES
    ]
    return _parameters([_caps(settings), beyond, tails], *alphas)


def _by_least_squares(x: pl.Expr, labelled: _Labelled, settings: Settings) -> pl.Expr:
    assert labelled is not None
    y, kind = labelled
    caps = let_scalars(_quantiles(x, settings), let(pl.element(), [], pack(_caps(settings))))
    rows = pack({"x": x, "y": y}).filter(_is_finite(x) & kind.is_labelled(y)).implode()
    sums = aggregate({"caps": caps, "rows": rows}, lambda v: _matrices(v["caps"], v["rows"], kind))
    return let_scalars({"sums": sums}, _parameters_by_least_squares(settings))


def _matrices(caps: pl.Expr, rows: pl.Expr, kind: TargetStatistics) -> pl.Expr:
    """A struct of the `caps`, and of `S` and `A` for a list of the labelled `rows`."""
    low, high = (caps.struct.field(f"{side}_cap").first() for side in SIDES)
    x, y = (rows.explode(empty_as_null=False).struct.field(name) for name in "xy")

    def of_clipped(v: Named) -> pl.Expr:
        # Measuring from the first row keeps the digits of values far from zero, and makes those
        # that never vary exactly 0.
        clipped, excess = v["clipped"], v["x"] - v["clipped"]
        parts = clipped - clipped.first(), excess.clip(upper_bound=0), excess.clip(lower_bound=0)
        return aggregate({**dict(zip("012", parts, strict=True)), "y": v["y"]}, of_parts)

    def of_parts(v: Named) -> pl.Expr:
        parts = [v[name] for name in "012"]
        S = pack({f"S{i}{j}": pl.cov(parts[i], parts[j], ddof=0) for i, j in PAIRS})
        return pack({"S": S, "A": kind.explained(parts, v["y"])})

    matrices = aggregate({"x": x, "clipped": x.clip(low, high), "y": y}, of_clipped)
    return pack({"caps": caps.first(), "matrices": matrices})


@lru_cache
def _parameters_by_least_squares(settings: Settings) -> pl.Expr:
    caps, matrices = (pl.field("sums").struct[name].struct for name in ("caps", "matrices"))
    inputs = {f"{side}_cap": caps[f"{side}_cap"] for side in SIDES}
    inputs |= {name: matrices[name[0]].struct[name] for name in least_squares.INPUTS}
    steps = [inputs, *least_squares.steps(settings)]
    return _parameters(steps, pl.field("lower_alpha"), pl.field("upper_alpha"))


def _parameters(steps: list[Named], *alphas: pl.Expr) -> pl.Expr:
    """The steps' caps and these alphas, which are all null if no value was finite."""
    caps = [pl.field(f"{side}_cap") for side in SIDES]
    found = Parameters(*caps, *(pl.when(caps[0].is_not_null()).then(alpha) for alpha in alphas))
    return let(pl.element(), steps, pack(found._asdict()))
