"""Telling rows that are copies of each other from rows that are equal by coincidence.

A copy that is trained on gives away the label of one that is held out. But where a few categories
make many rows equal, new rows will be equal to them too, and there is nothing to hide.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from jax_ratab.encoding.reading import TableRows

# Rows are equal by coincidence if independent columns would make so many others equal to each.
_EXPECTED_BY_CHANCE = 0.1
# So are those of a set that is this share of the table, unless it is only a few rows.
_LARGE_SHARE, _FEW_ROWS = 0.01, 20
# Copies have equal labels. These may differ at most this share as often as other rows' do.
_MOST_DISAGREEMENT = 0.2


class Copies:
    """Finds the copies among a table's rows, judging by these columns of its labelled `sample`."""

    def __init__(self, sample: TableRows, columns: Sequence[str], seed: int) -> None:
        self._columns, self._seed = columns, seed
        hashes = self._hashes(sample)
        distinct, firsts, sizes = np.unique(hashes, return_index=True, return_counts=True)
        distinct, firsts, sizes = (own[sizes > 1] for own in (distinct, firsts, sizes))
        log_expected = np.full(len(firsts), np.log(len(hashes)))
        for column in self._compared(sample) if len(firsts) else []:
            counts = column.to_frame().select(pl.len().over(column.name)).to_series().to_numpy()
            log_expected += np.log(counts[firsts] / len(hashes))
        is_large = sizes > max(_LARGE_SHARE * len(hashes), _FEW_ROWS)
        is_chance = is_large | (log_expected > np.log(_EXPECTED_BY_CHANCE))
        self._coincidences = distinct[is_chance]
        # This is decided for the whole table. Set by set, a row's fold would depend on its label.
        labels, suspects = (
            sample.labels.hash_rows().to_numpy(),
            np.isin(hashes, distinct[~is_chance]),
        )
        usual = _disagreement(np.zeros(len(labels), np.uint64), labels)
        self._exist = (
            _disagreement(hashes[suspects], labels[suspects]) <= _MOST_DISAGREEMENT * usual
        )

    def keys(self, rows: TableRows) -> np.ndarray:
        """A random number from 0 to 1 for each row, which is the same for copies."""
        random = rows.metadata["split_key"].to_numpy()
        if not self._exist:
            return random
        hashes = self._hashes(rows)
        return np.where(np.isin(hashes, self._coincidences), random, hashes / 2.0**64)

    def _compared(self, rows: TableRows) -> pl.DataFrame:
        # The codes of a Categorical depend on what else the process has read.
        columns = [rows.features[name].alias(f"x{i}") for i, name in enumerate(self._columns)]
        return pl.DataFrame(c.cast(pl.String) if c.dtype == pl.Categorical else c for c in columns)

    def _hashes(self, rows: TableRows) -> np.ndarray:
        return self._compared(rows).hash_rows(self._seed).to_numpy()


def _disagreement(sets: np.ndarray, labels: np.ndarray) -> float:
    """The share of the pairs of rows within a set whose labels differ."""
    rows = pl.DataFrame({"set": sets, "label": labels})
    size = pl.col("len").cast(pl.Float64)
    pairs, equal = (
        rows.group_by(by).len().select((size * (size - 1)).sum()).item()
        for by in (["set"], ["set", "label"])
    )
    return float(1 - equal / pairs) if pairs else 0.0
