"""Effort, members that differ, and the kernel heads, through the estimators."""

import zipfile

import numpy as np
import polars as pl
import pytest
import safetensors.numpy

from jax_ratab import Layout, ModelFileError, RaTabClassifier, RaTabRegressor, load
from jax_ratab.blending import kernel_ridge
from jax_ratab.estimators import recipe
from jax_ratab.estimators.effort import Variant
from polars_aepc import ParameterError

RIPPLES = (3 * pl.col("a")).sin() + (3 * pl.col("b")).cos()


def shares(model):
    found = np.asarray(model.predictor_.shares[...])
    return dict(
        zip(sorted(model.predictor_.heads), found[model.predictor_.n_variants :], strict=True)
    )


@pytest.mark.parametrize(
    ("parameters", "shape", "expected"),
    [
        ({}, (500, 9), (3, 5)),
        ({}, (500, 1000), (3, 2)),
        ({}, (50_000, 9), (3, 2)),
        ({"effort": "low"}, (500, 9), (2, 2)),
        ({"effort": "high"}, (50_000, 9), (6, 5)),
        ({"effort": "high", "n_members": 1}, (500, 9), (1, 1)),
        ({"n_members": 5}, (50_000, 9), (1, 5)),
        ({"n_members": 10}, (500, 9), (2, 5)),
    ],
)
def test_the_variants_and_the_folds(parameters, shape, expected):
    lineup = recipe.lineup(RaTabRegressor(**parameters), shape, is_mlp=True, classifies=False)
    assert (len(lineup.variants), lineup.n_folds) == expected
    assert lineup.variants[0] == Variant()


def test_a_parameter_given_by_name_wins_over_the_effort():
    low, named = (
        RaTabRegressor(effort="low"),
        RaTabRegressor(effort="low", width=8, pretrain_steps=9),
    )
    widths = [recipe.architecture(own, Layout(2), "cpu").options["width"] for own in (low, named)]
    assert widths == [64, 8]
    assert [recipe.pretrains(own) for own in (low, named, RaTabRegressor())] == [False, True, True]
    with pytest.raises(ParameterError, match="effort must be one of"):
        RaTabRegressor(effort="most").fit([[0], [1]], [0, 1])


def test_pretrained_and_new_members_stand_side_by_side(small, normal):
    rows = normal(300).with_columns(y=RIPPLES)
    frozen = small | {"n_members": 4, "finetune_steps": 1, "learning_rate": 1e-9}
    members = RaTabRegressor(**frozen).fit(rows, "y").encoders_.members
    first, *others = np.asarray(members.last_layer.kernel[...])
    assert [np.allclose(first, own, atol=1e-6) for own in others] == [True, False, False]
    assert members.embedding.ramp_scale[...].tolist() == [1, 1, 0.25, 0.25]


def test_keeping_rows_rescues_networks_that_learned_little(quick, normal, tmp_path):
    rows, new = (normal(n, n).with_columns(y=RIPPLES > 0) for n in (2500, 500))
    brief = quick | {"finetune_steps": 20}
    plain, kept = (RaTabClassifier(**brief, keep_rows=k).fit(rows, "y") for k in (False, True))
    assert not plain.predictor_.heads
    assert kept.score(new, "y") > 0.93 > plain.score(new, "y")
    assert kept.validation_.score == pytest.approx(kept.score(new, "y"), abs=0.03)
    assert len(kept.predictor_.heads["kernel"].centres) == 2500
    kept.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(new), kept.predict_proba(new))


def test_the_heads_do_not_learn_noise_out_of_fold(quick, normal):
    noise = normal(400, seed=1)["a"].to_numpy()
    model = RaTabRegressor(**quick, keep_rows=True).fit(normal(400), noise)
    assert sorted(model.predictor_.heads) == ["gaussian_process", "kernel"]
    assert model.validation_.score > 0.97 * model.validation_.baseline


def test_the_gaussian_process_carries_a_small_smooth_table(quick, normal):
    rows, new = (normal(n, n).with_columns(y=pl.col("a") * pl.col("b")) for n in (150, 500))
    model = RaTabRegressor(**quick | {"finetune_steps": 10}).fit(rows, "y")
    assert shares(model)["gaussian_process"] > 0.7
    assert model.score(new, "y") > 0.85


@pytest.mark.parametrize("effort", ["low", "high"])
def test_no_centre_is_a_row_unless_rows_are_kept(quick, normal, effort):
    rows = normal(150).with_columns(y=RIPPLES)
    model = RaTabRegressor(**quick, effort=effort).fit(rows, "y")
    [head] = model.predictor_.heads.values()
    inputs = head.embedding(model.table_encoder_.transform(rows))
    points = np.asarray((inputs - head.origin[...]) @ head.projection[...])
    assert np.linalg.norm(points[:, None] - np.asarray(head.centres[...]), axis=-1).min() > 1e-4


def test_the_head_is_bounded_and_works_on_a_stream(quick, normal, limit_memory, monkeypatch):
    limit_memory(rows_in_a_sample=500, bytes_shuffled_at_once=20_000)
    monkeypatch.setattr(kernel_ridge, "MOST_CENTRES", 600)
    rows, new = (normal(n, n).with_columns(y=RIPPLES) for n in (6000, 500))
    model = RaTabRegressor(**quick | {"finetune_steps": 20}, keep_rows=True)
    assert model.fit(rows.sort("y").lazy(), "y").score(new, "y") > 0.9
    assert len(model.predictor_.heads["kernel"].centres) == 600


def test_keeping_rows_with_gaps_in_targets_a_time_or_nothing_held_out(quick, normal):
    rows = normal(400).with_columns(y=RIPPLES, z=9 + pl.col("a"))
    gappy = rows.with_columns(pl.when(pl.row_index() % 2 == 0).then("z"))
    for changes, arguments in ({"validation_fraction": 0}, {}), ({}, {"time": np.arange(400)}):
        model = RaTabRegressor(**quick, **changes, keep_rows=True)
        assert model.fit(gappy, ["y", "z"], **arguments).score(rows, ["y", "z"]) > 0.8
        assert len(model.predictor_.heads["kernel"].centres) == 400


@pytest.mark.parametrize("name", ["shares", "heads.gaussian_process.coefficients"])
def test_a_file_whose_blend_does_not_fit_is_refused(quick, normal, tmp_path, name):
    RaTabRegressor(**quick).fit(normal(150).with_columns(y=RIPPLES), "y").save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as saved, zipfile.ZipFile(tmp_path / "cut", "w") as cut:
        arrays = safetensors.numpy.load(saved.read("weights.safetensors"))
        cut.writestr(
            "weights.safetensors", safetensors.numpy.save(arrays | {name: arrays[name][1:]})
        )
        cut.writestr("model.json", saved.read("model.json"))
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "cut")
