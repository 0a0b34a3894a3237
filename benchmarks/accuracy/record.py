"""Fitting contenders, and keeping their scores and times."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import jax
from contenders import Predict
from ledger import Ledger
from polars import thread_pool_size
from problems import Problem
from scores import NAMES, score


def record(
    path: Path,
    problems: Iterable[Problem],
    contenders: Mapping[str, Callable[[Problem], Predict]],
    splits: Iterable[str],
    *,
    cold: bool,
) -> None:
    """Run the fits that the file lacks. With `cold`, each first draw compiles from scratch."""
    keys = ("study", "table", "draw", "contender")
    ledger = Ledger(path, keys, ("split", "cores", "seconds", *NAMES))
    for problem in problems:
        for index, (name, fit) in enumerate(contenders.items()):
            if not ledger.lacks(*problem[:3], name):
                continue
            # Compiled code is freed from table to table in any case, or it would pile up.
            if problem.draw == 0 and (cold or index == 0):
                jax.clear_caches()
            start = time.perf_counter()
            predict = fit(problem)
            cost = {"cores": thread_pool_size(), "seconds": f"{time.perf_counter() - start:.1f}"}
            rows = []
            for split in splits:
                X, y = problem.scored[split]
                rows.append({"split": split, **cost, **score(predict(X), y, problem.train.y)})
            ledger.add((*problem[:3], name), rows)
