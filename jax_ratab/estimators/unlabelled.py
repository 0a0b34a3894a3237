"""What pre-training learns from: the features of every row, in memory or on disk."""

from collections.abc import Iterable

import polars as pl

from jax_ratab.batch import Batch
from jax_ratab.tables.encoder import TableEncoder
from jax_ratab.tables.pieces import Sample, pieces
from jax_ratab.tables.spool import Spool
from jax_ratab.training.batches import joined
from polars_aepc.inputs import TableLike


class AllRows:
    """The rows of `X` and of `X_unlabeled`, with a sample of each.

    Args:
        sample: Of `X`. Its first frame has the features.

    Attributes:
        n_rows: How many there are in both tables.
    """

    def __init__(self, X: TableLike, sample: Sample, X_unlabeled: TableLike) -> None:
        self._tables, self._samples = [X], [sample]
        self._frames: list[pl.DataFrame] = [sample.frames()[0]]
        if X_unlabeled is not None:
            self._tables.append(X_unlabeled)
            self._samples.append(Sample.of(X_unlabeled, self._frames[0].columns))
            self._frames += self._samples[1].frames()
        self.n_rows = sum(sample.n_rows for sample in self._samples)

    def fit(self, table: TableEncoder, labels: pl.Series | None = None) -> TableEncoder:
        """Fit the encoder to the samples, with a label for each row in that of `X`."""
        frame, more = [*self._frames, None][:2]
        return table.fit(frame, labels, X_unlabeled=more, n_rows=self._samples[0].n_rows)

    def sampled(self, table: TableEncoder) -> Batch:
        """The samples, encoded."""
        return joined([table.transform(frame) for frame in self._frames])

    def enough(self, n_rows: int) -> bool:
        """Whether the samples have all the rows, or as many as will be trained on."""
        is_whole = all(sample.is_whole for sample in self._samples)
        return is_whole or n_rows <= sum(frame.height for frame in self._frames)

    def spooled(self, table: TableEncoder, seed: int) -> Iterable[Batch]:
        """Every row, encoded in another pass and shuffled."""
        spool = Spool[Batch](seed)
        for source in self._tables:
            for piece in pieces(source, table.columns_):
                spool.add(table.transform(piece))
        return spool
