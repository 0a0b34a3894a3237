"""The problems: each table with all its labels or a few, and one with rare positives."""

import json
from collections.abc import Iterator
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

    With few labels there are no validation rows to learn from: they would be more labels.
    """

    study: str
    table: str
    draw: int
    classifies: bool
    train: Part
    validation: Part | None
    unlabelled: pl.DataFrame | None
    scored: dict[str, Part]


def problems(folder: Path, study: str, names: list[str] | None) -> Iterator[Problem]:
    """The problems of one study, on the named tables or on all of them."""
    for entry in json.loads((folder / "index.json").read_text()):
        name, target = entry["name"], entry["target"]
        if (names and name not in names) or (study == "rare" and name != RARE_TABLE):
            continue
        frame = pl.read_parquet(folder / f"{name}.parquet")
        if study == "rare":
            frame = _thinned(frame, target)
        parts = {
            split: Part(rows.drop(target, "split"), rows[target])
            for (split,), rows in frame.group_by("split", maintain_order=True)
        }
        train, classifies = parts.pop("train"), entry["task"] != "regression"
        if study != "few":
            yield Problem(study, name, 0, classifies, train, parts["val"], None, parts)
            continue
        for draw in range(DRAWS):
            order = np.random.default_rng(draw).permutation(len(train.y))
            few, rest = order[:FEW_LABELS], order[FEW_LABELS:]
            labelled = Part(train.X[few], train.y[few])
            yield Problem(study, name, draw, classifies, labelled, None, train.X[rest], parts)


def _thinned(frame: pl.DataFrame, target: str) -> pl.DataFrame:
    """The rows of the commoner class, and enough of the other's to make up `RARE_SHARE`."""
    common = (frame[target] == frame[target].mode()[0]).to_numpy()
    wanted = round(common.sum() * RARE_SHARE / (1 - RARE_SHARE))
    kept = common.copy()
    kept[np.random.default_rng(0).choice(np.flatnonzero(~common), wanted, replace=False)] = True
    return frame.filter(kept)
