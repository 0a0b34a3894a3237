"""What each addition to RaTab is worth: the defaults with one of them turned off.

    python benchmarks/accuracy/ablate.py --data DIR

It scores `val` rows only, on a subset of the tables, and resumes as `run.py` does.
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
CHANGES: dict[str, dict[str, Any]] = {
    "defaults": {},
    "n_members=1": {"n_members": 1},
    "n_bins=0": {"n_bins": 0},
    "gates=False": {"gates": False},
    'activation="relu"': {"activation": "relu"},
    'optimizer="adamw"': {"optimizer": "adamw"},
    "averaging=False": {"averaging": False},
    "fresh_share=0": {"fresh_share": 0},
    "noise=0": {"noise": 0},
    "reconstruction_weight=0.5": {"reconstruction_weight": 0.5},
    "folds=False": {"folds": False},
    "calibrate=False": {"calibrate": False},
    "least-squares α": {"preprocessing": Settings(alpha_rule="least_squares")},
    "PUBLISHED": {**PUBLISHED, "calibrate": False},
}
# With all labels there are no folds, and pre-training matters little.
# With few there are folds, so AEPC has no target.
SKIPPED = {
    "all": ["folds=False", "noise=0", "reconstruction_weight=0.5", "fresh_share=0"],
    "few": ["least-squares α"],
}


def main() -> None:
    """Run what the results file lacks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with index.json")
    parser.add_argument("--results", type=Path, default=RESULTS / "ablation.csv")
    parser.add_argument("--studies", nargs="*", choices=SKIPPED, default=list(SKIPPED))
    options = parser.parse_args()

    for study in options.studies:
        contenders = {n: partial(ratab, **c) for n, c in CHANGES.items() if n not in SKIPPED[study]}
        first_draws = (p for p in problems(options.data, study, TABLES) if p.draw == 0)
        record(options.results, first_draws, contenders, ["val"], cold=False)


if __name__ == "__main__":
    main()
