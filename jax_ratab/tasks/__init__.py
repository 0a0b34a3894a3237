"""Learning with labels: what a network predicts, and how that is judged."""

from jax_ratab.tasks.absolute_error import AbsoluteError
from jax_ratab.tasks.classification import Classification
from jax_ratab.tasks.predictor import Network, Predictor
from jax_ratab.tasks.regression import Regression, SquaredError
from jax_ratab.tasks.task import Task, Validation
