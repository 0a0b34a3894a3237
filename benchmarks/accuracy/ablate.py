"""What each addition to RaTab is worth: the defaults with one of them turned off.

    python benchmarks/accuracy/ablate.py --data DIR

It scores `val` rows only, and resumes as `run.py` does.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from contenders import ratab
from problems import problems
from record import RESULTS, record

from jax_ratab import PUBLISHED
from polars_aepc import Settings

TABLES = [
    *("wine_white", "cpu_act", "concrete", "insurance"),
    *("churn_modelling", "phoneme", "satimage", "segment"),
]
Changes = dict[str, dict[str, Any]]

NETWORK: Changes = {
    "defaults": {},
    "n_members=1": {"n_members": 1},
    "n_bins=0": {"n_bins": 0},
    "gates=False": {"gates": False},
    'activation="relu"': {"activation": "relu"},
    'optimizer="adamw"': {"optimizer": "adamw"},
    "calibrate=False": {"calibrate": False},
    "PUBLISHED": {**PUBLISHED, "calibrate": False},
}
FOLDS: Changes = {"defaults": {}, "folds=False": {"folds": False}}
PRETRAINING: Changes = {"defaults": {}, "noise=0": {"noise": 0}}
LEAST_SQUARES: Changes = {
    "least-squares α": {"preprocessing": Settings(alpha_rule="least_squares")}
}
# With all labels there are no folds; with few there are, so AEPC has no target. Pre-training's
# effects are small, and take every table to show.
RUNS = [
    ("all", TABLES, NETWORK | LEAST_SQUARES),
    ("few", TABLES, FOLDS),
    ("few", None, PRETRAINING),
]


def main() -> None:
    """Run what the results file lacks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with index.json")
    parser.add_argument("--results", type=Path, default=RESULTS / "ablation.csv")
    options = parser.parse_args()

    for study, tables, changes in RUNS:
        contenders = {name: partial(ratab, **change) for name, change in changes.items()}
        first_draws = (p for p in problems(options.data, study, tables) if p.draw == 0)
        record(options.results, first_draws, contenders, ["val"], cold=False)


if __name__ == "__main__":
    main()
