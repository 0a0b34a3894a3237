"""The training steps of a fit: calling `pretrain` and `finetune` with an estimator's settings."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import jax
from flax import nnx
from sklearn.utils import check_random_state

from jax_ratab.encoding.encoded_table import EncodedTable
from jax_ratab.encoding.labelled_table import FinetuningRows
from jax_ratab.estimators import recipe
from jax_ratab.estimators.architecture import Architecture
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.recipe import Lineup, Plan
from jax_ratab.estimators.settings import ModelSettings, check_settings
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.initializers import on_device
from jax_ratab.tasks import Predictor, Task
from jax_ratab.training import Examples, Record, Trained, finetune, pretrain
from polars_aepc.display import progress_bar

_PRETRAINING_SHARE = 0.3
# Under a shorter time limit, compiling pre-training would leave too little for fine-tuning.
_SECONDS_FOR_BOTH = 20


class Run(NamedTuple):
    """One fit's checked settings, its seed, and the time at which it started."""

    settings: ModelSettings
    seed: int
    started: float

    @classmethod
    def start(cls, settings: ModelSettings) -> Self:
        """Check the settings, and start the clock."""
        check_settings(settings)
        # Only a fit that repeats itself can resume.
        must_repeat = settings.random_state is None and settings.checkpoint_dir is not None
        seed = check_random_state(0 if must_repeat else settings.random_state).randint(2**30)
        return cls(settings, int(seed), time.monotonic())


def new_encoders(run: Run, architecture: Architecture, table: EncodedTable) -> Ensemble[Any]:
    """Untrained encoders, adapted to the table."""
    layout = table.encoder.layout
    return architecture.build(layout, nnx.Rngs(run.seed), table.sample, table.timelines)


def starting_members(
    run: Run, lineup: Lineup, table: EncodedTable, embedder: RaTabModel | None
) -> tuple[Architecture, Ensemble[Any], list[Record]]:
    """The members before fine-tuning: the embedder's, or pre-trained copies and new ones."""
    settings, variants, history = run.settings, lineup.members, []
    if embedder:
        network, given, history = (
            embedder.network_,
            embedder.encoders_,
            embedder.history_["pretrain"],
        )
        members = [given.member(index % given.size) for index in range(len(variants))]
    else:
        network = recipe.architecture(settings, table.encoder.layout, jax.default_backend())
        encoders = new_encoders(run, network._replace(members=len(variants)), table)
        members = [encoders.member(index) for index in range(len(variants))]
        if recipe.pretrains(settings) and (settings.time_limit or math.inf) >= _SECONDS_FOR_BOTH:
            first = Ensemble.stack(members[:1])
            first, history = pretrain_encoders(run, network, first, table, _PRETRAINING_SHARE)
            pairs = zip(variants, members, strict=True)
            members = [first.member(0) if own.pretrained else new for own, new in pairs]
    for variant, member in zip(variants, members, strict=True):
        if variant.ramp_scale != 1:
            member.embedding.ramp_scale.set_value(on_device(variant.ramp_scale))
    return network._replace(members=len(members)), Ensemble.stack(members), history


def pretrain_encoders(
    run: Run, network: Architecture, encoders: Ensemble[Any], table: EncodedTable, time_share: float
) -> Trained[Ensemble[Any]]:
    """The encoders after pre-training, or as they are if there is no augmentation."""
    settings = run.settings
    if settings.augmentation is None:
        return Trained(encoders, [])
    plan = recipe.for_pretraining(settings, network, table.n_rows)
    rows = table.pretraining_rows(plan.steps * plan.batch_size, run.seed)
    with _stage(run, "Pre-training", plan, time_share) as options:
        return pretrain(
            encoders,
            rows,
            view=recipe.view(settings),
            decoder=settings.decoder,
            noise=settings.noise,
            layout=table.encoder.layout,
            reconstruction_weight=settings.reconstruction_weight,
            temperature=settings.temperature,
            over_features=settings.over_features,
            seed=run.seed + 1,
            **options,
        )


def finetune_encoders(
    run: Run,
    network: Architecture,
    lineup: Lineup,
    encoders: Ensemble[Any],
    task: Task,
    rows: FinetuningRows,
    plan: Plan,
    calibrate: bool,
    time_share: float = 1,
) -> Trained[Predictor]:
    """The encoders with their heads, fine-tuned until half of the steps bring no gain."""
    training: Any = rows.training
    validation: Any = rows.validation
    batch, labels, weight = training if isinstance(training, Examples) else (training, None, None)
    with _stage(run, "Fine-tuning", plan, time_share) as options:
        return finetune(
            encoders,
            batch,
            labels,
            task=task,
            weight=weight,
            validation=validation,
            folds=rows.folds,
            n_variants=len(lineup.variants),
            encoder_options=recipe.encoder_options(network, lineup),
            calibrate=calibrate,
            patience=max(plan.steps // 2, 100),
            seed=run.seed + 3,
            **options,
        )


@contextmanager
def _stage(run: Run, name: str, plan: Plan, time_share: float) -> Iterator[dict[str, Any]]:
    """The arguments that both stages take, while their progress bar is open."""
    limit, elapsed = run.settings.time_limit, time.monotonic() - run.started
    with progress_bar(show=run.settings.verbose) as update:
        update(name, 0, plan.steps, "compiling")
        yield plan._asdict() | {
            "time_limit": limit and time_share * (limit - elapsed),
            "checkpoint_dir": run.settings.checkpoint_dir,
            "on_progress": lambda r: update(name, r["step"], plan.steps, f"loss {r['loss']:.3f}"),
        }
