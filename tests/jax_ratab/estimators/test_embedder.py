import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import polars_aepc as aepc
from jax_ratab import RaTabClassifier, RaTabEmbedder, RaTabRegressor, load

PARAMETERS = {"width": 16, "n_bins": 4, "pretrain_steps": 60, "batch_size": 64, "random_state": 0}


@pytest.fixture(scope="module")
def embedder(normal):
    return RaTabEmbedder(**PARAMETERS).fit(normal(400))


def test_embeddings_keep_what_is_in_a_row(embedder, normal):
    X = normal(400)
    first, *_, last = embedder.history_["pretrain"]
    assert last["loss"] < first["loss"]
    assert embedder.transform(X).shape == (400, 16)
    pipeline = make_pipeline(RaTabEmbedder(**PARAMETERS), Ridge())
    assert (cross_val_score(pipeline, X.to_pandas(), X["a"] - X["b"], cv=2) > 0.9).all()


def test_a_named_target_is_left_out_and_the_output_can_be_a_frame(embedder, normal):
    again = RaTabEmbedder(**PARAMETERS).set_output(transform="polars")
    frame = again.fit_transform(normal(400).with_columns(y=pl.col("a")), "y")
    assert frame.columns == [f"ratabembedder{i}" for i in range(16)]
    np.testing.assert_array_equal(frame, embedder.embed(normal(400)))


def test_a_saved_embedder_is_the_same(embedder, normal, tmp_path):
    embedder.save(tmp_path / "e")
    joblib.dump(embedder, tmp_path / "j")
    for loaded in load(tmp_path / "e"), joblib.load(tmp_path / "j"):
        assert loaded.get_params() == embedder.get_params()
        np.testing.assert_array_equal(loaded.transform(normal(9)), embedder.transform(normal(9)))


class TestWarmStart:
    def test_it_starts_from_the_embedders_weights_and_leaves_them(self, embedder, small, normal):
        X, before = normal(100, seed=1), embedder.embed(normal(9))
        still = RaTabRegressor(**small, pretrained=embedder, optimizer="adamw")
        still.set_params(finetune_steps=1, learning_rate=1e-12).fit(X, X["a"].to_numpy())
        np.testing.assert_allclose(still.embed(normal(9)), np.tile(before, 2), atol=1e-5)
        np.testing.assert_array_equal(embedder.embed(normal(9)), before)

    def test_many_targets_from_the_object_or_its_file(self, embedder, small, normal, tmp_path):
        embedder.save(tmp_path / "e")
        rows = normal(200, seed=1).with_columns(y=pl.col("a") > 0, new=pl.col("b") * 2)
        one, other = (
            RaTabClassifier(**small, pretrained=source).fit(rows, "y")
            for source in (embedder, tmp_path / "e")
        )
        np.testing.assert_array_equal(one.predict_proba(rows), other.predict_proba(rows))
        assert one.validation_.score > 0.9
        assert one.table_encoder_.skipped_ == {"new": "unknown to the pre-trained model"}
        other.save(tmp_path / "m")
        assert load(tmp_path / "m").pretrained is None
        matrix, y = rows["a", "b"].to_numpy(), rows["b"] > 0
        model = RaTabClassifier(**small, pretrained=embedder)
        assert (cross_val_score(model, matrix, y.to_numpy(), cv=2) > 0.85).all()

    @pytest.mark.parametrize(
        ("parameters", "arguments", "message"),
        [
            ({}, {"y": "a"}, "takes 'a' as a feature"),
            ({}, {"groups": "b"}, "takes 'b' as a feature"),
            ({"exclude": "b"}, {}, "takes 'b' as a feature"),
            ({"categorical": "b"}, {}, "does not take 'b' as categories"),
            ({}, {"X": pl.DataFrame({"a": range(50)})}, "'b' is not in the table"),
            ({}, {"X_unlabeled": np.ones((9, 2))}, "X_unlabeled has no use"),
            ({"pretrained": 3}, {}, "must be a fitted RaTab estimator"),
        ],
    )
    def test_a_mismatch_is_an_error(self, embedder, normal, parameters, arguments, message):
        model = RaTabRegressor(**{"pretrained": embedder} | parameters)
        with pytest.raises(aepc.InputError, match=message):
            model.fit(**{"X": normal(50), "y": np.arange(50)} | arguments)

    def test_an_unfitted_embedder(self, normal):
        with pytest.raises(NotFittedError):
            RaTabRegressor(pretrained=RaTabEmbedder()).fit(normal(50), np.arange(50))
