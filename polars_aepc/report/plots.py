"""The figures of one column, from its row of a model's summary and of the changes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from polars_aepc.display import figure
from polars_aepc.display.reports import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, new_figure, ranking
from polars_aepc.method import SIDES, Parameters, Settings, formulas

Column = Mapping[str, Any]

_BINS = 60
# Plots end this far beyond the caps, or one wild value would put all others in a single bar.
_MOST_CAP_DISTANCES = 10


def window(column: Column) -> tuple[float, float]:
    """The range of values that is drawn."""
    low, high = column["min"], column["max"]
    lower, upper = max(column["lower_cap"], low), min(column["upper_cap"], high)
    if (reach := _MOST_CAP_DISTANCES * (upper - lower)) > 0:
        low, high = max(low, lower - reach), min(high, upper + reach)
    return (low, high) if low < high else (low - 1 - abs(low) / 100, high + 1 + abs(high) / 100)


def distribution(column: Column, before: np.ndarray, after: np.ndarray) -> go.Figure:
    """Two histograms, with a logarithmic count so that single rows show."""
    low, high = window(column)
    edges = np.linspace(low, high, _BINS + 1)
    shared = {
        "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
        "hovertemplate": "%{y:,} rows near %{x:.4g}",
    }
    counts = [np.histogram(x.clip(low, high), edges)[0].tolist() for x in (before, after)]
    step = (high - low) / _BINS
    plot = new_figure(
        [
            go.Bar(y=counts[0], name="before", marker_color=GREY, width=step, **shared),
            go.Bar(y=counts[1], name="after", marker_color=BLUE, width=step / 2, **shared),
        ],
        barmode="overlay",
        xaxis_title=_axis_title(column),
        yaxis={
            "type": "log",
            "title": "rows",
            "dtick": 1,
            "range": [-0.3, math.log10(max(*counts[0], *counts[1], 1)) + 0.5],
        },
    )
    return _with_caps(plot, column)


def transfer(column: Column) -> go.Figure:
    """The map from a value to its softened one, beside the hard clip at the same caps."""
    low, high = window(column)
    caps = [column[f"{side}_cap"] for side in SIDES]
    x = sorted({low, high, *(cap for cap in caps if low < cap < high)})
    own = Parameters(*(pl.lit(column[field], pl.Float64) for field in Parameters._fields))
    softened = pl.select(formulas.soften(pl.lit(pl.Series(x, dtype=pl.Float64)), own)).to_series()
    curves = [
        ("unchanged", x, {"color": GREY, "dash": "dot", "width": 1.5}),
        ("hard clip", np.clip(x, *caps).tolist(), {"color": ORANGE, "width": 2}),
        ("AEPC", softened.to_list(), {"color": BLUE, "width": 2.5}),
    ]
    return new_figure(
        [go.Scatter(x=x, y=y, name=name, line=line, mode="lines") for name, y, line in curves],
        xaxis_title="value",
        yaxis_title="becomes",
    )


def alphas(column: Column, settings: Settings) -> go.Figure:
    """Each side's α as a sum: the least α, and what each weighted score adds to it."""
    sides = [side for side in SIDES if math.isfinite(column[f"{side}_cap"])]
    totals = [column[f"{side}_alpha"] for side in sides]
    parts = {"minimum": (GREY, [settings.alpha_min] * len(sides))}
    if settings.alpha_rule == "least_squares":
        parts["least squares"] = BLUE, [total - settings.alpha_min for total in totals]
    else:
        scores = {"tail": ("frequency", BLUE), "target": ("target", GREEN)}
        scores |= {"continuity": ("continuity", PURPLE)}
        used = [score for score in scores if column[f"{sides[0]}_{score}_score"] is not None]
        weights = {score: getattr(settings, f"{score}_weight") for score in used}
        scale = (settings.alpha_max - settings.alpha_min) / sum(weights.values())
        for score, weight in weights.items():
            name, colour = scores[score]
            parts[name] = colour, [scale * weight * column[f"{s}_{score}_score"] for s in sides]
    bars = [
        go.Bar(x=x, name=name, marker_color=colour, hovertemplate="%{x:.3f}", width=0.6)
        for name, (colour, x) in parts.items()
    ]
    plot = ranking(sides, bars, xaxis={"range": [0, 1.12], "title": "share of the excess kept"})
    for y, total in enumerate(totals):
        plot.add_annotation(x=total, y=y, text=f" {total:.2f}", xanchor="left", showarrow=False)
    return plot.update_layout(height=165)


def overview(changes: pl.DataFrame) -> go.Figure:
    """The share of each column's rows that changed, on each side."""
    bars = [
        go.Bar(
            x=(changes[f"{side}_changed"] / changes["rows"]).to_list(),
            name=f"{side} tail",
            marker_color=colour,
            hovertemplate="%{x:.2%}",
        )
        for side, colour in zip(SIDES, (GREEN, BLUE), strict=True)
    ]
    axis = {"tickformat": ".1%", "title": "share of rows changed", "rangemode": "nonnegative"}
    return ranking(changes["column"].to_list(), bars, xaxis=axis)


def _axis_title(column: Column) -> str:
    low, high = window(column)
    beyond = [figure(column[end]) for end in ("min", "max") if not low <= column[end] <= high]
    return f"value (the end bar holds all as far as {' and '.join(beyond)})" if beyond else "value"


def _with_caps(plot: go.Figure, column: Column) -> go.Figure:
    low, high = window(column)
    caps = {cap for side in SIDES if low <= (cap := column[f"{side}_cap"]) <= high}
    line = {"color": INK, "width": 1, "dash": "dash"}
    plot.add_scatter(x=[None], y=[None], mode="lines", line=line, name="caps")
    shape = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": line}
    return plot.update_layout(shapes=[{**shape, "x0": cap, "x1": cap} for cap in caps])
