"""The tables of `run.py` and `ablate.py`, from their results files."""

from pathlib import Path

import polars as pl
from ratios import geometric_mean, means_by, ratio, read

_NAMES = {
    "catboost": "CatBoost",
    "ratab": "**ours**",
    "no_pretraining": "ours, `augmentation=None`",
    "realmlp": "RealMLP",
    "lightgbm": "LightGBM",
}
_LABELS = {"all": "all", "few": "200"}
_SCORES = ("error", "log_loss", "ranking")


def over(results: pl.DataFrame, peer: str) -> pl.DataFrame:
    """Each fit's scores as ratios to the peer's on the same problem. `loss` is log loss or RMSE."""
    results = results.cast(dict.fromkeys(["auc", "log_loss"], pl.Float64))
    own = results.with_columns(ranking=1 - pl.col("auc"), loss=pl.coalesce("log_loss", "error"))
    keys = ["study", "table", "draw", "split"]
    both = own.join(own.filter(contender=peer), on=keys, maintain_order="left")
    return both.with_columns(pl.col(n) / pl.col(f"{n}_right") for n in (*_SCORES, "loss"))


def tables(results: Path) -> dict[str, list[list[str]]]:
    """Each table by its name in the docs, with its header first."""
    test = over(read(results / "accuracy.csv").filter(split="test"), "catboost")
    return {
        "all labels": _summary(test.filter(study="all"), "all labels", timed=True),
        "few labels": _summary(test.filter(study="few"), "200 labels, three draws", timed=False),
        "by table": _by_table(test),
        "additions": _additions(over(read(results / "ablation.csv"), "defaults")),
        "starts": _starts(over(read(results / "starts.csv"), "defaults")),
    }


def _summary(rows: pl.DataFrame, title: str, *, timed: bool) -> list[list[str]]:
    header = [title, "error", "better on", "worst", "log loss", "1 − AUC", "calibration error"]
    table = [header + ["fit: median, longest"] * timed]
    for contender, name in _NAMES.items():
        if (own := rows.filter(contender=contender)).is_empty():
            continue
        by_table = means_by(own, pl.col("error"), "table")
        error, *losses = (f"{x:.3f}" for x in own.select(geometric_mean(pl.col(*_SCORES))).row(0))
        wins = [f"{(by_table < 1).sum()} of {len(by_table)}", f"{by_table.max():.3f}"]
        # Only fits that had both cores to themselves are comparable.
        seconds = own["seconds"] if own["cores"].min() > 1 else None
        time = "" if seconds is None else f"{seconds.median():.2g} s, {seconds.max():.2g} s"
        wins = ["", ""] if contender == "catboost" else wins
        table.append(
            [name, error, *wins, *losses, f"{own['calibration_error'].mean():.3f}"] + [time] * timed
        )
    return table


def _by_table(rows: pl.DataFrame) -> list[list[str]]:
    columns = {
        "ours": ("all", "ratab"),
        "no pre-training": ("all", "no_pretraining"),
        "RealMLP": ("all", "realmlp"),
        "LightGBM": ("all", "lightgbm"),
        "200 labels: ours": ("few", "ratab"),
        "200 labels: no pre-training": ("few", "no_pretraining"),
    }

    def cell(table: str, study: str, contender: str) -> str:
        own = rows.filter(table=table, study=study, contender=contender)
        return f"{own.select(geometric_mean(pl.col('error'))).item():.3f}"

    names = rows["table"].unique(maintain_order=True)
    body = ([name, *(cell(name, *column) for column in columns.values())] for name in names)
    return [["error over CatBoost's", *columns], *body]


def _additions(rows: pl.DataFrame) -> list[list[str]]:
    changes = rows.filter(pl.col("contender") != "defaults").group_by("contender", "study")
    means = changes.agg(pl.len(), geometric_mean(pl.col("loss", "error"))).sort(
        "loss", descending=True
    )
    return [["change", "labels, tables", "loss", "error"]] + [
        [_as_code(name), f"{_LABELS[study]}, {n}", f"{loss:.2f}", f"{error:.2f}"]
        for name, study, n, loss, error in means.iter_rows()
    ]


def _as_code(name: str) -> str:
    return name if " " in name else f"`{name}`"


def _starts(rows: pl.DataFrame) -> list[list[str]]:
    table = [["over the defaults", "labels", "loss", "error"]]
    changes = rows.filter(pl.col("contender") != "defaults")
    for (name, study), own in changes.group_by("contender", "study", maintain_order=True):
        ratios = (ratio(own, pl.col(score), "draw").with_wins for score in ("loss", "error"))
        table.append([_as_code(name), _LABELS[study], *ratios])
    return table
