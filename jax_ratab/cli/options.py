"""The estimators' main parameters, as options."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from jax_ratab.networks.encoders import ENCODERS
from jax_ratab.pretraining.views import VIEWS
from jax_ratab.tasks import LossName
from polars_aepc import Settings
from polars_aepc.shell import Names, setting_option
from polars_aepc.tables import ParameterError

if TYPE_CHECKING:
    Encoder = str
    Augmentation = str
else:
    Encoder, Augmentation = Literal[*ENCODERS], Literal[*VIEWS, "none"]
Preprocessing = Literal["aepc", "quantile_clip", "none"]

_CONSTANTS = {"true": "True", "false": "False", "none": "None", "null": "None"}


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """How to train."""

    effort: Annotated[
        Literal["low", "medium", "high"] | None,
        setting_option("More is slower, and more accurate."),
    ] = None
    keep_rows: Annotated[
        bool, setting_option("More accurate; the model reveals its rows.", "--keep-rows")
    ] = False
    loss: Annotated[
        LossName | None, setting_option("A regression's; squared_error by default.")
    ] = None
    class_weight: Annotated[
        Literal["balanced"] | None,
        setting_option("Give rare classes as much weight as common ones."),
    ] = None
    encoder: Annotated[Encoder, setting_option("The transformers are slow on a CPU.")] = "mlp"
    augmentation: Annotated[Augmentation, setting_option("With none, no pre-training.")] = "ratab"
    preprocessing: Annotated[Preprocessing, setting_option("What is done about outliers.")] = "aepc"
    members: Annotated[int | None, setting_option("The size of the ensemble.", min=1)] = None
    width: Annotated[int | None, setting_option("The size of a member's embedding.", min=1)] = None
    time_limit: Annotated[
        float | None, setting_option("Stop training then.", metavar="SECONDS")
    ] = None
    seed: Annotated[int, setting_option("Fixes the model.", min=0, max=2**32 - 1, metavar="N")] = 0
    checkpoint: Annotated[
        Path | None, setting_option("Save as it trains; the same command resumes.", metavar="DIR")
    ] = None
    start: Annotated[
        Path | None, setting_option("Go on training from a saved model.", "--from", metavar="MODEL")
    ] = None
    assignments: Annotated[
        Names,
        setting_option("Any parameter of the estimator. Repeat it.", "--set", metavar="NAME=VALUE"),
    ] = None

    def parameters(self) -> dict[str, Any]:
        """The same, as an estimator takes them."""
        optional = {
            name: getattr(self, name) for name in ("effort", "keep_rows", "loss", "class_weight")
        }
        optional |= {"n_members": self.members, "pretrained": self.start}
        return (
            {
                "encoder": self.encoder,
                "augmentation": None if self.augmentation == "none" else self.augmentation,
                "preprocessing": None if self.preprocessing == "none" else self.preprocessing,
                "width": self.width,
                "time_limit": self.time_limit,
                "random_state": self.seed,
                "checkpoint_dir": self.checkpoint,
                "verbose": True,
            }
            | {name: value for name, value in optional.items() if value}
            | dict(map(_assignment, self.assignments or []))
        )


def _assignment(text: str) -> tuple[str, Any]:
    """A name and its value, which is a Python literal or else text.

    >>> [_assignment(own)[1] for own in ("dropout=0.2", "svd=exact", "gates=false", "text=['a']")]
    [0.2, 'exact', False, ['a']]
    """
    name, sign, written = text.partition("=")
    if not (name and sign):
        raise ParameterError(f"Each --set must be NAME=VALUE; got {text!r}.")
    name = name.replace("-", "_")
    try:
        value = ast.literal_eval(_CONSTANTS.get(written.lower(), written))
    except (ValueError, SyntaxError):
        value = written
    if name == "preprocessing" and isinstance(value, dict):
        try:
            value = Settings(**value)
        except TypeError as error:
            raise ParameterError(f"--set preprocessing: {error}") from error
    return name, value
