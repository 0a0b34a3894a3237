"""Learning with labels: what a network predicts, and how that is judged."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from jax_ratab.tasks.absolute_error import AbsoluteError
from jax_ratab.tasks.classification import Classification
from jax_ratab.tasks.predictor import Network, Predictor
from jax_ratab.tasks.quantiles import WithQuantiles, point_task
from jax_ratab.tasks.regression import Regression, ScaledRegression, SquaredError
from jax_ratab.tasks.task import Task, Validation
from jax_ratab.tasks.tweedie import Gamma, Poisson, Tweedie

LOSSES: dict[str, Callable[[], ScaledRegression]] = {
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "poisson": Poisson,
    "gamma": Gamma,
    "tweedie": Tweedie,
}
"""The values of the regressor's `loss`."""

if TYPE_CHECKING:
    LossName = str
else:
    LossName = Literal[*LOSSES]
