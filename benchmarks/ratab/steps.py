"""The same pre-training step in JAX and in PyTorch, as something to time."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import torch
import torch_ratab as baseline
from flax import nnx

import jax_ratab as ratab
from jax_ratab.training.loop import STEPS_PER_CHUNK

BATCH_SIZE = 256
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Pause = Callable[[], None]
"""Called once a run is set up, and after each chunk of steps."""

_TRANSFORMERS = {
    "ft_transformer": (ratab.FTTransformer, baseline.SelfAttention),
    "t2g_former": (ratab.T2GFormer, baseline.GraphAttention),
}


class Network(NamedTuple):
    """An encoder as published, with its mirror decoder, and how long it is trained."""

    encoder: str = "mlp"
    width: int = 256
    n_blocks: int = 0
    n_features: int = 32
    steps: int = 1000

    def rows(self) -> np.ndarray:
        """Standardised columns that depend on a few hidden ones."""
        rng = np.random.default_rng(0)
        hidden = rng.normal(size=(64 * BATCH_SIZE, max(self.n_features // 4, 2)))
        x = np.tanh(hidden @ rng.normal(size=(hidden.shape[1], self.n_features)) / 2)
        x += 0.1 * rng.normal(size=x.shape)
        return ((x - x.mean(axis=0)) / x.std(axis=0)).astype(np.float32)

    def in_jax(self) -> nnx.Module:
        """The encoder."""
        layout, rngs = ratab.Layout(self.n_features), nnx.Rngs(0)
        if self.encoder == "mlp":
            return ratab.MLP(layout, width=self.width, rngs=rngs)
        kind = _TRANSFORMERS[self.encoder][0]
        return kind(layout, n_blocks=self.n_blocks, width=self.width, rngs=rngs)

    def pretrainer(self, view: ratab.View) -> ratab.Pretrainer:
        """The whole model in JAX."""
        layout = ratab.Layout(self.n_features)
        return ratab.Pretrainer(
            self.in_jax(), layout, view=view, decoder="mirror", rngs=nnx.Rngs(1)
        )

    def in_torch(self, ours: ratab.Pretrainer) -> baseline.Pretrainer:
        """The whole model in PyTorch, with the weights and dropout rates of ours."""
        if self.encoder == "mlp":
            size = self.n_features, self.width
            parts = baseline.MLP(*size), baseline.MLPMirror(*size)
        else:
            size = _TRANSFORMERS[self.encoder][1], self.n_features, self.width, self.n_blocks
            block = ours.decoder.blocks[0]
            rates = block.attention.dropout.rate, block.dropout.rate
            parts = baseline.Transformer(*size), baseline.TransformerMirror(*size, rates)
        model = baseline.Pretrainer(*parts, self.width, ours.view.dropout)
        weights = _torch_names(nnx.state(ours, nnx.Param), self.n_features)
        model.load_state_dict({name: torch.tensor(weights[name]) for name in model.state_dict()})
        return model.to(DEVICE)


def _torch_names(state: nnx.State, n_features: int) -> dict[str, np.ndarray]:
    arrays = {}
    for (*owner, name), variable in nnx.to_flat_state(state):
        array = np.asarray(variable[...])
        # Our MLP has inputs for the missing flags too, which are 0 here.
        array = array[:n_features] if (*owner[-1:], name) == ("first_layer", "kernel") else array
        renamed = "weight" if name in ("kernel", "scale") else name
        arrays[".".join(map(str, [*owner, renamed]))] = array.T if name == "kernel" else array
    return arrays


def disagreement(network: Network) -> tuple[float, float]:
    """How far apart the two sides' losses and gradients are, relatively, with dropout off."""
    x, ours = (
        network.rows()[:BATCH_SIZE],
        network.pretrainer(ratab.RaTabView(svd="exact", dropout=0)),
    )
    ours.set_attributes(nnx.Dropout, rate=0)
    trainer = baseline.Trainer(network.in_torch(ours), "exact", (), compiled=False)
    trainer.update_subspace()
    expected = trainer.loss(torch.tensor(x, device=DEVICE), trainer.subspace)
    expected.backward()
    differentiate = nnx.jit(nnx.value_and_grad(ratab.Pretrainer.loss, has_aux=True))
    with jax.default_matmul_precision("highest"):
        (loss, _), gradients = differentiate(ours, ratab.Batch.from_arrays(x), jax.random.key(0))
    found = _torch_names(gradients, network.n_features)
    pairs = [(found[n], p.grad.cpu().numpy()) for n, p in trainer.model.named_parameters()]
    a, b = (
        np.concatenate([np.ravel(array) for array in side]) for side in zip(*pairs, strict=True)
    )
    return abs(float(loss) / expected.item() - 1), float(np.linalg.norm(a - b) / np.linalg.norm(b))


def train_in_jax(network: Network, view: ratab.View, pause: Pause) -> None:
    """`pretrain` itself, on one device."""
    encoder, rows = network.in_jax(), ratab.Batch.from_arrays(network.rows())
    pause()
    ratab.pretrain(
        encoder,
        rows,
        view=view,
        decoder="mirror",
        steps=network.steps,
        devices=jax.devices()[:1],
        on_progress=lambda _: pause(),
    )


def train_in_torch(network: Network, svd: str, compiled: bool, pause: Pause) -> None:
    """As many steps, tracking at the same ones, on rows that are already on the device."""
    view, rows = ratab.RaTabView(), torch.tensor(network.rows(), device=DEVICE)
    tracking_steps = set(np.flatnonzero(view.tracks_at(np.arange(network.steps))).tolist())
    trainer = baseline.Trainer(
        network.in_torch(network.pretrainer(view)), svd, tracking_steps, compiled
    )
    pause()
    for _ in range(network.steps // STEPS_PER_CHUNK):
        batches = torch.randint(len(rows), (STEPS_PER_CHUNK, BATCH_SIZE), device=DEVICE)
        if not torch.stack([trainer.step(rows[batch]) for batch in batches]).isfinite().all():
            raise FloatingPointError("The PyTorch loss is not finite.")
        pause()
