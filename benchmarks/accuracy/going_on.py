"""Going on from a model of the first two thirds of the rows, beside fitting afresh.

python benchmarks/accuracy/going_on.py --data DIR
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

from contenders import fitted_ratab
from pages import markdown
from problems import Part, Problem, problems

TABLES = ("california", "diamonds", "concrete", "adult", "phoneme", "satimage")


def measure(problem: Problem) -> list[str]:
    """Each model's loss over that of the older rows' model, and the two ways' times."""
    (X, y), metric = problem.train, "log_loss" if problem.classifies else "root_mean_squared_error"
    is_older = (y.to_frame().with_row_index()["index"].shuffle(0) < len(y) * 2 // 3).to_numpy()
    older, newer = (Part(X.filter(mask), y.filter(mask)) for mask in (is_older, ~is_older))

    def fit(rows: Part, **parameters: Any) -> tuple[Any, float, float]:
        start = time.perf_counter()
        model = fitted_ratab(problem._replace(train=rows), **parameters)
        seconds = time.perf_counter() - start
        return model, model.evaluate(*problem.scored["test"])[metric], seconds

    first, before, _ = fit(older)
    fits = fit(newer, pretrained=first), fit(newer), fit(problem.train)
    losses = [f"{loss / before:.3f}" for _, loss, _ in fits]
    return [*losses, f"{fits[0][2] / fits[2][2]:.2f}×"]


def main() -> None:
    """Print a line for each table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with index.json")
    parser.add_argument("--tables", nargs="*", default=TABLES)
    options = parser.parse_args()
    header = "going on", "afresh, newer rows", "afresh, all rows", "time over the last's"
    table = [["loss over the older model's", *header]]
    for problem in problems(options.data, "all", options.tables):
        table.append([problem.table, *measure(problem)])
        print(*table[-1], file=sys.stderr)
    print(markdown(table))


if __name__ == "__main__":
    main()
