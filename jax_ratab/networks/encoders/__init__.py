"""Encoders: NNX modules that map a `Batch` to `(rows, d)`."""

from jax_ratab.networks.encoders.ft_transformer import FTTransformer
from jax_ratab.networks.encoders.mlp import MLP
from jax_ratab.networks.encoders.protocols import NewEncoder
from jax_ratab.networks.encoders.t2g_former import T2GFormer

ENCODERS: dict[str, NewEncoder] = {
    "mlp": MLP,
    "ft_transformer": FTTransformer,
    "t2g_former": T2GFormer,
}
"""The names that the estimators take as `encoder`."""
