"""Test error and fit time on the white wine table: `ratab fit` at its defaults, beside CatBoost.

Both learn from the rows that are not `test`. CatBoost picks its best iteration on `val`. RaTab
holds out rows of its own, and its time is the whole command's, start-up and compilation included.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from catboost import CatBoostRegressor

import jax_ratab

TARGET = "quality"


def ratab(rows: pl.DataFrame, test: pl.DataFrame, seed: int) -> tuple[np.ndarray, float]:
    """Predictions for the test rows, and the seconds that fitting took."""
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "train.parquet"), Path(folder, "wine.ratab")
        rows.drop("split").write_parquet(table)
        command = [Path(sys.executable).with_name("ratab"), "fit", table, "--target", TARGET]
        start = time.perf_counter()
        subprocess.run(
            [*command, "--seed", str(seed), "-o", model], check=True, capture_output=True
        )
        seconds = time.perf_counter() - start
        return jax_ratab.load(model).predict(test), seconds


def catboost(rows: pl.DataFrame, test: pl.DataFrame, seed: int) -> tuple[np.ndarray, float]:
    """Predictions for the test rows, and the seconds that fitting took."""
    train, val = (
        (part[test.columns].to_numpy(), part[TARGET].to_numpy())
        for part in (rows.filter(split="train"), rows.filter(split="val"))
    )
    model = CatBoostRegressor(random_seed=seed, verbose=False, allow_writing_files=False)
    start = time.perf_counter()
    model.fit(*train, eval_set=val)
    seconds = time.perf_counter() - start
    return model.predict(test.to_numpy()), seconds


def main() -> None:
    """Print a line for each seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="has wine_white.parquet")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    table = pl.read_parquet(options.data / "wine_white.parquet")
    rows, test = table.filter(pl.col("split") != "test"), table.filter(split="test")
    for seed in range(options.seeds):
        runs = [fit(rows, test.drop("split", TARGET), seed) for fit in (ratab, catboost)]
        ours, peer = (np.sqrt(np.mean((run[0] - test[TARGET].to_numpy()) ** 2)) for run in runs)
        (_, our_time), (_, peer_time) = runs
        print(
            f"seed {seed}: RMSE {ours:.3f} against {peer:.3f} ({ours / peer:.2f}×); "
            f"fit {our_time:.0f} s against {peer_time:.1f} s ({our_time / peer_time:.0f}×)"
        )


if __name__ == "__main__":
    main()
