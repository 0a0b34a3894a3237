"""The report's curves, which judge probabilities and intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from sklearn.metrics import precision_recall_curve, roc_curve

from jax_ratab.inspection.metrics import ClassOutcomes, NumberOutcomes
from polars_aepc.display import reports

_HEIGHT = 340
_MOST_POINTS = 300
_LEAST_ROWS_IN_A_BIN, _MOST_BINS = 30, 10
_COVERAGES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)

_Curve = Callable[[np.ndarray, np.ndarray, np.ndarray], Sequence[np.ndarray]]
"""From whether each row has a class, its probability and its weight, to x, y and any thresholds."""


def roc(outcomes: ClassOutcomes, classes: Sequence[Any]) -> go.Figure:
    """The true positive rate over the false positive rate."""

    def curve(truth: np.ndarray, chance: np.ndarray, weight: np.ndarray) -> Sequence[np.ndarray]:
        x, y, thresholds = roc_curve(truth, chance, sample_weight=weight)
        return x, y, thresholds.clip(0, 1)

    lines = _by_class(outcomes, classes, curve)
    return _figure(lines, "false positive rate", "true positive rate", diagonal=(0, 1))


def precision_recall(outcomes: ClassOutcomes, classes: Sequence[Any]) -> go.Figure:
    """Precision over recall."""

    def curve(truth: np.ndarray, chance: np.ndarray, weight: np.ndarray) -> Sequence[np.ndarray]:
        precision, recall, thresholds = precision_recall_curve(truth, chance, sample_weight=weight)
        return recall[:-1], precision[:-1], thresholds

    plot = _figure(_by_class(outcomes, classes, curve), "recall", "precision")
    return plot.update_layout(yaxis_range=[0, 1.02])


def calibration(outcomes: ClassOutcomes, classes: Sequence[Any]) -> go.Figure:
    """A class's share of the rows over their mean probability, in bins of equally many rows."""

    def curve(truth: np.ndarray, chance: np.ndarray, weight: np.ndarray) -> Sequence[np.ndarray]:
        n_bins = int(np.clip(len(truth) // _LEAST_ROWS_IN_A_BIN, 1, _MOST_BINS))
        bins = [own for own in np.array_split(chance.argsort(), n_bins) if weight[own].any()]
        return [
            np.array([np.average(values[own], weights=weight[own]) for own in bins])
            for values in (chance, truth)
        ]

    lines = _by_class(outcomes, classes, curve)
    highest = max((max(*line.x, *line.y) for line in lines), default=1)
    return _figure(lines, "predicted probability", "observed share", diagonal=(0, highest))


def coverage(outcomes: NumberOutcomes) -> go.Figure:
    """The share of the labels within the intervals, over the coverage that was asked for."""
    line = _line("", np.array(_COVERAGES), np.array(list(map(outcomes.coverage, _COVERAGES))))
    return _figure([line], "coverage asked for", "labels covered", diagonal=(min(_COVERAGES), 1))


def _by_class(outcomes: ClassOutcomes, classes: Sequence[Any], curve: _Curve) -> list[go.Scatter]:
    """A line for the positive class, or for each of the commonest."""
    shares = outcomes.shares
    shown = sorted(outcomes.judged, key=lambda code: -shares[code])[: len(reports.PALETTE)]
    return [
        _line(
            reports.label(classes[code]),
            *curve(outcomes.truth == code, outcomes.probabilities[:, code], outcomes.weight),
        )
        for code in sorted(shown)
    ]


def _line(
    name: str, x: np.ndarray, y: np.ndarray, thresholds: np.ndarray | None = None
) -> go.Scatter:
    kept = np.arange(len(x))
    if len(x) > _MOST_POINTS:
        # Points are kept evenly along the curve, so that the steep end of a rare class has some.
        lengths = np.r_[0, np.hypot(np.diff(x), np.diff(y)).cumsum()]
        kept = np.unique(lengths.searchsorted(np.linspace(0, lengths[-1], _MOST_POINTS)))
    where = "" if thresholds is None else " at a threshold of %{customdata:.3g}"
    return go.Scatter(
        x=x[kept].round(5).tolist(),
        y=y[kept].round(5).tolist(),
        customdata=None if thresholds is None else thresholds[kept].round(5).tolist(),
        name=name,
        mode="lines+markers" if thresholds is None else "lines",
        hovertemplate=f"%{{x:.1%}}, %{{y:.1%}}{where}",
        showlegend=bool(name),
    )


def _figure(
    lines: list[go.Scatter], x: str, y: str, diagonal: tuple[float, float] | None = None
) -> go.Figure:
    """The lines, and any dashed `diagonal` between two ends."""
    dashed = {"line": {"color": reports.GREY, "width": 1, "dash": "dash"}, "hoverinfo": "skip"}
    guide = [go.Scatter(x=diagonal, y=diagonal, mode="lines", showlegend=False, **dashed)]
    axes = {"xaxis": {"title": x, "tickformat": "~%"}, "yaxis": {"title": y, "tickformat": "~%"}}
    return reports.new_figure(lines + guide * bool(diagonal), _HEIGHT, **axes)
