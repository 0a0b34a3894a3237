"""From an estimator's parameters to its network, its view, and the calls of the two stages."""

import dataclasses
import functools
import math
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from jax_ratab.archive import Document
from jax_ratab.batch import Batch
from jax_ratab.encoders import ENCODERS
from jax_ratab.ensemble import Ensemble
from jax_ratab.estimators.parameters import listed
from jax_ratab.predictor import Predictor
from jax_ratab.progress import training_bar
from jax_ratab.training.finetuning import finetune
from jax_ratab.training.loop import Trained
from jax_ratab.training.optimizer import adamw
from jax_ratab.training.pretraining import pretrain
from jax_ratab.views import VIEWS, View

Parameters = Mapping[str, Any]


def describe_network(parameters: Parameters, backend: str) -> Document:
    """The encoder, its arguments on this kind of device, and the number of members."""
    options = ENCODERS[parameters["encoder"]].options(**parameters, accelerated=backend != "cpu")
    options |= {n: parameters[n] for n in ("width", "dropout") if parameters[n] is not None}
    return {
        "encoder": parameters["encoder"],
        "options": options,
        "members": parameters["n_members"],
    }


def build_view(parameters: Parameters) -> View:
    """The `augmentation`, or all of them combined. A view takes the parameters named as its own."""
    settings = {**parameters, "dropout": parameters["view_dropout"]}

    def named(name: str) -> Any:
        kind: Any = VIEWS[name]
        fields = (field.name for field in dataclasses.fields(kind))
        return kind(**{field: settings[field] for field in fields if field in settings})

    views = (named(v) if isinstance(v, str) else v for v in listed(parameters["augmentation"]))
    view: View = functools.reduce(operator.add, views)
    return view


def run_pretraining(
    parameters: Parameters, encoders: Ensemble[Any], batch: Batch, seed: int
) -> Trained[Ensemble[Any]]:
    """The encoders, pre-trained unless there is no augmentation."""
    if parameters["augmentation"] is None:
        return Trained(encoders, [])
    steps = parameters["pretrain_steps"] or _steps(
        parameters, batch, epochs=20, least=100, most=600
    )
    own = ("decoder", "reconstruction_weight", "temperature", "over_features")
    with training_bar("Pre-training", steps, show=parameters["verbose"]) as on_progress:
        return pretrain(
            encoders,
            batch,
            view=build_view(parameters),
            **{name: parameters[name] for name in own},
            **_shared(parameters, steps),
            seed=seed,
            on_progress=on_progress,
        )


def run_finetuning(
    parameters: Parameters,
    encoders: Ensemble[Any],
    labelled: tuple[Batch, np.ndarray],
    n_classes: int | None,
    validation: tuple[Batch, np.ndarray] | None,
    seed: int,
) -> Trained[Predictor]:
    """The encoders with their heads, fine-tuned."""
    batch, target = labelled
    steps = parameters["finetune_steps"] or _steps(
        parameters, batch, epochs=50, least=300, most=4000
    )
    with training_bar("Fine-tuning", steps, show=parameters["verbose"]) as on_progress:
        return finetune(
            encoders,
            batch,
            target,
            n_classes=n_classes,
            validation=validation,
            patience=max(steps // 3, 100),
            **_shared(parameters, steps),
            seed=seed,
            on_progress=on_progress,
        )


def _shared(parameters: Parameters, steps: int) -> dict[str, Any]:
    return {
        "optimizer": adamw(parameters["learning_rate"], steps),
        "steps": steps,
        "batch_size": parameters["batch_size"],
        "checkpoint_dir": parameters["checkpoint_dir"],
    }


def _steps(parameters: Parameters, batch: Batch, *, epochs: int, least: int, most: int) -> int:
    n_batches: int = math.ceil(batch.n_rows / parameters["batch_size"])
    return min(max(epochs * n_batches, least), most)
