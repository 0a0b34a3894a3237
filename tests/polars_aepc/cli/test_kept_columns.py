"""A column that is not transformed comes out as it went in, as other libraries read it."""

import csv
import json
import math
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import feather
from typer.testing import CliRunner

from polars_aepc.cli.app import app

X = [3.5, 1000.25, 8.125, 41.75]
MODEL = pl.DataFrame({"x": [*map(float, range(100)), 1000]}).aepc.fit()
SOFTENED = pl.DataFrame({"x": X}).aepc.transform(MODEL)["x"].to_list()

WORDS = st.text(st.sampled_from("abZ é염👩'\",;\t\n\\01.\x1f"), max_size=6)
TIMES = st.datetimes() | st.sampled_from([datetime.min, datetime.max, datetime(1900, 1, 1)])
MILLISECONDS = TIMES.map(lambda t: t.replace(microsecond=t.microsecond // 1000 * 1000))
INT64 = st.integers(-(2**63) + 1, 2**63 - 1)
FLAT = {
    pa.null(): st.none(),
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.int64(): INT64,
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32, allow_nan=False),
    pa.float64(): st.floats(allow_nan=False),
    pa.decimal128(30, 4): st.decimals(-(10**20), 10**20, places=4),
    pa.string(): WORDS,
    pa.large_string(): WORDS,
    pa.dictionary(pa.int8(), pa.string(), ordered=True): WORDS,
    pa.date32(): st.dates(),
    pa.time64("us"): st.times(),
    pa.timestamp("ms"): MILLISECONDS,
    pa.timestamp("us"): TIMES,
    pa.timestamp("us", "+05:30"): st.datetimes(
        datetime(1970, 1, 1), datetime(2200, 1, 1), timezones=st.just(UTC)
    ),
}
DURATIONS = {pa.duration("us"): st.timedeltas(timedelta(days=-9999), timedelta(days=9999))}
ARROW_ONLY = {
    pa.float16(): st.floats(width=16, allow_nan=False).map(np.float16),
    pa.decimal32(5, 2): st.decimals(-99, 99, places=2),
    pa.decimal256(20, 2): st.decimals(-99, 99, places=2),
    pa.string_view(): WORDS,
    pa.binary(): st.binary(),
    pa.binary(3): st.binary(min_size=3, max_size=3),
    pa.uuid(): st.uuids().map(lambda own: own.bytes),
    pa.json_(): st.just("{}"),
    pa.time32("ms"): st.times().map(lambda t: t.replace(microsecond=0)),
    pa.time64("ns"): st.integers(0, 86_400 * 10**9 - 1),
    pa.timestamp("ns", "America/New_York"): INT64,
    pa.duration("s"): st.integers(-(10**9), 10**9),
    pa.list_(pa.int16()): st.lists(st.none() | st.integers(0, 9), max_size=3),
    pa.list_(pa.float32(), 2): st.just([0.5, 1.5]),
    pa.map_(pa.string(), pa.int8()): st.dictionaries(WORDS, st.integers(0, 9), max_size=2),
    pa.struct({"a": pa.string(), "at": pa.timestamp("us", "-03:30")}): st.fixed_dictionaries(
        {"a": WORDS, "at": st.integers(0, 10**15)}
    ),
}


def column_of(values):
    return st.lists(st.none() | values, min_size=len(X), max_size=len(X))


@st.composite
def tables(draw, types):
    """The column `x`, and others of these types, with metadata on all."""
    chosen = draw(st.lists(st.sampled_from(list(types)), min_size=1, max_size=6))
    columns = {f"c{j}": pa.array(draw(column_of(types[t])), t) for j, t in enumerate(chosen)}
    table = pa.table({"x": X, **columns})
    fields = [field.with_metadata({"unit": field.name}) for field in table.schema]
    return pa.table(table.columns, schema=pa.schema(fields, {"owner": "염"}))


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    MODEL.save(folder / "m.json")
    return folder


def apply(source, suffix, *options):
    output = source.with_name(f"out{suffix}")
    run("apply", source, "--model", source.with_name("m.json"), "-o", output, *options)
    return output


def save(table, path):
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=3)
    else:
        feather.write_feather(table, path, chunksize=3)
    return path


def load(path):
    return (pq.read_table if path.suffix == ".parquet" else feather.read_table)(path)


def sheet(path):
    return list(zip(*openpyxl.load_workbook(path).active.values, strict=True))


def stands_for(cell, value):
    """Whether a cell of a sheet or a CSV is the value, or text that spells it exactly."""
    if value is None or value == "":
        return cell in (None, "")
    if isinstance(value, str):
        return cell.replace("_x001F_", "\x1f") == value
    if not isinstance(cell, str):
        if type(value) is date:
            return cell == datetime.combine(value, time())
        return (Decimal(str(cell)) if isinstance(value, Decimal) else cell) == value
    if isinstance(value, bool | timedelta):
        return cell.lower() == str(value).lower()
    kind = type(value)
    return (kind.fromisoformat if isinstance(value, date | time) else kind)(cell) == value


ARROW = st.sampled_from([".parquet", ".arrow"])


@given(tables(FLAT | DURATIONS | ARROW_ONLY), ARROW, ARROW)
def test_arrow_types_and_metadata(folder, table, source, suffix):
    source = save(table, folder / f"in{source}")
    # PyArrow itself gives the fields inside a list other names in Parquet.
    expected = load(save(load(source), folder / f"expected{suffix}"))
    written = load(apply(source, suffix))
    assert written["x"].to_pylist() == SOFTENED
    assert written.schema.equals(expected.schema, check_metadata=True)
    assert written.drop_columns("x").equals(expected.drop_columns("x"))


@given(tables(FLAT | DURATIONS), ARROW)
def test_arrow_values_in_a_sheet(folder, table, source):
    written = sheet(apply(save(table, folder / f"in{source}"), ".xlsx"))
    assert written[0] == ("x", *SOFTENED)
    for (_, *cells), column in zip(written[1:], table.columns[1:], strict=True):
        assert all(map(stands_for, cells, column.to_pylist())), (cells, column)


@given(tables(FLAT), ARROW)
def test_arrow_values_in_a_csv(folder, table, source):
    path = apply(save(table, folder / f"in{source}"), ".csv")
    written = pd.read_csv(path, dtype=str, keep_default_na=False)
    for name in table.column_names[1:]:
        cells, column = written[name], table[name]
        cells = [c and float(np.float32(c)) for c in cells] if column.type == "float" else cells
        assert all(map(stands_for, cells, column.to_pylist())), (cells, column)


@given(
    st.lists(column_of(st.one_of(WORDS, st.sampled_from(["1.10", "2E10", "007", "NA", "=1"])))),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    st.sampled_from([0, 0.3, 1]),
    st.randoms(),
)
def test_a_csv_s_bytes(folder, columns, separator, end, encoding, share_quoted, random):
    def field(cell):
        cell = cell or ""
        is_quoted = random.random() < share_quoted or set(cell) & {separator, '"', "\n"}
        return '"' + cell.replace('"', '""') + '"' if is_quoted else cell

    others = [[field(f" c{j}"), *map(field, cells)] for j, cells in enumerate(columns)]

    def content(x):
        rows = zip(["x", *map(repr, x)], *others, strict=True)
        return "".join(separator.join(row) + end for row in rows).encode(encoding)

    (folder / "in.csv").write_bytes(content(X))
    options = ("--encoding", encoding, "--separator", separator, "--header-row", 1)
    assert apply(folder / "in.csv", ".csv", *options).read_bytes() == content(SOFTENED)
    written = load(apply(folder / "in.csv", ".parquet", *options))
    with (folder / "in.csv").open(encoding=encoding, newline="") as file:
        _, *expected = zip(*csv.reader(file, delimiter=separator), strict=True)
    for (_, *cells), column in zip(expected, written.columns[1:], strict=True):
        for cell, value in zip(cells, column.to_pylist(), strict=True):
            is_gap = value is None and cell.strip() in ("", "NA")
            assert (
                is_gap
                or value == cell
                or value == float(re.sub("[' ]", "", cell).replace(",", "."))
            )


CELLS = st.one_of(
    st.booleans(),
    st.integers(-(10**14), 10**14),
    st.floats(-1e14, 1e14),
    st.sampled_from(["12", "007", "NA", "a b", " 염", "1.10"]),
    st.datetimes(datetime(1900, 1, 1), datetime(9999, 1, 1)).map(
        lambda t: t.replace(microsecond=0)
    ),
    st.times().map(lambda t: t.replace(microsecond=0)),
    st.integers(-999, 999).map(lambda hours: timedelta(hours=hours)),
)


@given(st.lists(column_of(CELLS), max_size=4))
def test_a_sheet_s_cells(folder, columns):
    workbook = openpyxl.Workbook()
    for row in zip(["x", *X], *([f"c{j}", *c] for j, c in enumerate(columns)), strict=True):
        workbook.active.append(row)
    workbook.save(source := folder / "in.xlsx")
    written = sheet(apply(source, ".xlsx", "--header-row", 1))
    assert repr(written[1:]) == repr(sheet(source)[1:])


@given(column_of(INT64 | st.floats(allow_nan=False, allow_infinity=False)), column_of(WORDS))
def test_ndjson_values(folder, numbers, words):
    rows = [{"n": n, "x": x, "deep": {"w": [w]}} for n, x, w in zip(numbers, X, words, strict=True)]
    (folder / "in.ndjson").write_text("\n".join(map(json.dumps, rows)))
    lines = apply(folder / "in.ndjson", ".ndjson").read_bytes().splitlines()
    expected = [row | {"x": x} for row, x in zip(rows, SOFTENED, strict=True)]
    assert repr(list(map(json.loads, lines))) == repr(expected)


@pytest.mark.parametrize("suffix", [".parquet", ".feather"])
@pytest.mark.parametrize("index", [None, "customer", ["customer", "level"]])
def test_pandas_reads_back_an_equal_frame(tmp_path, suffix, index):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": pd.array(rng.lognormal(5, 1, 900).astype(int), "Int64"),
            "customer": rng.lognormal(9, 2, 900).astype(int),
            "big": pd.array([2**53 + 1, None, 5] * 300, "Int64"),
            "level": pd.Categorical(["low", "high", "low"] * 300, ["low", "mid", "high"], True),
            "at": pd.date_range("2024-01-01", periods=900, tz="+05:30"),
            "month": pd.period_range("2024-01", periods=900, freq="M"),
            "band": pd.interval_range(0, 900),
        }
    )
    frame = frame[rng.random(900) < np.linspace(0.4, 0, 900)]
    frame = frame.set_index(index) if index else frame.drop(columns="customer")
    frame.attrs = {"source": "tills"}
    source = save(pa.Table.from_pandas(frame), tmp_path / f"in{suffix}")
    printed = run("fit", source, "--exclude", "big", "-o", tmp_path / "m.json")
    assert f"{'customer' if index else '__index_level_0__'!r}: the index of a pandas" in printed
    read = pd.read_parquet if suffix == ".parquet" else pd.read_feather
    written = read(apply(source, suffix))
    pd.testing.assert_frame_equal(written.drop(columns="x"), read(source).drop(columns="x"))
    assert written["x"].max() < frame["x"].max()
    assert not math.isclose(written["x"].max(), round(written["x"].max()))
    assert written.attrs == frame.attrs
