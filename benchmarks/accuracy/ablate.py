"""What each addition to RaTab is worth: the defaults with one of them turned off.

    python benchmarks/accuracy/ablate.py --data DIR

It scores `val` rows only, and resumes as `run.py` does.
"""

from functools import partial
from typing import Any

from contenders import Predict, ratab
from ledger import command_line
from problems import DRAWS, Problem, problems
from record import record

from jax_ratab import PUBLISHED, RaTabEmbedder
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
# With all labels there are validation rows, and so no folds. Pre-training's effects are small, and
# take every table to show.
RUNS = [
    ("all", TABLES, NETWORK | LEAST_SQUARES),
    ("few", TABLES, FOLDS),
    ("few", None, PRETRAINING),
]


def pretrained_apart(problem: Problem) -> Predict:
    """Each member is pre-trained on its own, where by default all are copies of one."""
    embedder = RaTabEmbedder(n_members=5, random_state=problem.draw).fit(problem.train.X)
    return ratab(problem, pretrained=embedder)


STARTS = {
    "all": {
        "defaults": ratab,
        "augmentation=None": partial(ratab, augmentation=None),
        "pre-trained apart": pretrained_apart,
    },
    "few": {"defaults": ratab, "pretrain_steps=3000": partial(ratab, pretrain_steps=3000)},
}


def main() -> None:
    """Run what the results files lack."""
    parser = command_line(__doc__, ["additions", "starts"])
    parser.add_argument("--tables", nargs="*", default=TABLES, help="for the starts")
    options = parser.parse_args()
    for study, tables, changes in RUNS if "additions" in options.studies else []:
        contenders = {name: partial(ratab, **change) for name, change in changes.items()}
        first_draws = (p for p in problems(options.data, study, tables) if p.draw == 0)
        record(options.results / "ablation.csv", first_draws, contenders, ["val"], cold=False)
    if "starts" in options.studies:
        whole = problems(options.data, "all", options.tables)
        seeded = (problem._replace(draw=seed) for problem in whole for seed in range(DRAWS))
        few = problems(options.data, "few", options.tables)
        for study, own in {"all": seeded, "few": few}.items():
            record(options.results / "starts.csv", own, STARTS[study], ["val"], cold=False)


if __name__ == "__main__":
    main()
