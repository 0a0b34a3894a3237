import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from pyarrow import feather

import polars_aepc as aepc
from polars_aepc.tables.inputs import as_frame

WRITERS = {"t.parquet": pq.write_table, "t.arrow": feather.write_feather}
SPARK = b"org.apache.spark.sql.parquet.row.metadata"


def write_int96(path, column):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"at": column}), path, **options)
    return path


def test_spark_s_first_and_last_timestamps(copy, tmp_path):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1), None]
    source = write_int96(tmp_path / "t.parquet", pa.array(times))
    assert aepc.scan(source).collect()["at"].to_list() == times
    assert pq.read_table(copy(source, tmp_path / "out.parquet"))["at"].to_pylist() == times


def test_impala_s_nanoseconds(copy, tmp_path):
    times = pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))
    written = copy(write_int96(tmp_path / "t.parquet", times), tmp_path / "out.parquet")
    assert pq.read_table(written)["at"].chunk(0) == times


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("minutes", "hour"), [(540, 12), (330, 12), (-210, 15)])
def test_any_offset_is_read(tmp_path, name, minutes, hour):
    noon = datetime(2024, 1, 2, 12, tzinfo=timezone(timedelta(minutes=minutes)))
    table = pa.table({"at": [noon], "nested": [{"all": [noon]}]})
    WRITERS[name](table, tmp_path / name)
    frames = [as_frame(table), as_frame(pd.DataFrame({"at": [noon]}))]
    for frame in (aepc.scan(tmp_path / name).collect(), *frames):
        assert (frame["at"].item(), frame["at"].item().hour) == (noon, hour)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([Decimal(1)], pa.decimal256(50, 2)),
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1]), pa.array(["a"])]),
        pa.RunEndEncodedArray.from_arrays([1], ["a"]),
        pa.array([[1]], pa.list_view(pa.int8())),
        pa.array([{"a": Decimal(1)}], pa.struct({"a": pa.decimal256(50, 2)})),
    ],
    ids=lambda column: str(column.type),
)
def test_a_type_that_polars_lacks_is_named(tmp_path, capfd, column):
    feather.write_feather(pa.table({"x": [1.5], "odd": column}), tmp_path / "t.arrow")
    with pytest.raises(aepc.TableFileError, match=r"t\.arrow: Column 'odd' is"):
        aepc.scan(tmp_path / "t.arrow")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
@pytest.mark.parametrize("dtype", [pl.Int128, pl.Enum(["9", "7", "8"]), pl.Categorical])
def test_polars_own_types(copy, tmp_path, suffix, dtype):
    frame = pl.DataFrame({"own": ["7", "9"], "^a$": [1, 2], "": 0}).cast({"own": dtype})
    frame.write_parquet(tmp_path / "t.parquet")
    written = copy(tmp_path / "t.parquet", tmp_path / f"out{suffix}")
    assert_frame_equal(aepc.scan(written).collect(), frame)


def test_files_with_different_categories_and_types_become_one(copy, tmp_path):
    for i, (words, n) in enumerate([(["b", "a"], [1, 2]), (["c", "b"], [0.5, None])]):
        table = pa.table({"word": pa.array(words).dictionary_encode(), "n": n})
        pq.write_table(table, tmp_path / f"{i}.parquet", row_group_size=1)
    written = feather.read_table(copy(tmp_path / "?.parquet", tmp_path / "out.arrow"))
    assert written.to_pydict() == {"word": [*"bacb"], "n": [1, 2, 0.5, None]}
    assert pa.types.is_dictionary(written["word"].type)
    pq.write_table(table.set_column(1, "n", [[2**53 + 1, 0]]), tmp_path / "2.parquet")
    with pytest.raises(aepc.TableFileError, match="differ in the type of column 'n'"):
        copy(tmp_path / "?.parquet", tmp_path / "out.arrow")


def test_spark_s_description_follows_the_columns(copy, tmp_path):
    field = {"name": "x", "type": "long", "nullable": True, "metadata": {"comment": "kg"}}
    metadata = {SPARK: json.dumps({"type": "struct", "fields": [field]})}
    pq.write_table(pa.table({"x": [1]}, metadata=metadata), tmp_path / "t.parquet")
    written = copy(tmp_path / "t.parquet", tmp_path / "o.parquet", x=0.5, label=pl.lit("a"))
    x, label = json.loads(pq.read_metadata(written).metadata[SPARK])["fields"]
    assert (x, label["name"], label["type"]) == (field | {"type": "double"}, "label", "string")


def test_pandas_reads_added_columns_beside_numbered_ones(copy, tmp_path):
    pd.DataFrame([[1.5, 2.5]]).to_parquet(tmp_path / "t.parquet")
    written = pd.read_parquet(copy(tmp_path / "t.parquet", tmp_path / "o.parquet", new=0.5))
    assert written.to_dict("list") == {"0": [1.5], "1": [2.5], "new": [0.5]}
