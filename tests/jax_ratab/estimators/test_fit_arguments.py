"""Weights, groups, times, several targets and the time limit."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

import polars_aepc as aepc
from jax_ratab import RaTabClassifier, RaTabRegressor, TableEncoder, load


def rmse(predictions, truth):
    return np.sqrt(np.mean((predictions - np.asarray(truth)) ** 2, axis=0))


class TestWeights:
    def test_heavy_rows_pull_the_prediction(self, quick, normal):
        X, heavy = normal(400), np.arange(400) % 2
        model = RaTabRegressor(**quick).fit(X, heavy, sample_weight=np.where(heavy, 9e6, 1e6))
        assert model.predict(X).mean() == pytest.approx(0.9, abs=0.04)

    def test_a_weight_of_zero_is_no_label_and_a_named_weight_is_no_feature(self, quick, normal):
        rows = normal(400).with_columns(w=pl.row_index() % 2)
        wild, none = (pl.when(w=1).then("a").otherwise(other) for other in (1e6, None))
        weighted = RaTabRegressor(**quick).fit(rows.with_columns(y=wild), "y", sample_weight="w")
        unlabelled = RaTabRegressor(**quick).fit(rows.with_columns(y=none).drop("w"), "y")
        np.testing.assert_array_equal(weighted.predict(normal(9)), unlabelled.predict(normal(9)))

    @pytest.mark.parametrize(("class_weight", "share"), [("balanced", 0.5), ({1: 27}, 0.75)])
    def test_class_weights(self, quick, normal, tmp_path, class_weight, share):
        X, y = normal(1000), (np.arange(1000) < 100).astype(int)
        RaTabClassifier(**quick, class_weight=class_weight).fit(X, y).save(tmp_path / "m")
        model = load(tmp_path / "m")
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(share, abs=0.1)
        assert model.class_weight == class_weight


class TestHeldOutRows:
    def test_groups_cannot_be_learned_by_heart(self, quick, normal):
        rows = normal(20).with_columns(y=normal(20, seed=1)["a"], shop=pl.row_index().cast(str))
        rows = pl.concat([rows] * 20)
        grouped = RaTabRegressor(**quick).fit(rows, "y", groups="shop")
        mixed = RaTabRegressor(**quick).fit(rows.drop("shop"), "y")
        assert grouped.feature_names_in_.tolist() == ["a", "b"]
        assert mixed.validation_.score < 0.5 * mixed.validation_.baseline
        assert grouped.validation_.score > 0.8 * grouped.validation_.baseline

    @pytest.mark.parametrize("spell", [lambda day: day, str, "{:%d/%m/%Y}".format])
    def test_the_latest_rows_validate_and_are_then_learned_from(self, quick, normal, spell):
        X, order = normal(400), np.random.default_rng(0).permutation(400)
        days = [spell(date(2024, 1, 1) + timedelta(days=n)) for n in order.tolist()]
        late = order >= 320
        X = X.with_columns(b=late.astype(float))
        y = 3 * X["a"].to_numpy() + 2 * late
        model = RaTabRegressor(**quick).fit(X, y, time=days)
        assert model.validation_.rows == 80
        assert model.validation_.score > 1
        assert rmse(model.predict(X)[late], y[late]) < 0.5
        assert model.table_encoder_.features_[0].aepc == TableEncoder().fit(X, y).features_[0].aepc

    def test_copies_cannot_be_learned_by_heart(self, quick):
        cells = np.random.default_rng(0).normal(size=(80, 11)).repeat(3, axis=0)
        _, score, baseline, _ = RaTabRegressor(**quick).fit(cells[:, 1:], cells[:, 0]).validation_
        assert score > 0.93 * baseline

    @pytest.mark.parametrize("kind", [RaTabRegressor, RaTabClassifier])
    def test_aepc_has_the_target_when_every_row_is_in_a_fold(self, quick, normal, kind):
        X, settings = normal(400).select(pl.all().exp()), aepc.Settings(alpha_rule="least_squares")
        y = X["a"] > 3
        model = kind(**quick, validation_fraction=0.5, preprocessing=settings).fit(X, y)
        expected = X.with_columns(y=y).aepc.fit("y", settings=settings)
        for feature in model.table_encoder_.features_:
            assert feature.aepc == pytest.approx(expected.parameters(feature.name))
        assert model.validation_.rows == 400
        assert model.score(X, y.cast(float)) > 0.8

    def test_noise_is_not_learned_out_of_fold(self, quick, normal):
        model = RaTabRegressor(**quick | {"validation_fraction": 0.5})
        _, score, baseline, rows = model.fit(
            normal(100), normal(100, seed=1)["a"].to_numpy()
        ).validation_
        assert rows == 100
        assert score > 0.97 * baseline


def test_rare_positives_are_found_and_their_chances_are_right(quick, normal):
    X, new = normal(4000), normal(4000, seed=1)
    chances, new_chances = (1 / (1 + np.exp(8.3 - 4 * t["a"].to_numpy())) for t in (X, new))
    y, truth = np.random.default_rng(2).random((2, 4000)) < [chances, new_chances]
    model = RaTabClassifier(**quick).fit(X, y)
    found = model.predict_proba(new)[:, 1]
    assert y.mean() < 0.04
    assert model.predict(new).sum() > truth.sum() / 3
    assert average_precision_score(truth, found) > 0.9 * average_precision_score(truth, new_chances)
    assert np.abs(found - new_chances).mean() < 0.01


def test_several_targets_in_their_own_units_and_with_gaps(quick, normal, tmp_path):
    targets = {"small": pl.col("a") / 1000, "large": 1e9 + 1000 * pl.col("b")}
    rows, new = (normal(400, seed).with_columns(**targets) for seed in (0, 1))
    rows = rows.with_columns(pl.when(pl.row_index() % 2 == 0).then("large"))
    model = RaTabRegressor(**quick).fit(rows, ["small", "large"])
    assert (rmse(model.predict(new), new["small", "large"]) < [0.2e-3, 200]).all()
    assert model.validation_.score < 0.2 * model.validation_.baseline

    as_matrix = RaTabRegressor(**quick).fit(rows["a", "b"], rows["small", "large"].to_numpy())
    np.testing.assert_array_equal(as_matrix.predict(new), model.predict(new))
    model.save(tmp_path / "m")
    added = load(tmp_path / "m").with_predictions(new)["prediction_small", "prediction_large"]
    np.testing.assert_array_equal(added, model.predict(new))


def test_a_time_limit_ends_training_and_leaves_a_model(small, normal):
    endless = small | {"finetune_steps": 10**6, "validation_fraction": 0}
    model = RaTabRegressor(**endless, time_limit=1e-9).fit(normal(400), np.arange(400))
    assert (model.history_["pretrain"], model.history_["finetune"][-1]["step"]) == ([], 1)
    assert np.isfinite(model.predict(normal(9))).all()


def test_a_refit_that_has_no_time_left_does_not_replace_the_model(quick, normal):
    model = RaTabRegressor(**quick, time_limit=1e-9).fit(normal(400), np.arange(400), time="a")
    assert "refit" not in model.history_


def test_progress_is_shown_only_when_asked_for(quick, normal, capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    for verbose in (False, True):
        RaTabRegressor(**quick, verbose=verbose).fit(normal(400), np.arange(400))
        assert ("Fine-tuning" in capsys.readouterr().err) == verbose


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"sample_weight": [1] * 99}, "100 rows, and the sample_weight has 99"),
        ({}, {"sample_weight": [1] * 99 + [-1]}, "it is -1 at index 99"),
        ({}, {"sample_weight": [None] + [1] * 99}, "it is None at index 0"),
        ({}, {"sample_weight": ["1"] * 100}, "sample_weight is String"),
        ({}, {"sample_weight": [0] * 100}, "weight above zero"),
        ({}, {"groups": "shop"}, "'shop' is not in the table"),
        ({}, {"groups": "a", "time": "b"}, "not both"),
        ({}, {"time": ["01/02/2024"] * 100}, "'time' should hold ISO dates"),
        ({"class_weight": {"1": 2}}, {}, r"has '1'; the classes are \[0, 1\]"),
        ({"class_weight": {1: -2}}, {}, "class_weight must be"),
        ({"time_limit": 0}, {}, "time_limit must be"),
    ],
)
def test_bad_arguments(normal, parameters, arguments, message):
    with pytest.raises(aepc.InputError, match=message):
        RaTabClassifier(**parameters).fit(normal(100), np.arange(100) % 2, **arguments)
