"""What AEPC and its settings are worth in front of a model, over random splits of every table.

    python benchmarks/accuracy/aepc_study.py --data DIR

It does what its results files lack, and then draws its plot beside them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
from aepc_findings import plot
from ledger import Ledger, command_line
from problems import Table, tables
from scores import loss, score
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from skrub import SquashingScaler

import jax_ratab
from polars_aepc import FrameNamespace, Settings

MOST_ROWS = 12_000
NEIGHBOURS = 10
MISTYPED_SHARE = 0.005


class Split(NamedTuple):
    """Rows to fit and rows to score. `columns` are those that AEPC takes by default."""

    train: pl.DataFrame
    held_out: pl.DataFrame
    target: str
    classifies: bool
    columns: list[str]
    seed: int


Method = Callable[[Split], Split]


def clipped(settings: Settings, split: Split) -> Split:
    """Both parts through AEPC, fitted on the training rows."""
    model = split.train.aepc.fit(split.target, columns=split.columns, settings=settings)
    train, held_out = (FrameNamespace(part).transform(model) for part in split[:2])
    return split._replace(train=train, held_out=held_out)


def squashed(split: Split) -> Split:
    """Both parts through skrub's robust scaling and smooth squash."""
    scaler = SquashingScaler().set_output(transform="polars").fit(split.train[split.columns])
    train, held_out = (p.with_columns(scaler.transform(p[split.columns])) for p in split[:2])
    return split._replace(train=train, held_out=held_out)


def aepc(**settings: object) -> Method:
    """AEPC with these settings changed."""
    return partial(clipped, Settings(**settings))


def weighted(tail: float, target: float, continuity: float) -> Method:
    """The published rule with other weights."""
    return aepc(tail_weight=tail, target_weight=target, continuity_weight=continuity)


METHODS: dict[str, Method] = {
    "no clipping": lambda split: split,
    "quantile clip": partial(clipped, Settings.quantile_clip()),
    "smooth squash": squashed,
    "published rule": aepc(),
    "least squares": aepc(alpha_rule="least_squares"),
}
SETTINGS: dict[str, Method] = {
    "published rule": aepc(),
    "equal weights": weighted(1 / 3, 1 / 3, 1 / 3),
    "frequency alone": weighted(1, 0, 0),
    "target alone": weighted(0, 1, 0),
    "continuity alone": weighted(0, 0, 1),
    **{
        f"α from {low} to {high}": aepc(alpha_min=low, alpha_max=high)
        for low, high in [(0, 0), (0, 0.3), (0.1, 0.5), (0, 1), (0.5, 0.9)]
    },
    "lower side alone": aepc(sides="lower"),
    "upper side alone": aepc(sides="upper"),
}


def linear(split: Split) -> np.ndarray:
    """Ridge or logistic regression."""
    return _predict(LogisticRegression(max_iter=500) if split.classifies else Ridge(), split)


def neighbours(split: Split) -> np.ndarray:
    """Nearest neighbours. One more vote, shared by all classes, keeps the log loss finite."""
    kind = KNeighborsClassifier if split.classifies else KNeighborsRegressor
    found = _predict(kind(NEIGHBOURS, algorithm="brute"), split)
    return (found * NEIGHBOURS + 1 / found.shape[1]) / (NEIGHBOURS + 1) if found.ndim > 1 else found


def mlp(split: Split) -> np.ndarray:
    """One of our networks, with no pre-training and no AEPC of its own."""
    kind = jax_ratab.RaTabClassifier if split.classifies else jax_ratab.RaTabRegressor
    model = kind(preprocessing=None, augmentation=None, n_members=1, random_state=split.seed)
    model.fit(split.train, split.target)
    return (model.predict_proba if split.classifies else model.predict)(split.held_out)


def _predict(model: object, split: Split) -> np.ndarray:
    X = split.train.drop(split.target)
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), X.select(cs.string()).columns),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
        sparse_threshold=0,
    )
    pipeline = make_pipeline(encode, model).fit(X, split.train[split.target].to_numpy())
    predict = pipeline.predict_proba if split.classifies else pipeline.predict
    return predict(split.held_out.drop(split.target))


def random_split(table: Table, seed: int, tails: str) -> Split:
    """Three rows in four to train on. The `test` rows stay unseen, for other benchmarks' sake."""
    rng, target, classifies = np.random.default_rng(seed), table.target, table.classifies
    rows = table.rows.filter(pl.col("split") != "test").drop("split")
    rows = rows[rng.permutation(rows.height)[:MOST_ROWS]]
    columns = rows.aepc.fit(target).columns
    rows = rows.with_columns(cs.by_name(columns).cast(pl.Float64), cs.boolean().cast(pl.Int8))
    if tails == "signal" and columns:
        values = rows.select((x := cs.by_name(columns)).sub(x.mean()).truediv(x.std()).fill_null(0))
        signal = values.to_numpy() @ rng.normal(size=len(columns))
        y = signal / signal.std() + rng.normal(0, 0.5, rows.height)
        rows, classifies = rows.with_columns(pl.Series(target, y)), False
    elif tails == "errors":
        slips = np.where(rng.random((len(columns), rows.height)) < MISTYPED_SHARE, 100, 1)
        rows = rows.with_columns(
            rows[name] * slip for name, slip in zip(columns, slips, strict=True)
        )
    if classifies:
        rows = rows.cast({target: pl.String})
    cut = rows.height * 3 // 4
    return Split(rows[:cut], rows[cut:], target, classifies, columns, seed)


class Study(NamedTuple):
    """Methods in front of models, on tails that are `real`, made of `signal`, or `errors`."""

    file: str
    methods: dict[str, Method]
    models: list[Callable[[Split], np.ndarray]]
    tails: str = "real"
    splits: int = 10


STUDIES = {
    "methods": Study("aepc_methods.csv", METHODS, [linear, neighbours]),
    "signal": Study("aepc_methods.csv", METHODS, [linear, neighbours], "signal"),
    "errors": Study("aepc_methods.csv", METHODS, [linear, neighbours], "errors"),
    "settings": Study("aepc_settings.csv", SETTINGS, [linear, neighbours]),
    "mlp": Study("aepc_methods.csv", METHODS, [mlp], splits=3),
}


def run(study: Study, data: Path, results: Path) -> None:
    """Add each method's loss, which is RMSE or log loss, for each table, split and model."""
    ledger = Ledger(results / study.file, ["tails", "table", "split", "model"], [*study.methods])
    for table in tables(data):
        for seed in range(study.splits):
            key = (study.tails, table.name, seed)
            models = [model for model in study.models if ledger.lacks(*key, model.__name__)]
            if not models:
                continue
            split = random_split(table, seed, study.tails)
            # With no column to clip, all methods are the same, and are fitted once.
            splits = [method(split) for method in study.methods.values()] if split.columns else []
            for model in models:
                losses = [_loss(model, own) for own in splits or [split]]
                losses *= 1 if splits else len(study.methods)
                ledger.add((*key, model.__name__), [dict(zip(study.methods, losses, strict=True))])


def _loss(model: Callable[[Split], np.ndarray], split: Split) -> float:
    return loss(score(model(split), split.held_out[split.target], split.train[split.target]))


def wine(data: Path) -> Iterator[dict[str, object]]:
    """What the method's write-up prints about each column of the white wine's training rows."""
    [table] = tables(data, ["wine_white"])
    rows = table.rows.filter(split="train").drop("split")
    models = {"clip": Settings.quantile_clip(), "aepc": Settings()}
    models = {name: rows.aepc.fit(table.target, settings=s) for name, s in models.items()}
    versions = {"raw": rows} | {name: rows.aepc.transform(m) for name, m in models.items()}
    for column in models["aepc"].columns:
        clip = models["clip"].parameters(column)
        yield {
            "column": column,
            **models["aepc"].parameters(column),
            **{f"{side}_clip": clip[f"{side}_cap"] for side in ("lower", "upper")},
            **{
                f"{method}_{name}": frame.select(
                    pl.corr(column, table.target, method=method)
                ).item()
                for method in ("pearson", "spearman")
                for name, frame in versions.items()
            },
        }


def main() -> None:
    """Run what the results files lack."""
    options = command_line(__doc__, STUDIES).parse_args()
    pl.DataFrame(wine(options.data)).write_csv(options.results / "aepc_wine.csv", float_precision=6)
    for name in options.studies:
        run(STUDIES[name], options.data, options.results)
    if set(options.studies) == set(STUDIES):
        plot(options.results)


if __name__ == "__main__":
    main()
