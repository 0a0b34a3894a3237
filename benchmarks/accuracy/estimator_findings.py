"""Print the results files as the tables in the docs.

python benchmarks/accuracy/report.py
"""

import polars as pl
from record import RESULTS

PROBLEM = ["study", "table", "draw", "split"]
SCORES = ["error", "log_loss", "auc", "average_precision", "calibration_error"]


def read(name: str) -> pl.DataFrame:
    """A results file."""
    return pl.read_csv(RESULTS / name, schema_overrides=dict.fromkeys(SCORES, pl.Float64))


def ratios(results: pl.DataFrame, peer: str) -> pl.DataFrame:
    """For each contender and table, the geometric mean over draws of its losses over the peer's."""
    own = results.with_columns(ranking=1 - pl.col("auc"))
    both = own.join(own.filter(contender=peer), on=PROBLEM, maintain_order="left")
    return both.group_by("study", "contender", "table", maintain_order=True).agg(
        geometric_mean(pl.col(name) / pl.col(f"{name}_right"))
        for name in ("error", "log_loss", "ranking", "seconds")
    )


def geometric_mean(values: pl.Expr) -> pl.Expr:
    """Of those that are not null."""
    return values.log().mean().exp()


def summary(results: pl.DataFrame, peer: str) -> pl.DataFrame:
    """A row for each contender."""
    error = pl.col("error")
    relative = ratios(results, peer).group_by("contender", maintain_order=True)
    absolute = results.group_by("contender").agg(
        pl.col("calibration_error").mean(),
        median_s=pl.col("seconds").filter(draw=0).median(),
        longest_s=pl.col("seconds").max(),
        cores=pl.col("cores").max(),
    )
    return relative.agg(
        geometric_mean(error),
        (error < 1).sum().alias("better on"),
        error.max().alias("worst"),
        geometric_mean(pl.col("log_loss", "ranking", "seconds")),
    ).join(absolute, on="contender", maintain_order="left")


def main() -> None:
    """Print each table under its title."""
    test = read("accuracy.csv").filter(split="test")
    every, few, rare = (test.filter(study=study) for study in ("all", "few", "rare"))
    by_table = ratios(pl.concat([every, few]), "catboost").filter(pl.col("contender") != "catboost")
    # A regression's loss is its RMSE.
    ablations = read("ablation.csv").with_columns(pl.col("log_loss").fill_null(pl.col("error")))
    tables = {
        "All labels, over CatBoost": summary(every, "catboost"),
        "Few labels, over CatBoost": summary(few, "catboost"),
        "Few labels, over no pre-training": summary(few, "no_pretraining"),
        "Rare positives": rare.select("contender", *SCORES),
        "Error over CatBoost's": by_table.pivot(
            ["study", "contender"], index="table", values="error"
        ),
        "Ablations, over the defaults": ratios(ablations, "defaults")
        .group_by("study", "contender", maintain_order=True)
        .agg(geometric_mean(pl.col("error", "log_loss")))
        .pivot("study", index="contender"),
    }
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=200,
        float_precision=3,
    ):
        for title, table in tables.items():
            print(f"{title}\n\n{table}\n")


if __name__ == "__main__":
    main()
