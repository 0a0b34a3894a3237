"""Files with a JSON object on each line. Values that are copied between two keep their text."""

import codecs
import glob
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
import polars.selectors as cs

from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.formats import LONGEST_ROW, has_endless_line, open_unzipped
from polars_aepc.tables.files.grids.lossless import changed_by_rounding
from polars_aepc.tables.files.locations.find import TableFile
from polars_aepc.tables.files.output import Output, merged, typed_batches
from polars_aepc.tables.files.part import Part

_BLOCK_SIZE = 1 << 19
_Objects = list[dict[str, msgspec.Raw]]
_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])


@dataclass(frozen=True, kw_only=True)
class NdjsonPart(Part):
    """A `Part` from an NDJSON file at `path`."""

    path: Path

    def changed_by_typing(self, names: Sequence[str]) -> set[str]:
        """See `Part`. A long whole number among fractions becomes a float."""
        schema = self.values.collect_schema()
        floats = [name for name in names if schema[name].is_float()]
        return changed_by_rounding(self.select(floats, floats), floats) if floats else set()

    def select(self, names: Sequence[str], as_text: Collection[str] = ()) -> pl.LazyFrame:
        """See `Part`."""
        schema = self.values.collect_schema()
        dtypes = {name: pl.String() if name in as_text else schema[name] for name in schema}
        return _scan(self.path, schema=dtypes).select(cs.by_name(names))


def read_ndjson(file: TableFile, path: Path) -> NdjsonPart:
    """Scan the file, after reading all its rows to find their keys and types."""
    if has_endless_line(path):
        raise TableFileError(f"{file}: a line is over the limit of {LONGEST_ROW:,} characters.")
    try:
        schema = _scan(path, infer_schema_length=None).collect_schema()
    except pl.exceptions.PolarsError as error:
        raise TableFileError(
            f"{file} cannot be read: it must have one JSON object on each line, in UTF-8, and one "
            f"type of value under each key ({str(error).splitlines()[0]})."
        ) from error
    values = _scan(path, schema=schema)
    n_rows = values.select(pl.len()).collect(engine="streaming").item()
    return NdjsonPart(file=file, format="ndjson", values=values, n_rows=n_rows, path=path)


def _scan(path: Path, **options: Any) -> pl.LazyFrame:
    with open_unzipped(path) as file:
        if file.read(3) == codecs.BOM_UTF8:
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file, copy)
                copy.seek(0)
                return pl.scan_ndjson(copy, **options)
    # Polars would take a name such as `a[1].ndjson` for a pattern.
    return pl.scan_ndjson(glob.escape(str(path)), **options)


def write_ndjson(output: Output, draft: Path) -> None:
    """Write the rows. One from NDJSON keeps its keys in order, and any other has all columns."""
    output.check_types(_has_no_json)
    names = output.schema().names()
    as_text = output.text_columns(NdjsonPart)
    changed = set(output.new_schema) & set(output.table.values.collect_schema())

    def copy(part: Part) -> Iterable[_Objects | pl.DataFrame]:
        if isinstance(part, NdjsonPart):
            return _objects(part.path)
        return typed_batches(part, output.kept(part), as_text)

    with open_unzipped(draft, "wb") as file:
        for kept, new in output.batches(copy):
            if isinstance(kept, pl.DataFrame):
                file.write(_lines(output, merged(names, kept, new)))
                continue
            more = _DECODER.decode_lines(_lines(output, new)) if new.width else []
            for row, values in zip(kept, more, strict=False):
                if not changed <= row.keys():
                    values = {k: values[k] for k in values if k in row or k not in changed}
                row.update(values)
            file.write(msgspec.json.Encoder().encode_lines(kept))


def _objects(path: Path) -> Iterator[_Objects]:
    with open_unzipped(path) as file:
        while block := file.read(_BLOCK_SIZE) + file.readline():
            yield _DECODER.decode_lines(block.removeprefix(codecs.BOM_UTF8))


def _lines(output: Output, rows: pl.DataFrame) -> bytes:
    for column in rows.select(cs.float().is_infinite().any()):
        if column.item():
            output.refuse(f"column {column.name!r} holds infinity, and JSON cannot. Write Parquet.")
    return rows.write_ndjson().encode()


def _has_no_json(dtype: pl.DataType | pl.datatypes.DataTypeClass) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_has_no_json(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return _has_no_json(dtype.inner)
    return dtype.is_nested() or dtype == pl.Binary or isinstance(dtype, pl.BaseExtension)
