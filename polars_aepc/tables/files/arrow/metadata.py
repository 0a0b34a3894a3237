"""Updating the descriptions of columns that pandas and Spark store in a file.

Each trusts its own description over the file's schema, and would cast a softened column back to
integers or miss one that was added.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

_PANDAS, _SPARK = b"pandas", b"org.apache.spark.sql.parquet.row.metadata"
_AVRO = (b"parquet.avro.schema", b"avro.schema")
_SPARK_TYPES = {
    pa.float64(): "double",
    pa.float32(): "float",
    pa.int64(): "long",
    pa.int32(): "integer",
    pa.bool_(): "boolean",
    pa.date32(): "date",
    pa.large_string(): "string",
}


def updated_metadata(
    metadata: Mapping[bytes, bytes], changed: Sequence[pa.Field]
) -> dict[bytes, bytes]:
    """A file's metadata, given the fields that are new or have another type."""
    updated = {key: value for key, value in metadata.items() if not (changed and key in _AVRO)}
    if changed and _PANDAS in updated:
        updated[_PANDAS] = json.dumps(_for_pandas(json.loads(updated[_PANDAS]), changed)).encode()
    # Without its description, Spark goes by the schema.
    spark = updated.pop(_SPARK, None) if changed else None
    if spark and all(field.type in _SPARK_TYPES for field in changed):
        updated[_SPARK] = json.dumps(_for_spark(json.loads(spark), changed)).encode()
    return updated


def _for_pandas(description: dict[str, Any], changed: Sequence[pa.Field]) -> dict[str, Any]:
    types = {field.name: field.type for field in changed}
    for column in description["columns"]:
        if (dtype := types.get(column.get("field_name", column["name"]))) is not None:
            name = f"float{dtype.bit_width}" if pa.types.is_floating(dtype) else "object"
            column |= {"pandas_type": name, "numpy_type": name, "metadata": None}
    # pandas would parse every name back into a number or a tuple, and fail on an added column.
    if types.keys() - {column.get("field_name") for column in description["columns"]}:
        levels = description.get("column_indexes", [])
        if len(levels) > 1 or any(level["pandas_type"] != "unicode" for level in levels):
            description["column_indexes"] = []
    return description


def _for_spark(description: dict[str, Any], changed: Sequence[pa.Field]) -> dict[str, Any]:
    fields = {field["name"]: field for field in description["fields"]}
    for field in changed:
        own = fields.setdefault(field.name, {"name": field.name, "nullable": True, "metadata": {}})
        own["type"] = _SPARK_TYPES[field.type]
    return description | {"fields": list(fields.values())}
