"""The estimators' parameters, each with its type, its default and the values that it may take."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import numpy as np
from flax import nnx

from jax_ratab.archive import Document, FilePath
from jax_ratab.encoding import targets
from jax_ratab.encoding.table_encoder import Columns, Preprocessing
from jax_ratab.estimators.effort import EffortName
from jax_ratab.networks.encoders import ENCODERS
from jax_ratab.networks.encoders.mlp import Activation
from jax_ratab.networks.encoders.protocols import NewEncoder
from jax_ratab.pretraining import low_rank
from jax_ratab.pretraining.losses import Reduction
from jax_ratab.pretraining.views import VIEWS
from jax_ratab.pretraining.views.view import View
from polars_aepc.tables import ParameterError

_NOT_SAVED = ("checkpoint_dir", "pretrained")


class Rule(NamedTuple):
    """A test of a parameter's value, and the words that follow "must be" when it fails."""

    holds: Callable[[Any], bool]
    expected: str


def listed(value: Any) -> list[Any]:
    """A parameter that may be one thing or several, as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _whole(least: int) -> Rule:
    return Rule(lambda x: isinstance(x, Integral) and int(x) >= least, f"an integer from {least}")


def _real(holds: Callable[[float], bool], interval: str) -> Rule:
    return Rule(lambda value: isinstance(value, Real) and holds(float(value)), f"in {interval}")


def _is_encoder(value: Any) -> bool:
    return value in list(ENCODERS) or (callable(value) and not isinstance(value, nnx.Module))


def _is_augmentation(value: Any) -> bool:
    views = listed(value)
    return bool(views) and all(isinstance(view, View) or view in list(VIEWS) for view in views)


def _is_class_weight(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return isinstance(value, str) and value == "balanced"
    return all(isinstance(x, Real) and 0 <= float(x) < np.inf for x in value.values())


Count = Annotated[int, _whole(1)]
Share = Annotated[float, _real(lambda x: 0 <= x <= 1, "[0, 1]")]
ShareBelowOne = Annotated[float, _real(lambda x: 0 <= x < 1, "[0, 1)")]
Positive = Annotated[float, _real(lambda x: 0 < x < np.inf, "(0, inf)")]
Flag = Annotated[bool, Rule(lambda x: isinstance(x, bool | np.bool_), "True or False")]
_ENCODER = Rule(_is_encoder, f"one of {list(ENCODERS)}, or a function that builds a module")
_AUGMENTATION = Rule(_is_augmentation, f"one of {list(VIEWS)}, a View, a list of those")
_NAMES = Rule(lambda x: all(isinstance(name, str) for name in listed(x)), "a name or names")
_SEED = Rule(
    lambda x: isinstance(x, np.random.RandomState) or (_whole(0).holds(x) and x < 2**32),
    "an integer from 0 to 2**32 - 1, a RandomState",
)
_PATH = Rule(lambda x: isinstance(x, str | os.PathLike), "a path")
ClassWeight = Annotated[
    targets.ClassWeight, Rule(_is_class_weight, "'balanced', a dict of weights from 0")
]


@dataclass(kw_only=True, eq=False, repr=False)
class ModelSettings:
    """The parameters of encoding, of the network and of pre-training.

    Args:
        encoder: `"mlp"`, `"ft_transformer"`, `"t2g_former"`, or a function that takes a `Layout`
            and the keyword `rngs`, and gives your own module.
        augmentation: `"ratab"`, `"masking"`, `"shuffling"`, `"cutmix"`, `"mixup"`, a `View`, a list
            of those to combine, or None for no pre-training.
        preprocessing: `"aepc"`, an `aepc.Settings`, `"quantile_clip"`, or None to only standardise.
        categorical: Columns to treat as categories, whatever their dtype or name.
        text: Columns to read as free text, beside those that are found to be.
        exclude: Columns to leave out.
        keep: The share of a layer's rank that RaTab's view keeps.
        svd: `"tracked"`, `"exact"` or `"randomized"`.
        layers: The name of each layer that RaTab's view truncates.
        view_dropout: The dropout rate of RaTab's view.
        corruption: The share of cells that masking, shuffling and CutMix replace.
        noise: The share of the second view's cells that are swapped between rows, for the decoder
            to restore. With 0 it restores the first view, as published.
        decoder: `"mlp"`, or `"mirror"` for one like the encoder.
        reconstruction_weight: λ, the share of the pre-training loss that is reconstruction.
        temperature: τ of the contrastive loss.
        over_features: Whether a row's reconstruction error is its cells' `"sum"` or `"mean"`.
        n_members: The number of networks.
        n_blocks: A transformer's blocks, which sets its width and dropout to the published ones. By
            default it is 3 on an accelerator, and on a CPU 2 of width 32.
        width: The size of the hidden layers or the tokens; for the MLP 128 at medium effort.
        dropout: The dropout rate in fine-tuning; 0.15 for the MLP by default.
        n_bins: The ramps for each numeric column: by default 48, or down to 8 if there are many
            columns.
        gates: Whether the MLP learns a scale for each column, with which it can turn one off.
        activation: The MLP's: `"silu"` or `"relu"`.
        optimizer: `"muon"` or `"adamw"`.
        pretrain_steps: Batches to pre-train on. By default it follows the effort and the rows.
        learning_rate: The peak rate. By default it follows the optimiser and the batch size.
        batch_size: Rows to a batch. By default it follows the number of rows.
        random_state: Fixes the hold-out, the weights and the order of the rows.
        verbose: Whether to show progress bars.
        time_limit: Seconds after which `fit` starts no more steps, and returns what it has.
        checkpoint_dir: Where to save training as it goes, so that the same fit again resumes. With
            it, a `random_state` of None counts as 0.
    """

    encoder: Annotated[str | NewEncoder, _ENCODER] = "mlp"
    augmentation: Annotated[str | View | Sequence[str | View], _AUGMENTATION] | None = "ratab"
    preprocessing: Preprocessing = "aepc"
    categorical: Columns = None
    text: Columns = None
    exclude: Columns = None
    keep: Annotated[float, _real(lambda x: 0 < x <= 1, "(0, 1]")] = 0.7
    svd: low_rank.Method = "tracked"
    layers: Annotated[str | Sequence[str], _NAMES] = "last_layer"
    view_dropout: ShareBelowOne = 0.1
    corruption: Share = 0.3
    noise: Share = 0.15
    decoder: Literal["mlp", "mirror"] = "mlp"
    reconstruction_weight: Share = 0.5
    temperature: Positive = 0.2
    over_features: Reduction = "sum"
    n_members: Count | None = 1
    n_blocks: Count | None = None
    width: Count | None = None
    dropout: ShareBelowOne | None = None
    n_bins: Annotated[int, _whole(0)] | None = None
    gates: Flag = True
    activation: Activation = "silu"
    optimizer: Literal["muon", "adamw"] = "muon"
    pretrain_steps: Count | None = None
    learning_rate: Positive | None = None
    batch_size: Annotated[int, _whole(2)] | None = None
    random_state: Annotated[int | np.random.RandomState, _SEED] | None = None
    verbose: bool = False
    time_limit: Positive | None = None
    checkpoint_dir: Annotated[FilePath, _PATH] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class SupervisedSettings(ModelSettings):
    """Those of `ModelSettings`, and the parameters of fine-tuning.

    Args:
        effort: `"low"`, `"medium"` or `"high"`: the members, their width and their steps together.
            A parameter that is given by name wins over it.
        keep_rows: Whether to add the kernel head that holds a vector for each training row, from
            which the row can be rebuilt.
        n_members: The size of the ensemble. By default it follows the effort and the rows.
        finetune_steps: The most batches to fine-tune on. By default it follows the table's shape.
        validation_fraction: The most that a member is validated on and not trained on, as a share
            of the labelled rows, unless `X_val` is given. With 0, nothing stops early.
        folds: Whether members hold out different rows, so that the ensemble learns from all.
    """

    effort: EffortName = "medium"
    keep_rows: Flag = False
    n_members: Count | None = None
    finetune_steps: Count | None = None
    validation_fraction: ShareBelowOne = 0.2
    folds: Flag = True


def check_settings(settings: ModelSettings) -> None:
    """Raise a `ParameterError` for the first value that its `Rule` or its `Literal` forbids."""
    for field in fields(settings):
        value, parts = getattr(settings, field.name), get_args(field.type)
        is_optional = parts[1:] == (type(None),)
        hint = parts[0] if is_optional else field.type
        if get_origin(hint) is Literal:
            rule = Rule(get_args(hint).__contains__, f"one of {list(get_args(hint))}")
        elif get_origin(hint) is Annotated:
            rule = get_args(hint)[1]
        else:
            continue
        if not ((is_optional and value is None) or rule.holds(value)):
            expected = rule.expected + ", or None" * is_optional
            raise ParameterError(f"{field.name} must be {expected}; got {value!r}.")


def name_of(choice: Any) -> str:
    """A name as it is, and for the user's own code a placeholder that no parameter accepts."""
    name = getattr(choice, "__name__", type(choice).__name__)
    return choice if isinstance(choice, str) else f"<{name}>"


def storable(parameters: Mapping[str, Any]) -> Document:
    """The parameters for a saved file, which holds no code and no path."""
    stored = {name: value for name, value in parameters.items() if name not in _NOT_SAVED}
    stored["encoder"] = name_of(stored["encoder"])
    if not isinstance(stored["augmentation"], str | None):
        stored["augmentation"] = list(map(name_of, listed(stored["augmentation"])))
    if isinstance(stored.get("class_weight"), Mapping):
        # The keys of a JSON object would all come back as text.
        stored["class_weight"] = list(stored["class_weight"].items())
    if isinstance(stored["random_state"], np.random.RandomState):
        stored["random_state"] = None
    return stored


def restored(stored: Document) -> dict[str, Any]:
    """The inverse of `storable`. A path in a file is never followed."""
    parameters = {name: value for name, value in stored.items() if name not in _NOT_SAVED}
    if isinstance(parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    return parameters
