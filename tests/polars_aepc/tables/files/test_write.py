import gzip
import json
from datetime import UTC, date, datetime

import polars as pl
import pytest

from polars_aepc import InputError, TableFileError
from polars_aepc.tables.files.locations.find import find_files
from polars_aepc.tables.files.options import ReadOptions
from polars_aepc.tables.files.output import Output
from polars_aepc.tables.files.read import read_files
from polars_aepc.tables.files.saving.atomic import replacing
from polars_aepc.tables.files.saving.destination import check_output
from polars_aepc.tables.files.write import write_table


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("code;x;word\n00123;1,50; a\n7;NA;NA\n")
    return path


def test_csv_cells_come_out_as_they_went_in(copy, source, tmp_path):
    expected = b"code;x;word;new\n00123;1,50; a;0,5\n7;NA;NA;0,5\n"
    assert copy(source, tmp_path / "out.csv", new=0.5).read_bytes() == expected
    assert gzip.decompress(copy(source, tmp_path / "out.csv.gz", new=0.5).read_bytes()) == expected
    assert copy(source, tmp_path / "out.tsv").read_text() == source.read_text().replace(";", "\t")


@pytest.mark.parametrize(
    "content", ["\ufeffa,b\r\n1,염\r\n", "1,2\n3,5\n", 'a\tb\n+1\t"x\ny"\n1e3\t31/01/2024x\n']
)
def test_a_copy_is_the_same_file(copy, tmp_path, content):
    (tmp_path / "in.csv").write_bytes(content.encode())
    assert copy(tmp_path / "in.csv", tmp_path / "out.csv").read_bytes() == content.encode()


@pytest.mark.parametrize(
    "content",
    [
        "가격,b\n1,2\n".encode("cp949"),
        "\ufeffa,b\r\n1,염\r\n".encode("utf-16-be"),
        "a,b\n1,Müller ”\n2,Köln\n".encode() + b"3,caf\xe9\n",
        # Windows and Python spell the first character of this surname with different bytes.
        "名前,x\n東京都の田中さん,1\n".encode("cp932") + b"\xfb\xfc\x8b\xb4,2\n",
        b'" a","b"\n"1","x"\n2,""\n3,5" nail\n4,=1+1\n',
        b"a,b\r1,x\r",
    ],
)
def test_bytes_are_kept_in_any_encoding(copy, tmp_path, content):
    (tmp_path / "in.csv").write_bytes(content)
    assert copy(tmp_path / "in.csv", tmp_path / "out.csv").read_bytes() == content


def test_added_text_is_in_the_input_s_encoding(copy, tmp_path):
    (tmp_path / "in.csv").write_bytes("価格,都市\n1,東京都\n".encode("cp932"))
    written = copy(tmp_path / "in.csv", tmp_path / "out.csv", 予測=pl.lit("表, 裏")).read_bytes()
    assert written == '価格,都市,予測\n1,東京都,"表, 裏"\n'.encode("cp932")
    with pytest.raises(TableFileError, match="encoding has no '염'"):
        copy(tmp_path / "in.csv", tmp_path / "out.csv", label=pl.lit("염"))


def test_files_with_two_decimal_marks_are_written_with_one(copy, source, tmp_path):
    (tmp_path / "point.csv").write_text("code,x,word\n8,2.5,b\n")
    lines = copy([source, tmp_path / "point.csv"], tmp_path / "out.csv").read_text().splitlines()
    assert [line.split(";")[:2] for line in lines[1:]] == [
        ["00123", "1,50"],
        ["7", "NA"],
        ["8", "2,5"],
    ]


@pytest.mark.parametrize(
    ("name", "read"), [("o.parquet", pl.read_parquet), ("o.arrow", pl.read_ipc)]
)
def test_typed_formats_get_typed_columns(copy, source, tmp_path, name, read):
    rows = read(copy(source, tmp_path / name, new=0.5)).rows()
    assert rows == [("00123", 1.5, " a", 0.5), ("7", None, "NA", 0.5)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.1", "1.10"], None),
        (["1.10", "1.2"], None),
        (["2", "2.0"], None),
        (["2E10", "3E5"], None),
        (["9007199254740993", "1.5"], None),
        (["0.12345678901234567890", "1.5"], None),
        (["1e-400", "1.5"], None),
        (["+44", "+1"], None),
        (["$5", "$7"], None),
        (["2024-01-31T10:00:00+05:30"], None),
        (["2024-01-31 10:00:00.123456789"], None),
        (["1.50", "2.25"], [1.5, 2.25]),
        (["1", "2.5", "1e-05", "1.5e+20"], [1, 2.5, 1e-5, 1.5e20]),
        (["2.0", "0.30000000000000004"], [2, 0.30000000000000004]),
        ([f"{0.1:.18e}", f"{1 / 3:.18e}"], [0.1, 1 / 3]),
        (['"1,234.50"', "(7.25)"], [1234.5, -7.25]),
        (["9007199254740993", "-1"], [9007199254740993, -1]),
        (["31-01-2024"], [date(2024, 1, 31)]),
        (["2024-01-31T10:00:00+00:00"], [datetime(2024, 1, 31, 10, tzinfo=UTC)]),
    ],
)
def test_a_column_is_typed_only_if_that_loses_nothing(copy, tmp_path, cells, values):
    (tmp_path / "in.csv").write_text("x,k\n" + "".join(f"{cell},k\n" for cell in cells))
    written = pl.read_parquet(copy(tmp_path / "in.csv", tmp_path / "out.parquet"))
    assert written["x"].to_list() == (values or cells)


def test_ndjson_values_keep_their_text(copy, tmp_path):
    lines = ['{"n":9007199254740993,"x":1,"deep":{"p":1.10}}', '{"n":1.5}']
    (tmp_path / "in.ndjson").write_text("\n".join(lines))
    written = copy(tmp_path / "in.ndjson", tmp_path / "out.ndjson", x=pl.col("x") / 2, new=1)
    assert written.read_text().splitlines() == [
        '{"n":9007199254740993,"x":0.5,"deep":{"p":1.10},"new":1}',
        '{"n":1.5,"new":1}',
    ]
    written = pl.read_parquet(copy(tmp_path / "in.ndjson", tmp_path / "out.parquet"))
    assert written["n"].to_list() == ["9007199254740993", "1.5"]


def test_a_csv_becomes_ndjson(copy, source, tmp_path):
    first = copy(source, tmp_path / "out.jsonl").read_text().splitlines()[0]
    assert json.loads(first) == {"code": "00123", "x": 1.5, "word": " a"}


def test_text_does_not_become_a_formula(tmp_path):
    formulas = ["=1+1", "@SUM(A1)", "+1+1", "-2+3", " =A1", "-cmd|' /C calc'!A0"]
    plain = ["@anna", "-5", "-1.5e-3", "+821012345678", "-", "=", "a=b", "-5%", "-6:00:00"]
    pl.DataFrame({"=A1": formulas + plain}).write_parquet(tmp_path / "in.parquet")
    table = read_files(find_files(tmp_path / "in.parquet", ReadOptions()), ReadOptions())
    [notice] = write_table(Output(tmp_path / "out.csv", table, pl.Schema(), []))
    assert (
        pl.read_csv(tmp_path / "out.csv")["'=A1"].to_list() == ["'" + f for f in formulas] + plain
    )
    assert "before 7 cells" in notice


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("share_left", [0.5, 1.5])
def test_an_input_that_changes_leaves_no_output(tmp_path, name, share_left):
    source = tmp_path / "in.csv"
    pl.select(n=pl.int_range(1000), x=0.5).write_csv(source)
    table = read_files(find_files(source, ReadOptions()), ReadOptions())
    pl.select(n=pl.int_range(int(1000 * share_left)), x=0.5).write_csv(source)
    with pytest.raises(InputError, match=r"in\.csv changed while it was being read"):
        write_table(Output(tmp_path / name, table, pl.Schema(), []))
    assert list(tmp_path.iterdir()) == [source]


def test_many_rows_keep_their_order(copy, tmp_path):
    pl.select(n=pl.int_range(300_000), x=0.5).write_csv(tmp_path / "in.csv")
    written = copy(tmp_path / "in.csv", tmp_path / "out.csv")
    assert written.read_bytes() == (tmp_path / "in.csv").read_bytes()


def test_what_a_format_cannot_hold_is_refused(copy, source, tmp_path):
    with pytest.raises(TableFileError, match="column 'far' holds infinity"):
        copy(source, tmp_path / "out.ndjson", far=float("inf"))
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
    (tmp_path / "folder.csv").mkdir()
    for path, message in [
        (link, "also an input"),
        (tmp_path / "folder.csv", "not a file"),
        (tmp_path / "out.doc", "must end in"),
        (tmp_path / "no" / "out.csv", "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            check_output(path, "a table", [source])
    with pytest.raises(InputError, match="lies inside the input"):
        check_output(tmp_path / "out.csv", "a table", [tmp_path])
