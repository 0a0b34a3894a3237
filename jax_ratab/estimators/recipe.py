"""How long and how fast each stage trains, by default. It follows the table's shape alone."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import optax

from jax_ratab.batch import Layout
from jax_ratab.encoders.embedding import RowEmbedding
from jax_ratab.training.optimizer import adamw, muon

PUBLISHED: Mapping[str, Any] = MappingProxyType(
    {
        "decoder": "mirror",
        "svd": "exact",
        "noise": 0.0,
        "n_bins": 0,
        "gates": False,
        "activation": "relu",
        "optimizer": "adamw",
        "n_members": 1,
    }
)
"""The parameters that give RaTab as its paper has it: `RaTabRegressor(**PUBLISHED)`."""

_ADAMW_RATE = 1e-3
# The batch size for up to so many labelled rows.
_BATCH_SIZES = {600: 64, 2500: 128, 100_000: 256, 400_000: 512, math.inf: 1024}


class Plan(NamedTuple):
    """Arguments of `pretrain` or `finetune`."""

    steps: int
    batch_size: int
    optimizer: optax.GradientTransformation


def for_pretraining(parameters: Mapping[str, Any], n_rows: int) -> Plan:
    """600 steps, or 200 epochs of a table that is only a batch or two."""
    size = parameters["batch_size"] or 256
    steps = parameters["pretrain_steps"] or min(600, 200 * math.ceil(n_rows / size))
    if parameters["optimizer"] == "adamw":
        return Plan(steps, size, adamw(parameters["learning_rate"] or _ADAMW_RATE, steps))
    return Plan(steps, size, muon(parameters["learning_rate"] or 0.01, steps, weight_decay=0.01))


def for_finetuning(parameters: Mapping[str, Any], n_rows: int, layout: Layout) -> Plan:
    """Steps grow with the root of the rows, up to a limit; but every row is seen at least once."""
    size = parameters["batch_size"] or next(s for most, s in _BATCH_SIZES.items() if n_rows <= most)
    # A step's time follows the number of inputs, which has no limit once bins are at their fewest.
    most = min(max(5_000_000 // RowEmbedding.size_for(layout, n_bins=8), 1000), 4000)
    steps = parameters["finetune_steps"] or max(
        min(round(18 * n_rows**0.5), most), math.ceil(n_rows / size), 500
    )
    if parameters["optimizer"] == "adamw":
        return Plan(steps, size, adamw(parameters["learning_rate"] or _ADAMW_RATE, steps))
    rate = parameters["learning_rate"] or 0.015 * min(size / 256, 1) ** 0.25
    # The more rows there are, the less both penalties are needed.
    decay, sparsity = min(14 / n_rows**0.5, 0.5), 0.6 / n_rows
    return Plan(steps, size, muon(rate, steps, decay, gate_rate=0.1, sparsity=sparsity))
