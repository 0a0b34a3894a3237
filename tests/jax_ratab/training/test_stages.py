"""`pretrain` and `finetune`."""

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from jax_ratab import (
    MLP,
    Batch,
    CutMix,
    Ensemble,
    Masking,
    Mixup,
    Pretrainer,
    RaTabView,
    Shuffling,
    adamw,
    finetune,
    infer,
    muon,
    out_of_fold,
    pretrain,
    uniformity,
)

RNG = np.random.default_rng(0)
X, CODES = RNG.normal(size=(200, 3)), RNG.integers(3, size=(200, 1))
BATCH = Batch.from_arrays(X, CODES)
Y = X[:, 0] + (CODES[:, 0] == 1)


def mlp(seed=0):
    return MLP(BATCH.layout(), width=16, rngs=nnx.Rngs(seed))


def parameters(module):
    return np.concatenate([np.ravel(p) for p in jax.tree.leaves(nnx.state(module, nnx.Param))])


@pytest.mark.parametrize("svd", ["tracked", "exact"])
def test_pretraining_lowers_both_losses_and_never_overwrites_the_weight(svd):
    encoder, view = mlp(), RaTabView(svd=svd, keep=0.5)
    before = parameters(encoder)
    trained, history = pretrain(
        encoder, BATCH, view=view, optimizer=adamw(1e-2, 100), steps=100, reconstruction_weight=0.3
    )
    first, last = history[0], history[-1]
    assert last["reconstruction"] < first["reconstruction"] / 3
    assert last["contrast"] < first["contrast"]
    assert last["loss"] == pytest.approx(0.3 * last["reconstruction"] + 0.7 * last["contrast"])
    assert np.linalg.matrix_rank(trained.last_layer.kernel[...]) == 16
    np.testing.assert_array_equal(parameters(encoder), before)

    # With a learning rate of 0, any change would be the truncation's.
    still, _ = pretrain(encoder, BATCH, view=view, optimizer=adamw(0, 30), steps=30)
    np.testing.assert_array_equal(parameters(still), before)


def test_the_seed_fixes_the_result():
    a, again, b = (parameters(pretrain(mlp(), BATCH, steps=5, seed=s).model) for s in (0, 0, 1))
    np.testing.assert_array_equal(a, again)
    assert not np.array_equal(a, b)


def test_new_rates_weights_and_lengths_compile_nothing(compilations):
    pretrain(mlp(), BATCH, steps=3)
    compilations.clear()
    fewer = BATCH.take(slice(150))
    pretrain(
        mlp(1), fewer, optimizer=adamw(1e-4, 25), steps=25, temperature=1, reconstruction_weight=0
    )
    assert not compilations


def test_regression_keeps_the_weights_that_validated_best():
    held_out = BATCH.take(slice(150, None))
    predictor, history = finetune(
        mlp(),
        BATCH.take(slice(150)),
        Y[:150],
        validation=(held_out, Y[150:]),
        optimizer=adamw(3e-2, 200),
        steps=200,
    )
    error = np.mean((infer(predictor, held_out)[:, 0] - Y[150:]) ** 2)
    assert error == pytest.approx(min(record.get("validation", 9) for record in history), rel=1e-4)
    assert error < 0.1 * Y.var()


def test_an_ensemble_classifies_by_its_mean_probability():
    encoders, labels = Ensemble.stack([mlp(0), mlp(1)]), Y > 0
    predictor, _ = finetune(
        encoders, BATCH, labels, n_classes=2, optimizer=adamw(1e-2, 100), steps=100
    )
    members = jax.nn.softmax(predictor.networks(BATCH))
    assert not np.allclose(*members, atol=1e-3)
    np.testing.assert_allclose(np.exp(predictor(BATCH)), members.mean(axis=0), atol=1e-5)
    assert np.mean(predictor(BATCH).argmax(axis=1) == labels) > 0.95


class OwnEncoder(nnx.Module):
    def __init__(self, rngs):
        self.norm = nnx.BatchNorm(3, momentum=0.5, rngs=rngs)
        self.layers = nnx.List([nnx.Linear(3, 8, rngs=rngs), nnx.Linear(8, 4, rngs=rngs)])

    def __call__(self, batch):
        return self.layers[1](nnx.tanh(self.layers[0](self.norm(batch.numeric))))


def test_any_encoder_with_any_optimizer():
    encoder, batch = OwnEncoder(nnx.Rngs(0)), Batch.from_arrays(X[:128] + 5, CODES[:128])
    trained, history = pretrain(
        encoder, batch, layer=encoder.layers[1], optimizer=optax.adam(0.05), steps=60
    )
    assert history[-1]["loss"] < history[0]["loss"]
    np.testing.assert_allclose(trained.norm.mean[...], batch.numeric.mean(axis=0), atol=1e-3)
    with pytest.raises(ValueError, match="Name the layer"):
        pretrain(encoder, batch)
    with pytest.raises(ValueError, match=r"not an nnx\.Linear of the encoder"):
        pretrain(encoder, batch, layer=trained.layers[1])


def test_bad_targets():
    with pytest.raises(ValueError, match="200 rows and 3 targets"):
        finetune(mlp(), BATCH, Y[:3])
    with pytest.raises(ValueError, match="codes from 0 to 1"):
        finetune(mlp(), BATCH, CODES[:, 0], n_classes=2)


def test_the_history_has_each_epochs_losses_and_measures():
    encoder, history = pretrain(mlp(), BATCH, batch_size=64, optimizer=adamw(0, 10), steps=10)
    assert [(record["epoch"], record["step"]) for record in history] == [(1, 4), (2, 8), (3, 10)]
    # With the weights still, the projector of the same seed gives the same embeddings.
    model = Pretrainer(encoder, BATCH.layout(), rngs=nnx.Rngs(0))
    spread = uniformity(model.projector(infer(encoder, BATCH)))
    assert history[0]["uniformity"] == pytest.approx(float(spread), abs=0.05)
    assert 0 < history[0]["alignment"] < -history[0]["uniformity"]


def test_the_rival_views_train_together():
    view = Masking(0.1) + Shuffling(0.1) + CutMix(0.1) + Mixup() + RaTabView(svd="randomized")
    _, history = pretrain(mlp(), BATCH, view=view, optimizer=adamw(1e-2, 100), steps=100)
    assert history[-1]["loss"] < 0.8 * history[0]["loss"]


def test_streams_train_both_stages():
    parts = [slice(start, start + 64) for start in range(0, 200, 64)]
    stream = [(BATCH.take(part), Y[part]) for part in parts]
    encoder, history = pretrain(mlp(), (batch for batch, _ in stream), steps=100)
    assert [(record["epoch"], record["step"]) for record in history] == [(1, 4)]
    predictor, history = finetune(encoder, stream, optimizer=adamw(3e-2, 200), steps=200)
    assert len(history) == 50
    assert np.mean((infer(predictor, BATCH)[:, 0] - Y) ** 2) < 0.1 * Y.var()


def test_what_a_stream_or_an_own_encoder_lacks_is_named():
    own = OwnEncoder(nnx.Rngs(0))
    for call, message in [
        (lambda: finetune(mlp(), [BATCH]), "needs a target"),
        (lambda: finetune(mlp(), [BATCH], Y), "brings its own targets"),
        (lambda: pretrain(own, [BATCH], layer="layers.1"), "pass layout="),
        (lambda: pretrain(own, BATCH, layer="layers.1", decoder="mirror"), "no `mirror` method"),
        (lambda: pretrain(own, BATCH, layer="layers.1", view=Mixup()), "RaTabView alone"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_step_of_ones_own_tracks_the_weight_and_leaves_the_encoders_mode():
    encoder = mlp()
    model = Pretrainer(encoder, BATCH.layout(), rngs=nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adam(1e-2), wrt=nnx.Param)

    @nnx.jit
    def step(model, optimizer, key):
        gradients, metrics = nnx.grad(Pretrainer.loss, has_aux=True)(model, BATCH, key)
        optimizer.update(model, gradients)
        return metrics["loss"]

    losses = [step(model, optimizer, jax.random.key(i)) for i in range(40)]
    weight = np.asarray(encoder.last_layer.kernel[...])
    optimum = np.linalg.norm(np.linalg.svd(weight)[1][11:])
    assert losses[-1] < 0.7 * losses[0]
    assert np.linalg.norm(weight @ model.carried[0][...].T) < 1.01 * optimum
    assert not encoder.dropout.deterministic


def test_a_seed_repeats_to_the_bit_at_a_width_that_blas_would_share_among_threads():
    encoder = MLP(BATCH.layout(), width=256, rngs=nnx.Rngs(0))
    first, *others = (pretrain(encoder, BATCH, steps=2).history for _ in range(4))
    assert others == [first] * 3


def test_denoising_learns_a_column_from_its_twin():
    twins = Batch.from_arrays(X[:, [0, 0, 0, 0]])
    encoder = MLP(twins.layout(), width=16, rngs=nnx.Rngs(0))
    options = {"optimizer": adamw(1e-2, 300), "steps": 300, "reconstruction_weight": 1}
    trained, _ = pretrain(encoder, twins, noise=0.15, **options)
    spoiled = Batch.from_arrays(np.c_[X[:, 1], X[:, [0, 0, 0]]])

    def shift(model):
        clean = infer(model, twins)
        return np.std(infer(model, spoiled) - clean, axis=0).sum() / np.std(clean, axis=0).sum()

    assert shift(trained) < 0.6 * shift(encoder)


def test_a_member_never_trains_on_its_own_fold():
    folds, encoders = np.arange(200) % 2, Ensemble.stack([mlp(0), mlp(1)])
    # The target's unit comes from all rows, so the fold's labels are only put in another order.
    shuffled = np.where(folds == 0, np.roll(Y, 2), Y)
    one, other = (
        finetune(encoders, BATCH, y, folds=folds, optimizer=muon(0.01, 20), steps=20).model
        for y in (Y, shuffled)
    )
    outputs = [out_of_fold(model, BATCH, folds) for model in (one, other)]
    np.testing.assert_array_equal(*(output[folds == 0] for output in outputs))
    assert not np.allclose(*(output[folds == 1] for output in outputs), atol=0.3)


def test_calibration_undoes_overconfidence():
    y = X[:, 0] > 0
    doubtful = BATCH, y ^ (np.arange(200) % 5 == 0)
    options = {"n_classes": 2, "optimizer": muon(0.2, 20), "steps": 20, "validation": doubtful}
    raw, calibrated = (
        np.exp(infer(finetune(mlp(), BATCH, y, calibrate=on, **options).model, BATCH)).max(axis=1)
        for on in (False, True)
    )
    assert raw.mean() > 0.93
    assert calibrated.mean() == pytest.approx(0.78, abs=0.06)


def test_each_member_may_have_its_own_encoding_of_the_rows():
    mirrored = BATCH._replace(numeric=-BATCH.numeric)
    rows, folds = Batch(*map(np.stack, zip(BATCH, mirrored, strict=True))), np.arange(200) % 2
    options = {"folds": folds, "optimizer": adamw(3e-2, 200), "steps": 200}
    predictor, history = finetune(Ensemble.stack([mlp(0), mlp(1)]), rows, Y, **options)
    assert np.mean((infer(predictor.networks, rows)[..., 0] - Y) ** 2) < 0.1 * Y.var()
    assert min(record.get("validation", 9) for record in history) < 0.1 * Y.var()
    with pytest.raises(ValueError, match="1 members, and rows for 2"):
        finetune(mlp(), rows, Y)


def test_variants_have_their_own_settings_and_share_the_folds():
    encoders, folds = Ensemble.stack([mlp()] * 6), np.arange(200) % 2
    options = {"optimizer": muon([0, 0, 0.02, 0.02, 0.02, 0.02], 100), "steps": 100}
    options["encoder_options"] = {"noise": [0, 0, 0, 0, 9, 9]}
    predictor, _ = finetune(encoders, BATCH, Y, folds=folds, n_variants=3, **options)
    members = np.asarray(predictor.by_member(BATCH))
    errors = np.mean((members[..., 0] - Y) ** 2, axis=1) / Y.var()
    assert (errors[2:4] < 0.1).all()
    assert (errors[[0, 1, 4, 5]] > 0.4).all()
    even_members = members[::2].mean(axis=0)
    np.testing.assert_allclose(
        out_of_fold(predictor, BATCH, folds)[::2], even_members[::2], atol=1e-5
    )
    with pytest.raises(ValueError, match="n_variants must divide the 6 members"):
        finetune(encoders, BATCH, Y, n_variants=4)
    with pytest.raises(ValueError, match="6 values for 1 members"):
        finetune(mlp(), BATCH, Y, **options)
