"""Writing NDJSON, in which the values that came from NDJSON keep their text."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import polars as pl
import polars.selectors as cs

from polars_aepc.tables.files.formats import open_unzipped
from polars_aepc.tables.files.ndjson.reader import NdjsonPart
from polars_aepc.tables.files.output import Output, joined, typed_batches
from polars_aepc.tables.files.part import Part

_BLOCK_SIZE = 1 << 19
_Objects = list[dict[str, msgspec.Raw]]
_DECODER = msgspec.json.Decoder(dict[str, msgspec.Raw])


def write_ndjson(output: Output, draft: Path) -> None:
    """A row from NDJSON keeps its keys and their order. Any other has all the columns."""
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
                file.write(_lines(output, joined(names, kept, new)))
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
