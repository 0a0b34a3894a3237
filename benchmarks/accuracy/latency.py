"""Milliseconds to predict one row once warm, beside CatBoost, on each table.

python benchmarks/accuracy/latency.py --data DIR
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from catboost import CatBoostClassifier, CatBoostRegressor
from contenders import ratab
from problems import problems

ROWS = 200
TABLES = ("california", "adult", "optdigits", "ames", "policies", "artworks", "ridership")


def milliseconds(predict: Callable[[Any], Any], rows: Sequence[Any]) -> np.ndarray:
    """The time of each row."""
    predict(rows[0])
    times = [time.perf_counter()]
    for row in rows:
        predict(row)
        times.append(time.perf_counter())
    return 1000 * np.diff(times)


def main() -> None:
    """Print each table's medians, and our slowest row but for one in a hundred."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with index.json")
    parser.add_argument("--tables", nargs="*", default=TABLES)
    options = parser.parse_args()
    messy = problems(options.data / "messy", "messy", options.tables)
    for problem in [*problems(options.data, "all", options.tables), *messy]:
        # How long a network trained has no bearing on this.
        ours = ratab(problem, augmentation=None, finetune_steps=20)
        X, new = problem.train.X, problem.scored["test"].X.head(ROWS)
        kind = CatBoostClassifier if problem.classifies else CatBoostRegressor
        text = [index for index, dtype in enumerate(X.dtypes) if dtype == pl.String]
        filled = pl.col(pl.String).fill_null("")
        peer = kind(cat_features=text, verbose=0, allow_writing_files=False)
        peer.fit(X.with_columns(filled).rows(), problem.train.y.to_numpy())
        dicts = milliseconds(ours, new.to_dicts())
        frames = milliseconds(ours, list(new.iter_slices(1)))
        lists = milliseconds(peer.predict, list(map(list, new.with_columns(filled).rows())))
        print(
            f"{problem.table}, {X.width} columns: dict {np.median(dicts):.2f} "
            f"(99th percentile {np.percentile(dicts, 99):.2f}), frame {np.median(frames):.2f}, "
            f"CatBoost {np.median(lists):.2f}, ratio {np.median(dicts) / np.median(lists):.1f}"
        )


if __name__ == "__main__":
    main()
