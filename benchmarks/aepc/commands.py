"""Time `aepc fit` and `aepc apply` on each format, beside a script written in plain Polars.

Every run is a fresh process, start-up included, and the contenders take turns.
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

AEPC = "from polars_aepc.cli.app import app; app()"
# The peer is told the format, checks no row, and keeps neither spelling nor metadata.
POLARS = """
import sys, polars as pl
verb, source, output = sys.argv[1:]
kind = source.rpartition(".")[2]
rows = pl.read_excel(source).lazy() if kind == "xlsx" else getattr(pl, f"scan_{kind}")(source)
x = pl.col("^x.$")
if verb == "scan":
    rows.max().collect()
elif verb == "fit":
    levels = (0.005, 0.025, 0.25, 0.75, 0.975, 0.995)
    rows.select(x.quantile(q, "linear").name.suffix(str(q)) for q in levels).collect()
elif kind == "xlsx":
    rows.with_columns(x.clip(0.1, 9.0)).collect().write_excel(output)
else:
    getattr(rows.with_columns(x.clip(0.1, 9.0)), f"sink_{kind}")(output)
"""
FILES = {
    "small.csv": (1000, lambda rows, path: rows.write_csv(path)),
    "plain.csv": (4_000_000, lambda rows, path: rows.write_csv(path)),
    "large.csv": (13_500_000, lambda rows, path: rows.write_csv(path)),
    "quoted.csv": (
        4_000_000,
        lambda rows, path: rows.with_columns(pl.col("city") + ", EU").write_csv(path),
    ),
    "table.parquet": (4_000_000, lambda rows, path: rows.write_parquet(path)),
    "table.ndjson": (1_000_000, lambda rows, path: rows.write_ndjson(path)),
    "table.xlsx": (100_000, lambda rows, path: rows.write_excel(path)),
}


def table(n_rows: int) -> pl.DataFrame:
    """A key, six skewed measurements, a category and a date."""
    rng = np.random.default_rng(1)
    measurements = {f"x{j}": rng.lognormal(size=n_rows).round(5) for j in range(6)}
    city = rng.choice(["Zürich", "Oslo", "San Marino"], n_rows)
    day = pl.Series(rng.integers(18_000, 20_000, n_rows)).cast(pl.Date)
    return pl.DataFrame({"id": np.arange(n_rows), **measurements, "city": city, "day": day})


def seconds(program: str, *arguments: object) -> float:
    """How long a program takes."""
    started = time.perf_counter()
    command = [sys.executable, "-c", program, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    """Print a row of medians for each file."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("files", nargs="*", default=list(FILES))
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    print("| file | rows | `fit` | over a bare scan | over Polars | `apply` | over Polars |")
    print("|---" * 7 + "|")
    for name in options.files:
        (n_rows, write), source = FILES[name], options.work / name
        model, output = options.work / "model.json", options.work / f"out{source.suffix}"
        if not source.exists():
            write(table(n_rows), source)
        runs = [
            (AEPC, "fit", source, "-o", model),
            (POLARS, "scan", source, output),
            (POLARS, "fit", source, output),
            (AEPC, "apply", source, "--model", model, "-o", output),
            (POLARS, "apply", source, output),
        ]
        rounds = [[seconds(*run) for run in runs] for _ in range(options.rounds)]
        fit, scan, peer_fit, apply, peer_apply = map(statistics.median, zip(*rounds, strict=True))
        cells = f"{fit:.2f} s | {fit / scan:.1f}× | {fit / peer_fit:.1f}× | "
        cells += f"{apply:.2f} s | {apply / peer_apply:.1f}×"
        print(f"| {name} | {n_rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
