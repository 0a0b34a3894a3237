"""Arrow's types as Polars can take them. It panics on several, even in an unused column."""

import re
import zoneinfo

import pyarrow as pa

from polars_aepc.tables.errors import ColumnError

# Polars knows an offset only if it is whole hours. These places keep one of the others all year.
_ZONES = {
    "+03:30": "Asia/Tehran",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
}
_MOST_DIGITS = 38


def for_polars(name: str, dtype: pa.DataType) -> pa.DataType:
    """A type for the same values that Polars can take, which is nearly always `dtype` itself.

    Raises:
        ColumnError: There is none.
    """
    types = pa.types
    if types.is_timestamp(dtype) and dtype.tz and not _is_known(dtype.tz):
        return pa.timestamp(dtype.unit, _ZONES.get(dtype.tz, "UTC"))
    if types.is_decimal(dtype) and dtype.precision <= _MOST_DIGITS and dtype.scale >= 0:
        return pa.decimal128(dtype.precision, dtype.scale) if dtype.bit_width > 128 else dtype
    refusals = (types.is_decimal, types.is_interval, types.is_union, types.is_run_end_encoded)
    if any(test(dtype) for test in (*refusals, types.is_list_view, types.is_large_list_view)):
        raise ColumnError(f"Column {name!r} is {dtype}, which Polars cannot read. Cast or drop it.")
    if isinstance(dtype, pa.BaseExtensionType) or types.is_dictionary(dtype):
        inner = dtype.value_type if types.is_dictionary(dtype) else dtype.storage_type
        return dtype if for_polars(name, inner) == inner else for_polars(name, inner)
    fields = [dtype.field(i) for i in range(dtype.num_fields)]
    changed = [field.with_type(for_polars(name, field.type)) for field in fields]
    if changed == fields:
        return dtype
    if types.is_map(dtype):
        return pa.map_(*changed[0].type)
    return pa.struct(changed) if types.is_struct(dtype) else pa.large_list(changed[0])


def cast_for_polars(rows: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    """The rows in types that Polars can take."""
    schema = pa.schema(field.with_type(for_polars(field.name, field.type)) for field in rows.schema)
    return rows if schema == rows.schema else rows.cast(schema)


def _is_known(zone: str) -> bool:
    if zone == "UTC" or re.fullmatch(r"(\+(0\d|1[0-4])|-(0\d|1[0-2])):00", zone):
        return True
    try:
        return bool(zoneinfo.ZoneInfo(zone))
    except (KeyError, ValueError, OSError):
        return False
