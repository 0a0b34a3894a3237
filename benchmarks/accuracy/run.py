"""The estimators' error beside that of CatBoost, LightGBM and RealMLP, all at their defaults.

    python benchmarks/accuracy/run.py --data DIR

Each fit adds its scores to the results file, and a fit that is already there is skipped.
"""

import argparse
from pathlib import Path

from contenders import CONTENDERS, WITH_FEW_LABELS
from problems import STUDIES, problems
from record import RESULTS, record


def main() -> None:
    """Run what the results file lacks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with index.json")
    parser.add_argument("--results", type=Path, default=RESULTS / "accuracy.csv")
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=STUDIES)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--contenders", nargs="*", choices=CONTENDERS, default=list(CONTENDERS))
    options = parser.parse_args()

    for study in options.studies:
        names = [name for name in options.contenders if study != "few" or name in WITH_FEW_LABELS]
        contenders = {name: CONTENDERS[name] for name in names}
        tables = problems(options.data, study, options.tables)
        record(options.results, tables, contenders, ("test", "val"), cold=True)


if __name__ == "__main__":
    main()
