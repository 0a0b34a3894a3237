"""Serving a default model beside a default CatBoost: one row, a million rows and a cold start.

python benchmarks/accuracy/serving.py --data DIR --work DIR
"""

import argparse
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import polars as pl
from catboost import CatBoost, CatBoostClassifier, CatBoostRegressor
from contenders import fitted_ratab
from pages import markdown
from problems import Problem, problems

import jax_ratab

TABLES = ("california", "adult", "diamonds", "credit_g", "ames", "policies")
SINGLE_ROWS, MANY_ROWS, ROUNDS = 200, 1_000_000, 5

_READ_A_ROW = "import pickle, sys; row = pickle.load(open(sys.argv[2], 'rb'))\n"
COLD_STARTS = {
    "onnx": "import onnxruntime; onnxruntime.InferenceSession(sys.argv[1]).run(None, row)",
    "ratab": "import jax_ratab; jax_ratab.load(sys.argv[1]).predict(row)",
    "cbm": "import catboost; catboost.CatBoost().load_model(sys.argv[1]).predict(row)",
}


def saved_model(problem: Problem, work: Path) -> Any:
    """Our default model, which is fitted unless the folder has it."""
    if not (path := work / f"{problem.table}.ratab").exists():
        fitted_ratab(problem).save(path)
    return jax_ratab.load(path)


def saved_catboost(problem: Problem, work: Path) -> CatBoost:
    """CatBoost's, likewise."""
    model = (CatBoostClassifier if problem.classifies else CatBoostRegressor)(
        verbose=0, allow_writing_files=False
    )
    if not (path := work / f"{problem.table}.cbm").exists():
        X, y = problem.train
        text = [name for name, dtype in X.schema.items() if dtype == pl.String]
        model.fit(_filled(X).to_pandas(), y.to_numpy(), cat_features=text).save_model(path)
    return model.load_model(path)


def onnx_inputs(session: onnxruntime.InferenceSession, rows: pl.DataFrame) -> dict[str, np.ndarray]:
    """The columns as the exported model takes them. These tables have no dates."""
    dtypes = {"tensor(string)": pl.String, "tensor(double)": pl.Float64}
    rows = rows.select(pl.col(own.name).cast(dtypes[own.type]) for own in session.get_inputs())
    return {column.name: column.to_numpy() for column in _filled(rows)}


def median_seconds(calls: dict[str, Sequence[Callable[[], Any]]], rounds: int) -> dict[str, float]:
    """The median time of each contender's calls. The contenders take turns."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, own in calls.items():
            for call in own:
                start = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - start)
    return {name: float(np.median(own)) for name, own in times.items()}


def measure(problem: Problem, work: Path) -> Iterator[dict[str, float]]:
    """The seconds for one row, for many and from a cold start, of each kind of model file."""
    ours, peer = saved_model(problem, work), saved_catboost(problem, work)
    ours.to_onnx(path := work / f"{problem.table}.onnx")
    session, test = onnxruntime.InferenceSession(path), problem.scored["test"].X
    predict = {"onnx": partial(session.run, None), "ratab": ours.predict, "cbm": peer.predict}
    some = test.head(SINGLE_ROWS)
    rows = {
        "onnx": [onnx_inputs(session, row) for row in some.iter_slices(1)],
        "ratab": some.to_dicts(),
        "cbm": list(map(list, _filled(some).rows())),
    }
    if not peer.get_cat_feature_indices():
        # CatBoost exports only models without categories.
        peer.save_model(work / "peer.onnx", format="onnx")
        predict["peer's onnx"] = partial(onnxruntime.InferenceSession(work / "peer.onnx").run, None)
        rows["peer's onnx"] = [{"features": np.float32([row])} for row in rows["cbm"]]
    times = median_seconds({k: [partial(predict[k], r) for r in rows[k]] for k in rows}, ROUNDS)
    if theirs := times.get("peer's onnx"):
        print(f"{problem.table}: one row, over CatBoost's ONNX: {times['onnx'] / theirs:.1f}×")
    yield times

    many = test.sample(MANY_ROWS, with_replacement=True, seed=0)
    tables = {"onnx": onnx_inputs(session, many), "ratab": many, "cbm": _filled(many).to_pandas()}
    yield median_seconds({k: [partial(predict[k], table)] for k, table in tables.items()}, 1)

    commands = {}
    for kind, program in COLD_STARTS.items():
        (row := work / f"row.{kind}").write_bytes(pickle.dumps(rows[kind][0]))
        command = [sys.executable, "-c", _READ_A_ROW + program, path.with_suffix(f".{kind}"), row]
        commands[kind] = [partial(subprocess.run, command, check=True)]
    yield median_seconds(commands, 3)


def _filled(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(pl.String).fill_null(""))


def chosen_problems(description: str | None) -> tuple[list[Problem], Path]:
    """The tables and the folder for their models, as the command line gives them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder with index.json")
    parser.add_argument("--work", type=Path, required=True, help="a folder to keep the models in")
    parser.add_argument("--tables", nargs="*", default=TABLES)
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    messy = problems(options.data / "messy", "messy", options.tables)
    return [*problems(options.data, "all", options.tables), *messy], options.work


def main() -> None:
    """Print CatBoost's times, and those of ONNX Runtime and of `predict` over them."""
    # CatBoost's export gives a warning at each call, which would be timed.
    onnxruntime.set_default_logger_severity(3)
    chosen, work = chosen_problems(__doc__)
    table = [["table, columns", "one row, ms", "a million rows, s", "cold start, s"]]
    for problem in chosen:
        cells = [
            f"{t['cbm'] * unit:.2g}; **{t['onnx'] / t['cbm']:.2g}×**, {t['ratab'] / t['cbm']:.2g}×"
            for t, unit in zip(measure(problem, work), (1000, 1, 1), strict=True)
        ]
        table.append([f"{problem.table}, {problem.train.X.width}", *cells])
        print(*table[-1], file=sys.stderr)
    print(markdown(table))


if __name__ == "__main__":
    main()
