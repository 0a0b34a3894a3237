"""Regression to the median."""

from jaxtyping import Array

from jax_ratab.tasks.regression import Regression


class AbsoluteError(Regression):
    """Predicts each target's median, so that a few wild labels do little harm."""

    def error(self, outputs: Array, target: Array) -> Array:
        """The distance of each output from its target."""
        return abs(outputs - target)
