"""The estimators' error beside that of CatBoost, LightGBM, RealMLP and TabM, all at their defaults.

    python benchmarks/accuracy/run.py --data DIR

Each fit adds its scores to the results file, and a fit that is already there is skipped.
"""

from contenders import BY_STUDY, CONTENDERS
from ledger import command_line
from problems import STUDIES, problems, seeded
from record import record


def main() -> None:
    """Run what the results file lacks."""
    parser = command_line(__doc__, STUDIES)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--contenders", nargs="*", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--draws", nargs="*", type=int, help="the seeds to run; all by default")
    options = parser.parse_args()

    for study in options.studies:
        names = [name for name in options.contenders if name in BY_STUDY[study]]
        contenders = {name: CONTENDERS[name] for name in names}
        tables = seeded(problems(options.data, study, options.tables))
        tables = (own for own in tables if not options.draws or own.draw in options.draws)
        # Only fits with all labels are timed.
        record(options.results / "accuracy.csv", tables, contenders, cold=study == "all")


if __name__ == "__main__":
    main()
