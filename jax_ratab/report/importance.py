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
        return float(predictor.task.mean_loss(*changed.predicted(predictor)) ** power)

    batch, rng = rows.examples.batch, np.random.default_rng(0)
    whole, sources, found = max(loss(batch), 1e-12), table.sources, []
    for position, name in enumerate(table.used_columns):
        places = np.flatnonzero(sources == position)
        losses = np.array([loss(_shuffled(batch, places, rng)) for _ in range(REPEATS)]) / whole
        found.append((name, losses.mean() - 1, losses.std(ddof=1)))
    columns = pl.DataFrame(found, ["column", "increase", "spread"], orient="row")
    return columns.sort("increase", descending=True, maintain_order=True)


def _shuffled(batch: Batch, places: np.ndarray, rng: np.random.Generator) -> Batch:
    """Shuffle the rows of all that one column gives, such as a date's parts, together."""
    order, first_code = rng.permutation(batch.n_rows), batch.numeric.shape[1]
    columns = places[places < first_code], places[places >= first_code] - first_code, places
    shuffled = Batch(*map(np.array, batch))
    for cells, own in zip(shuffled, columns, strict=True):
        cells[:, own] = cells[:, own][order]
    return shuffled
