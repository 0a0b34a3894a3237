"""The estimators' main parameters, as options."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from jax_ratab.networks.encoders import ENCODERS
from jax_ratab.pretraining.views import VIEWS
from polars_aepc.shell import setting_option

if TYPE_CHECKING:
    Encoder = str
    Augmentation = str
else:
    Encoder, Augmentation = Literal[*ENCODERS], Literal[*VIEWS, "none"]
Preprocessing = Literal["aepc", "quantile_clip", "none"]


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

    def parameters(self) -> dict[str, Any]:
        """The same, as an estimator takes them."""
        optional = {"effort": self.effort, "keep_rows": self.keep_rows, "n_members": self.members}
        return {
            "encoder": self.encoder,
            "augmentation": None if self.augmentation == "none" else self.augmentation,
            "preprocessing": None if self.preprocessing == "none" else self.preprocessing,
            "width": self.width,
            "time_limit": self.time_limit,
            "random_state": self.seed,
            "checkpoint_dir": self.checkpoint,
            "verbose": True,
        } | {name: value for name, value in optional.items() if value}
