"""The graphs of an ensemble of T2G-Formers, as a table."""

from typing import Any

import numpy as np
import polars as pl

from jax_ratab.networks.batch import Batch
from jax_ratab.networks.encoders.t2g_former import T2GFormer
from jax_ratab.networks.ensemble import Ensemble
from polars_aepc.tables import ParameterError


def edge_table(encoders: Ensemble[Any], batch: Batch, names: list[str]) -> pl.DataFrame:
    """A row for each edge of each block of each member. A null `to` is the readout."""
    if not isinstance(encoders.members, T2GFormer):
        raise ParameterError("Only encoder='t2g_former' learns a graph of the features.")
    tokens, tables = pl.Series([None, *names], dtype=pl.String), []
    for member in range(encoders.size):
        for block, graph in enumerate(encoders.member(member).feature_graph(batch)):
            to, source = np.nonzero(graph.edges)
            edges = {
                "member": np.full(len(to), member),
                "block": np.full(len(to), block),
                "from": tokens.gather(source),
                "to": tokens.gather(to),
                "weight": graph.weights[to, source],
            }
            tables.append(pl.DataFrame(edges))
    return pl.concat(tables)
