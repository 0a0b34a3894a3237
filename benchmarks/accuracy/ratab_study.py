"""The claims of RaTab's paper, put to its published configuration.

    python benchmarks/accuracy/ratab_study.py --data DIR

A recipe is pre-trained once for each table and seed, then fine-tuned with each number of labels.
It does what its results files lack, and then draws its plots beside them.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import polars as pl
from contenders import Predict, catboost, ratab
from ledger import Ledger, command_line
from problems import FEW_LABELS, Part, Problem, with_labels, with_validation
from ratab_findings import plot
from scores import loss, score
from sklearn.manifold import TSNE

from jax_ratab import PUBLISHED, RaTabEmbedder

SEEDS = 3
PAPER = [
    *("churn_modelling", "adult", "credit_g", "phoneme"),
    *("gesture_phase", "cpu_act", "diamonds", "house_16h"),
]
SWEPT = ["churn_modelling", "phoneme", "gesture_phase", "cpu_act"]
# The table whose embeddings are drawn, and that gets columns of noise.
SHOWN = "gesture_phase"
POINTS = 600
GEOMETRY = ("alignment", "uniformity")

Recipes = dict[str, dict[str, Any] | None]
"""Changes to the published configuration, by name. None stands for CatBoost."""

BASES: Recipes = {"ratab": {}, "none": {"augmentation": None}}
RIVALS: Recipes = {n: {"augmentation": n} for n in ("masking", "shuffling", "cutmix", "mixup")}
LAYERS = ["first_layer", "second_layer", "last_layer"]
SWEEPS: Recipes = {
    **{f"keep={keep}": {"keep": keep} for keep in (0.1, 0.3, 0.5, 0.9, 1.0)},
    **{f"λ={share}": {"reconstruction_weight": share} for share in (0, 0.25, 0.75, 1)},
    **{f"layers={name}": {"layers": name} for name in LAYERS[:2]},
    "layers=all": {"layers": LAYERS},
    **{f"svd={method}": {"svd": method} for method in ("tracked", "randomized")},
}
TRANSFORMERS: Recipes = {
    f"{name}, {encoder}": {**changes, "encoder": encoder}
    for encoder in ("ft_transformer", "t2g_former")
    for name, changes in BASES.items()
}
LONGER: Recipes = {
    f"{name}, longer": {**changes, "pretrain_steps": 6000}
    for name, changes in (BASES | {"dropout alone": {"keep": 1.0}}).items()
}


class Study(NamedTuple):
    """Recipes on tables.

    Attributes:
        labels: How many to fine-tune with, besides all.
        noise: How many columns of noise are added for each real one.
        finetune_steps: In place of the estimators' default.
    """

    recipes: Recipes
    tables: list[str]
    labels: Sequence[int] = (FEW_LABELS,)
    noise: int = 0
    finetune_steps: int | None = None


STUDIES = {
    "labels": Study(BASES | {"catboost": None}, PAPER, labels=(50, FEW_LABELS, 500)),
    "augmentations": Study(RIVALS, PAPER),
    "sweeps": Study(SWEEPS, SWEPT),
    "noise": Study(BASES | {"catboost": None}, [SHOWN], labels=(), noise=2),
    "longer": Study(LONGER, SWEPT, finetune_steps=8000),
    "encoders": Study(TRANSFORMERS, PAPER),
}


class Results:
    """The three results files."""

    def __init__(self, folder: Path) -> None:
        key = ["table", "noise", "recipe", "seed"]
        scores = [f"{split}_{name}" for split in ("test", "val") for name in ("error", "loss")]
        self.scores = Ledger(folder / "ratab_scores.csv", key, ["labels", *scores])
        self.geometry = Ledger(folder / "ratab_geometry.csv", key, ["step", *GEOMETRY])
        self.points = Ledger(folder / "ratab_points.csv", ["recipe"], ["x", "y", "class"])


def run(study: Study, data: Path, results: Results) -> None:
    """Add the scores of each recipe, table and seed."""
    for whole in with_validation(data, study.tables):
        for name, changes in study.recipes.items():
            for seed in range(SEEDS):
                key = (whole.table, study.noise, name, seed)
                if not results.scores.lacks(*key):
                    continue
                problem, fit = _with_noise(whole._replace(draw=seed), study.noise), catboost
                if changes is not None:
                    embedder = RaTabEmbedder(**PUBLISHED | changes, random_state=seed)
                    embedder.fit(problem.train.X)
                    _describe(embedder, problem, key, results)
                    fit = partial(_finetuned, embedder, study.finetune_steps)
                sizes = {"all": problem} | {n: with_labels(problem, n) for n in study.labels}
                rows = [{"labels": n, **_scores(fit(own), own)} for n, own in sizes.items()]
                results.scores.add(key, rows)
        jax.clear_caches()


def _finetuned(embedder: RaTabEmbedder, steps: int | None, problem: Problem) -> Predict:
    """The embedder has seen the unlabelled rows already."""
    labelled = problem._replace(unlabelled=None)
    return ratab(labelled, **PUBLISHED, calibrate=False, pretrained=embedder, finetune_steps=steps)


def _with_noise(problem: Problem, times: int) -> Problem:
    rng = np.random.default_rng(problem.draw)

    def widened(part: Part) -> Part:
        noise = rng.normal(size=(times * part.X.width, part.X.height))
        return part._replace(
            X=part.X.with_columns(**{f"noise {i}": x for i, x in enumerate(noise)})
        )

    scored = {split: widened(part) for split, part in problem.scored.items()}
    return problem._replace(train=widened(problem.train), validation=scored["val"], scored=scored)


def _scores(predict: Predict, problem: Problem) -> dict[str, float]:
    found = {}
    for split, (X, y) in problem.scored.items():
        own = score(predict(X), y, problem.train.y)
        found[f"{split}_error"] = own["error"]
        found[f"{split}_loss"] = loss(own)
    return found


def _describe(embedder: RaTabEmbedder, problem: Problem, key: tuple, results: Results) -> None:
    """Keep how the five augmentations shape one table's embeddings."""
    table, noise, name, seed = key
    if table != SHOWN or noise or name not in BASES | RIVALS:
        return
    if results.geometry.lacks(*key):
        epochs = embedder.history_["pretrain"]
        results.geometry.add(key, [{n: e[n] for n in ("step", *GEOMETRY)} for e in epochs])
    if seed == 0 and results.points.lacks(name):
        X, y = (part[:: len(part) // POINTS][:POINTS] for part in problem.scored["val"])
        points = TSNE(random_state=0).fit_transform(embedder.embed(X)).round(1).astype(float)
        frame = pl.DataFrame({"x": points[:, 0], "y": points[:, 1], "class": y})
        results.points.add([name], frame.to_dicts())


def main() -> None:
    """Run what the results files lack."""
    options = command_line(__doc__, STUDIES).parse_args()
    for name in options.studies:
        run(STUDIES[name], options.data, Results(options.results))
    if set(options.studies) == set(STUDIES):
        plot(options.results)


if __name__ == "__main__":
    main()
