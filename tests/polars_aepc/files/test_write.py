import gzip

import polars as pl
import pytest

from polars_aepc import InputError, TableFileError
from polars_aepc.files.atomic import check_destination, replacing
from polars_aepc.files.find import find_files
from polars_aepc.files.options import Reading
from polars_aepc.files.read import read_files
from polars_aepc.files.write import write_table


def copy(sources, output, **added):
    table = read_files(find_files(sources), Reading())
    write_table(table, table.rows.with_columns(**added), output)
    return output


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("code;x;word\n00123;1,50; a\n7;NA;NA\n")
    return path


def test_csv_cells_come_out_as_they_went_in(source, tmp_path):
    expected = b"code;x;word;new\n00123;1,50; a;0,5\n7;NA;NA;0,5\n"
    assert copy(source, tmp_path / "out.csv", new=0.5).read_bytes() == expected
    assert gzip.decompress(copy(source, tmp_path / "out.csv.gz", new=0.5).read_bytes()) == expected
    assert copy(source, tmp_path / "out.tsv").read_text() == source.read_text().replace(";", "\t")


@pytest.mark.parametrize(
    "content", ["\ufeffa,b\r\n1,염\r\n", "1,2\n3,5\n", 'a\tb\n+1\t"x\ny"\n1e3\t31/01/2024x\n']
)
def test_a_copy_is_the_same_file(tmp_path, content):
    (tmp_path / "in.csv").write_bytes(content.encode())
    assert copy(tmp_path / "in.csv", tmp_path / "out.csv").read_bytes() == content.encode()


def test_another_encoding_becomes_utf8_that_excel_knows(tmp_path):
    (tmp_path / "in.csv").write_bytes("가격,b\n1,2\n".encode("cp949"))
    written = copy(tmp_path / "in.csv", tmp_path / "out.csv").read_bytes()
    assert written == "가격,b\n1,2\n".encode("utf-8-sig")


def test_files_with_two_decimal_marks_are_written_with_one(source, tmp_path):
    (tmp_path / "point.csv").write_text("code,x,word\n8,2.5,b\n")
    lines = copy([source, tmp_path / "point.csv"], tmp_path / "out.csv").read_text().splitlines()
    assert [line.split(";")[:2] for line in lines[1:]] == [
        ["00123", "1,5"],
        ["7", ""],
        ["8", "2,5"],
    ]


@pytest.mark.parametrize(
    ("name", "read"), [("o.parquet", pl.read_parquet), ("o.arrow", pl.read_ipc)]
)
def test_typed_formats_get_typed_columns(source, tmp_path, name, read):
    rows = read(copy(source, tmp_path / name, new=0.5)).rows()
    assert rows == [("00123", 1.5, " a", 0.5), ("7", None, "NA", 0.5)]


def test_many_rows_keep_their_order(tmp_path):
    pl.select(n=pl.int_range(300_000), x=0.5).write_csv(tmp_path / "in.csv")
    written = copy(tmp_path / "in.csv", tmp_path / "out.csv")
    assert written.read_bytes() == (tmp_path / "in.csv").read_bytes()


def test_what_a_format_cannot_hold_is_refused(source, tmp_path):
    with pytest.raises(TableFileError, match="must end in"):
        copy(source, tmp_path / "out.doc")
    with pytest.raises(TableFileError, match="column 'lists'"):
        copy(source, tmp_path / "out.csv", lists=pl.concat_list("x"))
    with pytest.raises(TableFileError, match="32,767 characters"):
        copy(source, tmp_path / "out.xlsx", long=pl.lit("z" * 40_000))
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
    with pytest.raises(InputError, match="lies inside the input"):
        check_destination(tmp_path / "out.csv", [tmp_path])
