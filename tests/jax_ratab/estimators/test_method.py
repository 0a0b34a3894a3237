"""The estimators' parameters reach every part of the method."""

import jax
import numpy as np
import polars as pl
import pytest
from flax import nnx
from threadpoolctl import threadpool_info

import polars_aepc as aepc
from jax_ratab import (
    PUBLISHED,
    CutMix,
    Layout,
    Masking,
    Mixup,
    RaTabRegressor,
    RaTabView,
    Shuffling,
    load,
)
from jax_ratab.estimators import recipe

SMALL = {"n_members": 1, "width": 16, "batch_size": 64, "pretrain_steps": 40, "finetune_steps": 200}


def table(n, seed):
    rng = np.random.default_rng(seed)
    x, city, gap = rng.normal(size=n), rng.choice(["a", "b", "c"], n), rng.random(n) < 0.3
    frame = pl.DataFrame({"city": city, "x": x, "gappy": np.where(gap, np.nan, rng.normal(size=n))})
    return frame, x + (city == "c") - 2 * gap


(X, Y), (X_NEW, Y_NEW) = table(400, seed=0), table(100, seed=1)


@pytest.mark.parametrize(
    ("encoder", "decoder"), [("ft_transformer", "mlp"), ("t2g_former", "mirror")]
)
def test_a_transformer_learns_from_numbers_categories_and_gaps(encoder, decoder, tmp_path):
    model = RaTabRegressor(encoder=encoder, decoder=decoder, n_blocks=1, **SMALL)
    model.set_params(learning_rate=0.02, random_state=1).fit(X, Y).save(tmp_path / "m")
    first, *_, last = model.history_["pretrain"]
    assert last["reconstruction"] < first["reconstruction"]
    assert last["contrast"] < first["contrast"]
    assert np.sqrt(np.mean((model.predict(X_NEW) - Y_NEW) ** 2)) < 0.3
    loaded = load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X_NEW), model.predict(X_NEW))
    if encoder == "ft_transformer":
        with pytest.raises(aepc.ParameterError, match="t2g_former"):
            loaded.feature_graph(X)
    else:
        edges = loaded.feature_graph(X)
        assert edges["from"].to_list() == ["x", "gappy", "city"]
        assert edges["to"].null_count() == 3
        assert edges["weight"].sum() == pytest.approx(1, abs=1e-4)


def test_compiling_in_another_thread_changes_neither_the_model_nor_the_process(monkeypatch):
    limits = [pool["num_threads"] for pool in threadpool_info()]
    model = RaTabRegressor(**SMALL, random_state=0)
    expected = model.fit(X, Y).predict(X_NEW)
    assert [pool["num_threads"] for pool in threadpool_info()][: len(limits)] == limits
    # With several devices, nothing is compiled ahead.
    monkeypatch.setattr(jax, "device_count", lambda: 2)
    np.testing.assert_array_equal(model.fit(X, Y).predict(X_NEW), expected)


@pytest.mark.parametrize(
    ("parameters", "backend", "expected"),
    [
        ({}, "cpu", (2, 32, 0)),
        ({}, "gpu", (3, 192, 0.1)),
        ({"n_blocks": 4}, "cpu", (4, 256, 0.15)),
        ({"width": 64, "dropout": 0}, "cpu", (2, 64, 0)),
    ],
)
def test_a_transformers_size(parameters, backend, expected):
    model = RaTabRegressor(encoder="ft_transformer", n_members=1, **parameters)
    network = recipe.architecture(model, Layout(2), backend)
    encoder = nnx.eval_shape(lambda: network.build(Layout(2), nnx.Rngs(0))).members
    assert (len(encoder.blocks), encoder.design.width, encoder.design.dropout) == expected


@pytest.mark.parametrize(
    ("augmentation", "expected"),
    [
        ("ratab", RaTabView(["first_layer"], keep=0.5, svd="randomized", dropout=0.2)),
        ("masking", Masking(0.4)),
        ("cutmix", CutMix(0.4)),
        ("mixup", Mixup()),
        (["shuffling", Mixup(2)], Shuffling(0.4) + Mixup(2)),
    ],
)
def test_views(augmentation, expected):
    settings = {"keep": 0.5, "svd": "randomized", "view_dropout": 0.2, "corruption": 0.4}
    model = RaTabRegressor(augmentation=augmentation, layers="first_layer", **settings)
    assert recipe.view(model) == expected


def test_the_published_configuration_is_a_plain_mlp_that_learns():
    model = RaTabRegressor(**SMALL | PUBLISHED, learning_rate=0.02, random_state=0).fit(X, Y)
    assert model.encoders_.members.first_layer.in_features == 2 + 3 + 3
    assert np.sqrt(np.mean((model.predict(X_NEW) - Y_NEW) ** 2)) < 0.3


def test_a_fit_resumes_and_its_file_holds_no_path_or_code(tmp_path):
    options = {
        "augmentation": Masking(),
        "reconstruction_weight": 1,
        "checkpoint_dir": tmp_path / "c",
    }
    model, again = (RaTabRegressor(**SMALL, **options).fit(X, Y) for _ in range(2))
    assert len(list((tmp_path / "c").iterdir())) == 2
    assert again.history_ == model.history_
    assert all(record["loss"] == record["reconstruction"] for record in model.history_["pretrain"])
    again.save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X_NEW), model.predict(X_NEW))
    assert loaded.checkpoint_dir is None
    with pytest.raises(aepc.ParameterError, match=r"augmentation must be.*<Masking>"):
        loaded.fit(X, Y)
