"""From an estimator's parameters to its network, its view, and the calls of the two stages."""

import dataclasses
import functools
import operator
import time
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import nnx
from sklearn.utils import check_random_state

from jax_ratab.archive import Document
from jax_ratab.batch import Layout
from jax_ratab.encoders import ENCODERS
from jax_ratab.ensemble import Ensemble
from jax_ratab.estimators import recipe, weights
from jax_ratab.estimators.labelled import Split
from jax_ratab.estimators.parameters import check_parameters, listed
from jax_ratab.estimators.unlabelled import AllRows
from jax_ratab.predictor import Predictor
from jax_ratab.progress import training_bar
from jax_ratab.tables.encoder import TableEncoder
from jax_ratab.training.batches import Examples, taken
from jax_ratab.training.finetuning import finetune
from jax_ratab.training.loop import Trained
from jax_ratab.training.pretraining import pretrain
from jax_ratab.views import VIEWS, View

Parameters = Mapping[str, Any]

_PRETRAINING = ("decoder", "noise", "reconstruction_weight", "temperature", "over_features")


class Stages:
    """One fit, from when it is made: its checked parameters, its seed and its clock."""

    def __init__(self, parameters: Parameters) -> None:
        check_parameters(parameters)
        self._parameters, self._started = parameters, time.monotonic()
        # Only a fit that repeats itself can resume.
        repeats = parameters["random_state"] is None and parameters["checkpoint_dir"] is not None
        self.seed = int(
            check_random_state(0 if repeats else parameters["random_state"]).randint(2**30)
        )

    def describe(self, layout: Layout) -> Document:
        """The network for these columns, on this machine."""
        return describe_network(self._parameters, layout, jax.default_backend())

    def pretrain(
        self,
        network: Document,
        table: TableEncoder,
        rows: AllRows,
        *,
        shared: bool,
        time_share: float = 1,
    ) -> Trained[Ensemble[Any]]:
        """New encoders, pre-trained unless there is no augmentation or no share of the time.

        With `shared`, only one is pre-trained, and the members are its copies.
        """
        parameters, sample, rngs = self._parameters, rows.sampled(table), nnx.Rngs(self.seed)
        if parameters["augmentation"] is None or not time_share:
            return Trained(weights.new_encoders(network, table.layout, rngs, sample), [])
        own = network | {"members": 1} if shared else network
        encoders = weights.new_encoders(own, table.layout, rngs, sample)
        plan = recipe.for_pretraining(parameters, rows.n_rows)
        fits = rows.enough(plan.steps * plan.batch_size)
        source = sample if fits else rows.spooled(table, self.seed)
        with training_bar("Pre-training", plan.steps, show=parameters["verbose"]) as on_progress:
            encoders, history = pretrain(
                encoders,
                source,
                view=build_view(parameters),
                **{name: parameters[name] for name in _PRETRAINING},
                **plan._asdict(),
                seed=self.seed + 1,
                time_limit=self._time_left(time_share),
                checkpoint_dir=parameters["checkpoint_dir"],
                on_progress=on_progress,
            )
        return Trained(encoders.repeated(network["members"]), history)

    def finetune(
        self,
        encoders: Ensemble[Any],
        split: Split,
        layout: Layout,
        n_classes: int | None,
        n_rows: int,
    ) -> Trained[Predictor]:
        """The encoders with their heads, fine-tuned on `n_rows` labelled rows."""
        parameters, (training, validation, folds) = self._parameters, split
        plan = recipe.for_finetuning(parameters, n_rows, layout)
        rows: Any
        rows, target, weight = (
            training if isinstance(training, Examples) else (training, None, None)
        )
        held_out: Any = validation
        if validation and n_classes:
            held_out = taken(validation, np.asarray(validation.target) >= 0)
        with training_bar("Fine-tuning", plan.steps, show=parameters["verbose"]) as on_progress:
            return finetune(
                encoders,
                rows,
                target,
                n_classes=n_classes,
                weight=weight,
                validation=held_out,
                folds=folds,
                calibrate=parameters.get("calibrate", False),
                **plan._asdict(),
                patience=max(plan.steps // 2, 100),
                seed=self.seed + 3,
                time_limit=self._time_left(1),
                checkpoint_dir=parameters["checkpoint_dir"],
                on_progress=on_progress,
            )

    def _time_left(self, share: float) -> float | None:
        limit: float | None = self._parameters["time_limit"]
        return limit and share * (limit - (time.monotonic() - self._started))


def describe_network(parameters: Parameters, layout: Layout, backend: str) -> Document:
    """The encoder, its arguments on this kind of device, and the number of members."""
    kind = ENCODERS[parameters["encoder"]]
    options = kind.options(**parameters, layout=layout, accelerated=backend != "cpu")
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
