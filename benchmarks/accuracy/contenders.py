"""Each library at its defaults: a function from a problem to a fitted model's predictions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from problems import Problem

from polars_aepc.tables.roles import named_like_a_key

Predict = Callable[[pl.DataFrame], np.ndarray]
"""Gives values, or the probabilities of the training classes in sorted order."""


def ratab(problem: Problem, **parameters: Any) -> Predict:
    """Ours, with any parameters changed."""
    return _predicting(fitted_ratab(problem, **parameters), problem)


def fitted_ratab(problem: Problem, **parameters: Any) -> Any:
    """Our estimator itself."""
    from jax_ratab import RaTabClassifier, RaTabRegressor

    kind = RaTabClassifier if problem.classifies else RaTabRegressor
    if not problem.classifies:
        parameters.pop("calibrate", None)
    X_val, y_val = problem.validation or (None, None)
    rows = {"X_val": X_val, "y_val": y_val, "X_unlabeled": problem.unlabelled}
    return kind(random_state=problem.draw, **parameters).fit(
        *problem.train, time=problem.time, **rows
    )


def catboost(problem: Problem, **parameters: Any) -> Predict:
    """It keeps the iteration that is best on the validation rows."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if problem.classifies else CatBoostRegressor
    parameters |= {"cat_features": _prepared(problem.train.X, problem).select(cs.string()).columns}
    model = kind(random_seed=problem.draw, verbose=0, allow_writing_files=False, **parameters)
    return _fit(
        problem,
        model,
        lambda X, y: {"eval_set": (X, y)},
        lambda X: _with_text(_prepared(X, problem)),
    )


def lightgbm(problem: Problem, **parameters: Any) -> Predict:
    """Its defaults have no early stopping, so: up to 1,000 trees at a rate of 0.05."""
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    def table(X: pl.DataFrame) -> Any:
        X = _prepared(X, problem)
        plain = X.rename({name: f"x{index}" for index, name in enumerate(X.columns)})
        return plain.with_columns(cs.string().cast(pl.Categorical)).to_pandas()

    def validation(X: Any, y: np.ndarray) -> dict[str, Any]:
        return {"eval_X": X, "eval_y": y, "callbacks": [early_stopping(100, verbose=False)]}

    kind = LGBMClassifier if problem.classifies else LGBMRegressor
    parameters |= {"n_estimators": 1000, "learning_rate": 0.05}
    return _fit(
        problem, kind(random_state=problem.draw, verbose=-1, **parameters), validation, table
    )


def skrub(problem: Problem) -> Predict:
    """skrub's `tabular_pipeline`, which types and encodes the columns for gradient boosting."""
    from skrub import tabular_pipeline

    model = tabular_pipeline("classifier" if problem.classifies else "regressor")
    model[-1].set_params(random_state=problem.draw)
    return _fit(problem._replace(validation=None), model, dict, pl.DataFrame.to_pandas)


def realmlp(problem: Problem) -> Predict:
    """RealMLP-TD. It takes no missing numbers, so they become the training median."""
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    numbers = problem.train.X.select(cs.numeric())
    medians = [pl.col(column.name).fill_null(column.median()) for column in numbers]
    kind = RealMLP_TD_Classifier if problem.classifies else RealMLP_TD_Regressor
    return _fit(
        problem,
        kind(random_state=problem.draw, device="cpu", n_threads=pl.thread_pool_size()),
        lambda X, y: {"X_val": X, "y_val": y},
        lambda X: _with_text(X.with_columns(medians)),
    )


def _prepared(X: pl.DataFrame, problem: Problem) -> pl.DataFrame:
    """What a user of trees would do first: keys become categories, and the date its parts."""
    X = X.cast({name: pl.String for name in X.columns if named_like_a_key(name)})
    if problem.time is None:
        return X
    day = pl.col(problem.time).str.to_date()
    parts = ("year", "month", "day", "weekday", "ordinal_day")
    columns = {f"{problem.time} {part}": getattr(day.dt, part)() for part in parts}
    return X.with_columns(day.cast(pl.Int32), **columns)


def _predicting(model: Any, problem: Problem) -> Predict:
    return model.predict_proba if problem.classifies else model.predict


def _with_text(X: pl.DataFrame) -> Any:
    filled = X.with_columns(cs.string().fill_null("(missing)")).to_pandas()
    return filled.astype(dict.fromkeys(X.select(cs.string()).columns, "category"))


def _fit(
    problem: Problem,
    model: Any,
    validation: Callable[[Any, np.ndarray], dict[str, Any]],
    table: Callable[[pl.DataFrame], Any],
) -> Predict:
    held_out = problem.validation
    options = validation(table(held_out.X), held_out.y.to_numpy()) if held_out else {}
    model.fit(table(problem.train.X), problem.train.y.to_numpy(), **options)
    predict = _predicting(model, problem)
    return lambda X: predict(table(X))


CONTENDERS: dict[str, Callable[[Problem], Predict]] = {
    "catboost": catboost,
    "lightgbm": lightgbm,
    "realmlp": realmlp,
    "ratab": ratab,
    "no_pretraining": partial(ratab, augmentation=None),
}
WITH_FEW_LABELS = ("catboost", "ratab", "no_pretraining")
