"""The tables of `messy.py` and `targets.py`, from their results files."""

from pathlib import Path

import polars as pl
from ratios import geometric_mean, read

from polars_aepc.display import figure


def tables(results: Path) -> dict[str, list[list[str]]]:
    """Each table by its name in the docs, with its header first."""
    return {
        "messy": _messy(read(results / "messy.csv").filter(study="messy")),
        "losses": _losses(read(results / "losses.csv")),
        "intervals": _intervals(read(results / "intervals.csv")),
    }


def _messy(rows: pl.DataFrame) -> list[list[str]]:
    rows = rows.with_columns(loss=pl.coalesce("log_loss", "error"))
    means = rows.group_by("table", "contender", maintain_order=True).agg(
        pl.col("loss").mean(), pl.col("seconds").filter(draw=0).first()
    )
    wide = means.pivot("contender", index="table").with_columns(
        ratio=pl.col("loss_ratab") / pl.min_horizontal("loss_catboost", "loss_skrub")
    )
    names = ("catboost", "skrub", "ratab")
    header = ["loss", "CatBoost", "skrub", "ours", "over the better peer", "their fits, seconds"]
    body = [
        [
            row["table"],
            *(figure(row[f"loss_{name}"], 4) for name in names),
            f"{row['ratio']:.3f}",
            ", ".join(figure(row[f"seconds_{name}"], 2) for name in names),
        ]
        for row in wide.to_dicts()
    ]
    mean = wide.select(geometric_mean(pl.col("ratio"))).item()
    return [header, *body, ["**geometric mean**", "", "", "", f"**{mean:.3f}**", ""]]


def _losses(rows: pl.DataFrame) -> list[list[str]]:
    wide = rows.pivot("contender", index=["loss", "table"])
    header = ["`loss`", "table", "LightGBM", "ours", "over LightGBM", "ours with squared error"]
    return [header] + [
        [
            f"`{loss}`",
            table,
            figure(peer, 4),
            figure(ours, 4),
            f"{ours / peer:.2f}",
            figure(squared, 4),
        ]
        for loss, table, peer, ours, squared in wide.iter_rows()
    ]


def _intervals(rows: pl.DataFrame) -> list[list[str]]:
    header = ["90% intervals", "coverage", "CatBoost's", "width", "CatBoost's", "pinball loss"]
    table = [[*header, "over CatBoost's"]]
    for row in rows.pivot("contender", index="table").to_dicts():
        names = ("ratab", "catboost")
        coverages = (f"{row[f'coverage_{name}']:.1%}" for name in names)
        widths = (figure(row[f"width_{name}"], 3) for name in names)
        ours, peer = (row[f"pinball_{name}"] for name in names)
        table.append([row["table"], *coverages, *widths, figure(ours, 3), f"{ours / peer:.2f}"])
    return table
