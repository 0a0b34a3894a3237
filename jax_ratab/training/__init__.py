"""The training loop, and the two stages that use it."""

from jax_ratab.training.batches import (
    Examples,
    as_seen_by,
    concat_rows,
    count_rows,
    rebatch,
    take_rows,
)
from jax_ratab.training.finetuning import finetune
from jax_ratab.training.history import Record
from jax_ratab.training.loop import DivergenceError, Trained
from jax_ratab.training.optimizer import adamw, muon
from jax_ratab.training.per_member import Setting
from jax_ratab.training.pretraining import pretrain
from jax_ratab.training.validation import HeldOut, out_of_fold
