"""The report's figures, from plain arrays and tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from jax_ratab.tasks import Validation
from jax_ratab.training import Record
from polars_aepc.display import figure, reports

_TALL = 420
_MOST_CLASSES, _MOST_NUMBERED = 30, 15
_BLUES = [[0, "#f6f8fc"], [1, reports.BLUE]]
_HIDDEN = {"showticklabels": False, "showgrid": False}


def score(validation: Validation, guess: str) -> go.Figure:
    """The model's score, and that of a constant `guess`."""
    values = [validation.score, validation.baseline]
    bar = go.Bar(
        x=values,
        marker_color=[reports.BLUE, reports.GREY],
        text=[score_text(validation, value) for value in values],
        hoverinfo="skip",
    )
    better = "higher" if validation.metric in ("accuracy", "ROC AUC") else "lower"
    ticks = ".0%" if validation.metric == "accuracy" else None
    axis = {"title": f"{validation.metric} ({better} is better)", "tickformat": ticks}
    return reports.ranking(["this model", guess], [bar], xaxis=axis, margin_t=4).update_layout(
        height=130
    )


def score_text(validation: Validation, value: float) -> str:
    """A score in its metric's unit."""
    return f"{value:.1%}" if validation.metric == "accuracy" else figure(value, 4)


def losses(history: Sequence[Record], names: Mapping[str, str]) -> go.Figure:
    """A curve over the steps for each of these metrics."""
    curves = [
        go.Scatter(
            x=[record["step"] for record in records],
            y=[record[key] for record in records],
            name=name,
            mode="lines+markers" if len(records) < 30 else "lines",
            hovertemplate="step %{x:,}: %{y:.4g}",
        )
        for key, name in names.items()
        if (records := [record for record in history if key in record])
    ]
    plot = reports.new_figure(curves, xaxis_title="step", yaxis_title="loss", showlegend=True)
    if validated := [record for record in history if "validation" in record]:
        best = min(validated, key=lambda record: record["validation"])
        _point_at(plot, best["step"], best["validation"], "kept")
    return plot


def geometry(history: Sequence[Record]) -> go.Figure:
    """The path of pre-training, coloured by step."""
    x, y, steps = ([r[key] for r in history] for key in ("uniformity", "alignment", "step"))
    path = go.Scatter(
        x=x,
        y=y,
        mode="lines+markers",
        line={"color": reports.GREY, "width": 1},
        marker={"color": steps, "colorscale": [[0, "#c5d6f2"], [1, reports.BLUE]], "size": 7},
        hovertemplate="step %{marker.color}<extra></extra>",
    )
    plot = reports.new_figure([path], xaxis_title="uniformity", yaxis_title="alignment")
    for i in {0, len(history) - 1}:
        _point_at(plot, x[i], y[i], f"epoch {history[i]['epoch']:.0f}" if i else "start")
    return plot


def embeddings(points: np.ndarray, labels: np.ndarray | None, classes: Sequence[Any]) -> go.Figure:
    """Points coloured by their class's code, or by their value if there are no classes."""

    def dots(rows: Any, name: str | None, **marker: Any) -> go.Scatter:
        x, y = points[rows].round(2).T.tolist()
        marker = {"size": 6, "opacity": 0.8, **marker}
        return go.Scatter(x=x, y=y, name=name, mode="markers", marker=marker, hoverinfo="name")

    if labels is None:
        traces = [dots(..., "", color=reports.BLUE)]
    elif not classes:
        low, high = np.nanquantile(labels, [0.02, 0.98])
        scale = {"colorscale": "Viridis", "cmin": low, "cmax": high, "colorbar": {"thickness": 10}}
        traces = [dots(..., "", color=labels.tolist(), **scale)]
    else:
        shown = _commonest(labels, len(reports.PALETTE))
        rest = ~np.isin(labels, shown)
        traces = [dots(labels == code, reports.label(classes[code])) for code in shown]
        traces += [dots(rest, "others", color=reports.GREY)] if rest.any() else []
    return reports.new_figure(traces, _TALL, xaxis=_HIDDEN, yaxis=_HIDDEN)


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: Sequence[Any]) -> go.Figure:
    """Rows by actual and predicted class, shaded by their share of the actual one."""
    shown = _commonest(np.concatenate([truth, predicted]), _MOST_CLASSES)
    places = np.full(len(classes), len(shown))
    places[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1,) * 2, int)
    np.add.at(counts, (places[truth], places[predicted]), 1)
    names = [classes[code] for code in shown]
    if counts[-1].any() or counts[:, -1].any():
        names.append("others")
    counts = counts[: len(names), : len(names)]
    grid = go.Heatmap(
        z=(counts / counts.sum(axis=1, keepdims=True).clip(1)).round(4).tolist(),
        text=counts.tolist(),
        texttemplate="%{text:,}" if len(names) <= _MOST_NUMBERED else None,
        hovertemplate="%{text:,} rows, %{z:.1%} of the actual class<extra></extra>",
        showscale=False,
        zmax=1,
    )
    return _matrix(grid, (names, "predicted"), (names, "actual"))


def against_actual(truth: np.ndarray, predicted: np.ndarray) -> go.Figure:
    """Each row's prediction over its actual value."""
    ends = [float(np.nanmin([truth, predicted])), float(np.nanmax([truth, predicted]))]
    dots = go.Scatter(
        x=truth.tolist(),
        y=predicted.tolist(),
        mode="markers",
        marker={"size": 5, "opacity": 0.45},
        hovertemplate="actual %{x:.5g}, predicted %{y:.5g}<extra></extra>",
    )
    line = {"color": reports.INK, "width": 1, "dash": "dash"}
    ideal = go.Scatter(x=ends, y=ends, mode="lines", line=line, hoverinfo="skip")
    return reports.new_figure(
        [dots, ideal], _TALL, xaxis_title="actual", yaxis_title="predicted", showlegend=False
    )


def importance(columns: pl.DataFrame, loss: str) -> go.Figure:
    """A bar for each column, with its deviation over the shuffles."""
    error = {"array": columns["spread"].to_list(), "color": reports.INK, "thickness": 1, "width": 2}
    bar = go.Bar(
        x=columns["increase"].to_list(), error_x=error, hovertemplate="%{x:+.1%}<extra></extra>"
    )
    axis = {"title": f"rise in {loss} when the column is shuffled", "tickformat": "~%"}
    return reports.ranking(columns["column"].to_list(), [bar], xaxis=axis, margin_t=4)


def feature_graph(edges: pl.DataFrame) -> go.Figure:
    """The mean of the graphs as a matrix, for the columns that are attended to most."""
    weights = edges.group_by("from", "to").agg(pl.col("weight").sum())
    # In the last block only the readout attends, so the others are in one graph fewer.
    weights = weights.with_columns(pl.col("weight") / pl.col("weight").sum().over("to"))
    totals = weights.group_by("from").agg(pl.col("weight").sum()).drop_nulls()
    names = totals.sort("weight", "from", descending=True)["from"].head(_MOST_CLASSES).to_list()
    found = {(source, to): weight for source, to, weight in weights.iter_rows()}
    grid = go.Heatmap(
        z=[[round(found.get((source, to), 0), 4) for source in names] for to in [None, *names]],
        hovertemplate="%{z:.1%} of the attention<extra></extra>",
        colorbar={"thickness": 10, "tickformat": ".0%"},
    )
    plot = _matrix(grid, (names, "attends to"), (["(the prediction)", *names], "column"))
    return plot.update_layout(height=max(_TALL, 160 + 20 * len(names)))


def _point_at(plot: go.Figure, x: float, y: float, text: str) -> None:
    plot.add_annotation(x=x, y=y, text=text, ax=0, ay=-40, arrowwidth=1, bgcolor="white")


def _commonest(codes: np.ndarray, most: int) -> np.ndarray:
    present, counts = np.unique(codes, return_counts=True)
    return np.sort(present[np.argsort(-counts, kind="stable")[:most]])


def _matrix(grid: go.Heatmap, x: tuple[list[Any], str], y: tuple[list[Any], str]) -> go.Figure:
    grid.update(colorscale=_BLUES, zmin=0, xgap=2, ygap=2)
    across = reports.named_axis(x[0], title=x[1])
    down = reports.named_axis(y[0], title=y[1], autorange="reversed")
    return reports.new_figure([grid], _TALL, xaxis=across, yaxis=down, margin_t=8)
