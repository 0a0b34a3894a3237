"""What `effort` means: how many members there are, and how they differ."""

from typing import Literal, NamedTuple

EffortName = Literal["low", "medium", "high"]


class Variant(NamedTuple):
    """The settings that some of an MLP ensemble's members share. None of them changes a shape.

    Attributes:
        pretrained: Whether they start from the pre-trained network, if there is one.
        rate: What the learning rate is multiplied by.
        decay: What the weight decay is multiplied by.
        dropout: What the dropout rate is multiplied by.
        column_dropout: The share of the cells that are hidden in training.
        noise: The deviation of what is added to the numbers in training.
        ramp_scale: Above 1 it favours sharp changes along a column, and below 1 smooth ones.
    """

    pretrained: bool = True
    rate: float = 1.0
    decay: float = 1.0
    dropout: float = 1.0
    column_dropout: float = 0.0
    noise: float = 0.0
    ramp_scale: float = 1.0


class Effort(NamedTuple):
    """The size of an ensemble, and the length of its training.

    Attributes:
        n_variants: How many of the `variants` are used.
        n_folds: The members of each, for a small table and for a larger one.
        width: The MLP's.
        steps: Fine-tuning takes this many steps times the root of the number of rows.
        pretrain_steps: The most steps of pre-training.
    """

    n_variants: int
    n_folds: tuple[int, int]
    width: int
    steps: float
    pretrain_steps: int


EFFORTS: dict[EffortName, Effort] = {
    "low": Effort(2, (2, 2), width=64, steps=6, pretrain_steps=0),
    "medium": Effort(3, (5, 2), width=128, steps=8, pretrain_steps=200),
    "high": Effort(6, (5, 5), width=128, steps=12, pretrain_steps=600),
}

_FOR_CLASSES = (
    Variant(),
    Variant(rate=0.33, decay=3, column_dropout=0.1, ramp_scale=2.5),
    Variant(pretrained=False, dropout=0.33, noise=0.15, ramp_scale=0.25),
    Variant(column_dropout=0.15, noise=0.1),
    Variant(pretrained=False, ramp_scale=2.5),
    Variant(pretrained=False, rate=0.33, decay=4),
)
_FOR_NUMBERS = (
    Variant(),
    Variant(pretrained=False, dropout=0.5, ramp_scale=0.25),
    Variant(dropout=0.2),
    Variant(pretrained=False, rate=0.33, decay=3, column_dropout=0.1, ramp_scale=2.5),
    Variant(pretrained=False, dropout=0.33, noise=0.15, ramp_scale=0.25),
    Variant(decay=3),
)


def variants(*, classifies: bool) -> tuple[Variant, ...]:
    """All of them, with the most useful first."""
    return _FOR_CLASSES if classifies else _FOR_NUMBERS
