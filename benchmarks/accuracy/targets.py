"""The regressor's losses beside LightGBM's, and its intervals beside CatBoost's quantile loss.

    python benchmarks/accuracy/targets.py --data DIR

`DIR` has the clean tables, and `DIR/messy` the others.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from contenders import catboost, fitted_ratab, lightgbm, ratab
from ledger import Ledger, command_line
from problems import Problem, problems
from sklearn import metrics

# Each loss's table, its name in LightGBM, and its score.
LOSSES = {
    "absolute_error": ("injuries", "l1", metrics.mean_absolute_error),
    "poisson": ("policies", "poisson", metrics.mean_poisson_deviance),
    "gamma": ("diamonds", "gamma", metrics.mean_gamma_deviance),
    "tweedie": ("motorcycles", "tweedie", partial(metrics.mean_tweedie_deviance, power=1.5)),
}
LEVELS = (0.05, 0.95)
LEAST_ROWS = 5000


def regressions(folder: Path) -> Iterator[Problem]:
    """The clean ones, and then the messy ones."""
    for own in (folder, folder / "messy"):
        yield from (p for p in problems(own, "targets", None) if not p.classifies)


def compare_losses(folder: Path, results: Path) -> None:
    """Each on one table, beside LightGBM with the same objective."""
    ledger = Ledger(results / "losses.csv", ("loss", "table", "contender"), ("score",))
    by_name = {problem.table: problem for problem in regressions(folder)}
    for loss, (table, objective, score) in LOSSES.items():
        problem = by_name[table]
        fits = {
            "lightgbm": partial(lightgbm, problem, objective=objective),
            "ratab": partial(ratab, problem, loss=loss),
            "ratab_squared": partial(ratab, problem),
        }
        X, y = problem.scored["test"]
        for name, fit in fits.items():
            if ledger.lacks(loss, table, name):
                # A deviance is infinite at 0, which squared error may predict.
                predictions = fit()(X).clip(problem.train.y.mean() / 100)
                ledger.add((loss, table, name), [{"score": float(score(y, predictions))}])


def compare_intervals(folder: Path, results: Path) -> None:
    """Of 90%, on the tables of over 5,000 rows."""
    names = ("coverage", "width", "pinball")
    ledger = Ledger(results / "intervals.csv", ("table", "contender"), names)
    fits = {
        "catboost": partial(catboost, loss_function="MultiQuantile:alpha=0.05,0.95"),
        "ratab": lambda problem: fitted_ratab(problem).predict_interval,
    }
    for problem in regressions(folder):
        X, y = problem.scored["test"]
        for name, fit in fits.items():
            if len(problem.train.y) + len(y) > LEAST_ROWS and ledger.lacks(problem.table, name):
                (low, high), truth = fit(problem)(X).T, y.to_numpy()
                pairs = zip((low, high), LEVELS, strict=True)
                pinball = [metrics.mean_pinball_loss(truth, b, alpha=level) for b, level in pairs]
                scores = map(np.mean, [(low <= truth) & (truth <= high), high - low, pinball])
                ledger.add((problem.table, name), [dict(zip(names, scores, strict=True))])


def main() -> None:
    """Run what the results files lack."""
    studies = {"losses": compare_losses, "intervals": compare_intervals}
    options = command_line(__doc__, studies).parse_args()
    for study in options.studies:
        studies[study](options.data, options.results)


if __name__ == "__main__":
    main()
