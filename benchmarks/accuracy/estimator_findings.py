"""The tables of `run.py`, `ablate.py` and `shapes.py`, from their results files."""

from pathlib import Path

import polars as pl
from ratios import geometric_mean, means_by, read

from polars_aepc.display import figure

_NAMES = {
    "catboost": "CatBoost",
    "ratab": "**ours**",
    "keep_rows": "ours, `keep_rows=True`",
    "high": 'the same with `effort="high"`',
    "low": 'ours, `effort="low"`',
    "no_pretraining": "ours, `augmentation=None`",
    "bagged_catboost": "CatBoost, five folds",
    "realmlp": "RealMLP",
    "tabm": "TabM",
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
    scores, ablation = read(results / "accuracy.csv"), read(results / "ablation.csv")
    test = over(scores, "catboost")
    return {
        "all labels": _summary(scores.filter(study="all"), "all labels"),
        "few labels": _summary(scores.filter(study="few"), "200 labels"),
        "fit times": _times(test.filter(study="all")),
        "by table": _by_table(test),
        "additions": _additions(over(ablation, "defaults")),
        "transformers": _transformers(ablation.filter(study="transformers")),
        "shapes": _shapes(read(results / "shapes.csv")),
    }


def _summary(scores: pl.DataFrame, title: str) -> list[list[str]]:
    header = [
        "seeds",
        "error",
        "median",
        "better on",
        "worst",
        "log loss",
        "1 − AUC",
        "ours over it",
    ]
    table, rows, over_ours = [[title, *header]], over(scores, "catboost"), over(scores, "ratab")
    for contender, name in _NAMES.items():
        if contender == "catboost" or (own := rows.filter(contender=contender)).is_empty():
            continue
        by_table = means_by(own, pl.col("error"), "table")
        error, *losses = (f"{x:.3f}" for x in own.select(geometric_mean(pl.col(*_SCORES))).row(0))
        median, worst = (f"{x:.3f}" for x in (by_table.median(), by_table.max()))
        wins = f"{(by_table < 1).sum()} of {len(by_table)}"
        ours = over_ours.filter(contender=contender).select(geometric_mean(1 / pl.col("error")))
        seeds = f"{own.height / len(by_table):.2g}"
        table.append([name, seeds, error, median, wins, worst, *losses, f"{ours.item():.3f}"])
    return table


def _times(rows: pl.DataFrame) -> list[list[str]]:
    table = [["first fit", "median", "over CatBoost's", "median of the tables' ratios", "longest"]]
    # Only fits that had both cores to themselves, in one run, are comparable.
    timed = rows.filter(pl.col("cores") > 1, draw=0)
    timed = timed.join(timed.filter(contender="ratab"), on=["table", "draw"], how="semi")
    for contender, name in _NAMES.items():
        if not (own := timed.filter(contender=contender)).is_empty():
            seconds, peer = own["seconds"], own["seconds_right"]
            ratios = (
                f"{x:.2f}×" for x in (seconds.median() / peer.median(), (seconds / peer).median())
            )
            table.append([name, f"{seconds.median():.1f} s", *ratios, f"{seconds.max():.0f} s"])
    return table


def _by_table(rows: pl.DataFrame) -> list[list[str]]:
    columns = {
        "ours": ("all", "ratab"),
        "keeping rows": ("all", "keep_rows"),
        "low effort": ("all", "low"),
        "CatBoost, five folds": ("all", "bagged_catboost"),
        "RealMLP": ("all", "realmlp"),
        "ours, 200 labels": ("few", "ratab"),
    }

    def cell(table: str, study: str, contender: str) -> str:
        own = rows.filter(table=table, study=study, contender=contender)
        return f"{own.select(geometric_mean(pl.col('error'))).item():.3f}" if own.height else ""

    names = rows["table"].unique(maintain_order=True)
    body = ([name, *(cell(name, *column) for column in columns.values())] for name in names)
    return [["error over CatBoost's", *columns], *body]


def _additions(rows: pl.DataFrame) -> list[list[str]]:
    changes = rows.filter(pl.col("contender") != "defaults").group_by("contender", "study")
    means = changes.agg(pl.len(), geometric_mean(pl.col("loss", "error")))
    return [["change", "labels, tables", "loss", "error"]] + [
        [
            name if " " in name else f"`{name}`",
            f"{_LABELS[study]}, {n}",
            f"{loss:.2f}",
            f"{error:.2f}",
        ]
        for name, study, n, loss, error in means.sort("loss", descending=True).iter_rows()
    ]


def _transformers(rows: pl.DataFrame) -> list[list[str]]:
    table = [["loss, defaults / the MLP's rates and no ramps", "FT-Transformer", "T2G-Former"]]
    for (name,), own in rows.sort("table").group_by("table", maintain_order=True):
        losses = dict(own.select("contender", pl.coalesce("log_loss", "error")).iter_rows())
        pairs = (
            " / ".join(figure(losses[f"{encoder} {recipe}"], 3) for recipe in ("own", "plain"))
            for encoder in ("ft_transformer", "t2g_former")
        )
        table.append([name, *pairs])
    return table


def _shapes(rows: pl.DataFrame) -> list[list[str]]:
    header = ["CatBoost", "ours", "over CatBoost's", "error over its", "low effort: the same three"]
    table = [["seconds", *header]]
    tasks = [(name, name, "fit") for name in rows["table"].unique(maintain_order=True)]
    for title, name, step in [*tasks, ("predicting 1 M rows", "1 M rows", "predict")]:
        peer, *ours = (rows.filter(table=name, contender=c) for c in ("catboost", "ratab", "low"))
        seconds, error = peer[step].item(), peer["error"].item()
        default, low = (
            [figure(time, 2), f"{figure(time / seconds, 2)}×", f"{own_error / error:.2f}"]
            for time, own_error in (own.select(step, "error").row(0) for own in ours)
        )
        table.append([title, figure(seconds, 2), *default, ", ".join(low)])
    return table
