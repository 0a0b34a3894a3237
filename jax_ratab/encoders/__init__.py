"""Encoders: NNX modules that map a `Batch` to `(rows, d)`."""

from jax_ratab.encoders.mlp import MLP

ENCODERS = {"mlp": MLP}
"""The estimators' `encoder` values. Each takes a `Layout`, its own options, and `rngs`."""
