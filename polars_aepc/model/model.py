"""What a frame fit learns."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import polars as pl

from polars_aepc.display import counted
from polars_aepc.method import Parameters
from polars_aepc.model import model_file
from polars_aepc.model.drift import DriftCounter
from polars_aepc.model.model_file import BODY, Contents
from polars_aepc.tables import ColumnError, require, unused_name

_COLUMNS_SHOWN = 20


class MatchedRows(NamedTuple):
    """Rows joined to their groups' parameters, and expressions that read those.

    Attributes:
        rows: The rows in their order, with some working columns after their own.
        parameters: Each column's, or None if it had no finite value.
    """

    rows: pl.LazyFrame
    parameters: dict[str, Parameters | None]


class Model:
    """The parameters of some columns, from `frame.aepc.fit`, `aepc.fit_files` or `aepc.load`.

    Attributes:
        target: The name of the target, if there was one.
        settings: The constants that it was fitted with.
        skipped: The numeric or selected columns that were left alone, and why.

    >>> frame = pl.DataFrame({"id": range(101), "x": [*range(100), 1000], "y": [0] * 100 + [1]})
    >>> frame.aepc.fit("y")
    AEPC model of 1 column, fitted on 101 rows, target 'y'
    column  lower_cap  upper_cap  lower_alpha  upper_alpha
    x             0.5        225     0.347925     0.707525
    Left alone: 'id' (named like a key), 'y' (the target)
    """

    def __init__(self, contents: Contents) -> None:
        self.target, self.settings, self.skipped, self._overall, self._groups = contents

    @property
    def columns(self) -> list[str]:
        """The columns that it transforms."""
        return list(self._records)

    @property
    def by(self) -> list[str]:
        """The keys of its groups; empty if it has none."""
        return [] if self._groups is None else list(self._groups[0].names)

    @property
    def key_schema(self) -> pl.Schema:
        """The dtype that each of those keys had."""
        return pl.Schema() if self._groups is None else self._groups[0].frame.schema

    @property
    def overall(self) -> "Model":
        """The model of all rows together, which a per-group model uses for a new group."""
        return Model(self._contents._replace(skipped=dict(self.skipped), groups=None))

    def summary(self) -> pl.DataFrame:
        """A row for each column and group: its parameters, and what they were made of.

        `rows` counts all rows seen, and `missing` those whose value was null, NaN or infinite.
        Each side has the `count` of rows in its tail, and its three scores. A key that has the
        name of one of these columns gets a trailing underscore.

        >>> frame = pl.DataFrame({"x": [*range(100), 1000, None]})
        >>> frame.aepc.fit().summary().select("column", "rows", "missing", "upper_count").rows()
        [('x', 102, 1, 1)]
        """
        if self._groups is None:
            return self._overall.drop(BODY)
        keys, table = self._groups[0], self._groups[1].drop(BODY)
        repeated = pl.concat([keys.frame.clear(), *[keys.frame] * len(self.columns)], rechunk=True)
        taken = [*table.columns, *keys.names]
        renamed = [
            key.alias(unused_name(key.name, taken)) if key.name in table else key
            for key in repeated
        ]
        return pl.DataFrame([table["column"], *renamed, *table.drop("column")])

    def check(self, frame: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame:
        """Look for drift, in one streaming pass. Each row is judged by its own group's figures.

        A row for each column gives the share of `rows` that are missing, below the lower cap and
        above the upper, each beside the fitted share. `body_shift` is the most that the share of
        values below or above a fitted quartile has changed. `moved` lists which of `"missing"`,
        `"lower"`, `"upper"` and `"body"` changed by more than chance would, and `drifted` says
        whether any did. There is also the number of `new_group_rows`.

        >>> model = pl.DataFrame({"x": [*range(199), 2000]}).aepc.fit()
        >>> drift = model.check(pl.DataFrame({"x": [100] * 50}))
        >>> drift.select("upper_share", "fitted_upper_share", "body_shift", "drifted").row(0)
        (0.0, 0.005, 0.25, True)
        """
        counter = self.drift_counter()
        counter.add_all(frame.lazy())
        return counter.report()

    def drift_counter(self) -> DriftCounter:
        """What `check` counts with, for rows that come a batch at a time."""
        return DriftCounter(self._overall, self._groups)

    def to_document(self) -> model_file.Document:
        """What `save` writes, to be part of a larger JSON document."""
        return model_file.document(self._contents)

    @classmethod
    def from_document(cls, document: model_file.Document) -> Self:
        """The inverse of `to_document`."""
        return cls(model_file.contents_of(document))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON, atomically. The file holds the keys of its groups."""
        model_file.write(Path(path), self._contents)

    def parameters(self, column: str) -> dict[str, float] | None:
        """A column's two caps and two alphas over all rows, or None if it had no finite value."""
        if column in self.skipped:
            raise ColumnError(
                f"Column {column!r} is not in the model, which left it alone "
                f"({self.skipped[column]}). Select model.columns, or name it when fitting."
            )
        require([column], self._records, "the model")
        record = self._records[column]
        if record["lower_cap"] is None:
            return None
        return {field: record[field] for field in Parameters._fields}

    def match(self, rows: pl.LazyFrame) -> MatchedRows:
        """The parameters as expressions over `rows`, each row with its own group's."""
        schema = rows.collect_schema()
        require(self.columns, schema, "the table")
        overall = {name: Parameters.of(self.parameters(name)) for name in self.columns}
        if self._groups is None:
            return MatchedRows(rows, overall)
        keys, table = self._groups
        seen = unused_name("seen", schema)
        values = {seen: pl.repeat(True, len(keys), eager=True)}
        parameters: dict[str, Parameters | None] = dict.fromkeys(overall)
        for i, (name, fallback) in enumerate(overall.items()):
            if fallback is None:
                continue
            own, fields = table.slice(i * len(keys), len(keys)), []
            for field, value in fallback._asdict().items():
                values[alias := unused_name(f"{field}{i}", schema)] = own[field]
                fields.append(pl.when(pl.col(seen)).then(pl.col(alias)).otherwise(value))
            parameters[name] = Parameters(*fields)
        return MatchedRows(keys.attach(rows, pl.DataFrame(values)), parameters)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model):
            return NotImplemented
        return self.to_document() == other.to_document()

    def __repr__(self) -> str:
        count = len(self.columns)
        title = f"AEPC model of {counted(count, 'column')}"
        title += f", fitted on {counted(self._overall['rows'][0], 'row')}" if count else ""
        title += "" if self.target is None else f", target {self.target!r}"
        if self._groups is not None:
            title += (
                f", {counted(len(self._groups[0]), 'group')} by {', '.join(map(repr, self.by))}"
            )
            title += "\nOver all rows:"
        shown = list(self._records.values())[:_COLUMNS_SHOWN]
        table = [["column", *Parameters._fields]] + [
            [r["column"], *("-" if r[f] is None else f"{r[f]:.6g}" for f in Parameters._fields)]
            for r in shown
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
            for name, *numbers in table
        ]
        lines += [f"and {count - len(shown):,} more: see summary()"] * (count > len(shown))
        left = [f"{name!r} ({reason})" for name, reason in self.skipped.items()]
        left[_COLUMNS_SHOWN:] = ["and more: see skipped"] * (len(left) > _COLUMNS_SHOWN)
        return "\n".join([title, *lines, *[f"Left alone: {', '.join(left)}"] * bool(left)])

    @property
    def _contents(self) -> Contents:
        return Contents(self.target, self.settings, self.skipped, self._overall, self._groups)

    @cached_property
    def _records(self) -> dict[str, dict[str, Any]]:
        return {record["column"]: record for record in self._overall.to_dicts()}


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote.

    Raises:
        ModelFileError: The file is cut short, damaged, not a model, or from a newer release.
    """
    return Model(model_file.read(Path(path)))
