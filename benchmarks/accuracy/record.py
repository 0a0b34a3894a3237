"""Fitting contenders, and adding their scores to a results file that lets a run resume."""

import csv
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import jax
from contenders import Predict
from polars import thread_pool_size
from problems import Problem
from scores import NAMES, score

RESULTS = Path(__file__).parents[1] / "results"

_KEY = ("study", "table", "draw", "contender")
_FIELDS = (*_KEY, "split", "cores", "seconds", *NAMES)


def record(
    path: Path,
    problems: Iterable[Problem],
    contenders: Mapping[str, Callable[[Problem], Predict]],
    splits: Iterable[str],
    *,
    cold: bool,
) -> None:
    """Run the fits that the file lacks. With `cold`, each first draw compiles from scratch."""
    with path.open("a+", newline="") as file:
        writer = csv.DictWriter(file, _FIELDS, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        file.seek(0)
        done = {tuple(row[name] for name in _KEY) for row in csv.DictReader(file)}
        for problem in problems:
            for index, (name, fit) in enumerate(contenders.items()):
                key = (*map(str, problem[:3]), name)
                if key in done:
                    continue
                # Compiled code is freed from table to table in any case, or it would pile up.
                if problem.draw == 0 and (cold or index == 0):
                    jax.clear_caches()
                start = time.perf_counter()
                predict = fit(problem)
                cost = {
                    "cores": thread_pool_size(),
                    "seconds": f"{time.perf_counter() - start:.1f}",
                }
                for split in splits:
                    X, y = problem.scored[split]
                    scores = {
                        k: f"{x:.5g}" for k, x in score(predict(X), y, problem.train.y).items()
                    }
                    writer.writerow(dict(zip(_KEY, key, strict=True), split=split) | cost | scores)
                file.flush()
                print(*key, flush=True)
