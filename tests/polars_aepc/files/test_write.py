import polars as pl
import pytest

from polars_aepc import InputError, TableFileError
from polars_aepc.files.atomic import check_destination, replacing
from polars_aepc.files.read import read_table
from polars_aepc.files.write import write_table

ADDED = pl.DataFrame({"new": [0.5, 2.25]})


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("code;x\n00123;1,50\n7;NA\n")
    return path


def test_csv_cells_come_out_as_they_went_in(source, tmp_path):
    write_table(read_table(source), ADDED, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "code;x;new\n00123;1,50;0,5\n7;NA;2,25\n"


def test_parquet_gets_typed_columns(source, tmp_path):
    write_table(read_table(source), ADDED, tmp_path / "out.parquet")
    rows = pl.read_parquet(tmp_path / "out.parquet").rows()
    assert rows == [("00123", 1.5, 0.5), ("7", None, 2.25)]


def test_what_a_format_cannot_hold_is_refused(source, tmp_path):
    with pytest.raises(TableFileError, match="must end in"):
        write_table(read_table(source), ADDED, tmp_path / "out.doc")
    with pytest.raises(TableFileError, match="column 'lists'"):
        write_table(read_table(source), pl.DataFrame({"lists": [[1], [2]]}), tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == [source]


def test_an_interrupted_write_leaves_the_old_file(source, tmp_path):
    def interrupted():
        with replacing(source) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    before = source.read_text()
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert source.read_text() == before
    assert list(tmp_path.iterdir()) == [source]


def test_a_private_file_stays_private(source):
    source.chmod(0o600)
    with replacing(source) as draft:
        draft.write_text("new")
    assert (source.read_text(), source.stat().st_mode & 0o777) == ("new", 0o600)


def test_bad_destinations(source, tmp_path):
    link = tmp_path / "link.csv"
    link.symlink_to(source)
    for path, message in [
        (link, "also an input"),
        (tmp_path, "not a file"),
        (tmp_path / "no" / "out.csv", "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            check_destination(path, [source])
