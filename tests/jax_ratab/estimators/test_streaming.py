"""LazyFrames with more rows than are kept in memory, which here is a few hundred."""

import numpy as np
import polars as pl
import pytest

import polars_aepc as aepc
from jax_ratab import LabelWarning, RaTabClassifier, RaTabEmbedder, RaTabRegressor
from jax_ratab.encoding import folds, labelled_table

N = 12_000
SIGNAL = pl.col("a") + pl.col("b")


@pytest.fixture(autouse=True)
def little_memory(limit_memory, monkeypatch):
    limit_memory(rows_in_a_sample=500, bytes_shuffled_at_once=20_000)
    for module in folds, labelled_table:
        monkeypatch.setattr(module, "MOST_HELD_OUT", 600)


def test_a_file_sorted_by_class_trains_as_well_as_one_in_memory(small, normal, tmp_path):
    rows, new = (normal(N, seed).with_columns(y=(SIGNAL > 0).cast(int)) for seed in (0, 1))
    rows[0, "y"] = 7
    rows.sort("y").with_row_index("row").write_parquet(tmp_path / "sorted.parquet")
    streamed = RaTabClassifier(**small).fit(pl.scan_parquet(tmp_path / "sorted.parquet"), "y")
    in_memory = RaTabClassifier(**small).fit(rows, "y")
    assert streamed.score(new, new["y"]) > in_memory.score(new, new["y"]) - 0.01 > 0.96
    assert streamed.classes_.tolist() == [0, 1, 7]
    assert streamed.table_encoder_.skipped_ == {"row": "numbers the rows"}
    assert streamed.validation_.rows == pytest.approx(600, rel=0.3)


def test_arrays_line_up_with_the_pieces_and_the_seed_fixes_the_model(quick, normal):
    rows = (
        normal(N).with_columns(w=pl.row_index() % 3).with_columns(y=SIGNAL + 9 * (pl.col("w") == 0))
    )
    named = RaTabRegressor(**quick).fit(rows.lazy(), "y", sample_weight="w")
    arrays = RaTabRegressor(**quick).fit(rows.lazy().drop("w"), rows["y"], sample_weight=rows["w"])
    np.testing.assert_array_equal(named.predict(rows), arrays.predict(rows))
    assert named.score(rows, rows.select(SIGNAL)) > 0.97


def test_a_few_labels_among_many_rows_are_all_used(quick, normal):
    rows = normal(N).with_columns(y=pl.when(pl.row_index() % 60 == 0).then(SIGNAL))
    model = RaTabRegressor(**quick, validation_fraction=0.5).fit(rows.lazy(), "y")
    assert model.validation_.rows == 200


def test_whole_pieces_without_a_label(quick, normal):
    rows = normal(N).with_columns(y=pl.when(pl.row_index() > N // 2).then((SIGNAL > 0).cast(str)))
    model = RaTabClassifier(**quick, class_weight="balanced").fit(rows.lazy(), "y")
    assert model.validation_.score > 0.95


def test_the_latest_rows_are_held_out_and_then_learned_from(quick, normal):
    days = np.arange(N) // 600
    rows = normal(N).with_columns(y=SIGNAL + 100 * pl.Series(days // days.max()))
    model = RaTabRegressor(**quick).fit(rows.lazy(), "y", time=days)
    assert model.validation_.score == pytest.approx(100, rel=0.02)
    assert model.history_["refit"]
    assert model.predict(rows).mean() > 1


def test_keys_texts_and_a_wild_label_that_the_sample_lacks(quick, normal):
    shop, word = np.random.default_rng(0).integers([[60], [2]], size=(2, N))
    titles = [f"{['red wool', 'steel bolt'][w]} {n}" for n, w in enumerate(word)]
    rows = normal(N).with_columns(shop_id=shop, title=pl.Series(titles), y=np.sin(shop * 7) + word)
    wild = rows.with_columns(y=rows["y"].clone().scatter(5000, 9999))
    with pytest.warns(LabelWarning, match="'y' is 9999 at index 5000"):
        model = RaTabRegressor(**quick).fit(wild.lazy(), "y")
    assert model.score(rows.lazy(), "y") > 0.9


def test_a_whole_group_is_held_out(quick, normal):
    rows = normal(N).with_columns(y=(pl.row_index() % 4).cast(str))
    model = RaTabClassifier(**quick).fit(rows.lazy(), "y", groups=rows["y"].alias("shop"))
    assert model.validation_.score == 0
    assert model.validation_.baseline == pytest.approx(1)


def test_pre_training_sees_every_row_of_both_tables(normal):
    model = RaTabEmbedder(width=16, n_bins=4, batch_size=64, pretrain_steps=70, random_state=0)
    model.fit(normal(3200).lazy(), X_unlabeled=normal(640, seed=1).lazy())
    assert {r["epoch"]: r["step"] for r in model.history_["pretrain"]} == {1: 60, 2: 70}


def test_predictions_and_embeddings_stream(quick, normal, tmp_path):
    rows = normal(3500).with_columns(y=SIGNAL > 0)
    model = RaTabClassifier(**quick).fit(rows, "y")
    lazy = rows.lazy().with_columns(unused=pl.lit("x"))
    np.testing.assert_allclose(model.predict_proba(lazy), model.predict_proba(rows), atol=1e-6)
    assert model.predict(lazy.head(0)).shape == (0,)

    query = model.with_embeddings(model.with_predictions(lazy))
    query.sink_parquet(tmp_path / "out.parquet")
    out = pl.read_parquet(tmp_path / "out.parquet")
    assert out.columns[4:] == ["prediction", "probability_false", "probability_true", "embedding"]
    np.testing.assert_array_equal(out["prediction"], model.predict(rows))
    np.testing.assert_allclose(out["embedding"].to_numpy(), model.embed(rows), atol=1e-5)
    for ask in (
        lambda q: q.filter("prediction").select("b").head(1500),
        lambda q: q.head(1500).filter(pl.col("a") > 0).select("prediction"),
        lambda q: q.slice(1200, 5).select("a"),
        lambda q: q.select(pl.len()),
    ):
        assert ask(query).collect().equals(ask(out))
    with pytest.raises(aepc.ColumnError, match="already has a column 'prediction'"):
        model.with_predictions(query)


def test_an_error_names_the_row_of_the_whole_table(normal):
    rows = normal(N).with_columns(y=1 / (pl.row_index().cast(float) - 5000))
    with pytest.raises(aepc.ColumnError, match="infinite at index 5000"):
        RaTabRegressor().fit(rows.lazy(), "y")
