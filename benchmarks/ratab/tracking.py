"""How near a tracked SVD stays to the exact one during pre-training."""

import jax
import numpy as np
from flax import nnx
from steps import BATCH_SIZE, Network

import jax_ratab as ratab
from jax_ratab.pretraining import low_rank


@nnx.jit
def _step(model, optimizer, batch, key):
    gradients, _ = nnx.grad(ratab.Pretrainer.loss, has_aux=True)(
        model, batch, key, optimizer.step[...]
    )
    optimizer.update(model, gradients)


def excess_errors(network: Network) -> list[float]:
    """‖W − W_k‖ over its least possible value, less 1, at each last step before an update."""
    view, rows = ratab.RaTabView(), ratab.Batch.from_arrays(network.rows())
    model, rng, errors = network.pretrainer(view), np.random.default_rng(0), []
    optimizer = nnx.Optimizer(model, ratab.adamw(1e-3, network.steps), wrt=nnx.Param)
    for step in range(network.steps):
        weight = model.encoder.last_layer.kernel[...]
        batch = rows.take(rng.integers(rows.n_rows, size=BATCH_SIZE))
        _step(model, optimizer, batch, jax.random.key(step))
        if view.tracks_at(step + 1):
            rank = low_rank.kept_rank(weight, view.keep)
            found = np.linalg.norm(weight - low_rank.project(weight, rank, model.carried[0][...]))
            optimum = np.linalg.norm(np.linalg.svd(weight, compute_uv=False)[rank:])
            errors.append(float(found / optimum - 1))
    return errors
