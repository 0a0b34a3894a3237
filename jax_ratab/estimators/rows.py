"""Rows with their labels, and holding some of them out."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl


class Rows(NamedTuple):
    """Features, and a label for each row, which is null if it is unlabelled."""

    frame: pl.DataFrame
    labels: pl.Series
    target_name: str

    def labelled(self) -> Self:
        """The rows that have a label."""
        return self._where(self.labels.is_not_null().to_numpy())

    def hold_out(self, share: float, *, by_class: bool, seed: int) -> tuple[Self, Self]:
        """The rows to train on, and a random `share` of the labelled ones to validate on.

        With `by_class` the share is taken of each class, and every class keeps a row to train on.
        """
        rng = np.random.default_rng(seed)
        positions = pl.DataFrame({"label": self.labels}).with_row_index().drop_nulls()
        strata = positions.partition_by("label") if by_class else [positions]
        held = np.zeros(len(self.labels), bool)
        for stratum in strata:
            rows = rng.permutation(stratum.get_column("index").to_numpy())
            held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
        return self._where(~held), self._where(held)

    def _where(self, mask: np.ndarray) -> Self:
        keep = pl.Series(mask)
        return self._replace(frame=self.frame.filter(keep), labels=self.labels.filter(keep))
