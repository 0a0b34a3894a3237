"""What the settings mean for a table of a given shape: the network, the steps and the rates."""

import functools
import math
import operator
from collections.abc import Mapping
from dataclasses import fields
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import optax

from jax_ratab.blending import GaussianProcess, HeadKind, KernelRidge
from jax_ratab.encoding.labelled_table import FinetuningRows
from jax_ratab.estimators.architecture import Architecture
from jax_ratab.estimators.effort import EFFORTS, Effort, Variant, variants
from jax_ratab.estimators.settings import ModelSettings, SupervisedSettings, listed
from jax_ratab.networks.batch import Layout
from jax_ratab.networks.encoders.embedding import RowEmbedding
from jax_ratab.pretraining.views import VIEWS
from jax_ratab.pretraining.views.view import View
from jax_ratab.tasks import Classification, SquaredError, Task, point_task
from jax_ratab.training import Examples, Record, Setting, adamw, as_seen_by, muon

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
_TRANSFORMERS = ("ft_transformer", "t2g_former")
# The share of the MLP's rates at which Muon trains a transformer best.
_TRANSFORMER_RATE = 1 / 3
# Likewise for networks that are trained already. At the full rate, a few rows undo what they know.
_RATE_TO_GO_ON = 0.3
# Under a shorter time limit, compiling pre-training would leave too little for fine-tuning.
_SECONDS_TO_PRETRAIN = 20
_EMBEDDER = EFFORTS["medium"]._replace(pretrain_steps=600)
# The batch size for up to so many labelled rows.
_BATCH_SIZES = {600: 64, 2500: 128, 100_000: 256, 400_000: 512, math.inf: 1024}
_FEW_LABELS, _FEW_COLUMNS = 2000, 200


class Plan(NamedTuple):
    """Arguments of `pretrain` or `finetune`."""

    steps: int
    batch_size: int
    optimizer: optax.GradientTransformation


class Lineup(NamedTuple):
    """An ensemble's members: `n_folds` of each variant in turn."""

    variants: tuple[Variant, ...]
    n_folds: int

    @property
    def members(self) -> list[Variant]:
        """Each member's variant."""
        return [variant for variant in self.variants for _ in range(self.n_folds)]


def effort_of(settings: ModelSettings) -> Effort:
    """An embedder has only one."""
    return EFFORTS[settings.effort] if isinstance(settings, SupervisedSettings) else _EMBEDDER


def lineup(
    settings: SupervisedSettings, shape: tuple[int, int], *, is_mlp: bool, classifies: bool
) -> Lineup:
    """A given number of members is divided among as many variants as leave each two folds."""
    effort = effort_of(settings)
    if not is_mlp:
        return Lineup((Variant(),), settings.n_members or effort.n_folds[0])
    n_members = settings.n_members or effort.n_variants * effort.n_folds[not _is_small(*shape)]
    possible = range(1, min(effort.n_variants, n_members // 2) + 1)
    count = max((own for own in possible if n_members % own == 0), default=1)
    return Lineup(variants(classifies=classifies)[:count], n_members // count)


def _is_small(n_rows: int, n_columns: int) -> bool:
    """More members and a Gaussian process cost little then, and gain the most."""
    return n_rows <= _FEW_LABELS and n_columns <= _FEW_COLUMNS


def architecture(settings: ModelSettings, layout: Layout, backend: str) -> Architecture:
    """One network for these columns, on this kind of device."""
    options: dict[str, Any] = {}
    # Wide tables get fewer bins, since each is an input.
    n_bins = min(max(96 // max(layout.n_numeric, 1) * 8, 8), 48)
    if settings.encoder == "mlp":
        width = effort_of(settings).width
        options = {"width": width, "dropout": 0.15, "activation": settings.activation}
        options["gates"] = settings.gates
    elif settings.encoder in _TRANSFORMERS:
        options = {"n_blocks": settings.n_blocks or 3, "missing_vectors": True}
        if backend == "cpu" and not settings.n_blocks:
            # The published size is too slow for a CPU.
            options |= {"n_blocks": 2, "width": 32, "dropout": 0.0}
    if isinstance(settings.encoder, str):
        options["n_bins"] = n_bins if settings.n_bins is None else settings.n_bins
        sizes = {"width": settings.width, "dropout": settings.dropout}
        options |= {name: value for name, value in sizes.items() if value is not None}
    return Architecture(settings.encoder, options, 1)


def pretrains(settings: ModelSettings) -> bool:
    """Low effort skips pre-training, unless its steps or another view are asked for."""
    is_asked_for = settings.pretrain_steps or settings.augmentation != "ratab"
    is_wanted = bool(is_asked_for or effort_of(settings).pretrain_steps)
    has_time = (settings.time_limit or math.inf) >= _SECONDS_TO_PRETRAIN
    return settings.augmentation is not None and is_wanted and has_time


def view(settings: ModelSettings) -> View:
    """The sum of the views in `augmentation`. A named one's fields take the same-named settings."""
    values = vars(settings) | {"dropout": settings.view_dropout}

    def named(kind: Any) -> Any:
        return kind(**{f.name: values[f.name] for f in fields(kind) if f.name in values})

    views = (named(VIEWS[v]) if isinstance(v, str) else v for v in listed(settings.augmentation))
    combined: View = functools.reduce(operator.add, views)
    return combined


def for_pretraining(settings: ModelSettings, network: Architecture, n_rows: int) -> Plan:
    """The effort's steps, or 200 epochs of a table that is only a batch or two."""
    size, most = settings.batch_size or 256, effort_of(settings).pretrain_steps or 100
    steps = settings.pretrain_steps or min(most, 200 * math.ceil(n_rows / size))
    if settings.optimizer == "adamw":
        return Plan(steps, size, adamw(settings.learning_rate or _ADAMW_RATE, steps))
    rate = settings.learning_rate or 0.01 * _rate_factor(network)
    return Plan(steps, size, muon(rate, steps, weight_decay=0.01))


def for_finetuning(
    settings: SupervisedSettings,
    network: Architecture,
    lineup: Lineup,
    n_rows: int,
    n_earlier: int,
    layout: Layout,
) -> Plan:
    """Steps grow with the square root of the rows, to a limit, but cover at least one epoch.

    Networks that have learned from `n_earlier` rows get a lower rate and lower penalties.
    """
    size = settings.batch_size or next(s for most, s in _BATCH_SIZES.items() if n_rows <= most)
    # A step's time grows with the number of inputs, so a very wide table gets fewer steps.
    most = min(max(280_000 / RowEmbedding.size_for(layout, n_bins=8), 55), 220)
    # AdamW learns less in a step than Muon does.
    factor = effort_of(settings).steps * (2 if settings.optimizer == "adamw" else 1)
    steps = round(factor * min(max(n_rows**0.5, 28), most))
    steps = settings.finetune_steps or max(steps, math.ceil(n_rows / size))
    rates, decays = np.array([[own.rate, own.decay] for own in lineup.members]).T
    if n_earlier and not settings.learning_rate:
        rates *= _RATE_TO_GO_ON
    if settings.optimizer == "adamw":
        return Plan(steps, size, adamw((settings.learning_rate or _ADAMW_RATE) * rates, steps))
    rates *= settings.learning_rate or 0.015 * _rate_factor(network) * min(size / 256, 1) ** 0.25
    # The more rows there are, the less both penalties are needed.
    decay, sparsity = min(14 / (n_rows + n_earlier) ** 0.5, 0.5), 0.6 / (n_rows + n_earlier)
    return Plan(steps, size, muon(rates, steps, decay * decays, gate_rate=0.1, sparsity=sparsity))


def _rate_factor(network: Architecture) -> float:
    return _TRANSFORMER_RATE if network.encoder in _TRANSFORMERS else 1


def encoder_options(network: Architecture, lineup: Lineup) -> dict[str, Setting]:
    """Those settings of `MLP.__call__` in which the members differ."""
    usual, options = Variant(), {}
    for name in ("dropout", "column_dropout", "noise"):
        values = np.array([getattr(member, name) for member in lineup.members])
        if np.any(values != getattr(usual, name)):
            options[name] = values * (network.options["dropout"] if name == "dropout" else 1)
    return dict(options)


def heads(
    settings: SupervisedSettings, task: Task, layout: Layout, rows: FinetuningRows, seed: int
) -> dict[str, HeadKind]:
    """The kinds of kernel head that stand beside the networks."""
    kinds: dict[str, HeadKind] = {}
    is_ensemble = settings.n_members != 1 and rows.held_out is not None
    if settings.keep_rows:
        kinds["kernel"] = KernelRidge()
    training, point = rows.training, point_task(task)
    if (
        is_ensemble
        and isinstance(training, Examples)
        and _is_small(len(training.weight), layout.n_columns)
    ):
        is_one_mean = isinstance(point, SquaredError) and np.asarray(training.target).shape[1] == 1
        if is_one_mean or isinstance(point, Classification):
            batch = as_seen_by(0, training, np.arange(len(training.weight))).batch
            kinds["gaussian_process"] = GaussianProcess(layout, batch, seed)
    return kinds


def for_refitting(plan: Plan, history: list[Record], held_out_share: float) -> Plan:
    """The same schedule on all rows, up to the epoch at which validation was best.

    The latest rows differ from the others, so a very early best is often luck, and the network has
    learned too little by then. It is moved halfway, in ratio, to a quarter of the schedule.
    """
    best = min(history, key=lambda record: record.get("validation", math.inf))["step"]
    steps = best / (1 - held_out_share)
    steps = max(steps, math.sqrt(steps * plan.steps / 4))
    return plan._replace(steps=min(round(steps), plan.steps))
