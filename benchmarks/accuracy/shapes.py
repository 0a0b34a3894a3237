"""First fits and predictions on shapes that no default was chosen for, beside CatBoost's.

    python benchmarks/accuracy/shapes.py

The tables are generated. Run it with nothing else running.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np
import polars as pl
from contenders import catboost, ratab
from ledger import RESULTS, Ledger
from problems import Part, Problem
from scores import score

# Each table's rows, columns and classes, which are 0 for a regression.
SHAPES = {
    "200 rows": (200, 20, 0),
    "1 M rows": (1_000_000, 20, 0),
    "1,000 columns": (2000, 1000, 0),
    "100 classes": (5000, 20, 100),
}
CONTENDERS = {"catboost": catboost, "ratab": ratab, "low": partial(ratab, effort="low")}
SCORED_ROWS, USEFUL_COLUMNS = 5000, 10


def generated(name: str) -> Problem:
    """Normal columns, of which ten give the target through a small random network, with noise."""
    (n_rows, n_columns, n_classes), rng = SHAPES[name], np.random.default_rng(0)
    cells = rng.normal(size=(n_rows + SCORED_ROWS, n_columns))
    hidden = np.tanh(cells[:, :USEFUL_COLUMNS] @ rng.normal(size=(USEFUL_COLUMNS, 16)) / 2)
    outputs = hidden @ rng.normal(size=(16, n_classes or 1))
    outputs += rng.normal(size=outputs.shape) / 2
    X, y = pl.DataFrame(cells), pl.Series(outputs.argmax(axis=1) if n_classes else outputs[:, 0])
    train, test = Part(X[:n_rows], y[:n_rows]), Part(X[n_rows:], y[n_rows:])
    return Problem("shapes", name, 0, bool(n_classes), train, None, None, {"test": test})


def main() -> None:
    """Run what the results file lacks. Predicting is timed on the training rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS, help="a folder to keep them in")
    path = parser.parse_args().results / "shapes.csv"
    ledger = Ledger(path, ("table", "contender"), ("fit", "predict", "error"))
    for problem in map(generated, SHAPES):
        X, y = problem.scored["test"]
        for name, fit in CONTENDERS.items():
            if ledger.lacks(problem.table, name):
                jax.clear_caches()
                start = time.perf_counter()
                predict = fit(problem)
                fitted = time.perf_counter()
                predict(problem.train.X)
                times = {"fit": fitted - start, "predict": time.perf_counter() - fitted}
                error = score(predict(X), y, problem.train.y)["error"]
                ledger.add((problem.table, name), [times | {"error": float(error)}])


if __name__ == "__main__":
    main()
