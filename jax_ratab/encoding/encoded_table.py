"""Encoding all of a table's rows, labelled or not, for pre-training."""

from collections.abc import Iterable
from functools import cached_property

from jax_ratab.encoding.dates import Date
from jax_ratab.encoding.numbers import Number
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.shuffled_file import ShuffledFile
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.networks.batch import Batch
from jax_ratab.training import concat_rows
from polars_aepc.tables import ReservoirSample, TableLike, pieces


class EncodedTable:
    """A table and its `X_unlabeled`, with an encoder that is fitted to them unless it already is.

    Attributes:
        encoder: It uses no label.
        frames: The samples of both tables.
        n_rows: The number of rows in both tables.
    """

    def __init__(self, table: TrainingTable, X_unlabeled: TableLike, encoder: TableEncoder) -> None:
        self.table, self._sources, self.frames = table, [table.frame], [table.sample.features]
        self.encoder, self.n_rows = encoder, table.n_rows
        if X_unlabeled is not None:
            more = ReservoirSample.of(X_unlabeled, table.features)
            self._sources.append(X_unlabeled)
            self.frames += more.frames()
            self.n_rows += more.n_rows
        if not encoder.is_fitted:
            unlabelled = self.frames[1] if X_unlabeled is not None else None
            encoder.fit(self.frames[0], X_unlabeled=unlabelled, n_rows=table.n_rows)

    @cached_property
    def sample(self) -> Batch:
        """The `frames`, encoded."""
        return concat_rows([self.encoder.transform(frame) for frame in self.frames])

    @property
    def timelines(self) -> list[int]:
        """If the rows have a time, the numeric columns in which later rows will be beyond these."""
        if self.table.split_by != "time":
            return []
        return [
            places.start
            for feature, places in zip(self.encoder.features_, self.encoder.places, strict=True)
            if isinstance(feature, Date)
            or (isinstance(feature, Number) and feature.name == self.table.split_column)
        ]

    def pretraining_rows(self, n_needed: int, seed: int) -> Batch | Iterable[Batch]:
        """The sample if it has all rows or enough of them; else every row, shuffled on disk."""
        if self.sample.n_rows >= min(n_needed, self.n_rows):
            return self.sample
        file = ShuffledFile[Batch](seed)
        for source in self._sources:
            for piece in pieces(source, self.table.features):
                file.add(self.encoder.transform(piece))
        return file
