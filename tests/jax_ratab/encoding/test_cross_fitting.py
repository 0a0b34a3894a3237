"""AEPC gets the target in every kind of fit, and never a member's own validation labels."""

import numpy as np
import polars as pl
import pytest

import polars_aepc as aepc
from jax_ratab import TableEncoder
from jax_ratab.encoding.encoded_table import EncodedTable
from jax_ratab.encoding.folds import Split
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import NumericTarget
from polars_aepc.tables import sampling

RNG = np.random.default_rng(0)
X = pl.DataFrame({"x": RNG.lognormal(size=3000), "kind": RNG.choice(["a", "b"], 3000)})
Y = np.sqrt(X["x"].to_numpy()) + 3 * RNG.normal(size=3000)
RULES = [aepc.Settings(), aepc.Settings(alpha_rule="least_squares")]


def encode(frame, y, settings):
    table = TrainingTable(frame, y, NumericTarget, seed=1)
    split = Split(table, NumericTarget.fit(table.labelled.labels), 0.2, 5, seed=1)
    encoded = EncodedTable(table, None, TableEncoder(preprocessing=settings), split)
    [everything] = [split.folds(rows) for rows in TrainingTable(X, y, NumericTarget, seed=1)]
    return encoded, encoded.labelled_rows(split, None, seed=1), everything


@pytest.mark.parametrize("settings", RULES)
def test_the_model_has_the_alphas_of_all_labels(settings):
    encoder = encode(X, Y, settings)[0].encoder
    assert encoder.features_[0].aepc == X.with_columns(y=Y).aepc.fit(
        "y", settings=settings
    ).parameters("x")
    assert encoder.preprocessing == settings


@pytest.mark.parametrize("settings", RULES)
def test_a_folds_labels_reach_every_members_rows_but_its_own(settings):
    encoded, rows, folds = encode(X, Y, settings)
    changed, other_rows, _ = encode(X, np.where(folds == 2, -3 * Y, Y), settings)
    is_same = (rows.training.batch.numeric == other_rows.training.batch.numeric).all(axis=(1, 2))
    assert is_same.tolist() == [False, False, True, False, False]
    np.testing.assert_array_equal(encoded.sample.numeric, changed.sample.numeric)
    own = rows.training.batch.numeric[folds, np.arange(3000)]
    np.testing.assert_array_equal(rows.held_out.examples.batch.numeric, own)


@pytest.mark.parametrize("settings", RULES)
def test_a_table_that_streams_gives_aepc_the_labels_that_are_not_held_out(settings, monkeypatch):
    monkeypatch.setattr(sampling, "_CELLS_IN_A_PIECE", 0)
    monkeypatch.setattr(sampling, "_CELLS_IN_A_SAMPLE", 4000)
    monkeypatch.setattr(sampling, "_LEAST_SAMPLE", 0)
    encoded, rows, folds = encode(X.lazy(), Y, settings)
    assert len(rows.validation.weight) == (folds == 0).sum() == pytest.approx(600, rel=0.1)
    for fold, is_same in (0, True), (-1, False):
        changed = encode(X.lazy(), np.where(folds == fold, -3 * Y**2, Y), settings)[0]
        assert (changed.encoder.features_ == encoded.encoder.features_) == is_same
