"""Each view, against its definition."""

from dataclasses import dataclass

import jax
import numpy as np
import pytest
from flax import nnx

from jax_ratab import Batch, CutMix, Layout, Masking, Mixup, RaTabView, Shuffling, View
from jax_ratab.networks.dropout import Dropout

KEY, N = jax.random.key(0), 200
LAYOUT = Layout(4, (N,))
# Every cell holds its row's number, so a replaced cell shows where it came from.
ROWS = np.arange(N)[:, None]
NUMBERED = Batch.from_arrays(np.tile(ROWS, 4), ROWS)._replace(missing=np.tile(ROWS % 3 == 0, 5))
SMALL = Batch.from_arrays(np.random.default_rng(0).normal(size=(6, 4)), ROWS[:6])


class TwoLayers(nnx.Module):
    def __init__(self, seed=0):
        rngs = nnx.Rngs(seed)
        self.inner = nnx.List([nnx.Linear(4, 10, rngs=rngs)])
        self.dropout = nnx.Dropout(0, deterministic=True, rngs=rngs)
        self.last_layer = nnx.Linear(10, 10, rngs=rngs)

    def __call__(self, batch):
        return self.last_layer(self.dropout(self.inner[0](batch.numeric)))

    def weights(self):
        return np.array(self.inner[0].kernel[...]), np.array(self.last_layer.kernel[...])


def second(view, encoder, batch=SMALL, key=KEY):
    carried = view.update(encoder, batch, view.init(encoder, LAYOUT), key, 0)
    return view(encoder, batch, carried, key)


def projector(weight, rank):
    v = np.linalg.svd(weight)[2][:rank].T
    return v @ v.T


class TestRaTab:
    # With fewer rows than the layer has inputs, the outputs are projected in place of the weight.
    @pytest.mark.parametrize("repeats", [1, 3])
    @pytest.mark.parametrize("svd", ["exact", "randomized", "tracked"])
    def test_it_truncates_a_copy_and_trains_the_weight(self, svd, repeats):
        encoder, view = TwoLayers(), RaTabView(svd=svd, dropout=0)
        batch, (first, last) = SMALL.take(np.tile(np.arange(6), repeats)), encoder.weights()
        hidden, kept = batch.numeric @ first, projector(last, 7)
        np.testing.assert_allclose(second(view, encoder, batch), hidden @ last @ kept, atol=1e-4)
        np.testing.assert_array_equal(encoder.last_layer.kernel[...], last)
        gradient = nnx.grad(lambda e: second(view, e, batch).sum())(encoder)["last_layer"]["kernel"]
        expected = hidden.T @ np.ones((batch.n_rows, 10)) @ kept
        np.testing.assert_allclose(gradient[...], expected, atol=1e-3)

    def test_several_layers_or_none(self):
        encoder, view = TwoLayers(), RaTabView(["inner.0", "last_layer"], keep=0.5, dropout=0)
        first, last = encoder.weights()
        expected = SMALL.numeric @ first @ projector(first, 2) @ last @ projector(last, 5)
        np.testing.assert_allclose(second(view, encoder), expected, atol=1e-4)
        np.testing.assert_array_equal(second(RaTabView((), dropout=0), encoder), encoder(SMALL))

    def test_an_unknown_layer_is_named_with_those_there_are(self):
        with pytest.raises(ValueError, match=r"called 'dropout'.*it has: inner\.0, last_layer"):
            second(RaTabView("dropout"), TwoLayers())

    def test_its_dropout_comes_from_its_key(self):
        encoder, view = TwoLayers(), RaTabView(keep=1)
        a, again, b = (second(view, encoder, key=jax.random.key(i)) for i in (0, 0, 1))
        np.testing.assert_array_equal(a, again)
        assert not np.allclose(a, b, atol=1e-3)
        assert (encoder.dropout.rate, encoder.dropout.deterministic) == (0, True)

    def test_tracking_waits_for_its_step(self):
        view = RaTabView(track_every=8)
        steps = np.flatnonzero(view.tracks_at(np.arange(140))).tolist()
        assert steps == [*range(0, 40, 2), *range(40, 120, 4), 120, 128, 136]
        start = view.init(TwoLayers(seed=1), LAYOUT)
        np.testing.assert_array_equal(view.update(TwoLayers(), SMALL, start, KEY, 7), start)
        assert not np.allclose(view.update(TwoLayers(), SMALL, start, KEY, 8), start, atol=1e-3)


@pytest.mark.parametrize(("kind", "most_donors"), [(Shuffling, 5), (CutMix, 1)])
def test_chosen_cells_come_from_other_rows_with_their_flags(kind, most_donors):
    for corruption in (0.3, 1):
        changed = kind(corruption).change_rows(NUMBERED, (), KEY)
        donors = np.hstack([changed.numeric, changed.categorical])
        assert np.mean(donors != ROWS) == pytest.approx(corruption, abs=0.04 * (corruption < 1))
        np.testing.assert_array_equal(changed.missing, donors % 3 == 0)
    assert max(len(set(row)) for row in donors) == most_donors


def test_masking_uses_the_mean_and_the_mode_of_the_cells_seen():
    view, layout = Masking(0.5), Layout(1, (3,))
    carried = view.init(None, layout)
    for numbers, codes in [([1, 2, np.nan], [0, -1, -1]), ([3, np.nan, 10], [1, 1, 9])]:
        batch = Batch.from_arrays(np.c_[numbers], np.c_[codes])
        carried = view.update(None, batch, carried, KEY, 0)
    changed = view.change_rows(Batch.from_arrays([[np.nan]] * N, [[2]] * N), carried, KEY)
    assert set(np.ravel(changed.numeric)) == {0, 4}
    assert set(np.ravel(changed.categorical)) == {2, 1}
    np.testing.assert_array_equal(changed.missing[:, 0], changed.numeric[:, 0] == 0)


def test_mixup_blends_in_one_other_row():
    mixed = np.array(Mixup().change_encodings(jax.numpy.eye(N), (), KEY))
    np.testing.assert_allclose(mixed.sum(axis=1), 1, atol=1e-6)
    assert ((mixed > 0).sum(axis=1) == 2).all()
    assert mixed.diagonal().min() >= 0.5
    assert mixed.diagonal().mean() == pytest.approx(0.75, abs=0.03)


def test_a_view_of_ones_own_combines_with_others():
    @dataclass(frozen=True)
    class Doubling(View):
        def change_rows(self, batch, carried, key):
            return batch._replace(numeric=2 * batch.numeric)

    encoder, ratab = TwoLayers(), RaTabView(dropout=0)
    combined = second(Doubling() + ratab + Doubling(), encoder)
    np.testing.assert_allclose(combined, 4 * second(ratab, encoder), atol=1e-5)


@pytest.mark.parametrize(
    "make", [lambda: Masking(1.5), lambda: Mixup(0), lambda: RaTabView(dropout=1)]
)
def test_bad_settings(make):
    with pytest.raises(ValueError, match="must"):
        make()


def test_dropout_masks_have_the_rate_and_are_independent():
    ones = np.ones((300, 256), np.float32)
    layer, other = (Dropout(0.25, rngs=nnx.Rngs(seed)) for seed in (0, 1))
    first = np.array(layer(ones))
    assert set(first.ravel()) == {0, np.float32(4 / 3)}
    assert np.mean(first == 0) == pytest.approx(0.25, abs=0.005)
    masks = [first, layer(ones), other(ones), np.roll(first, 1, 0), np.roll(first, 1, 1)]
    assert np.abs(np.corrcoef(np.reshape(masks, (5, -1))) - np.eye(5)).max() < 0.015
