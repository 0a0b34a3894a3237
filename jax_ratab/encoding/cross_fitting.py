"""Encodings that use labels, fitted so that no member sees the labels that validate it.

With folds, every label validates some member. So each member trains on its own encoding, fitted
without its fold, and the model predicts with one that is fitted on all labels. Only AEPC's alphas
differ between these: the caps, scales and vocabularies use no label.
"""

import copy
from dataclasses import replace

import numpy as np
import polars as pl

from jax_ratab.encoding.numbers import Number, as_numbers, fit_aepc
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.networks.batch import Batch
from polars_aepc import Settings
from polars_aepc.tables import safely_named

_USING_LABELS = ("alpha_rule", "tail_weight", "target_weight", "continuity_weight")


def without_labels(encoder: TableEncoder) -> TableEncoder:
    """An unfitted encoder with the same caps, whose alphas need no target."""
    defaults = {name: getattr(Settings(), name) for name in _USING_LABELS}
    settings = encoder.aepc_settings
    return replace(encoder, preprocessing=settings and replace(settings, **defaults))


def with_labels(
    fitted: TableEncoder, wanted: TableEncoder, frames: list[pl.DataFrame], labels: pl.Series
) -> TableEncoder:
    """A copy of `fitted` with new alphas, by `wanted`'s settings. `labels` go with `frames[0]`."""
    columns = {
        feature.name: pl.concat(as_numbers(safely_named(frame[feature.name])) for frame in frames)
        for feature in fitted.features_
        if isinstance(feature, Number) and feature.aepc
    }
    parameters, encoder = fit_aepc(columns, labels, wanted.aepc_settings), copy.copy(fitted)
    encoder.preprocessing = wanted.preprocessing
    encoder.features_ = [
        replace(f, aepc=parameters.get(f.name)) if isinstance(f, Number) else f
        for f in fitted.features_
    ]
    return encoder


def for_each_member(batch: Batch, frame: pl.DataFrame, encoders: list[TableEncoder]) -> Batch:
    """The frame's batch with a leading axis of members, each with its own encoder's alphas."""
    numeric, places = np.stack([batch.numeric] * len(encoders)), encoders[0].places
    for own, encoder in zip(numeric, encoders, strict=True):
        for feature in encoder.features_:
            if isinstance(feature, Number) and feature.aepc:
                [values] = feature.encode(safely_named(frame[feature.name]))
                own[:, places[feature.name].start] = np.nan_to_num(values)
    shared = (np.broadcast_to(part, (len(encoders), *part.shape)) for part in batch[1:])
    return Batch(numeric, *shared)
