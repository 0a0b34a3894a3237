"""The training steps of a fit: calling `pretrain` and `finetune` with an estimator's settings."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import jax
from flax import nnx
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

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
from jax_ratab.training import Examples, Trained, finetune, pretrain
from polars_aepc.display import progress_bar

_PRETRAINING_SHARE = 0.3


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
    run: Run, lineup: Lineup, table: EncodedTable, source: RaTabModel | None
) -> tuple[Architecture, Ensemble[Any]]:
    """The members before any training in this fit: the pre-trained model's, or new ones."""
    n_members = len(lineup.members)
    if source:
        network, given = source.network_._replace(members=n_members), source.encoders_
    else:
        network = recipe.architecture(run.settings, table.encoder.layout, jax.default_backend())
        network = network._replace(members=n_members)
        given = new_encoders(run, network, table)
    return network, _lined_up(lineup, [given.member(i % given.size) for i in range(n_members)])


def pretrain_members(
    run: Run, network: Architecture, lineup: Lineup, encoders: Ensemble[Any], table: EncodedTable
) -> Trained[Ensemble[Any]]:
    """Pre-train the first member, and put copies of it in place of the pre-trained variants'."""
    first = Ensemble.stack([encoders.member(0)])
    first, history = pretrain_encoders(run, network, first, table, _PRETRAINING_SHARE)
    members = [
        first.member(0) if variant.pretrained else encoders.member(index)
        for index, variant in enumerate(lineup.members)
    ]
    return Trained(_lined_up(lineup, members), history)


def _lined_up(lineup: Lineup, members: list[Any]) -> Ensemble[Any]:
    for variant, member in zip(lineup.members, members, strict=True):
        # Pre-trained and new members must be in one mode to share a compiled step.
        member.eval()
        if variant.ramp_scale != 1:
            member.embedding.ramp_scale.set_value(on_device(variant.ramp_scale))
    return Ensemble.stack(members)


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


class Finetuner(NamedTuple):
    """Fine-tunes the members of one fit."""

    run: Run
    network: Architecture
    lineup: Lineup

    def train(
        self,
        encoders: Ensemble[Any] | Predictor,
        task: Task,
        rows: FinetuningRows,
        plan: Plan,
        calibrate: bool,
        time_share: float = 1,
    ) -> Trained[Predictor]:
        """The encoders with their heads, fine-tuned until half of the steps bring no gain."""
        with _stage(self.run, "Fine-tuning", plan, time_share) as options:
            patience = max(plan.steps // 2, 100)
            return self._call(
                encoders, task, rows, calibrate=calibrate, patience=patience, **options
            )

    @contextmanager
    def compiling(
        self, encoders: Ensemble[Any], task: Task, rows: FinetuningRows, plan: Plan, calibrate: bool
    ) -> Iterator[None]:
        """Compile `train` in another thread while the block runs, by taking one step on a copy.

        Compiling uses about one core, and is a third of a small table's fit. A stream's rows would
        be read once more for it, and several devices must be given their work in one order, so
        those are left to compile later. Any error is left for `train` to raise.
        """
        one_step = plan._replace(steps=1)._asdict()
        # Each training loop sets and restores this limit, which two threads would do out of turn.
        with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(1) as thread:
            if isinstance(rows.training, Examples) and jax.device_count() == 1:
                thread.submit(self._call, encoders, task, rows, calibrate=calibrate, **one_step)
            yield

    def _call(
        self, encoders: nnx.Module, task: Task, rows: FinetuningRows, **options: Any
    ) -> Trained[Predictor]:
        training: Any = rows.training
        validation: Any = rows.validation
        is_in_memory = isinstance(training, Examples)
        batch, labels, weight = training if is_in_memory else (training, None, None)
        return finetune(
            encoders,
            batch,
            labels,
            task=task,
            weight=weight,
            validation=validation,
            folds=rows.folds,
            n_variants=len(self.lineup.variants),
            encoder_options=recipe.encoder_options(self.network, self.lineup),
            seed=self.run.seed + 3,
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
