"""Time and peak memory of AEPC beside other tools, each in a fresh process. Needs Linux.

Each comparison prints a table of medians over rounds in which its contenders take turns. A finished
comparison is kept in the work folder, so a run that was stopped goes on from there.
"""

import argparse
import math
import multiprocessing
import re
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, NamedTuple

import contenders as c
import reference
from tables import Table


class Comparison(NamedTuple):
    """Contenders on one table. Times are also given over those of the first `n_peers`."""

    table: Table
    contenders: list[c.Contender]
    n_peers: int = 2
    memory_limit: int | None = None


FITS = [c.bare_scan, c.polars_quantiles, c.frame_fit]
# Polars' quantiles need too much memory on the longest table, and minutes on the widest.
ALONE = [c.bare_scan, c.frame_fit]
OTHERS = [c.polars_quantile_list, c.numpy_quantiles, c.duckdb_quantiles]
# These take over 10 GB on the full table, so they get a quarter of it.
TRANSFORMERS = [c.winsorizer, c.squashing_scaler]
WRITES = [c.polars_copy, c.frame_transform]
BOTH = [c.polars_clip, c.frame_fit_transform]

COMPARISONS = {
    "fit": Comparison(Table(), [*FITS, c.expression_fit, *OTHERS]),
    "transform": Comparison(Table(), WRITES, 1),
    "fit-transform": Comparison(Table(), BOTH, 1),
    "10m-rows": Comparison(Table(10_000_000), [*FITS, *TRANSFORMERS]),
    "1000-rows": Comparison(Table(1000), [*FITS, c.expression_fit]),
    "250-columns": Comparison(Table(320_000, 250), ALONE, 1),
    "1000-columns": Comparison(Table(320_000, 1000), ALONE, 1),
    "drifting": Comparison(Table(drifting=True), FITS),
    "10000-groups": Comparison(Table(groups=10_000), FITS),
    "10000-groups-transform": Comparison(Table(groups=10_000), WRITES, 1),
    "larger-than-memory": Comparison(Table(), [*FITS, *BOTH], 1, memory_limit=2 * 10**9),
    "160m-rows": Comparison(Table(160_000_000), ALONE, 1),
}


class Measurement(NamedTuple):
    """One contender's turn. The memory is the whole process's peak, in bytes."""

    seconds: float
    memory: int
    answer: reference.Answer


def measure(contender: c.Contender, table: Table, folder: Path, limit: int | None) -> Measurement:
    """Run a contender in this process."""
    if limit is not None:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    call = contender(table, folder)
    start = time.perf_counter()
    answer = call()
    seconds = time.perf_counter() - start
    return Measurement(seconds, peak_memory(), answer())


def peak_memory() -> int:
    """This process's, in bytes. getrusage would count that of the process that started it."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def check(name: str, found: reference.Answer, right: reference.Answer) -> None:
    """Stop at an answer that is wrong by more than rounding."""
    if not found:
        raise SystemExit(f"{name} gave no answer.")
    for key, value in found.items():
        if not math.isclose(value, right[key], rel_tol=1e-9, abs_tol=1e-12):
            raise SystemExit(f"{name} is wrong: {key} is {right[key]}, not {value}.")


def compare(comparison: Comparison, work: Path, rounds: int) -> str:
    """A Markdown table of the contenders' medians."""
    table, contenders, n_peers, limit = comparison
    folder = in_fresh_process(table.folder, work)
    right = in_fresh_process(reference.figures, table, folder)
    turns: dict[str, list[Measurement]] = {contender.__name__: [] for contender in contenders}
    for contender in contenders * rounds:
        try:
            turn = in_fresh_process(measure, contender, table, folder, limit)
        except (BrokenProcessPool, MemoryError):
            continue
        check(contender.__name__, turn.answer, right)
        turns[contender.__name__].append(turn)

    size = sum(path.stat().st_size for path in folder.iterdir())
    finished = {name: own for name, own in turns.items() if len(own) == rounds}
    seconds = {name: statistics.median(t.seconds for t in own) for name, own in finished.items()}
    peers = [name for name in list(turns)[:n_peers] if name in finished]
    header = ["", "seconds", "range", *(f"over {peer}" for peer in peers), "peak MB"]
    rows = [header, ["---"] * len(header)]
    for name, own in turns.items():
        if name not in finished:
            rows.append([name, f"died in {rounds - len(own)} of {rounds} rounds"])
            continue
        times = [turn.seconds for turn in own]
        ratios = [f"{seconds[name] / seconds[peer]:.2f}×" for peer in peers]
        memory = f"{max(turn.memory for turn in own) / 1e6:,.0f}"
        spread = f"{min(times):.3g}-{max(times):.3g}"
        rows.append([name, f"{seconds[name]:.3g}", spread, *ratios, memory])
    lines = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([f"{table}, {size / 1e9:.2f} GB", "", *lines])


def main() -> None:
    """Print each comparison that was asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(COMPARISONS)}")
    parser.add_argument("--work", type=Path, required=True, help="for 25 GB of tables")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--again", action="store_true", help="repeat finished comparisons")
    options = parser.parse_args()
    if unknown := set(options.names) - set(COMPARISONS):
        parser.error(f"no comparison is named {', '.join(unknown)}")
    for name in options.names or COMPARISONS:
        result = options.work / f"{name}.md"
        if options.again or not result.exists():
            report = compare(COMPARISONS[name], options.work, options.rounds)
            result.write_text(report, encoding="utf-8")
        print(f"## {name}\n\n{result.read_text(encoding='utf-8')}\n", flush=True)


if __name__ == "__main__":
    main()
