"""The tasks and bytes of each round of `fit_files`, as an executor would send them."""

import argparse
import pickle
from concurrent.futures import Executor, Future
from pathlib import Path

from tables import TARGET, Table

from polars_aepc import Settings
from polars_aepc.streaming.budget import Budget
from polars_aepc.streaming.cluster import FileSource
from polars_aepc.streaming.fit import fit
from polars_aepc.tables.files import ReadOptions, find_files

# With little memory, the windows are as crowded as a far longer table's would be.
BUDGETS = {"default": Budget(), "a 32nd of the memory": Budget(searched_values=1 << 18)}


class Weighing(Executor):
    """Runs each task at once, and records the size of its pickle and of its result's."""

    def __init__(self) -> None:
        self.sizes: list[tuple[int, int]] = []

    def submit(self, function, /, *arguments):
        """See `Executor`."""
        future = Future()
        future.set_result(function(*arguments))
        self.sizes.append((len(pickle.dumps(arguments)), len(pickle.dumps(future.result()))))
        return future


def main() -> None:
    """Print a table for each budget."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="as for run.py")
    files = find_files(Table().folder(parser.parse_args().work), ReadOptions())
    for name, budget in BUDGETS.items():
        executor = Weighing()
        fit(
            FileSource(files, ReadOptions(), executor, 1),
            TARGET,
            None,
            None,
            Settings(),
            budget=budget,
        )
        print(f"## {name}\n\n| round | tasks | kB out, a task | kB back, a task |\n{'|---' * 4}|")
        for number, start in enumerate(range(0, len(executor.sizes), len(files))):
            out, back = map(sum, zip(*executor.sizes[start : start + len(files)], strict=True))
            kilobytes = " | ".join(f"{size / len(files) / 1e3:,.1f}" for size in (out, back))
            print(f"| {number} | {len(files)} | {kilobytes} |")


if __name__ == "__main__":
    main()
