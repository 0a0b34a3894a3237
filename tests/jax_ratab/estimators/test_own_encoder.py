"""The estimators with a network that the user wrote."""

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import polars_aepc as aepc
from jax_ratab import ModelFileError, RaTabClassifier, RaTabEmbedder, RaTabRegressor, load


class Own(nnx.Module):
    """It has batch statistics, a bare array, half precision, and layers named like methods."""

    def __init__(self, layout, rngs):
        self.norm = nnx.BatchNorm(layout.n_numeric, momentum=0.5, rngs=rngs)
        self.offset = rngs.normal((16,))
        self.scale = nnx.Param(jnp.ones(16, jnp.bfloat16))
        self.adapt = nnx.Linear(layout.n_numeric, 16, rngs=rngs)
        self.activate = nnx.Dropout(0.05, rngs=rngs)
        self.last_layer = nnx.Linear(16, 8, rngs=rngs)

    def __call__(self, batch):
        hidden = nnx.gelu(self.adapt(self.norm(batch.numeric)) + self.offset) * self.scale[...]
        return self.last_layer(self.activate(hidden))


def test_it_is_trained_saved_and_loaded_with_the_same_function(small, normal, tmp_path):
    X, new = normal(400), normal(100, seed=1)
    model = RaTabRegressor(**small, encoder=Own).fit(X, X["a"].to_numpy() ** 2)
    assert model.score(new, new["a"] ** 2) > 0.9
    assert model.history_["pretrain"]
    model.save(tmp_path / "m")
    loaded = load(tmp_path / "m", encoder=Own)
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    assert loaded.get_params() == model.get_params()
    with pytest.raises(ModelFileError, match=r"<Own>.*load\(path, encoder=...\)"):
        load(tmp_path / "m")


def test_a_classifier_starts_from_an_embedder_that_has_one(small, normal, tmp_path):
    X, y = normal(400), normal(400)["a"] > 0
    embedder = RaTabEmbedder(encoder=lambda layout, rngs: Own(layout, rngs), pretrain_steps=20)
    model = RaTabClassifier(**small, pretrained=embedder.set_params(random_state=0).fit(X))
    model.fit(X, y.alias("y")).save(tmp_path / "m")
    assert RaTabClassifier.load(tmp_path / "m", encoder=Own).score(X, y) > 0.95


def test_a_function_that_gives_no_module(normal):
    with pytest.raises(aepc.ParameterError, match=r"must give an nnx\.Module"):
        RaTabEmbedder(encoder=lambda layout, rngs: None).fit(normal(50))
    with pytest.raises(aepc.ParameterError, match="a function that builds a module"):
        RaTabEmbedder(encoder=nnx.Linear(2, 2, rngs=nnx.Rngs(0))).fit(normal(50))
