"""Each library at its defaults: a function from a problem to a fitted model's predictions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from problems import Part, Problem, for_tuning
from sklearn.model_selection import KFold, StratifiedKFold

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
    """It learns from all rows, or keeps the iteration that is best on any validation rows."""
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


def bagged_catboost(problem: Problem) -> Predict:
    """The mean of five, each of which stops early on another fifth of the rows."""
    (X, y), kind = problem.train, StratifiedKFold if problem.classifies else KFold
    members = []
    for rows in kind(5, shuffle=True, random_state=problem.draw).split(y, y.to_numpy()):
        train, held = (Part(X[own], y[own]) for own in rows)
        fold = problem._replace(train=train, validation=held)
        members.append(catboost(fold, early_stopping_rounds=100))
    return lambda X: np.mean([predict(X) for predict in members], axis=0)


def lightgbm(problem: Problem, **parameters: Any) -> Predict:
    """Up to 1,000 trees at a rate of 0.05, stopped early on a quarter of the rows."""
    from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping

    def table(X: pl.DataFrame) -> Any:
        X = _prepared(X, problem)
        plain = X.rename({name: f"x{index}" for index, name in enumerate(X.columns)})
        return plain.with_columns(cs.string().cast(pl.Categorical)).to_pandas()

    def validation(X: Any, y: np.ndarray) -> dict[str, Any]:
        return {"eval_X": X, "eval_y": y, "callbacks": [early_stopping(100, verbose=False)]}

    kind = LGBMClassifier if problem.classifies else LGBMRegressor
    parameters |= {"n_estimators": 1000, "learning_rate": 0.05}
    if problem.classifies:
        # It does not encode the validation rows' classes.
        problem = problem._replace(train=Part(problem.train.X, problem.train.y.rank("dense") - 1))
    model, inner = kind(random_state=problem.draw, verbose=-1, **parameters), for_tuning(problem)
    return _fit(inner._replace(validation=inner.scored["val"]), model, validation, table)


def skrub(problem: Problem) -> Predict:
    """skrub's `tabular_pipeline`, which types and encodes the columns for gradient boosting."""
    from skrub import tabular_pipeline

    model = tabular_pipeline("classifier" if problem.classifies else "regressor")
    model[-1].set_params(random_state=problem.draw)
    return _fit(problem, model, dict, pl.DataFrame.to_pandas)


def realmlp(problem: Problem) -> Predict:
    """RealMLP-TD, with the settings that its authors advise when log loss matters."""
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    classifier = partial(RealMLP_TD_Classifier, use_ls=False, val_metric_name="cross_entropy")
    return _pytabkit(problem, classifier if problem.classifies else RealMLP_TD_Regressor)


def tabm(problem: Problem) -> Predict:
    """TabM with piecewise-linear embeddings, which is the better of its two published forms."""
    from pytabkit import TabM_D_Classifier, TabM_D_Regressor

    classifier = partial(TabM_D_Classifier, val_metric_name="cross_entropy")
    kind = classifier if problem.classifies else TabM_D_Regressor
    return _pytabkit(problem, partial(kind, num_emb_type="pwl"))


def _pytabkit(problem: Problem, kind: Callable[..., Any]) -> Predict:
    """These hold out a fifth, and use any GPU. Missing numbers become the training median."""
    numbers = problem.train.X.select(cs.numeric())
    medians = [pl.col(column.name).fill_null(column.median()) for column in numbers]
    model = kind(random_state=problem.draw, n_threads=pl.thread_pool_size())
    return _fit(problem, model, dict, lambda X: _with_text(X.with_columns(medians)))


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
    "bagged_catboost": bagged_catboost,
    "lightgbm": lightgbm,
    "realmlp": realmlp,
    "tabm": tabm,
    "ratab": ratab,
    "keep_rows": partial(ratab, keep_rows=True),
    "low": partial(ratab, effort="low"),
    "high": partial(ratab, effort="high", keep_rows=True),
    "no_pretraining": partial(ratab, augmentation=None),
}
BY_STUDY = {
    "all": [name for name in CONTENDERS if name != "no_pretraining"],
    "rare": ["catboost", "lightgbm", "ratab"],
    "few": ["catboost", "ratab", "no_pretraining"],
}
