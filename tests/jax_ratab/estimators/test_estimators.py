import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

import polars_aepc as aepc
from jax_ratab import (
    DivergenceError,
    ModelFileError,
    RaTabClassifier,
    RaTabRegressor,
    load,
)


def table(n, seed):
    """Features, and a signal made of a number, a category and whether a cell is missing."""
    rng = np.random.default_rng(seed)
    x, city, gap = rng.normal(size=n), rng.choice(["a", "b", "12"], n), rng.random(n) < 0.3
    frame = pl.DataFrame({"x": x, "city": city, "gappy": np.where(gap, np.nan, rng.normal(size=n))})
    return frame, x + (city == "12") - 2 * gap


X, Y = table(400, seed=0)
X_NEW, Y_NEW = table(100, seed=1)


def rmse(predictions, truth=Y_NEW):
    return np.sqrt(np.mean((predictions - truth) ** 2))


@pytest.fixture(scope="module")
def regressor(small):
    return RaTabRegressor(**small).fit(X, Y)


@pytest.fixture(scope="module")
def classifier(small):
    return RaTabClassifier(**small).fit(X, np.where(Y > 0, "yes", "no"))


class TestLearning:
    def test_regression(self, regressor):
        assert rmse(regressor.predict(X_NEW)) < 0.25
        metric, score, baseline, rows = regressor.validation_
        assert (metric, rows) == ("RMSE", 160)
        assert score < 0.25 < 1 < baseline

    def test_classification(self, classifier):
        probabilities, predictions = classifier.predict_proba(X_NEW), classifier.predict(X_NEW)
        assert np.mean(predictions == np.where(Y_NEW > 0, "yes", "no")) > 0.9
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        np.testing.assert_array_equal(
            classifier.classes_[probabilities.argmax(axis=1)], predictions
        )

    @pytest.mark.parametrize("classes", [[False, True], np.int16([10, 35]), [0.5, 1.5]])
    def test_labels_keep_their_type(self, classes, tmp_path, small):
        labels = np.take(classes, Y > 0)
        RaTabClassifier(**small).fit(X, labels).save(tmp_path / "m")
        predictions = load(tmp_path / "m").predict(X)
        assert predictions.dtype == labels.dtype
        assert np.mean(predictions == labels) > 0.9

    def test_pandas_categories_of_numbers(self, small):
        numbered = X.with_columns(pl.col("city").rank("dense"), label=(Y > 0) * 10)
        table = numbered.to_pandas().astype({"city": "category", "label": "category"})
        model = RaTabClassifier(**small).fit(table, "label")
        assert model.table_encoder_.layout.cardinalities == (3,)
        assert np.mean(model.predict(table) == numbered["label"].to_numpy()) > 0.9

    @pytest.mark.parametrize("convert", [pl.DataFrame.to_arrow, pl.DataFrame.to_pandas])
    def test_every_kind_of_table_gives_the_same_model(self, regressor, convert, small):
        model = RaTabRegressor(**small).fit(convert(X), Y)
        np.testing.assert_array_equal(model.predict(convert(X_NEW)), regressor.predict(X_NEW))

    def test_dates_are_features(self, small):
        days = pl.DataFrame({"day": np.datetime64("2024-01-01") + np.arange(400)})
        weekend = (days["day"].dt.weekday() > 5).to_numpy()
        model = RaTabClassifier(**small, augmentation=None).fit(days[:350], weekend[:350])
        assert model.score(days[350:], weekend[350:]) == 1

    def test_a_class_with_one_row_is_trained_on(self, small):
        labels = np.append(np.where(Y[:-1] > 0, 10, 20), 35)
        assert RaTabClassifier(**small).fit(X, labels).classes_.tolist() == [10, 20, 35]

    def test_large_offsets_learn_as_well(self, regressor, small):
        in_seconds = pl.col("x") + 1.7e9
        model = RaTabRegressor(**small).fit(X.with_columns(in_seconds), Y + 1e9)
        error = rmse(model.predict(X_NEW.with_columns(in_seconds)) - 1e9)
        assert error == pytest.approx(rmse(regressor.predict(X_NEW)), abs=0.02)

    def test_the_same_seed_gives_the_same_model_and_compiles_nothing(
        self, regressor, compilations, small
    ):
        useless = X.with_columns(target=Y, constant=1, empty=None, customer_id=pl.row_index() * 3)
        again = RaTabRegressor(**small).fit(useless.lazy(), "target")
        assert not compilations
        np.testing.assert_array_equal(again.predict(X_NEW), regressor.predict(X_NEW))

    def test_nothing_is_learned_from_validation_rows(self, small):
        wild = X_NEW.with_columns(pl.col("x") * 100, city=pl.lit("new"), target=Y_NEW)
        model = RaTabRegressor(**small).fit(X.with_columns(target=Y), "target", X_val=wild)
        alone = RaTabRegressor(**small).fit(X, Y)
        assert model.table_encoder_.features_ == alone.table_encoder_.features_
        assert model.validation_.score == pytest.approx(rmse(model.predict(wild)))

    def test_a_class_found_only_in_validation_counts_as_wrong(self, small):
        labels, held_out = np.where(Y > 0, "yes", "no"), ["yes", "no"] + ["maybe"] * 98
        model = RaTabClassifier(**small).fit(X, labels, X_val=X_NEW, y_val=held_out)
        assert model.validation_.score <= 0.02

    def test_unlabelled_rows_are_only_pre_trained_on(self, small):
        labels = np.where(np.arange(400) % 2, np.nan, Y)
        models = [
            RaTabRegressor(**small).fit(X, labels, X_unlabeled=more) for more in (None, X_NEW)
        ]
        assert [model.validation_.rows for model in models] == [80, 80]
        assert all(rmse(model.predict(X_NEW)) < 0.4 for model in models)
        assert models[0].history_["pretrain"] != models[1].history_["pretrain"]

    def test_without_pre_training_or_a_hold_out(self, small):
        model = RaTabRegressor(**small, augmentation=None, validation_fraction=0).fit(X, Y)
        assert (model.history_["pretrain"], model.validation_) == ([], None)
        assert rmse(model.predict(X_NEW)) < 0.25

    def test_a_last_batch_of_one_row(self, small):
        model = RaTabRegressor(**small, validation_fraction=0).fit(X[:129], Y[:129])
        assert rmse(model.predict(X_NEW)) < 0.4

    def test_three_rows(self, small):
        rows = np.array([[0.0], [1.0], [2.0]])
        predictions = RaTabRegressor(**small).fit(rows, [1, 2, 3]).predict(rows)
        np.testing.assert_allclose(predictions, [1, 2, 3], atol=0.3)


class TestPrediction:
    def test_one_row_or_none(self, regressor, classifier):
        assert regressor.predict(X_NEW[7:8]) == pytest.approx(regressor.predict(X_NEW)[7], abs=1e-5)
        none = X_NEW.clear()
        assert classifier.predict(none).shape == regressor.predict(none).shape == (0,)
        assert classifier.predict_proba(none).shape == (0, 2)

    def test_rows_as_dicts(self, regressor):
        rows = X_NEW.head(20).fill_nan(None).with_columns(extra=[1])
        expected = regressor.predict(rows)
        one_by_one = [regressor.predict(row).item() for row in rows.to_dicts()]
        np.testing.assert_allclose(one_by_one, expected, atol=1e-5)
        for table in rows.to_dicts(), rows.to_dict(as_series=False):
            np.testing.assert_array_equal(regressor.predict(table), expected)

    @pytest.mark.parametrize("gap", [np.nan, pd.NA, pd.NaT])
    def test_every_kind_of_gap_in_a_dict(self, regressor, gap):
        found, expected = (regressor.predict(dict.fromkeys(X.columns, x)) for x in (gap, None))
        assert found == expected

    def test_a_category_that_arrives_as_a_number(self, regressor):
        text, number = ({"x": 0, "city": city, "gappy": 0} for city in ("12", 12))
        assert regressor.predict(number) == regressor.predict(text)

    def test_new_lengths_compile_nothing(self, regressor, compilations):
        regressor.predict(X[:1]), regressor.predict(X)
        compilations.clear()
        for n_rows in 0, 2, 17, 1025, 3000:
            regressor.predict(X.sample(n_rows, with_replacement=True, seed=0))
        assert not compilations

    def test_odd_cells_give_finite_predictions(self, regressor):
        odd = {"x": [None, np.inf, 1e300], "city": ["new", None, "a"], "gappy": [None] * 3}
        assert np.isfinite(regressor.predict(pl.DataFrame(odd))).all()

    def test_embeddings_are_the_members_side_by_side(self, regressor):
        embeddings = regressor.embed(X_NEW)
        second = regressor.predictor_.encoders.member(1)(regressor.table_encoder_.transform(X_NEW))
        assert embeddings.shape == (100, 32)
        np.testing.assert_allclose(embeddings[:, 16:], second, atol=1e-4)


class TestFiles:
    def test_a_loaded_model_is_the_saved_one(self, regressor, classifier, tmp_path):
        for model in (regressor, classifier):
            model.save(tmp_path / "m.ratab")
            loaded = load(tmp_path / "m.ratab")
            assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
            assert (loaded.validation_, loaded.history_) == (model.validation_, model.history_)
            np.testing.assert_array_equal(loaded.predict(X_NEW), model.predict(X_NEW))
            np.testing.assert_array_equal(loaded.embed(X_NEW), model.embed(X_NEW))
        assert [path.name for path in tmp_path.iterdir()] == ["m.ratab"]
        with pytest.raises(ModelFileError, match="holds a RaTabClassifier, not a RaTabRegressor"):
            RaTabRegressor.load(tmp_path / "m.ratab")

    def test_parameters_that_are_not_plain_json(self, tmp_path, small):
        unusual = {"width": np.int64(16), "preprocessing": aepc.Settings(sides="upper")}
        model = RaTabRegressor(**small | unusual | {"random_state": np.random.RandomState(0)})
        model.fit(X, Y).save(tmp_path / "m")
        assert load(tmp_path / "m").get_params() == model.get_params() | {"random_state": None}

    @pytest.mark.parametrize(
        "damage",
        [
            lambda content: content[: len(content) // 2],
            lambda content: content[:-900] + bytes([content[-900] ^ 1]) + content[-899:],
            lambda content: b"",
            lambda content: pickle.dumps(RaTabRegressor()),
        ],
    )
    def test_a_damaged_or_foreign_file(self, regressor, tmp_path, damage):
        path = tmp_path / "m"
        regressor.save(path)
        path.write_bytes(damage(path.read_bytes()))
        with pytest.raises(ModelFileError, match="damaged, cut short, or not a RaTab model"):
            load(path)

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"format_version": 99}, "newer format version 99"),
            ({"format": "other"}, "not a RaTab model"),
            ({"network": {"encoder": "mlp", "options": {}, "members": 2}}, "do not fit"),
        ],
    )
    def test_an_altered_document(self, regressor, tmp_path, change, message):
        regressor.save(tmp_path / "m")
        with zipfile.ZipFile(tmp_path / "m") as old, zipfile.ZipFile(tmp_path / "n", "w") as new:
            new.writestr("model.json", json.dumps(json.loads(old.read("model.json")) | change))
            new.writestr("weights.safetensors", old.read("weights.safetensors"))
        with pytest.raises(ModelFileError, match=message):
            load(tmp_path / "n")


class TestErrors:
    @pytest.mark.parametrize("half", [{"X_val": X_NEW}, {"y_val": Y_NEW}])
    def test_half_a_validation_set(self, half):
        with pytest.raises(aepc.InputError, match="given together"):
            RaTabRegressor().fit(X, Y, **half)

    def test_divergence_leaves_no_model(self, small):
        model = RaTabRegressor(**small | {"learning_rate": 1e30})
        with pytest.raises(DivergenceError, match="NaN"):
            model.fit(X, Y)
        with pytest.raises(NotFittedError):
            model.predict(X)

    @pytest.mark.parametrize(
        ("model", "y", "message"),
        [
            (RaTabRegressor(), "price", "'price' is not in the table; it has: x, city, gappy"),
            (RaTabRegressor(), "city", "'city' is String, not numbers"),
            (RaTabRegressor(), Y[:5], "400 rows, and the target has 5"),
            (RaTabClassifier(), np.c_[Y, Y], "one column"),
            (RaTabRegressor(), np.c_[Y, Y * np.nan], "'y1' has no value"),
            (RaTabRegressor(), Y * np.nan, "None of the 400 rows"),
            (RaTabRegressor(), Y * np.inf, "infinite at index 0"),
            (RaTabClassifier(), Y, "continuous"),
            (RaTabClassifier(), np.ones(400), "has 1 class"),
            (RaTabClassifier(), [" "] * 400, "None of the 400 rows"),
            (RaTabRegressor(keep=2), Y, "keep must be"),
            (RaTabRegressor(encoder="tree"), Y, "encoder must be one of"),
            (RaTabRegressor(n_members=0), Y, "n_members must be"),
        ],
    )
    def test_bad_input(self, model, y, message):
        with pytest.raises(aepc.InputError, match=message):
            model.fit(X, y)
