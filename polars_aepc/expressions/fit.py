"""The AEPC fit as one native aggregation."""

from collections.abc import Callable
from functools import cache, partial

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
        return on_fitted(x, dtype, rule(as_float64(x, dtype), labelled, settings)).alias(name)

    if y is None:
        settings.check_without_target()
    targets = [] if y is None else [by_name(y) if isinstance(y, str) else y]
    return pl.pipe_with_dtype([columns, *targets], plan)


def _by_score(x: pl.Expr, labelled: _Labelled, settings: Settings) -> pl.Expr:
    """The published rule. All but the totals is worked out from the few outer rows."""
    y, kind = labelled or (None, None)
    totals = _totals(x, y, settings)
    if y is not None and kind:
        totals["y"] = y.filter(x.is_finite() & kind.is_labelled(y)).implode()
    return let_scalars(totals, _parameters_by_score(kind, settings))


def _totals(x: pl.Expr, y: pl.Expr | None, settings: Settings) -> dict[str, pl.Expr]:
    """What takes a pass over the column: four quantiles, and the rows beyond the outer two.

    Those rows hold both tails, and the other quantiles that the caps are made of.
    """
    finite = x.filter(x.is_finite())
    low = finite.quantile(settings.lower_quantiles[1], "higher")
    high = finite.quantile(settings.upper_quantiles[0], "lower")
    rows = pack({"x": x} if y is None else {"x": x, "y": y})
    return {
        "rows": x.is_finite().sum().cast(pl.Int64),
        **{f"quartile {level}": finite.quantile(level, "linear") for level in settings.quartiles},
        "lower_limit": low,
        "upper_limit": high,
        "outer": rows.filter(~x.is_between(low, high)).implode(),
    }


def _caps(settings: Settings) -> list[Named]:
    """Steps from the totals to the caps. They also sort the `outer` rows, and list their `x`."""
    f, each = pl.field, pl.element()
    x = each.struct.field("x")

    def value(side: str, rank: pl.Expr) -> pl.Expr:
        """The ranks that are not among the outer rows hold ties with the limit."""
        index = rank.cast(pl.Int64) - (0 if side == "lower" else f("rows"))
        further_out = pl.min_horizontal if side == "lower" else pl.max_horizontal
        return further_out(f("x").list.get(index, null_on_oob=True), f(f"{side}_limit"))

    neighbours: dict[str, pl.Expr] = {}
    caps = {}
    for side in SIDES:
        quantiles = {}
        for level in settings.cap_quantiles(side):
            position, names = (
                (f("rows") - 1) * float(level),
                [f"{side} {level} {i}" for i in (0, 1)],
            )
            ranks = position.floor(), position.ceil()
            neighbours |= {name: value(side, rank) for name, rank in zip(names, ranks, strict=True)}
            quantiles[level] = formulas.interpolate(f(names[0]), f(names[1]), position)
        near, far = (f(f"quartile {level}") for level in settings.near_and_far_quartiles(side))
        fence = formulas.fence(near, far, settings)
        caps[f"{side}_cap"] = formulas.cap(side, fence, quantiles, settings)
    return [
        {"outer": f("outer").list.filter(x.is_finite()).list.eval(each.sort_by(x))},
        {"x": f("outer").list.eval(x)},
        neighbours,
        caps,
    ]


@cache
def _parameters_by_score(kind: TargetStatistics | None, settings: Settings) -> pl.Expr:
    """From a struct of the totals to the parameters. It is the same for every column."""
    f, each = pl.field, pl.element()
    tails: dict[str, pl.Expr] = {}
    excesses, labels, shifts = {}, {}, {}
    for side in SIDES:
        excess = f(f"{side}_excess")
        distance = f("lower_cap") - f("x") if side == "lower" else f("x") - f("upper_cap")
        excesses[f"{side}_excess"] = distance.list.filter(each > 0)
        tails |= {
            f"{side}_count": excess.list.len(),
            f"{side}_median": excess.list.median(),
            f"{side}_max": excess.list.max(),
        }
        if kind:
            y, count = f("outer").list.eval(each.struct.field("y")), excess.list.len()
            own = y.list.head(count) if side == "lower" else y.list.tail(count)
            labels[f"{side}_y"] = own.list.filter(kind.is_labelled(each))
            shifts[f"{side}_labels"] = f(f"{side}_y").list.len()
            shifts[f"{side}_shift"] = kind.shift(f(f"{side}_y"))
    steps = [*_caps(settings), excesses, tails]
    if kind:
        steps += [{**labels, "labels": f("y").list.len()}, *kind.totals(), shifts]
    statistics = {name: f(name) for step in steps for name in step} | {"rows": f("rows")}
    alphas = {
        f"{side}_alpha": formulas.alpha(formulas.scores(statistics, side, settings), settings)
        for side in SIDES
    }
    return _parameters([*steps, alphas])


def _by_least_squares(x: pl.Expr, labelled: _Labelled, settings: Settings) -> pl.Expr:
    assert labelled is not None
    y, kind = labelled
    caps = let_scalars(_totals(x, None, settings), _only_caps(settings))
    rows = pack({"x": x, "y": y}).filter(x.is_finite() & kind.is_labelled(y)).implode()
    sums = aggregate({"caps": caps, "rows": rows}, lambda v: _matrices(v["caps"], v["rows"], kind))
    return let_scalars({"sums": sums}, _parameters_by_least_squares(settings))


@cache
def _only_caps(settings: Settings) -> pl.Expr:
    return let(pl.element(), _caps(settings), pl.struct(pl.field(f"{s}_cap") for s in SIDES))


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


@cache
def _parameters_by_least_squares(settings: Settings) -> pl.Expr:
    caps, matrices = (pl.field("sums").struct[name].struct for name in ("caps", "matrices"))
    inputs = {f"{side}_cap": caps[f"{side}_cap"] for side in SIDES}
    inputs |= {name: matrices[name[0]].struct[name] for name in least_squares.INPUTS}
    return _parameters([inputs, *least_squares.steps(settings)])


def _parameters(steps: list[Named]) -> pl.Expr:
    """The four parameters that the steps end in, which are null if no value was finite."""
    is_fitted = pl.field("lower_cap").is_not_null()
    fields = (pl.when(is_fitted).then(pl.field(name)).alias(name) for name in Parameters._fields)
    return let(pl.element(), steps, pl.struct(fields))
