"""`explain` beside the shap package's permutation explainer, on default models.

python benchmarks/accuracy/explanations.py --data DIR --work DIR
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import shap
from pages import markdown
from problems import Problem
from serving import chosen_problems, saved_model

ROWS, BACKGROUND_ROWS = 20, 100


def with_shap(model: Any, problem: Problem, *, shuffled: bool) -> Callable[[int], np.ndarray]:
    """A function that explains a test row at shap's defaults, against some training rows.

    If they are `shuffled`, column by column, they are drawn as our own background is.
    """
    used = model.table_encoder_.used_columns
    background = problem.train.X[used].sample(BACKGROUND_ROWS, seed=int(shuffled))
    if shuffled:
        background = background.select(pl.col(n).shuffle(seed) for seed, n in enumerate(used))
    cells = pl.concat([background, problem.scored["test"].X[used].head(ROWS)])

    # shap takes only numbers, so a cell stands as its position in its column.
    def predict(positions: np.ndarray) -> np.ndarray:
        rows = pl.DataFrame(map(pl.Series.gather, cells, positions.T.astype(int)))
        return model.predict_proba(rows)[:, 1] if problem.classifies else model.predict(rows)

    firsts = cells.with_row_index("#").select(pl.col("#").min().over(n).alias(n) for n in used)
    positions = firsts.to_numpy().astype(float)
    explainer = shap.PermutationExplainer(predict, positions[:BACKGROUND_ROWS], seed=0)
    return lambda row: explainer(positions[[BACKGROUND_ROWS + row]], silent=True).values[0]


def timed(explain: Callable[[int], np.ndarray]) -> tuple[np.ndarray, float]:
    """Each row's contributions, and the median milliseconds that one took."""
    found, times = [], [time.perf_counter()]
    for row in range(ROWS):
        found.append(explain(row))
        times.append(time.perf_counter())
    return np.array(found), 1000 * float(np.median(np.diff(times)))


def measure(model: Any, problem: Problem) -> list[str]:
    """The cells of a table's line."""
    test = problem.scored["test"].X
    ours, our_time = timed(lambda row: model.explain(test[row]).to_numpy()[0, :-1])
    usual, shap_time = timed(with_shap(model, problem, shuffled=False))
    alike, _ = timed(with_shap(model, problem, shuffled=True))
    pairs = (ours, usual), (ours, alike), (usual, alike)
    correlations = [f"{np.corrcoef(a.ravel(), b.ravel())[0, 1]:.3f}" for a, b in pairs]
    return [f"{our_time:.0f}", f"{our_time / shap_time:.3f}×", *correlations]


def main() -> None:
    """Print our time for a row, and how well the contributions correlate with shap's."""
    chosen, work = chosen_problems(__doc__)
    header = (
        "ms a row",
        "over shap's",
        "correlation with shap",
        "with shap, shuffled",
        "of those two",
    )
    table = [["table, columns", *header]]
    for problem in chosen:
        cells = measure(saved_model(problem, work), problem)
        table.append([f"{problem.table}, {problem.train.X.width}", *cells])
        print(*table[-1], file=sys.stderr)
    print(markdown(table))


if __name__ == "__main__":
    main()
