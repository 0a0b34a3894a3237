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
    *,
    cold: bool,
) -> None:
    """Run the fits that the file lacks. With `cold`, each one compiles from scratch."""
    keys = ("study", "table", "draw", "contender")
    ledger = Ledger(path, keys, ("split", "cores", "seconds", *NAMES))
    for problem in problems:
        for name, fit in contenders.items():
            if not ledger.lacks(*problem[:3], name):
                continue
            if cold:
                jax.clear_caches()
            start = time.perf_counter()
            predict = fit(problem)
            cost = {"cores": thread_pool_size(), "seconds": f"{time.perf_counter() - start:.1f}"}
            rows = [
                {"split": split, **cost, **score(predict(X), y, problem.train.y)}
                for split, (X, y) in problem.scored.items()
            ]
            ledger.add((*problem[:3], name), rows)
