"""The types of variable that training and saving treat in a way of their own."""

from typing import Any

from flax import nnx


class Measured(nnx.Variable[Any]):
    """A statistic of the training rows. It is saved with the weights, and is not trained."""


class Gate(nnx.Param[Any]):
    """A learned scale for each column, to which `muon` gives its own rate and an L1 penalty."""


class HeadKernel(nnx.Param[Any]):
    """The weight of a `Predictor`'s last layer, which starts at zero. `muon` moves it faster."""
