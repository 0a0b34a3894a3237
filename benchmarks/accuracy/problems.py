"""The problems: each table with all its labels or a few, and one with rare positives."""

import itertools
import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

FEW_LABELS = 200
SEEDS = 2
RARE_TABLE, RARE_SHARE = "bank_marketing", 0.03
STUDIES = ("all", "rare", "few")


class Part(NamedTuple):
    """Features, and their labels."""

    X: pl.DataFrame
    y: pl.Series


class Problem(NamedTuple):
    """What a contender may learn from, and the rows that it is scored on.

    If the scored rows are the latest, `time` names the column that says so.
    """

    study: str
    table: str
    draw: int
    classifies: bool
    train: Part
    validation: Part | None
    unlabelled: pl.DataFrame | None
    scored: dict[str, Part]
    time: str | None = None


class Table(NamedTuple):
    """A public table, whose `split` column says `train`, `val` or `test`."""

    name: str
    rows: pl.DataFrame
    target: str
    classifies: bool


def tables(folder: Path, names: Collection[str] | None = None) -> Iterator[Table]:
    """The named tables, or all that the folder's index lists."""
    for entry in json.loads((folder / "index.json").read_text()):
        if not names or entry["name"] in names:
            rows = pl.read_parquet(folder / f"{entry['name']}.parquet")
            yield Table(entry["name"], rows, entry["target"], entry["task"] != "regression")


def problems(
    folder: Path, study: str, names: Collection[str] | None, *, tuning: bool = False
) -> Iterator[Problem]:
    """The tables as a user has them: all rows but `test` to learn from, and none set aside.

    For `tuning`, only `train` is learned from, and `val` is scored.
    """
    times = {e["name"]: e.get("time") for e in json.loads((folder / "index.json").read_text())}
    split, scored = pl.col("split"), "val" if tuning else "test"
    for name, frame, target, classifies in tables(folder, names):
        if study == "rare" and name != RARE_TABLE:
            continue
        frame = _thinned(frame, target) if study == "rare" else frame
        train, held = (
            _part(frame.filter(mask), target)
            for mask in (~split.is_in(["test", scored]), split == scored)
        )
        yield Problem(study, name, 0, classifies, train, None, None, {scored: held}, times[name])


def seeded(problems: Iterable[Problem]) -> Iterator[Problem]:
    """Each problem with each seed. In the study `few`, the seed also draws its labels."""
    for problem, seed in itertools.product(problems, range(SEEDS)):
        own = problem._replace(draw=seed)
        yield with_labels(own, FEW_LABELS) if own.study == "few" else own


def with_validation(folder: Path, names: Collection[str] | None) -> Iterator[Problem]:
    """The tables as papers have them: `train` to learn from, and `val` to stop early on."""
    for name, frame, target, classifies in tables(folder, names):
        train, val, test = (_part(frame.filter(split=s), target) for s in ("train", "val", "test"))
        yield Problem("all", name, 0, classifies, train, val, None, {"val": val, "test": test})


def for_tuning(problem: Problem) -> Problem:
    """The problem within its training rows: the latest fifth, or a random quarter, is scored."""
    X, y = problem.train
    is_held = pl.Series(np.random.default_rng(0).random(len(y)) < 0.25)
    if problem.time:
        is_held = X[problem.time] >= X[problem.time].sort()[int(0.8 * len(y))]
    train, held = (Part(X.filter(mask), y.filter(mask)) for mask in (~is_held, is_held))
    return problem._replace(train=train, scored={"val": held})


def with_labels(problem: Problem, count: int) -> Problem:
    """The problem with only so many labels, which its draw picks. The other rows have none."""
    X, y = problem.train
    order = np.random.default_rng(problem.draw).permutation(len(y))
    few, rest = order[:count], order[count:]
    return problem._replace(train=Part(X[few], y[few]), validation=None, unlabelled=X[rest])


def _part(rows: pl.DataFrame, target: str) -> Part:
    return Part(rows.drop(target, "split"), rows[target])


def _thinned(frame: pl.DataFrame, target: str) -> pl.DataFrame:
    """The rows of the commoner class, and enough of the other's to make up `RARE_SHARE`."""
    common = (frame[target] == frame[target].mode()[0]).to_numpy()
    wanted = round(common.sum() * RARE_SHARE / (1 - RARE_SHARE))
    kept = common.copy()
    kept[np.random.default_rng(0).choice(np.flatnonzero(~common), wanted, replace=False)] = True
    return frame.filter(kept)
