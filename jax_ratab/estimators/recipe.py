"""What the settings mean for a table of a given shape: the network, the steps and the rates."""

import functools
import math
import operator
from collections.abc import Mapping
from dataclasses import fields
from types import MappingProxyType
from typing import Any, NamedTuple

import optax

from jax_ratab.estimators.architecture import Architecture
from jax_ratab.estimators.settings import ModelSettings, SupervisedSettings, listed
from jax_ratab.networks.batch import Layout
from jax_ratab.networks.encoders.embedding import RowEmbedding
from jax_ratab.pretraining.views import VIEWS
from jax_ratab.pretraining.views.view import View
from jax_ratab.training import Record, adamw, muon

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


def architecture(settings: ModelSettings, layout: Layout, backend: str) -> Architecture:
    """The network for these columns, on this kind of device."""
    options: dict[str, Any] = {}
    if settings.encoder == "mlp":
        # Wide tables get fewer bins, since each is an input.
        n_bins = min(max(96 // max(layout.n_numeric, 1) * 8, 8), 48)
        options = {"width": 128, "dropout": 0.15, "activation": settings.activation}
        options["n_bins"] = n_bins if settings.n_bins is None else settings.n_bins
        options["gates"] = settings.gates
    elif settings.encoder in ("ft_transformer", "t2g_former"):
        options = {"n_blocks": settings.n_blocks or 3, "missing_vectors": True}
        if backend == "cpu" and not settings.n_blocks:
            # The published size is too slow for a CPU.
            options |= {"n_blocks": 2, "width": 32}
    if isinstance(settings.encoder, str):
        sizes = {"width": settings.width, "dropout": settings.dropout}
        options |= {name: value for name, value in sizes.items() if value is not None}
    return Architecture(settings.encoder, options, settings.n_members)


def view(settings: ModelSettings) -> View:
    """The sum of the views in `augmentation`. A named one's fields take the same-named settings."""
    values = vars(settings) | {"dropout": settings.view_dropout}

    def named(kind: Any) -> Any:
        return kind(**{f.name: values[f.name] for f in fields(kind) if f.name in values})

    views = (named(VIEWS[v]) if isinstance(v, str) else v for v in listed(settings.augmentation))
    combined: View = functools.reduce(operator.add, views)
    return combined


def for_pretraining(settings: ModelSettings, n_rows: int) -> Plan:
    """600 steps, or 200 epochs of a table that is only a batch or two."""
    size = settings.batch_size or 256
    steps = settings.pretrain_steps or min(600, 200 * math.ceil(n_rows / size))
    if settings.optimizer == "adamw":
        return Plan(steps, size, adamw(settings.learning_rate or _ADAMW_RATE, steps))
    return Plan(steps, size, muon(settings.learning_rate or 0.01, steps, weight_decay=0.01))


def for_finetuning(settings: SupervisedSettings, n_rows: int, layout: Layout) -> Plan:
    """Steps grow with the square root of the rows, to a limit, but cover at least one epoch."""
    size = settings.batch_size or next(s for most, s in _BATCH_SIZES.items() if n_rows <= most)
    # A step's time grows with the number of inputs, so a very wide table gets fewer steps.
    most = min(max(5_000_000 // RowEmbedding.size_for(layout, n_bins=8), 1000), 4000)
    steps = settings.finetune_steps or max(
        min(round(18 * n_rows**0.5), most), math.ceil(n_rows / size), 500
    )
    if settings.optimizer == "adamw":
        return Plan(steps, size, adamw(settings.learning_rate or _ADAMW_RATE, steps))
    rate = settings.learning_rate or 0.015 * min(size / 256, 1) ** 0.25
    # The more rows there are, the less both penalties are needed.
    decay, sparsity = min(14 / n_rows**0.5, 0.5), 0.6 / n_rows
    return Plan(steps, size, muon(rate, steps, decay, gate_rate=0.1, sparsity=sparsity))


def for_refitting(plan: Plan, history: list[Record], held_out_share: float) -> Plan:
    """The same schedule on all rows, up to the epoch at which validation was best.

    The latest rows differ from the others, so a very early best is often luck, and the network has
    learned too little by then. It is moved halfway, in ratio, to a quarter of the schedule.
    """
    best = min(history, key=lambda record: record.get("validation", math.inf))["step"]
    steps = best / (1 - held_out_share)
    steps = max(steps, math.sqrt(steps * plan.steps / 4))
    return plan._replace(steps=min(round(steps), plan.steps))
