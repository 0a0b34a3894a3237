"""Training for the values that new rows bring, and that training never saw."""

import numpy as np

from jax_ratab.encoding.categories import Category
from jax_ratab.encoding.keys import Key
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.networks.batch import Batch

_SHARE_READ_AS_NEW = 0.05


def read_some_as_new(
    batch: Batch, encoder: TableEncoder, is_trained_on: np.ndarray, rng: np.random.Generator
) -> None:
    """In a few of the training rows, encode each column of many values as it would a new value.

    The batch is changed in place. `is_trained_on` has its leading axes.
    """
    is_new: dict[str, np.ndarray] = {}
    for feature, places in zip(encoder.features_, encoder.places, strict=True):
        if not (
            isinstance(feature, Key) or (isinstance(feature, Category) and feature.has_many_values)
        ):
            continue
        drawn = is_trained_on & (rng.random(is_trained_on.shape) < _SHARE_READ_AS_NEW)
        rows = is_new.setdefault(feature.name, drawn)
        if isinstance(feature, Category):
            codes = batch.categorical[..., places.start - batch.numeric.shape[-1]]
            codes[rows & (codes >= 0)] = len(feature.values)
        else:
            batch.numeric[rows, places.start : places.stop] = 0
            batch.missing[rows, places.start : places.stop] = True
