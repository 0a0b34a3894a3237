"""The estimators' error beside that of CatBoost, LightGBM and RealMLP, all at their defaults.

    python benchmarks/accuracy/run.py --data DIR

Each fit adds its scores to the results file, and a fit that is already there is skipped.
"""

from contenders import CONTENDERS, WITH_FEW_LABELS
from ledger import command_line
from problems import STUDIES, problems
from record import record


def main() -> None:
    """Run what the results file lacks."""
    parser = command_line(__doc__, STUDIES)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--contenders", nargs="*", choices=CONTENDERS, default=list(CONTENDERS))
    options = parser.parse_args()

    for study in options.studies:
        names = [name for name in options.contenders if study != "few" or name in WITH_FEW_LABELS]
        contenders = {name: CONTENDERS[name] for name in names}
        tables = problems(options.data, study, options.tables)
        record(options.results / "accuracy.csv", tables, contenders, ("test", "val"), cold=True)


if __name__ == "__main__":
    main()
