import json
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from jax_ratab import TableEncoder, load
from jax_ratab.inspection.watching import TrainingSummary, Watcher
from polars_aepc import InputError

SAVED = Path(__file__).parents[1] / "estimators/saved"


def shop(n_rows, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "price": rng.lognormal(3, 1, n_rows),
            "change": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "bonus": rng.lognormal(7, 1, n_rows) * (rng.random(n_rows) < 0.08),
            "month": rng.integers(1, 13, n_rows),
            "plan": rng.choice(
                ["basic", "plus", "pro", None], n_rows, p=[0.6, 0.25, 0.1, 0.05]
            ).tolist(),
            "region": [f"r{i}" for i in rng.integers(30, size=n_rows)],
            "user_id": [f"u{i}" for i in rng.integers(1500, size=n_rows)],
            "day": pl.Series(19358 + rng.integers(365, size=n_rows)).cast(pl.Date),
            "note": [f"item {i} in stock" for i in rng.integers(10**6, size=n_rows)],
        }
    )


@pytest.fixture(scope="module")
def check():
    encoder = TableEncoder().fit(training := shop(3000, seed=0))
    document = json.dumps(TrainingSummary.of(encoder, training).to_document())

    def check(rows):
        watcher = Watcher(encoder, TrainingSummary.from_document(json.loads(document)))
        for piece in rows.iter_slices(700):
            watcher.add(piece)
        return watcher.report()

    return check


@pytest.mark.parametrize("n_rows", [0, 1, 2, 20, 300, 20_000])
def test_rows_like_the_training_rows_raise_no_alarm(check, n_rows):
    for seed in range(1, 6):
        found = check(shop(n_rows, seed))
        assert found["column", "rows"].rows() == [(name, n_rows) for name in shop(1, 0).columns]
        assert found.filter("drifted").rows() == []


def test_later_dates_are_expected(check):
    assert not check(shop(2000, 1).with_columns(pl.col("day").dt.offset_by("2y")))["drifted"].any()


def sometimes(name, value):
    return pl.when(pl.int_range(pl.len()) % 8 == 0).then(value).otherwise(name).alias(name)


@pytest.mark.parametrize(
    ("change", "moved", "broken"),
    [
        (pl.col("price") * 100, "upper", "times those"),
        (pl.col("price") / 1000, "body", "about 0.001 times"),
        (pl.col("change") * 100, "lower", "another unit"),
        (pl.col("bonus") * 100, "upper", "another unit"),
        (pl.col("price") * 1.5, "body", None),
        (pl.lit(1).alias("month"), "body", None),
        (pl.lit(None).alias("price"), "missing", "missing"),
        (pl.lit(None).alias("plan"), "missing", "missing"),
        (pl.lit(None).alias("day"), "missing", "missing"),
        (pl.lit("").alias("note"), "missing", "missing"),
        (pl.col("note").str.head(3), "lower", None),
        (pl.col("plan") + "_v2", "new", "all new"),
        (pl.col("user_id") + "x", "new", "all new"),
        (sometimes("plan", pl.lit("trial")), "new", None),
        (sometimes("plan", pl.lit("pro")), "body", None),
        (sometimes("plan", None), "missing", None),
        (sometimes("day", date(1970, 1, 1)), "lower", None),
        (pl.col("region").str.head(2), "body", None),
    ],
)
def test_a_change_is_found_in_its_column_alone(check, change, moved, broken):
    [found] = check(shop(2000, 1).with_columns(change)).filter("drifted").to_dicts()
    assert (found["column"], moved in found["moved"]) == (change.meta.output_name(), True)
    assert broken in found["broken"] if broken else found["broken"] is None


def test_numbers_get_the_figures_that_aepc_gives(check):
    rows = shop(500, 1).with_columns(pl.col("price") * 2)
    expected = shop(3000, 0).aepc.fit(columns=["price", "change"]).check(rows)
    expected = expected.drop("new_group_rows")
    assert check(rows).head(2).select(expected.columns).equals(expected)


@pytest.mark.parametrize("kind", ["regressor", "embedder"])
def test_a_saved_model_checks_and_an_older_one_says_why_it_cannot(kind):
    rows = pl.DataFrame({"x": [None] * 50, "z": np.linspace(-1.5, 1.5), "city": ["Rome"] * 50})
    found = load(SAVED / f"v4-{kind}.ratab").check(rows.lazy())
    assert found["column", "drifted"].rows() == [("x", True), ("z", False), ("city", True)]
    with pytest.raises(InputError, match="kept no summary"):
        load(SAVED / f"v1-{kind}.ratab").check(rows)
