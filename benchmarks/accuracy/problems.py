"""The problems: each table with all its labels or a few, and one with rare positives."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

FEW_LABELS = 200
DRAWS = 3
RARE_TABLE, RARE_SHARE = "bank_marketing", 0.03
STUDIES = ("all", "rare", "few")


class Part(NamedTuple):
    """Features, and their labels."""

    X: pl.DataFrame
    y: pl.Series


class Problem(NamedTuple):
    """What a contender may learn from, and the rows that it is scored on.

    With few labels there are no validation rows to learn from: they would be more labels. If the
    scored rows are the latest, `time` names the column that says so.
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


def problems(folder: Path, study: str, names: Collection[str] | None) -> Iterator[Problem]:
    """The problems of one study, on the named tables or on all of them."""
    for name, frame, target, classifies in tables(folder, names):
        if study == "rare" and name != RARE_TABLE:
            continue
        if study == "rare":
            frame = _thinned(frame, target)
        parts = {
            split: Part(rows.drop(target, "split"), rows[target])
            for (split,), rows in frame.group_by("split", maintain_order=True)
        }
        whole = Problem(study, name, 0, classifies, parts.pop("train"), parts["val"], None, parts)
        if study == "few":
            yield from (with_labels(whole._replace(draw=draw), FEW_LABELS) for draw in range(DRAWS))
        else:
            yield whole


def plain_problems(folder: Path, study: str, names: Collection[str] | None) -> Iterator[Problem]:
    """The tables as a user has them: all rows but `test` to learn from, and none set aside."""
    times = {e["name"]: e.get("time") for e in json.loads((folder / "index.json").read_text())}
    for name, frame, target, classifies in tables(folder, names):
        train, test = (
            Part(rows.drop(target, "split"), rows[target])
            for rows in (frame.filter(pl.col("split") != "test"), frame.filter(split="test"))
        )
        yield Problem(study, name, 0, classifies, train, None, None, {"test": test}, times[name])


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


def _thinned(frame: pl.DataFrame, target: str) -> pl.DataFrame:
    """The rows of the commoner class, and enough of the other's to make up `RARE_SHARE`."""
    common = (frame[target] == frame[target].mode()[0]).to_numpy()
    wanted = round(common.sum() * RARE_SHARE / (1 - RARE_SHARE))
    kept = common.copy()
    kept[np.random.default_rng(0).choice(np.flatnonzero(~common), wanted, replace=False)] = True
    return frame.filter(kept)
