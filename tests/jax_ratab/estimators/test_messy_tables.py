"""Tables as people have them: dates and numbers as text, keys, and free text."""

import io
import zipfile
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from jax_ratab import ColumnWarning, RaTabClassifier, RaTabEmbedder, RaTabRegressor, load


@pytest.mark.parametrize("time", [None, "day"])
def test_dates_as_text_are_learned_from(quick, time):
    days = np.arange(700) if time else np.random.default_rng(0).permutation(700)
    text = [str(date(2020, 1, 1) + timedelta(n)) for n in days.tolist()]
    rows = pl.DataFrame({"day": text, "y": days / 300 + 2 * (days % 7 > 4)})
    model = RaTabRegressor(**quick).fit(rows[:630], "y", time=time)
    assert model.score(rows[630:], "y") > 0.9


def test_with_a_time_a_trend_is_carried_forward(quick, normal):
    rows = (
        normal(1200)
        .with_columns(t=pl.row_index() // 2)
        .with_columns(y=pl.col("t") / 50 + pl.col("a"))
    )
    model = RaTabRegressor(**quick).fit(rows[:1000], "y", time="t")
    # Staying at the last level would miss these rows by 1.5.
    assert np.abs(model.predict(rows[1100:]) - rows["y"][1100:].to_numpy()).mean() < 1.1


def test_a_holiday_is_known_in_a_later_year(quick):
    days = pl.date_range(date(2010, 1, 1), date(2019, 12, 31), eager=True)
    is_holiday = ((days.dt.day() == 11) & (days.dt.month() % 2 == 0)).to_numpy()
    y = np.random.default_rng(0).normal(size=len(days)) - 6 * is_holiday
    X = days.to_frame("day")
    predictions = RaTabRegressor(**quick).fit(X[:-365], y[:-365], time="day").predict(X[-365:])
    assert predictions[is_holiday[-365:]].mean() < -4


def test_numbers_as_text_with_blanks_through_pandas(quick, tables):
    frame = pd.read_csv(tables / "raw/Telco-Customer-Churn.csv")[
        ["customerID", "TotalCharges", "tenure"]
    ]
    with pytest.warns(ColumnWarning, match=r"left out: 'customerID' \(named like a key\)\. "):
        model = RaTabRegressor(**quick).fit(frame, "tenure")
    assert model.columns_report_["read_as"].to_list() == [None, "number"]
    assert model.score(frame, "tenure") > 0.6


@pytest.mark.parametrize(("name", "spell"), [("student_id", int), ("brand", "b{}".format)])
def test_thousands_of_keys_carry_their_signal_and_a_new_one_predicts_well(quick, name, spell):
    rng = np.random.default_rng(0)
    keys, x = rng.permutation(33_000) % 3000, rng.normal(size=33_000)
    y = x + 1.5 * rng.normal(size=3000)[keys] + 0.7 * rng.normal(size=33_000)
    rows = pl.DataFrame({name: list(map(spell, keys)), "x": x, "y": y})
    model = RaTabRegressor(**quick).fit(rows[:30_000], "y")
    # Knowing each key's effect exactly would give 0.87.
    assert model.score(rows[30_000:], "y") > 0.83
    assert model.validation_.score == pytest.approx(0.76, abs=0.04)
    new = rows[:1000].with_columns(pl.Series(name, list(map(spell, range(5000, 6000)))))
    assert np.abs(model.predict(new) - x[:1000]).mean() < 0.15


@pytest.mark.parametrize("n_classes", [2, 20])
def test_a_key_tells_classes_apart(quick, n_classes):
    keys = np.random.default_rng(0).integers(1500, size=13_000)
    rows = pl.DataFrame({"item_id": keys, "y": keys % n_classes})
    model = RaTabClassifier(**quick).fit(rows[:12_000], "y")
    assert model.score(rows[12_000:], "y") > 0.9


@pytest.fixture(scope="module")
def reviews():
    rng = np.random.default_rng(0)
    words = np.array(["".join(word) for word in rng.choice(list("abcdefghijklm"), (200, 6))])
    chosen, shops = rng.integers(200, size=(2500, 6)), rng.integers(300, size=2500)
    y = rng.normal(size=200)[chosen].sum(axis=1) + rng.normal(size=300)[shops]
    texts, shops = list(map(" ".join, words[chosen])), [f"shop{n}" for n in shops]
    texts[0], shops[0] = texts[0] + " qqzzyyxx", "shopofonlyonerow"
    return pl.DataFrame({"review": texts, "shop_id": shops, "y": y})


@pytest.fixture(scope="module")
def of_reviews(reviews, small):
    return RaTabRegressor(**small).fit(reviews[:2000], "y")


def test_free_text_is_learned_from(of_reviews, reviews):
    assert of_reviews.score(reviews[2000:], "y") > 0.75
    assert of_reviews.columns_report_.drop("left_out").rows() == [
        ("review", "text", None),
        ("shop_id", "category", "the count and effect of each value"),
    ]


def test_one_row_is_predicted_as_it_is_among_many(of_reviews, reviews):
    odd = pl.DataFrame(
        {"review": [None, "", "☃", "new words"], "shop_id": ["new", None, " SHOP1", ""]}
    )
    rows = pl.concat([odd, reviews.drop("y")])
    one_by_one = [of_reviews.predict(row).item() for row in rows[:9].to_dicts()]
    np.testing.assert_allclose(one_by_one, of_reviews.predict(rows)[:9], atol=1e-4)
    assert of_reviews.predict({"review": np.nan, "shop_id": "new"}) == pytest.approx(one_by_one[0])
    assert of_reviews.predict(rows.clear()).shape == (0,)


def test_a_saved_model_holds_nothing_that_only_one_row_has(of_reviews, reviews):
    of_reviews.save(file := io.BytesIO())
    document = zipfile.ZipFile(file).read("model.json").decode()
    assert '"shop7"' in document
    assert reviews.item(0, "review")[:6] in document
    assert not [part for part in ("onlyonerow", "qqz", "zzy", "yxx") if part in document]
    np.testing.assert_array_equal(load(file).predict(reviews), of_reviews.predict(reviews))


def test_nor_the_effect_of_a_value_that_has_only_one_label(quick, reviews):
    unlabelled = reviews[:1].with_columns(y=pl.lit(None, pl.Float64))
    encoder = RaTabRegressor(**quick).fit(pl.concat([reviews, unlabelled]), "y").table_encoder_
    text, key = encoder.features_[-2:]
    assert "shopofonlyonerow" not in key.values
    assert not text.effects[text.ngrams.index("qqzzyyxx")].any()


def test_a_warm_start_takes_over_text_and_names_what_it_leaves_out(small, reviews):
    options = {name: small[name] for name in ("width", "n_bins", "batch_size", "pretrain_steps")}
    embedder = RaTabEmbedder(**options, random_state=0).fit(reviews, "y")
    with pytest.warns(ColumnWarning, match="'more' .unknown to the pre-trained model"):
        model = RaTabRegressor(**small, pretrained=embedder).fit(reviews.with_columns(more=1), "y")
    assert model.table_encoder_.names == embedder.table_encoder_.names


def test_score_takes_labels_as_fit_does(quick, normal):
    frame = normal(400).to_pandas()
    frame["band"] = pd.cut(frame["a"], [-9, 0, 9])
    model = RaTabClassifier(**quick).fit(frame, "band")
    expected = np.mean(model.predict(frame) == frame["band"].astype(str))
    assert expected > 0.95
    for y in ("band", frame["band"], frame["band"].array):
        assert model.score(frame, y) == pytest.approx(expected)
    frame.loc[frame["a"] > 0, "band"] = None
    assert model.score(frame, "band") == np.mean(model.predict(frame[frame["a"] <= 0]) == "(-9, 0]")
