import numpy as np
import optax
import polars as pl
import pytest
from sklearn.base import clone

from jax_ratab import RaTabClassifier, RaTabRegressor, finetune, infer, load


def labelled(rows, slope=1):
    return rows.with_columns(y=1000 + 50 * (slope * pl.col("a") + (2 * pl.col("b")).sin()))


@pytest.fixture(scope="module")
def first(normal, small):
    return RaTabRegressor(**small | {"augmentation": None}).fit(labelled(normal(600)), "y")


def test_a_few_newer_rows_do_not_undo_what_it_knew(first, normal, tmp_path):
    first.save(tmp_path / "m")
    test, few = labelled(normal(300, 2)), labelled(normal(600, 1).filter(pl.col("b") > 0)[:30])
    before = first.predict(test)
    options = {"batch_size": 64, "finetune_steps": 200, "random_state": 0}
    model = clone(RaTabRegressor(pretrained=first, **options)).fit(few, "y")
    assert model.score(test, "y") > first.score(test, "y") - 0.02 > 0.9
    assert set(model.predictor_.heads) == set(first.predictor_.heads) == {"gaussian_process"}
    np.testing.assert_array_equal(first.predict(test), before)
    RaTabRegressor(pretrained=tmp_path / "m", **options).fit(few, "y").save(tmp_path / "m")
    np.testing.assert_allclose(load(tmp_path / "m").predict(test), model.predict(test), rtol=1e-6)


def test_it_learns_what_has_changed(first, normal):
    newer, test = (labelled(normal(600, seed), slope=-1) for seed in (1, 2))
    model = RaTabRegressor(pretrained=first, batch_size=64, finetune_steps=200, random_state=0)
    assert model.fit(newer, "y").score(test, "y") > 0.9 > 0 > first.score(test, "y")


def test_too_few_rows_to_validate_on_move_it_little(first, normal):
    test, few = labelled(normal(300, 2)), labelled(normal(10, 1))
    model = RaTabRegressor(pretrained=first, batch_size=64, finetune_steps=200, random_state=0)
    assert model.fit(few, "y").score(test, "y") > first.score(test, "y") - 0.005
    widths = [np.diff(own.predict_interval(test)).mean() for own in (first, model)]
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_it_goes_on_with_a_time(first, normal):
    newer, test = (labelled(normal(600, seed), slope=2) for seed in (1, 2))
    model = RaTabRegressor(pretrained=first, batch_size=64, finetune_steps=200, random_state=0)
    assert model.fit(newer, "y", time=np.arange(600)).score(test, "y") > 0.9
    assert "refit" in model.history_


def test_another_target_gets_new_heads(first, normal, quick):
    rows = normal(600, 1).with_columns(depth=pl.col("a") / 1000)
    assert RaTabRegressor(**quick, pretrained=first).fit(rows, "depth").score(rows, "depth") > 0.9


def test_classes_that_newer_rows_lack_are_kept_and_new_ones_are_added(normal, quick):
    def classes(rows):
        label = pl.when(pl.col("a") < 0).then(pl.lit("left")).otherwise(pl.lit("right"))
        return rows.with_columns(y=pl.when(pl.col("b") > 1).then(pl.lit("over")).otherwise(label))

    old, new = classes(normal(600)).filter(pl.col("y") != "over"), classes(normal(600, 1))
    first = RaTabClassifier(**quick).fit(old, "y")
    later = RaTabClassifier(**quick, pretrained=first, class_weight="balanced")
    assert later.fit(old.filter(y="left"), "y").classes_.tolist() == ["left", "right"]
    assert later.fit(new, "y").classes_.tolist() == ["left", "over", "right"]
    assert later.score(classes(normal(300, 2)), "y") > 0.9


def test_finetune_goes_on_from_a_predictor(first, normal):
    batch = first.table_encoder_.transform(normal(64))
    same = finetune(first.predictor_, batch, np.zeros(64), optimizer=optax.sgd(0), steps=1).model
    np.testing.assert_array_equal(infer(same, batch), infer(first.predictor_, batch))
