"""Encoders: NNX modules that map a `Batch` to `(rows, d)`."""

from typing import Any

from jax_ratab.encoders.ft_transformer import FTTransformer
from jax_ratab.encoders.mlp import MLP
from jax_ratab.encoders.t2g_former import T2GFormer

ENCODERS: dict[str, Any] = {"mlp": MLP, "ft_transformer": FTTransformer, "t2g_former": T2GFormer}
"""The estimators' `encoder` values. Each takes a `Layout`, its own `options`, and `rngs`."""
