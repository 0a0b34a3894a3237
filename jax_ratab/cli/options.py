"""The estimators' main parameters, as options."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from jax_ratab.networks.encoders import ENCODERS
from jax_ratab.pretraining.views import VIEWS

if TYPE_CHECKING:
    Encoder = str
    Augmentation = str
else:
    Encoder, Augmentation = Literal[*ENCODERS], Literal[*VIEWS, "none"]
Preprocessing = Literal["aepc", "quantile_clip", "none"]


def _setting(text: str, **options: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Settings", **options)


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """How to train."""

    encoder: Annotated[Encoder, _setting("The transformers are slow on a CPU.")] = "mlp"
    augmentation: Annotated[Augmentation, _setting("With none, no pre-training.")] = "ratab"
    preprocessing: Annotated[Preprocessing, _setting("What is done about outliers.")] = "aepc"
    members: Annotated[int | None, _setting("The size of the ensemble.", min=1)] = None
    width: Annotated[int | None, _setting("The size of a member's embedding.", min=1)] = None
    time_limit: Annotated[float | None, _setting("Stop training then.", metavar="SECONDS")] = None
    seed: Annotated[int, _setting("Fixes the model.", min=0, max=2**32 - 1, metavar="N")] = 0
    checkpoint: Annotated[
        Path | None, _setting("Save as it trains; the same command resumes.", metavar="DIR")
    ] = None

    def parameters(self) -> dict[str, Any]:
        """The same, as an estimator takes them."""
        return {
            "encoder": self.encoder,
            "augmentation": None if self.augmentation == "none" else self.augmentation,
            "preprocessing": None if self.preprocessing == "none" else self.preprocessing,
            "width": self.width,
            "time_limit": self.time_limit,
            "random_state": self.seed,
            "checkpoint_dir": self.checkpoint,
            "verbose": True,
        } | ({"n_members": self.members} if self.members else {})
