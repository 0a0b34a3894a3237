"""Permutation importance: how much worse a model does when one column is shuffled."""

import numpy as np
import polars as pl

from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.networks.batch import Batch
from jax_ratab.tasks import Predictor
from jax_ratab.training import HeldOut

REPEATS = 3


def permutation_importance(
    predictor: Predictor, table: TableEncoder, rows: HeldOut, power: float
) -> pl.DataFrame:
    """Each column's relative `increase` of the loss to this `power`, and its `spread`."""

    def loss(batch: Batch) -> float:
        changed = rows._replace(examples=rows.examples._replace(batch=batch))
        return float(changed.loss(predictor) ** power)

    batch, rng = rows.examples.batch, np.random.default_rng(0)
    whole, found = max(loss(batch), 1e-12), []
    for name, places in table.places.items():
        losses = np.array([loss(_shuffled(batch, places, rng)) for _ in range(REPEATS)]) / whole
        found.append((name, losses.mean() - 1, losses.std(ddof=1)))
    columns = pl.DataFrame(found, ["column", "increase", "spread"], orient="row")
    return columns.sort("increase", descending=True, maintain_order=True)


def _shuffled(batch: Batch, places: slice, rng: np.random.Generator) -> Batch:
    """Shuffle one feature's rows. A date has several columns, which are shuffled together."""
    order = rng.permutation(batch.n_rows)
    numeric, categorical, missing = (np.array(part) for part in batch)
    first_code = numeric.shape[1]
    if places.start < first_code:
        numeric[:, places] = numeric[order, places]
    else:
        categorical[:, places.start - first_code] = categorical[order, places.start - first_code]
    missing[:, places] = missing[order, places]
    return Batch(numeric, categorical, missing)
