"""The training steps of a fit: calling `pretrain` and `finetune` with an estimator's settings."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

from flax import nnx
from sklearn.utils import check_random_state

from jax_ratab.encoding.encoded_table import EncodedTable
from jax_ratab.encoding.labelled_table import FinetuningRows
from jax_ratab.estimators import recipe
from jax_ratab.estimators.architecture import Architecture
from jax_ratab.estimators.recipe import Plan
from jax_ratab.estimators.settings import ModelSettings, check_settings
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.tasks import Predictor, Task
from jax_ratab.training import Examples, Trained, finetune, pretrain
from polars_aepc.display import progress_bar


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


def pretrain_encoders(
    run: Run, architecture: Architecture, table: EncodedTable, time_share: float
) -> Trained[Ensemble[Any]]:
    """New encoders, pre-trained unless there is no augmentation or no share of the time limit."""
    settings = run.settings
    encoders = architecture.build(
        table.encoder.layout, nnx.Rngs(run.seed), table.sample, table.timelines
    )
    if settings.augmentation is None or not time_share:
        return Trained(encoders, [])
    plan = recipe.for_pretraining(settings, table.n_rows)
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
