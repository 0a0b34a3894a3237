"""The report's figures and tables, for a notebook or for its page."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import polars as pl

from polars_aepc.display.reports import render_page
from polars_aepc.expressions import frame_transform
from polars_aepc.method import Settings, holds_classes
from polars_aepc.model import Model
from polars_aepc.namespaces import FrameNamespace
from polars_aepc.report import measures, plots
from polars_aepc.tables import ColumnError, check_row_count, require
from polars_aepc.tables.files import write_text

_COLUMNS_DRAWN, _COLUMNS_RANKED = 100, 30


class Report:
    """What a model does to some rows. Its figures are Plotly's, and show in a notebook.

    Counts and extremes are exact, from one streaming pass. Beyond 200,000 rows, histograms and
    correlations use a uniform sample, from a second.

    Attributes:
        changes: A row for each column: its extremes before and after, the rows changed, and how far
            they `moved`, as the root of the mean squared change over the column's deviation. The
            column that moved most is first.

    >>> frame = pl.DataFrame({"x": [*range(100), 1000], "y": [0] * 100 + [1]})
    >>> report = Report(frame.aepc.fit("y"), frame)
    >>> report.changes.select("column", "upper_changed", pl.col("max_after").round()).row(0)
    ('x', 1, 773.0)
    >>> [curve.name for curve in report.transfer("x").data]
    ['unchanged', 'hard clip', 'AEPC']
    """

    def __init__(self, model: Model, frame: pl.DataFrame | pl.LazyFrame) -> None:
        rows, self._model = frame.lazy(), model
        self.changes = measures.changes(model, rows)
        self._n_rows = self.changes["rows"][0] if model.columns else 0
        check_row_count(self._n_rows, "The table")
        self._target = model.target if model.target in rows.collect_schema() else None
        names = [*model.columns, *model.by, *([] if self._target is None else [self._target])]
        self._before = measures.sample(rows, list(dict.fromkeys(names)))
        self._after = frame_transform.transform(self._before, model)
        fitted = {row["column"]: row for row in model.overall.summary().to_dicts()}
        self._columns = {r["column"]: fitted[r["column"]] | r for r in self.changes.to_dicts()}

    def overview(self) -> go.Figure:
        """The share of rows changed, in the thirty columns that moved most."""
        return plots.overview(self.changes.head(_COLUMNS_RANKED))

    def distribution(self, column: str) -> go.Figure:
        """The histogram before and after, with the caps marked."""
        own = self._drawable(column)
        before, after = (
            rows.select(measures.finite(column)).to_series().to_numpy()
            for rows in (self._before, self._after)
        )
        return plots.distribution(own, before, after)

    def transfer(self, column: str) -> go.Figure:
        """What each value becomes, beside a hard clip. With groups, by the model of all rows."""
        return plots.transfer(self._drawable(column))

    def alphas(self, column: str) -> go.Figure:
        """How the three scores make up each side's α."""
        return plots.alphas(self._drawable(column), self._model.settings)

    def correlations(self, column: str) -> pl.DataFrame:
        """Pearson's and Spearman's with the target: raw, clipped at 1% and 99%, and after AEPC.

        With more than two classes they are the correlation ratios of the values and of their ranks.
        """
        self._drawable(column)
        if self._target is None:
            raise ColumnError("Correlations need a target, in both the model and the rows.")
        versions = {"raw": self._before, "quantile clip": self._clipped, "AEPC": self._after}
        target = self._before[self._target]
        return pl.DataFrame(
            [
                (name, *measures.correlations(rows[column], target))
                for name, rows in versions.items()
            ],
            {"version": pl.String, "pearson": pl.Float64, "spearman": pl.Float64},
            orient="row",
        )

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        title: str = "AEPC report",
        left_out: Mapping[str, str] | None = None,
    ) -> None:
        """Write one HTML file that opens offline. `left_out` is `model.skipped` by default."""
        drawn = [name for name, column in self._columns.items() if _has_values(column)]
        target = pl.Series() if self._target is None else self._before[self._target]
        has_classes = holds_classes(target.name, target.dtype)
        page = render_page(
            "polars_aepc.report",
            "aepc.html",
            title=title,
            report=self,
            model=self._model,
            columns=self._columns,
            drawn=drawn[:_COLUMNS_DRAWN],
            n_rows=self._n_rows,
            n_sampled=self._before.height,
            target=self._target,
            classes=sorted(set(map(str, target.drop_nulls()))) if has_classes else [],
            left_out=self._model.skipped if left_out is None else left_out,
        )
        write_text(Path(path), page)

    @cached_property
    def _clipped(self) -> pl.DataFrame:
        rows, model = FrameNamespace(self._before), self._model
        baseline = Settings.quantile_clip(sides=model.settings.sides)
        return rows.transform(
            rows.fit(columns=model.columns, by=model.by, settings=baseline, progress=False)
        )

    def _drawable(self, name: str) -> Mapping[str, Any]:
        require([name], self._columns, "the model")
        if not _has_values(self._columns[name]):
            raise ColumnError(f"Column {name!r} has no finite value to draw.")
        return self._columns[name]


def _has_values(column: Mapping[str, Any]) -> bool:
    return column["min"] is not None and column["lower_cap"] is not None
