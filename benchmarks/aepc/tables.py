"""Seeded tables of awkward columns, written as Parquet."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

TARGET, KEY = "y", "g"

DISTRIBUTIONS = {
    "lognormal": lambda rng, n: rng.lognormal(size=n),
    "student": lambda rng, n: rng.standard_t(3, n),
    "narrow": lambda rng, n: rng.normal(1000, 1, n),
    "pareto": lambda rng, n: rng.pareto(2, n),
    "rounded": lambda rng, n: rng.gamma(2, 20, n).round(),
    "zeros": lambda rng, n: rng.exponential(1, n) * (rng.random(n) < 0.1),
    "uniform": lambda rng, n: rng.random(n),
    "laplace": lambda rng, n: rng.laplace(size=n),
}

_VALUES_PER_FILE = 40_000_000


@dataclass(frozen=True)
class Table:
    """Float64 columns that cycle through `DISTRIBUTIONS`, and a target that depends on two.

    Attributes:
        rows: How many rows it has.
        width: How many columns, besides the target and the key.
        groups: How many values its key takes, at random; 0 for no key.
        drifting: Whether each file is sorted, column by column, and larger than the last.
    """

    rows: int = 40_000_000
    width: int = 8
    groups: int = 0
    drifting: bool = False

    @property
    def columns(self) -> list[str]:
        """The names of the columns to fit."""
        kinds = list(DISTRIBUTIONS)
        return [f"{kinds[i % len(kinds)]}{i // len(kinds)}" for i in range(self.width)]

    @property
    def by(self) -> list[str]:
        """The key, if it has one."""
        return [KEY] * bool(self.groups)

    def folder(self, work: Path) -> Path:
        """The folder of its files, which are written if they are not there yet."""
        folder = work / "-".join(f"{name}{value:d}" for name, value in vars(self).items())
        if not folder.exists():
            draft = work / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            self._write(draft)
            draft.rename(folder)
        return folder

    def _write(self, folder: Path) -> None:
        n_files = -(-self.rows * self.width // _VALUES_PER_FILE)
        paths = [folder / f"{i:03}.parquet" for i in range(n_files)]
        for i, path in enumerate(paths):
            rows = self.rows * (i + 1) // n_files - self.rows * i // n_files
            self._part(i, rows).write_parquet(path, compression="snappy")

    def _part(self, number: int, rows: int) -> pl.DataFrame:
        rng = np.random.default_rng(number)
        values = {
            name: DISTRIBUTIONS[name.rstrip("0123456789")](rng, rows) for name in self.columns
        }
        if self.drifting:
            values = {name: np.sort(x) * (1 + number / 10) for name, x in values.items()}
        first, second, *_ = values.values()
        values[TARGET] = np.log1p(first) + 0.3 * second + rng.normal(size=rows)
        if self.groups:
            values[KEY] = rng.integers(self.groups, size=rows)
        return pl.DataFrame(values)
