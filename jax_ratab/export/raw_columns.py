"""From a model's raw columns to the `Batch` that its networks take, as ONNX nodes."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from jax_ratab.encoding.categories import Category
from jax_ratab.encoding.dates import MICROSECONDS_IN_A_DAY, Date, month_phase
from jax_ratab.encoding.keys import Key
from jax_ratab.encoding.numbers import Number, encode_together
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.encoding.text import Text
from jax_ratab.export import text_lookup, times
from jax_ratab.export.tracing import ROWS, Tensor, Translator
from jax_ratab.networks.batch import Batch
from polars_aepc.tables import ColumnError

NUMBERS, DATES, TEXT = map(np.dtype, (np.float64, np.int64, object))


class RawColumns:
    """An encoder's columns as the inputs of a graph.

    Each node takes time even for one row, so the columns of a type go through the nodes together.

    Attributes:
        dtypes: Each column's.
        stacked: For each dtype in use, the features whose columns are the rows of its matrix.
    """

    def __init__(self, encoder: TableEncoder) -> None:
        self._features = features = encoder.features_
        for feature in features:
            if isinstance(feature, Text):
                _refuse(
                    feature.name, "is free text, which ONNX cannot normalise and cut into n-grams"
                )
        self.dtypes = dict.fromkeys(encoder.used_columns, TEXT)
        self.dtypes |= {f.name: NUMBERS for f in features if isinstance(f, Number)}
        self.dtypes |= {f.name: DATES for f in features if isinstance(f, Date)}
        stacked: dict[np.dtype, list[Any]] = {
            NUMBERS: [f for f in features if isinstance(f, Number)],
            DATES: [f for f in features if isinstance(f, Date)],
            TEXT: [f for f in features if self.dtypes[f.name] == TEXT],
        }
        self.stacked = {dtype: own for dtype, own in stacked.items() if own}

    def batch(self, translate: Translator, matrices: Mapping[np.dtype, str]) -> Any:
        """The encoding of these matrices, as a `Batch` of `Tensor`s."""
        graph, given = translate.graph, {}
        for dtype, name in matrices.items():
            if dtype == TEXT:
                name = text_lookup.positions(graph, name, self.stacked[TEXT])
            shape = len(self.stacked[dtype]), ROWS
            given[dtype.name] = Tensor(name, shape, DATES if dtype == TEXT else dtype)
        keys = {}
        for index, key in enumerate(self._features):
            if isinstance(key, Key) and (table := self._by_number(key)):
                numbers = translate(partial(self._key_number, key), given)
                keys[index] = Tensor(graph.look_up(numbers.name, table, -1), (ROWS,), DATES)
        return translate(self._encode, given, keys)

    def _by_number(self, key: Key) -> dict[float, int] | None:
        """The position of each value of a key that is a number or a day."""
        values = pl.Series(key.values)
        if key.date_part == "day":
            numbers = values.str.to_date().to_physical().cast(pl.Float64)
        elif self.dtypes[key.name] == NUMBERS:
            numbers = values.cast(pl.Float64, strict=False)
        else:
            return None
        if numbers.drop_nulls().n_unique() < len(numbers):
            _refuse(key.name, "has keys that float64 cannot tell apart")
        return {number: index for index, number in enumerate(numbers)}

    def _key_number(self, key: Key, given: dict[str, jax.Array]) -> jax.Array:
        if key.date_part is None:
            return self._row(given, key.name)
        microseconds, is_missing = self._local_times(given, key)
        return jnp.where(is_missing, jnp.nan, microseconds // MICROSECONDS_IN_A_DAY)

    def _encode(self, given: dict[str, jax.Array], keys: dict[int, jax.Array]) -> Batch:
        """The numbers are encoded first and together, and then moved to their places."""
        features = list(enumerate(self._features))
        numeric = [(i, f) for i, f in features if not isinstance(f, Category)]
        parts, made = [], [(i, 0) for i, f in numeric if isinstance(f, Number)]
        if made:
            parts.append(encode_together(self.stacked[NUMBERS], given[NUMBERS.name].T))
        for index, feature in numeric:
            if isinstance(feature, Date):
                parts.append(self._date(given, feature))
            elif isinstance(feature, Key):
                found = keys[index] if index in keys else self._positions(given, feature)
                parts.append(feature.look_up(found, jnp.asarray(feature.effects)))
            else:
                continue
            made += [(index, column) for column in range(len(feature.names))]
        values = jnp.empty((ROWS, 0), jnp.float32)
        if parts:
            values = jnp.hstack([part.astype(jnp.float32) for part in parts])
        if made != sorted(made):
            values = values[:, np.lexsort(np.transpose(made)[::-1])]
        # The categories come before the keys, which are only added once there are labels.
        n_categories = len(features) - len(numeric)
        codes = given[TEXT.name][:n_categories].T if n_categories else jnp.empty((ROWS, 0), int)
        is_missing = ~jnp.isfinite(values)
        missing = jnp.hstack([is_missing, codes < 0])
        return Batch(jnp.where(is_missing, 0, values), codes.astype(jnp.int32), missing)

    def _date(self, given: dict[str, jax.Array], date: Date) -> jax.Array:
        microseconds, is_missing = self._local_times(given, date)
        in_month = times.by_day(month_phase, microseconds) if "month" in date.cycles else None
        columns = date.encode_days(microseconds / MICROSECONDS_IN_A_DAY, in_month)
        return jnp.where(is_missing[:, None], jnp.nan, jnp.stack(columns, axis=1))

    def _positions(self, given: dict[str, jax.Array], key: Key) -> jax.Array:
        """What `Key.locate` gives."""
        if key.date_part:
            microseconds, is_missing = self._local_times(given, key)
            return jnp.where(is_missing, -1, times.by_day(key.locate, microseconds))
        found = given[TEXT.name][[own is key for own in self.stacked[TEXT]].index(True)]
        return jnp.where(found < len(key.values), found, -1)

    def _local_times(
        self, given: dict[str, jax.Array], feature: Date | Key
    ) -> tuple[jax.Array, jax.Array]:
        """A column of dates in local microseconds, and where it is missing."""
        instants = self._row(given, feature.name)
        is_missing = instants == times.MISSING_TIME
        return times.local(jnp.where(is_missing, 0, instants), feature.time_zone), is_missing

    def _row(self, given: dict[str, jax.Array], name: str) -> jax.Array:
        dtype = self.dtypes[name]
        return given[dtype.name][[own.name for own in self.stacked[dtype]].index(name)]


def _refuse(column: str, why: str) -> NoReturn:
    raise ColumnError(
        f"The model cannot be exported to ONNX: column {column!r} {why}. Fit it with that column "
        "in exclude or categorical."
    )
