from datetime import UTC, date, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_aepc as aepc
from polars_aepc.files import parquet

CLEAN = pl.DataFrame({"n": [1, 2, None], "x": [1.5, None, -20.25], "word": ["a b", "NA", "염"]})


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return aepc.scan(path, **options).collect()

    return read


def column(values, separator=","):
    return "\n".join(f"{v}{separator}k" for v in ["x", *values])


@pytest.mark.parametrize(
    "content",
    [
        "n,x,word\n1,1.5,a b\n2,,NA\n,-20.25,염\n",
        '"n";"x";"word"\n1;1.5;a b\n2;;NA\n;-20.25;염',
        "n;x;word\n1;1,5;a b\n2;;NA\n;-20,25;염\n",
        "n\tx\tword\n1\t1.5\ta b\n2\t\tNA\n\t-20.25\t염\n",
        "n|x|word\n1|1.5|a b\n2||NA\n|-20.25|염\n",
        'n,x,word\n1,"1,5",a b\n2,,NA\n,"-20,25",염\n',
        "\ufeffn,x,word\r\n1,1.5,a b\r\n2,,NA\r\n,-20.25,염\r\n",
        "n,x,word\r1,1.5,a b\r2,,NA\r,-20.25,염\r",
        "\n n , x ,word\n1, 1.5,a b\n\n2, ,NA\n,,\n?,-20.25,염\n\n",
        "n,x,word\n1,1.5,a b\n2,NA,NA\n#N/A,-2.025e1,염\n",
    ],
)
def test_a_csv_as_people_save_it(read, content):
    assert_frame_equal(read(content), CLEAN)


def test_parquet_and_names_that_look_like_globs(tmp_path):
    CLEAN.write_parquet(tmp_path / "t[1].parquet")
    CLEAN.write_csv(tmp_path / "t[1].csv")
    assert_frame_equal(aepc.scan(tmp_path / "t[1].parquet").collect(), CLEAN)
    assert_frame_equal(aepc.scan(str(tmp_path / "t[1].csv")).collect(), CLEAN)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["00123", "45"], ["00123", "45"]),
        (["1" * 25, "2"], ["1" * 25, "2"]),
        (["2", "4", "more"] * 3, ["2", "4", "more"] * 3),
        (["#1", "#2"], ["#1", "#2"]),
        (["None", "none"], ["None", "none"]),
        (["1.2.3", "10.0.1"], ["1.2.3", "10.0.1"]),
        (["01-02-03"], ["01-02-03"]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1", "inf"], [1.0, float("inf")]),
        (["TRUE", "false", ""], [True, False, None]),
        (["2024-02-29", "?"], [date(2024, 2, 29), None]),
        (["2024-02-29 10:30", "2024-03-01"], [datetime(2024, 2, 29, 10, 30), datetime(2024, 3, 1)]),
        (
            ["2024-02-29T10:30:00Z", "2024-02-29 12:30:00+02:00"],
            [datetime(2024, 2, 29, 10, 30, tzinfo=UTC)] * 2,
        ),
        (["1"] * 3000 + ["2.5"], [1.0] * 3000 + [2.5]),
        ([""] * 3000 + ["2.5"], [None] * 3000 + [2.5]),
    ],
)
def test_column_types(read, cells, values):
    assert read(column(cells))["x"].to_list() == values


def test_any_text_is_a_column_name(read):
    assert read("*,^a$,\n1,2,3\n").to_dicts() == [{"*": 1, "^a$": 2, "": 3}]
    assert read("country,2019,2020\nKR,5,3\n").to_dicts() == [
        {"country": "KR", "2019": 5, "2020": 3}
    ]


def test_one_column_keeps_its_missing_values(read):
    assert read("x\n1\n\n3\n")["x"].to_list() == [1, None, 3]


def test_quoted_cells_may_hold_separators_and_line_ends(read):
    assert read('x,note\n1,"a, ""b""\nc"\n2,d\n')["note"].to_list() == ['a, "b"\nc', "d"]


def test_a_column_can_be_kept_as_text(read):
    assert read(column(["1", "2", "3", "oops"]), text=["x"])["x"][-1] == "oops"
    assert read(column(["1.50"]), text=["x"])["x"].to_list() == ["1.50"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "row 3 has 2 fields"),
        ("a,b,c\n1,2,3\n4,5,6\n6,7,8,9\n", "row 4 has 4 fields"),
        (column([*range(2000), "oops"]), "row 2002 of column 'x' is 'oops'"),
        (column([*range(80), *["unknown"] * 20]), "row 82 of column 'x' is 'unknown'"),
        (column(["2024-01-01", "2024-01-02", "2024-02-30"]), "row 4 of column 'x' is '2024-02-30'"),
        (column(["999", "1,234"], "\t"), "row 3 of column 'x' is '1,234'.*thousands"),
        (column(['"1,234.5"', '"2,000.25"', "7"]), "row 2 of column 'x' is '1,234.5'"),
        ("x;y\n1.234;0,5\n999;1,25\n", "row 2 of column 'x' is '1.234'.*thousands"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "no header row"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("a,b\ncafé,2\n".encode("cp1252"), "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "not UTF-8"),
        (column(["$5", "$7.50"]), r"row 2 of column 'x' is '\$5'"),
        (column(["5%", "7.5 %"]), "row 2 of column 'x' is '5%'"),
        (column(["01/02/2024", "3/4/2024 10:30"]), "row 2 of column 'x' is '01/02/2024'"),
        (",,,\n,,,\n", "nothing but separators"),
        ("\n", "is empty"),
    ],
)
def test_a_bad_csv_is_refused_with_its_cause(read, content, message):
    with pytest.raises(aepc.TableFileError, match=rf"t\.csv.*{message}"):
        read(content)


def test_other_files_are_refused(read, tmp_path):
    with pytest.raises(aepc.TableFileError, match=r"t\.parquet cannot be read"):
        read("not parquet", "t.parquet")
    with pytest.raises(aepc.TableFileError, match=r"t\.doc is not a kind of file"):
        read("a,b", "t.doc")
    with pytest.raises(aepc.TableFileError, match=r"gone\.csv does not exist"):
        aepc.scan(tmp_path / "gone.csv")


def test_several_files_match_by_name(tmp_path):
    contents = {"1": "a,b\n1,\n", "2": "b;a\n7;2.5\n", "text": "a,b\nx,1\n", "short": "a\n1\n"}
    paths = {name: tmp_path / f"{name}.csv" for name in contents}
    for name, content in contents.items():
        paths[name].write_text(content)
    assert aepc.scan([paths["1"], paths["2"]]).collect().rows() == [(1, None), (2.5, 7)]
    with pytest.raises(aepc.ColumnError, match=r"'a' is Int64 in .*1\.csv but String in .*text"):
        aepc.scan([paths["1"], paths["text"]])
    with pytest.raises(aepc.ColumnError, match=r"'b' is not in .*short\.csv"):
        aepc.scan([paths["1"], paths["short"]])


def test_folders_and_patterns(tmp_path):
    for name in ("b/1.parquet", "a.pq", "_temporary/0.parquet", ".half.parquet"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pl.DataFrame({"file": [name]}).write_parquet(tmp_path / name)
    (tmp_path / "README.txt").write_text("Not a table.")
    assert aepc.scan(tmp_path).collect()["file"].to_list() == ["a.pq", "b/1.parquet"]
    assert aepc.scan(tmp_path / "b" / "*.parquet").collect().item() == "b/1.parquet"
    with pytest.raises(aepc.TableFileError, match="does not exist"):
        aepc.scan(tmp_path / "*.csv")
    (tmp_path / "b").rename(tmp_path / "year=2020")
    with pytest.raises(aepc.TableFileError, match="Hive partitions"):
        aepc.scan(tmp_path)


@pytest.mark.parametrize(
    "query",
    [
        lambda f: f,
        lambda f: f.select("word", "n"),
        lambda f: f.select(pl.len()),
        lambda f: f.head(13),
        lambda f: f.filter(pl.col("n") == 2).select("x").head(5),
        lambda f: f.head(20).filter(pl.col("n") == 2),
    ],
)
def test_a_huge_row_group_is_read_by_pages(tmp_path, monkeypatch, query):
    monkeypatch.setattr(parquet, "_MOST_ROWS_DECODED_WHOLE", 50)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 7)
    frame = pl.concat([CLEAN] * 20).with_columns(
        code=pl.col("word").cast(pl.Categorical),
        level=pl.col("word").cast(pl.Enum(CLEAN["word"])),
        price=pl.col("x").cast(pl.Decimal(9, 2)),
        time=datetime(2020, 1, 1, tzinfo=UTC),
        items=pl.concat_list("n"),
    )
    frame.write_parquet(tmp_path / "t.parquet")
    rows = aepc.scan(tmp_path / "t.parquet")
    assert "python" in rows.explain().lower()
    assert_frame_equal(query(rows).collect(), query(frame))


def test_public_files(tables):
    wine = aepc.scan(tables / "raw" / "winequality-white.csv").collect()
    assert wine.shape == (4898, 12)
    assert wine.schema["quality"] == pl.Int64
    charges = aepc.scan(tables / "raw" / "Telco-Customer-Churn.csv").collect()["TotalCharges"]
    assert (charges.dtype, charges.null_count()) == (pl.Float64, 11)
    with pytest.raises(aepc.TableFileError, match="header"):
        aepc.scan(tables / "raw" / "auto_imports.csv")
