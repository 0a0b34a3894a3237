"""Memory and step rate on a Parquet table that is sorted by class, beside a fit in memory.

    python benchmarks/ratab/streaming.py --work DIR

Each line of the output comes from a fresh process. Tables and finished lines are kept in DIR.
"""

import argparse
import json
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from jax_ratab import RaTabClassifier, load
from jax_ratab.estimators import stages

MILLION = 1_000_000
STEPS = 2000
N_NUMBERS, N_TEXTS, N_CLASSES = 27, 3, 3


def rows(n_rows: int, seed: int) -> pl.DataFrame:
    """Thirty features, and a class that depends on seven of them and on noise."""
    rng = np.random.default_rng(seed)
    x, codes = rng.normal(size=(N_NUMBERS, n_rows)), rng.integers(20, size=(N_TEXTS, n_rows))
    score = x[0] * x[1] + np.sin(3 * x[2]) + x[3:6].mean(axis=0) + (codes[0] % 2 - 0.5)
    words = pl.Series([f"a category named {code}" for code in range(20)])
    return pl.DataFrame(
        {f"x{i}": np.exp(column) if i % 2 else column for i, column in enumerate(x)}
        | {f"text{i}": words.gather(column) for i, column in enumerate(codes)}
        | {"y": np.digitize(score + 0.2 * rng.normal(size=n_rows), [-0.6, 0.6])}
    )


def write(path: Path, millions: int) -> None:
    """One file, with all the rows of a class before any of the next."""

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        for label in range(N_CLASSES):
            for seed in range(4 * millions):
                yield rows(MILLION // 4, seed).filter(y=label)

    draft = path.with_suffix(".part")
    register_io_source(source, schema=rows(1, 0).schema).sink_parquet(draft)
    draft.rename(path)


def fit(path: Path, in_memory: bool) -> dict[str, float]:
    """The defaults but for the number of steps, whose rate is timed once they are compiled."""
    times: list[tuple[float, float]] = []

    @contextmanager
    def stopwatch(*_: Any, **__: Any) -> Iterator[Callable[..., None]]:
        times.clear()
        yield lambda stage, step, *_: times.append((step, time.perf_counter()))

    table = pl.scan_parquet(path)
    source = table.collect().sample(fraction=1, shuffle=True, seed=0) if in_memory else table
    with patch.object(stages, "progress_bar", stopwatch):
        model = RaTabClassifier(finetune_steps=STEPS, random_state=0).fit(source, "y")
    model.save(path.with_suffix(".ratab"))
    steps, seconds = np.subtract(times[-1], times[len(times) // 5])
    new = rows(200_000, seed=10**9)
    return {"steps a second": steps / seconds, "error": 1 - model.score(new, new["y"])}


def predict(path: Path) -> dict[str, float]:
    """Write every row with its predictions."""
    output = path.with_suffix(".predictions")
    load(path.with_suffix(".ratab")).with_predictions(pl.scan_parquet(path)).sink_parquet(output)
    written = pl.scan_parquet(output).select(pl.len()).collect().item()
    output.unlink()
    return {"rows": written}


def embed(path: Path) -> dict[str, float]:
    """Embed every row. The vectors are only counted: they would fill 13 GB."""
    query = load(path.with_suffix(".ratab")).with_embeddings(pl.scan_parquet(path))
    return {"rows": query.select(pl.col("embedding").count()).collect(engine="streaming").item()}


def measured(job: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    """The job's figures, its seconds, and the peak memory of this process."""
    start = time.perf_counter()
    figures = job(*arguments) | {"seconds": time.perf_counter() - start}
    return figures | {"peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    """Print a line for each job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder with 12 GB free")
    work = parser.parse_args().work
    work.mkdir(parents=True, exist_ok=True)
    paths = {millions: work / f"{millions}M.parquet" for millions in (5, 20)}
    for millions, path in paths.items():
        if not path.exists():
            apart(write, path, millions)
    jobs = {
        "fit 5M in memory, shuffled": (fit, paths[5], True),
        "fit 5M": (fit, paths[5], False),
        "fit 20M": (fit, paths[20], False),
        "predict 5M": (predict, paths[5]),
        "predict 20M": (predict, paths[20]),
        "embed 5M": (embed, paths[5]),
    }
    for name, job in jobs.items():
        result = work / f"{name}.json"
        if not result.exists():
            result.write_text(json.dumps(apart(measured, *job)))
        figures = json.loads(result.read_text())
        print(f"{name}:", ", ".join(f"{key} {x:,.4g}" for key, x in figures.items()), flush=True)


if __name__ == "__main__":
    main()
