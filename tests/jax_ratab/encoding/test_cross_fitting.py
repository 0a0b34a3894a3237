"""Encodings use the labels in every kind of fit, but never a row's own or its validators'."""

import numpy as np
import polars as pl
import pytest

import polars_aepc as aepc
from jax_ratab import TableEncoder
from jax_ratab.encoding.cross_fitting import without_labels
from jax_ratab.encoding.encoded_table import EncodedTable
from jax_ratab.encoding.folds import Split
from jax_ratab.encoding.labelled_table import LabelledTable
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import NumericTarget

N, RNG = 3000, np.random.default_rng(0)
SHOP, WORD = RNG.integers(400, size=N), RNG.integers(60, size=(2, N))
X = pl.DataFrame(
    {
        "x": RNG.lognormal(size=N),
        "shop_id": SHOP,
        "title": [f"first{a} second{b} n{row}" for row, (a, b) in enumerate(WORD.T)],
    }
)
Y = np.sqrt(X["x"].to_numpy()) + RNG.normal(size=400)[SHOP] + WORD[0] % 3 + RNG.normal(size=N)
RULES = [aepc.Settings(), aepc.Settings(alpha_rule="least_squares")]


class Encoded:
    def __init__(self, frame, y, settings="aepc", **roles):
        wanted = TableEncoder(preprocessing=settings)
        table = TrainingTable(frame, y, NumericTarget, seed=1, **roles)
        target = NumericTarget.fit(table.labelled.labels, table.counts)
        self.unlabelled = EncodedTable(table, None, without_labels(wanted))
        split = Split(table, target, self.unlabelled.encoder.used_columns, 0.2, 5, seed=1)
        labelled = LabelledTable(self.unlabelled, split, wanted, seed=1)
        self.encoder, self.rows = labelled.encoder, labelled.rows(None)
        self.folds = np.concatenate([split.folds(rows) for rows in table])

    def column(self, name):
        return self.rows.training.batch.numeric[..., self.encoder.names.index(name)]


@pytest.mark.parametrize("settings", RULES)
def test_the_model_has_the_alphas_of_all_labels(settings):
    encoder = Encoded(X, Y, settings).encoder
    expected = X.with_columns(y=Y).aepc.fit("y", settings=settings).parameters("x")
    assert encoder.features_[0].aepc == expected
    assert encoder.preprocessing == settings


@pytest.mark.parametrize("settings", RULES)
def test_a_folds_labels_reach_every_members_rows_but_its_own(settings):
    first = Encoded(X, Y, settings)
    other = Encoded(X, Y + (first.folds == 2) * 0.3 * np.sin(np.arange(N)), settings)
    for name in ("x", "shop_id: effect 1", "title: text effect 1"):
        is_same = (first.column(name) == other.column(name)).all(axis=1)
        assert is_same.tolist() == [False, False, True, False, False]
    np.testing.assert_array_equal(first.unlabelled.sample.numeric, other.unlabelled.sample.numeric)
    own = first.rows.training.batch.numeric[first.folds, np.arange(N)]
    np.testing.assert_array_equal(first.rows.held_out.examples.batch.numeric, own)


@pytest.mark.parametrize("roles", [{}, {"groups": np.arange(N) // 7}])
def test_a_rows_label_reaches_other_rows_effects_but_not_its_own_or_its_groups(roles):
    first, other = (Encoded(X, Y + (np.arange(N) == 0) * change, **roles) for change in (0, 3))
    for name in ("shop_id: effect 1", "title: text effect 1"):
        has_changed = (first.column(name) != other.column(name)).any(axis=0)
        assert not has_changed[: 7 if roles else 1].any()
        assert has_changed[np.equal(SHOP, SHOP[0])].any()


@pytest.mark.parametrize("time", [np.arange(N), 1 * (np.arange(N) > 0.85 * N)])
def test_with_a_time_the_parts_are_periods(time):
    table = TrainingTable(X, Y, NumericTarget, time=time)
    target = NumericTarget.fit(table.labelled.labels, table.counts)
    parts = Split(table, target, X.columns, 0.2, 5, seed=0).parts(table.labelled, 5)
    assert (np.diff(parts) >= 0).all()
    assert len(set(parts)) == min(len(set(time)), 5)


def test_some_training_rows_are_read_as_if_their_key_were_new():
    encoded = Encoded(X.with_columns(shop_id=SHOP % 60), Y + SHOP % 60 / 10)
    is_new = encoded.rows.training.batch.missing[
        0, :, encoded.encoder.names.index("shop_id: count")
    ]
    assert is_new[encoded.folds != 0].mean() == pytest.approx(0.05, abs=0.02)
    assert not is_new[encoded.folds == 0].any()


def test_only_keys_that_say_something_get_effects():
    rng = np.random.default_rng(1)
    frame = X.select(store=SHOP, age=rng.integers(90, size=N), noise_id=rng.integers(300, size=N))
    names = Encoded(frame, Y + (frame["age"].to_numpy() / 30) ** 2).encoder.names
    assert [name for name in names if "effect" in name] == ["store: effect 1"]


@pytest.mark.parametrize("settings", RULES)
def test_a_table_that_streams_hides_the_held_out_labels_too(settings, limit_memory):
    limit_memory(rows_in_a_sample=2000, bytes_shuffled_at_once=20_000)
    first = Encoded(X.lazy(), Y, settings)
    assert "shop_id: effect 1" in first.encoder.names
    assert (
        len(first.rows.validation.weight) == (first.folds == 0).sum() == pytest.approx(600, rel=0.1)
    )
    for fold, is_same in (0, True), (-1, False):
        other = Encoded(X.lazy(), Y + (first.folds == fold) * 0.3 * np.sin(np.arange(N)), settings)
        batches = (own.rows.validation.batch.numeric for own in (first, other))
        assert np.array_equal(*batches) == is_same
