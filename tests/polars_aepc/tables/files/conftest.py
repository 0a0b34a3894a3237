import gc

import polars as pl
import pytest

import polars_aepc as aepc
from polars_aepc.tables.files.locations.find import find_files
from polars_aepc.tables.files.options import ReadOptions
from polars_aepc.tables.files.output import Output
from polars_aepc.tables.files.read import read_files
from polars_aepc.tables.files.write import write_table


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file, and scans it."""

    def read(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = aepc.scan(path, **options)
        gc.collect()
        return rows.collect()

    return read


@pytest.fixture(scope="session")
def copy():
    """Writes files to another, with any columns added or changed, as the commands do."""

    def copy(sources, output, **new):
        table = read_files(find_files(sources, ReadOptions()), ReadOptions(checked=()))
        rows = table.values.with_columns(**new).select(*new).collect() if new else pl.DataFrame()
        write_table(Output(output, table, rows.schema, rows.iter_slices(1000)))
        return output

    return copy
