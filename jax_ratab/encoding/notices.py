"""Warnings about a user's table."""

import inspect
import warnings


class ColumnWarning(UserWarning):
    """Some columns were left out, or were not read as they seem meant to be."""


class LabelWarning(UserWarning):
    """Some labels were too far from the others to be believed, and were not learned from."""


def warn(warning: Warning) -> None:
    """Issue it from the line at which the user's code called the library."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("jax_ratab."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
