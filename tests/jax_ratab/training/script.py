"""A user's script, which the tests run on several devices, in two processes, and kill."""

import argparse
import json
import os
import signal
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from jax_ratab import MLP, Batch, RaTabView, Shuffling, adamw, finetune, pretrain
from jax_ratab.training.devices import Placement

X = np.random.default_rng(0).normal(size=(120, 3))
ROWS, Y = Batch.from_arrays(X, X[:, :1] > 0), X[:, 1] * X[:, 2]


def run(on_progress=None, **options):
    """Both stages' histories, and the final weights. Three devices do not divide its batch."""
    options |= {"steps": 60, "batch_size": 32, "optimizer": adamw(3e-3, 60)}
    encoder = MLP(ROWS.layout(), width=8, rngs=nnx.Rngs(0))
    encoder, first = pretrain(encoder, ROWS, view=RaTabView() + Shuffling(), **options)
    stream = [(ROWS.take(part), Y[part]) for part in (slice(50), slice(50, 100))]
    held_out = ROWS.take(slice(100, None)), Y[100:]
    predictor, second = finetune(
        encoder, stream, validation=held_out, on_progress=on_progress, **options
    )
    weights = jax.tree.leaves(nnx.state(predictor, nnx.Param))
    return {"history": first + second, "weights": np.concatenate(weights, axis=None).tolist()}


def join(port, process):
    """Join a cluster of two, listening on the loopback interface alone."""
    from jax._src import distributed, xla_bridge
    from jax._src.lib import _jax

    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=process,
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    client = distributed.global_state.client
    collectives = _jax.make_gloo_tcp_collectives(client, hostname="127.0.0.1")
    xla_bridge.register_backend_factory("cpu", lambda: xla_bridge.make_cpu_client(collectives))


def die_after_a_checkpoint(folder, record):
    """Be killed in fine-tuning, with step 20 on disk and step 40 on its way there."""
    if record["step"] == 40:
        while not list(folder.glob("*/[24]0")):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("output", type=Path)
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--cluster", type=int, nargs=2, metavar=("PORT", "PROCESS"))
    parser.add_argument("--checkpoints", type=Path)
    parser.add_argument("--die", action="store_true")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", options.devices)
    if options.cluster:
        join(*options.cluster)

    watch = partial(die_after_a_checkpoint, options.checkpoints) if options.die else None
    result = run(watch, checkpoint_dir=options.checkpoints, checkpoint_every=20)
    if options.cluster:
        encoder = MLP(ROWS.layout(), width=8, rngs=nnx.Rngs(0))
        try:
            pretrain(encoder, ROWS.take(slice(jax.process_index(), None, 2)))
        except ValueError as error:
            result["refusal"] = str(error)
    chunk = Placement.on(None).shard(np.zeros((1, 1, 32)))
    result["rows_on_a_device"] = chunk.addressable_data(0).shape[2]
    options.output.write_text(json.dumps(result))


if __name__ == "__main__":
    main()
