"""The estimators beside CatBoost and skrub, on tables as `read_csv` leaves them.

    python benchmarks/accuracy/messy.py --data DIR/messy

The study `tuning` scores held-out training rows, and is the one to choose by.
"""

from contenders import catboost, ratab, skrub
from ledger import command_line
from problems import for_tuning, problems, seeded
from record import record


def main() -> None:
    """Run what the results file lacks."""
    parser = command_line(__doc__, ("messy", "tuning"))
    parser.add_argument("--tables", nargs="*")
    parser.set_defaults(studies=["messy"])
    options = parser.parse_args()

    contenders = {"catboost": catboost, "skrub": skrub, "ratab": ratab}
    for study in options.studies:
        tables = problems(options.data, study, options.tables)
        tables = map(for_tuning, tables) if study == "tuning" else tables
        record(options.results / "messy.csv", seeded(tables), contenders, cold=True)


if __name__ == "__main__":
    main()
