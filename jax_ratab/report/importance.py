"""Permutation importance: how much worse a model does when one column is shuffled."""

import numpy as np
import polars as pl

from jax_ratab.batch import Batch
from jax_ratab.estimators.unseen import UnseenRows
from jax_ratab.predictor import Predictor
from jax_ratab.tables.encoder import TableEncoder

REPEATS = 3


def permutation_importance(
    predictor: Predictor, table: TableEncoder, rows: UnseenRows, rng: np.random.Generator
) -> pl.DataFrame:
    """Each column's `increase` of the loss, as a share of it, and its `spread` over the repeats.

    The loss is the log loss, or the RMSE of the standardised targets.
    """
    batch, truth, weight = rows.examples
    truth = np.asarray(truth)

    def loss(outputs: np.ndarray) -> float:
        if predictor.classifies:
            return float(np.average(-outputs[np.arange(len(truth)), truth], weights=weight))
        return float(np.average(np.nanmean((outputs - truth) ** 2, axis=1), weights=weight) ** 0.5)

    whole, found = max(loss(rows.outputs(predictor)), 1e-12), []
    for name, places in table.places.items():
        shuffles = (_shuffled(batch, places, rng) for _ in range(REPEATS))
        losses = np.array([loss(rows.outputs(predictor, own)) for own in shuffles]) / whole
        found.append((name, losses.mean() - 1, losses.std(ddof=1)))
    columns = pl.DataFrame(found, ["column", "increase", "spread"], orient="row")
    return columns.sort("increase", descending=True, maintain_order=True)


def _shuffled(batch: Batch, places: slice, rng: np.random.Generator) -> Batch:
    """A date is several of a batch's columns, which move together."""
    order = rng.permutation(batch.n_rows)
    numeric, categorical, missing = (np.array(part) for part in batch)
    first_code = numeric.shape[1]
    if places.start < first_code:
        numeric[:, places] = numeric[order, places]
    else:
        categorical[:, places.start - first_code] = categorical[order, places.start - first_code]
    missing[:, places] = missing[order, places]
    return Batch(numeric, categorical, missing)
