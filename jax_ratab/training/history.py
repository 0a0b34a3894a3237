"""The metrics of each step, gathered by epoch."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

Record = dict[str, float]
"""A line of history: `epoch`, its last `step`, the means of `loss` and the other metrics over its
steps, and the lowest `validation` loss that was measured in it, if any was."""

# A large table may train for only one epoch, so that one is split into several records.
_STEPS_PER_EARLY_RECORD = 40


def record_steps(
    history: list[Record], epochs: Sequence[int], metrics: Mapping[str, np.ndarray]
) -> None:
    """Add steps, each with its epoch and its entry in every metric, to the history.

    >>> history = []
    >>> record_steps(history, [1] * 50 + [2] * 50, {"loss": np.arange(100)})
    >>> [tuple(record.values()) for record in history]
    [(1, 40, 19.5), (1, 50, 44.5), (2, 100, 74.5)]
    """
    start = steps_done(history)

    def line(epoch: float, step: int) -> tuple[float, int]:
        return epoch, step // _STEPS_PER_EARLY_RECORD if epoch == 1 else 0

    for own, positions in itertools.groupby(
        range(len(epochs)), lambda i: line(epochs[i], start + i)
    ):
        if not history or line(history[-1]["epoch"], steps_done(history) - 1) != own:
            history.append({"epoch": own[0], "step": steps_done(history)})
        record, new = history[-1], list(positions)
        record["step"] += len(new)
        n_steps = record["step"] - steps_done(history[-2:-1])
        for name, values in metrics.items():
            mean = record.get(name, 0.0)
            record[name] = mean + (float(values[new].mean()) - mean) * len(new) / n_steps


def steps_done(history: Sequence[Record]) -> int:
    """The number of steps that the history covers."""
    return int(history[-1]["step"]) if history else 0
