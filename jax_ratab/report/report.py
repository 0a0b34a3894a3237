"""The report's figures and tables, for a notebook or for its page."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import plotly.graph_objects as go
import polars as pl
from sklearn.base import is_classifier
from sklearn.manifold import TSNE
from sklearn.utils.validation import check_is_fitted

from jax_ratab.encoding.labelled_table import known_labels
from jax_ratab.encoding.targets import NumericTarget, TargetLike
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.feature_graph import edge_table
from jax_ratab.estimators.predicting import Trial
from jax_ratab.estimators.regressor import RaTabRegressor
from jax_ratab.estimators.supervised import RaTabEstimator
from jax_ratab.inspection.metrics import ClassOutcomes, NumberOutcomes, Outcomes, compared, headline
from jax_ratab.networks.batch import Batch, sample_positions
from jax_ratab.networks.inference import infer
from jax_ratab.report import curves, plots
from jax_ratab.report.importance import permutation_importance
from jax_ratab.tasks import Validation, WithQuantiles
from jax_ratab.training import Examples, HeldOut, take_rows
from polars_aepc.display.reports import render_page
from polars_aepc.tables import InputError, ReservoirSample, TableLike
from polars_aepc.tables.files import write_text

_CURVES = {
    "pretrain": {"loss": "total", "reconstruction": "reconstruction", "contrast": "contrast"},
    "finetune": {"loss": "training rows", "validation": "held-out rows"},
}
_POINTS, _LEAST_POINTS, _COLUMNS_RANKED = 1000, 5, 25
_SHUFFLED_ROWS, _SHUFFLED_CELLS = 4000, 400_000


class Report:
    """A fitted estimator, judged on rows that it did not learn from. Its figures are Plotly's.

    Args:
        model: A fitted classifier, regressor or embedder.
        X: Rows that it was not trained on. `Report.fit` uses those that a fit held out instead.
        y: Their labels, as `fit` takes them; an embedder needs none. Of several targets, the
            first is drawn.
        sample_weight: Their weights, as `fit` takes them.

    Attributes:
        validation: The score on those rows, or None if they have no labels.
        outcomes: Their predictions beside their labels, or None likewise.
    """

    def __init__(
        self,
        model: RaTabModel,
        X: TableLike = None,
        y: TargetLike = None,
        sample_weight: Any = None,
    ) -> None:
        check_is_fitted(model)
        self.model, self._rows = model, None
        self.validation: Validation | None = None
        self.outcomes: Outcomes | None = None
        self._trial: Trial | None = None
        self._is_of_the_fit = False
        if X is not None and y is not None and isinstance(model, RaTabEstimator):
            self._set_trial(model.trial_on(X, y, sample_weight))
        elif X is not None:
            [rows] = ReservoirSample.of(X, model.table_encoder_.columns_).frames()
            rows = rows[sample_positions(rows.height, _POINTS)]
            batch = model.table_encoder_.transform(rows)
            self._rows = HeldOut(Examples(batch, None, np.ones(rows.height)))

    @classmethod
    def fit(cls, model: RaTabEstimator[Any], X: TableLike, y: TargetLike, **options: Any) -> Self:
        """Call `model.fit`, and report on the rows that it held out."""
        trial = model.fit_keeping_held_out(X, y, **options)
        self = cls(model)
        self._is_of_the_fit = True
        if trial:
            self._set_trial(trial)
        return self

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """Each `metric` that `evaluate` gives, for the `model` and for a `constant` prediction."""
        self._labelled()
        assert self.outcomes
        return compared(self.outcomes)

    def score(self) -> go.Figure:
        """The score beside a constant prediction's. Where a class is rare, it is the ROC AUC."""
        self._labelled()
        assert self.headline
        return plots.score(self.headline, self._guess)

    def roc(self) -> go.Figure:
        """A classifier's ROC curve: of the positive class, or of each class against the rest."""
        return curves.roc(self._class_outcomes(), self._classes)

    def precision_recall(self) -> go.Figure:
        """A classifier's precision against its recall, over all thresholds."""
        return curves.precision_recall(self._class_outcomes(), self._classes)

    def calibration(self) -> go.Figure:
        """How often a class occurs, against the probability that a classifier gave it."""
        return curves.calibration(self._class_outcomes(), self._classes)

    def coverage(self) -> go.Figure:
        """The share of the labels that a regressor's intervals hold, against what they promise."""
        if not isinstance(self.outcomes, NumberOutcomes):
            raise InputError("This figure needs a regressor, and labelled rows.")
        return curves.coverage(self.outcomes)

    def losses(self, stage: str) -> go.Figure:
        """The loss curves of `"pretrain"` or `"finetune"`."""
        return plots.losses(self._history(stage), _CURVES[stage])

    def geometry(self) -> go.Figure:
        """Alignment against uniformity, over the epochs of pre-training."""
        return plots.geometry(self._history("pretrain"))

    def embeddings(self) -> go.Figure:
        """A t-SNE of the first member's embeddings, for up to 1,000 rows that it did not see."""
        if (rows := self._embedded) is None:
            raise InputError(f"A map of the embeddings needs at least {_LEAST_POINTS} rows.")
        batch, truth, _ = rows.examples
        vectors = infer(self.model.encoders_.member(0), batch)
        tsne = TSNE(perplexity=min(30, (batch.n_rows - 1) / 3), init="random", random_state=0)
        labels = None if truth is None else np.asarray(truth)
        if labels is not None and not self._classes:
            labels = self._target.restore(labels)[:, 0]
        return plots.embeddings(tsne.fit_transform(vectors).astype(float), labels, self._classes)

    def predictions(self) -> go.Figure:
        """A classifier's confusion matrix, or a regressor's predictions against actual values."""
        self._labelled()
        found = self.outcomes
        assert found
        if isinstance(found, ClassOutcomes):
            is_known = found.truth >= 0
            return plots.confusion(found.truth[is_known], found.predicted[is_known], self._classes)
        some = sample_positions(len(found.truth), 3 * _POINTS)
        return plots.against_actual(found.truth[some, 0], found.predicted[some, 0])

    @cached_property
    def importances(self) -> pl.DataFrame:
        """Each column's `increase` of the loss when it is shuffled, and its `spread` in 3 tries."""
        predictor, rows = self._labelled().predictor, self._rows
        assert rows
        table = self.model.table_encoder_
        most = min(_SHUFFLED_ROWS, max(_SHUFFLED_CELLS // len(table.used_columns), 200))
        power = 0.5 if self._loss == "RMSE" else 1
        return permutation_importance(predictor, table, _at_most(rows, most), power)

    def importance(self) -> go.Figure:
        """The 25 greatest `importances`."""
        return plots.importance(self.importances.head(_COLUMNS_RANKED), self._loss)

    def feature_graph(self) -> go.Figure:
        """Which columns a T2G-Former attends to from each, as a mean over members and blocks."""
        if self._rows is None:
            raise InputError("The feature graph needs rows to measure attention on.")
        batch: Batch = _at_most(self._rows, 256).examples.batch
        edges = edge_table(self.model.encoders_, batch, self.model.table_encoder_.names)
        return plots.feature_graph(edges)

    def save(self, path: str | os.PathLike[str], *, title: str = "RaTab report") -> None:
        """Write one HTML file that opens offline, with each figure that applies."""
        page = render_page(
            "jax_ratab.report",
            "ratab.html",
            title=title,
            report=self,
            model=self.model,
            targets=getattr(self.model, "target_names_", []),
            classes=self._classes,
            guess=self._guess,
            score_text=plots.score_text,
            scores=self.headline,
            is_of_the_fit=self._is_of_the_fit,
            has_intervals=self._trial and isinstance(self._trial.predictor.task, WithQuantiles),
            has_rows=self._rows is not None,
            has_folds=self._rows is not None and self._rows.folds is not None,
            was_refitted=self._trial
            and self._trial.predictor is not vars(self.model)["predictor_"],
            n_embedded=self._embedded and self._embedded.examples.batch.n_rows,
        )
        write_text(Path(path), page)

    def _set_trial(self, trial: Trial) -> None:
        assert isinstance(self.model, RaTabEstimator)
        # A class that training lacked counts as an error, but has no place in a figure.
        self._rows = known_labels(trial.rows, self.model.target_)
        self._trial, self.validation = trial, self.model.validate(trial)
        self.outcomes = self.model.outcomes_of(trial)

    def _class_outcomes(self) -> ClassOutcomes:
        if not isinstance(self.outcomes, ClassOutcomes):
            raise InputError("This figure needs a classifier, and labelled rows.")
        return self.outcomes

    def _labelled(self) -> Trial:
        if self._trial is None:
            raise InputError("This figure needs a classifier or a regressor, and labelled rows.")
        return self._trial

    def _history(self, stage: str) -> list[dict[str, float]]:
        if not self.model.history_.get(stage):
            raise InputError(f"The model has no {stage!r} stage.")
        return self.model.history_[stage]

    @property
    def _target(self) -> NumericTarget:
        assert isinstance(self.model, RaTabRegressor)
        return self.model.target_

    @property
    def _loss(self) -> str:
        return self.validation.metric if self.validation and not self._classes else "log loss"

    @property
    def _classes(self) -> list[Any]:
        return self.model.classes_.tolist() if is_classifier(self.model) else []

    @cached_property
    def headline(self) -> Validation | None:
        """The score that the page leads with: for classes the accuracy, or the ROC AUC."""
        return (
            headline(self.outcomes, self.validation) if self.outcomes and self.validation else None
        )

    @property
    def _guess(self) -> str:
        return f"always {self.headline and self.headline.constant}"

    @cached_property
    def _embedded(self) -> HeldOut | None:
        if (rows := self._rows) is None:
            return None
        rows = _at_most(rows if rows.folds is None else take_rows(rows, rows.folds == 0), _POINTS)
        return rows if rows.examples.batch.n_rows >= _LEAST_POINTS else None


def _at_most(rows: HeldOut, most: int) -> HeldOut:
    return take_rows(rows, sample_positions(rows.examples.batch.n_rows, most))
