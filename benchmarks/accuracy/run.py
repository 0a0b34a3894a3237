"""The estimators' error beside that of CatBoost, LightGBM and RealMLP, all at their defaults.

    python benchmarks/accuracy/run.py --data DIR

Each fit adds its scores to the results file, and a fit that is already there is skipped.
"""

import argparse
import csv
import time
from pathlib import Path

import jax
from contenders import CONTENDERS, WITH_FEW_LABELS
from polars import thread_pool_size
from problems import STUDIES, Problem, problems
from scores import NAMES, score

KEY = ("study", "table", "draw", "contender")
FIELDS = (*KEY, "split", "cores", "seconds", *NAMES)
RESULTS = Path(__file__).parents[1] / "results" / "accuracy.csv"


def measure(problem: Problem, contender: str) -> list[dict[str, object]]:
    """Fit, and give a row of scores for each of the `val` and `test` splits."""
    if problem.draw == 0:
        jax.clear_caches()
    start = time.perf_counter()
    predict = CONTENDERS[contender](problem)
    seconds = round(time.perf_counter() - start, 1)
    key = dict(zip(KEY, (*problem[:3], contender), strict=True))
    return [
        key
        | {"split": split, "cores": thread_pool_size(), "seconds": seconds}
        | {name: f"{x:.5g}" for name, x in score(predict(X), y, problem.train.y).items()}
        for split, (X, y) in sorted(problem.scored.items())
    ]


def main() -> None:
    """Run what the results file lacks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with index.json")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=STUDIES)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--contenders", nargs="*", choices=CONTENDERS, default=list(CONTENDERS))
    options = parser.parse_args()

    with options.results.open("a+", newline="") as file:
        writer = csv.DictWriter(file, FIELDS, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        file.seek(0)
        done = {tuple(row[name] for name in KEY) for row in csv.DictReader(file)}
        for study in options.studies:
            contenders = [c for c in options.contenders if study != "few" or c in WITH_FEW_LABELS]
            for problem in problems(options.data, study, options.tables):
                for contender in contenders:
                    if (key := (*map(str, problem[:3]), contender)) not in done:
                        writer.writerows(measure(problem, contender))
                        file.flush()
                        print(*key, flush=True)


if __name__ == "__main__":
    main()
