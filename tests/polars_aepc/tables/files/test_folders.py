import importlib.util
import json
from datetime import UTC, date, datetime
from pathlib import Path, PureWindowsPath

import polars as pl
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from polars.testing import assert_frame_equal

import polars_aepc as aepc
from polars_aepc.tables.files.locations import find
from polars_aepc.tables.files.options import ReadOptions


@pytest.fixture
def parts(tmp_path):
    """Writes Parquet files, each of which holds its own name."""

    def parts(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            pl.DataFrame({"file": [name]}).write_parquet(tmp_path / name)
        return tmp_path

    return parts


def files_read(path):
    return aepc.scan(path).collect()["file"].to_list()


@pytest.fixture
def delta(tmp_path):
    """A Delta table whose current rows are x = 4 and 6."""
    path, options = tmp_path / "delta", {"partition_by": ["shop"]}
    pl.DataFrame({"x": [1.0, 2], "shop": "a"}).write_delta(path, delta_write_options=options)
    pl.DataFrame({"x": [4.0, 5, 6], "shop": "a"}).write_delta(path, mode="overwrite")
    DeltaTable(path).delete("x = 5")
    return path


def test_folders_and_patterns(parts):
    folder = parts("b/1.parquet", "a.pq", "_temporary/0/2.parquet", ".half.parquet")
    for name in ("README.txt", "SHA256SUMS", "schema.json", "a.pq.md5", "plot.png", "_SUCCESS"):
        (folder / name).write_text("Not a table.")
    assert files_read(folder) == ["a.pq", "b/1.parquet"]
    for pattern in ("b/*.parquet", "**/*.parquet", "*/1.parquet", "[b]"):
        assert files_read(folder / pattern) == ["b/1.parquet"]
    assert files_read(sorted(folder.rglob("[12].parquet"))) == ["b/1.parquet"]
    assert files_read(folder / "_temporary") == ["_temporary/0/2.parquet"]
    assert files_read((folder / "a.pq").as_uri()) == ["a.pq"]
    with pytest.raises(aepc.TableFileError, match="does not exist"):
        aepc.scan(folder / "*.csv")


def test_parts_with_other_names_are_read(parts):
    names = [
        "000000_0",
        "a.parq",
        "b.parquet.gzip",
        "c.parquet.snappy",
        "part-00000-ab.c000",
        "uuid",
    ]
    assert files_read(parts(*names, "d.parquet.bak")) == names


@pytest.mark.parametrize(
    "name", ["000001_0", "000001_0.gz", "b.orc", "b.csv.bz2", "b.xls", "part-1.avro"]
)
def test_a_part_that_cannot_be_read_is_named(parts, name):
    (parts("a.parquet") / name).write_text("1,2")
    with pytest.raises(aepc.TableFileError, match=f"{name} is not a kind of file"):
        aepc.scan(parts())


def test_a_delta_table_has_its_current_rows(delta):
    for path in (delta, delta.parent, delta.parent / "d*"):
        assert aepc.scan(path).collect().sort("x").rows() == [(4, "a"), (6, "a")]
    assert aepc.fit_files(delta, columns="x").summary()["rows"].item() == 2


def test_spark_s_timestamps_in_a_delta_table(copy, tmp_path):
    times = [datetime(9999, 12, 31, tzinfo=UTC), datetime(1, 1, 1, tzinfo=UTC)]
    frame, path = pl.DataFrame({"x": [1.5, 2], "valid_to": times}), tmp_path / "delta"
    frame.write_delta(path)
    [part], [log] = path.rglob("*.parquet"), path.rglob("*.json")
    size = f'"size":{part.stat().st_size}'
    pq.write_table(frame.to_arrow(), part, use_deprecated_int96_timestamps=True, store_schema=False)
    log.write_text(log.read_text().replace(size, f'"size":{part.stat().st_size}'))
    assert_frame_equal(aepc.scan(path).collect(), frame)
    assert pq.read_table(copy(path, tmp_path / "out.parquet"))["valid_to"].to_pylist() == times


def test_the_files_of_a_delta_table_are_not_a_table(delta):
    for path in (delta / "shop=a", delta / "**/*.parquet", list(delta.rglob("*.parquet"))):
        with pytest.raises(aepc.TableFileError, match=r"delta is a table in the Delta.*Name that"):
            aepc.scan(path)


def test_delta_needs_its_extra(delta, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(aepc.TableFileError, match=r"Delta table.*\[delta\]"):
        aepc.scan(delta)


@pytest.mark.parametrize(
    ("log", "kind"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")]
)
def test_other_logged_tables_are_refused(parts, log, kind):
    folder = parts("data/old.parquet", "data/new.parquet", log)
    for path in (folder, folder / "data"):
        with pytest.raises(aepc.TableFileError, match=f"in the {kind} format"):
            aepc.scan(path)


def test_only_what_a_spark_stream_committed_is_read(parts):
    folder = parts("part-0.parquet", "part-1.parquet", "_spark_metadata/0")
    entry = json.dumps({"path": "s3a://bucket/t/part-1.parquet"}, separators=(",", ":"))
    (folder / "_spark_metadata/0").write_text(f"v1\n{entry}")
    assert files_read(folder) == ["part-1.parquet"]


def test_inputs_on_two_drives(parts, monkeypatch):
    folder = parts("C/data/a.parquet", "D/data/a.parquet")

    def on_a_drive(location):
        drive, *rest = location.relative_to(folder).parts
        return PureWindowsPath(f"{drive}:/", *rest).parts

    monkeypatch.setattr(find, "_absolute_parts", on_a_drive)
    found = find.find_files([folder / "C/data", folder / "D/data"], ReadOptions())
    assert [file.relative for file in found] == [Path("C/data/a.parquet"), Path("D/data/a.parquet")]


@pytest.mark.parametrize("path", ["lr=0.1", "lr=0.1/*/*/*/*.parquet", "lr=0.1/**"])
@pytest.mark.parametrize("keys_in_files", [True, False])
def test_hive_partitions_are_columns(tmp_path, path, keys_in_files):
    keys = {"day": [date(2024, 1, 2), None], "n": [-1, 10], "code": ["007", "a/b 염"]}
    frame = pl.DataFrame({"x": [1.5, 2.5], **keys})
    folder = pl.PartitionBy(tmp_path / "lr=0.1", key=list(keys), include_key=keys_in_files)
    frame.lazy().sink_parquet(folder, mkdir=True)
    assert_frame_equal(aepc.scan(tmp_path / path).collect(), frame)
