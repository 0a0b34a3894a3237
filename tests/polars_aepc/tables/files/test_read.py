import gzip
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_aepc as aepc
from polars_aepc.tables.files import formats
from polars_aepc.tables.files.arrow import reader as arrow_reader
from polars_aepc.tables.files.csv import encoding
from polars_aepc.tables.files.csv import fields as csv_fields
from polars_aepc.tables.files.grids import header

CLEAN = pl.DataFrame({"n": [1, 2, None], "x": [1.5, None, -20.25], "word": ["a b", "NA", "염"]})
TICKETS = [*map(str, range(1000, 1040)), *(f"PC {i}" for i in range(15))]
TIDY = "n,x,word\n1,1.5,a b\n2,,NA\n,-20.25,염\n"


def column(values, separator=","):
    return "\n".join(f"{v}{separator}k" for v in ["x", *values])


@pytest.mark.parametrize(
    "content",
    [
        TIDY,
        '"n";"x";"word"\n1;1.5;a b\n2;;NA\n;-20.25;염',
        '"n","x","word"\n"1","1.5","a b"\n"2","","NA"\n"","-20.25","염"',
        "n;x;word\n1;1,5;a b\n2;;NA\n;-20,25;염\n",
        TIDY.replace(",", "\t"),
        TIDY.replace(",", "|"),
        TIDY.replace(",", ", "),
        'n,x,word\n1,"1,5",a b\n2,,NA\n,"-20,25",염\n',
        "\ufeff" + TIDY.replace("\n", "\r\n"),
        TIDY.replace("\n", "\r"),
        TIDY.replace("\n", "\r", 2),
        TIDY.replace("\n", ",\n"),
        "\n n , x ,word\n1, 1.5,a b\n\n2, ,NA\n,,\n  \n?,-20.25,염\n,,,,,\n\n",
        "n,x,word\n1,1.5,a b\n2,NA,NA\n#N/A,-2.025e1,염\n",
        TIDY.replace("-", "−"),
        f"Report\n\n{TIDY}",
        f"Report,,\n,,\n{TIDY}",
        f"\ufeff2024,,\n{TIDY}",
        f'"Sales,\nby region"\nExported by,Kim,\n# rows: 3\n{TIDY}',
        f"Counts,,Words\n{TIDY}",
        f"sep=,\n{TIDY}",
        f"{TIDY}\nSource: our own count\n",
        f"{TIDY},,\nPage 1 of 1,,\n",
        f"{TIDY}\n1\n\n",
        f'Report\n\n{TIDY}\nIn euros, net, as of May, unaudited\n\n"Draft\n' + ",,\n" * 100,
        TIDY.replace("\n", ",\n").replace("word,", "word"),
        TIDY.replace("word", "word,"),
        TIDY.replace("word\n", "word\n\n"),
        TIDY.replace("\n", "\r\r\n"),
        *(TIDY.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "cp949")),
        f"보고서\r\n\r\n{TIDY}".replace(",", "\t").encode("utf-16"),
    ],
)
def test_a_csv_as_people_save_it(read, content):
    assert_frame_equal(read(content), CLEAN)
    zipped = gzip.compress(content.encode() if isinstance(content, str) else content)
    assert_frame_equal(read(zipped, "t.CSV.gz"), CLEAN)


@pytest.mark.parametrize("where", ["header", "last row"])
@pytest.mark.parametrize(
    ("word", "name"),
    [
        *((word, "cp1252") for word in ("café", "Größe", "Temp (°C)", "µm", "£5 or 6 €", "Ärger")),
        *((word, "cp949") for word in ("서울", "김", "가격(원)", "염화물", "똠방각하")),
        *((word, "utf-8") for word in ("°C", "£5x", "22 ℃ ㎡ №", "👩\u200d🔧", "\x1b[31mé")),
        ("염화물", "utf-16"),
    ],
)
def test_one_word_shows_the_encoding(read, monkeypatch, word, name, where):
    monkeypatch.setattr(encoding, "_SAMPLE_BYTES", 512)
    first, last = (word, "z") if where == "header" else ("z", word)
    rows = "".join(f"{i},some text\n" for i in range(300))
    found = read(f"n,{first}\n{rows}1,{last}\n".encode(name))
    assert (found.columns[1], found.item(-1, 1)) == (first, last)


@pytest.mark.parametrize(
    ("content", "names", "height"),
    [
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", ["column_1", "column_2", "column_3"], 2),
        ("1,2,3\n4,5,6\n", ["column_1", "column_2", "column_3"], 2),
        ("3,?,audi\n1,164,bmw\n2,158,bmw\n", ["column_1", "column_2", "column_3"], 3),
        ("2019,5\n2020,7\n2021,6\n", ["column_1", "column_2"], 3),
        ("2024-01-01,a\n2024-01-02,b\n", ["column_1", "column_2"], 2),
        ("p,x,n\ne,x,y\np,b,n\n", ["column_1", "column_2", "column_3"], 3),
        ("0,1,2\n4,9,6\n3,3,1\n", ["0", "1", "2"], 2),
        ("country,2019,2020\nKR,5,3\n", ["country", "2019", "2020"], 1),
        ("GDP,,\ncountry,2019,2020\nKR,5,3\nFR,2,1\n", ["country", "2019", "2020"], 2),
        ("city,2020-01-22\nSeoul,5\nLyon,2\n", ["city", "2020-01-22"], 2),
        (",x\n0,1.5\n1,2.5\n", ["", "x"], 2),
        ("a,,c,\n1,2,3,4\n", ["a", "column_2", "c", "column_4"], 1),
        ("name,Na,K\nx,1,2\ny,3,4\n", ["name", "Na", "K"], 2),
        ("name,x,y\nKim,,\nLee,1,2\nNg,3,4\n", ["name", "x", "y"], 3),
        ("Report,\nname,x\nKim,1\nLee,2\n", ["name", "x"], 2),
        ("Staff,,\nname,city,job\nKim,Seoul,cook\n", ["name", "city", "job"], 1),
        ("#,x\n#1,2\n#2,3\n", ["#", "x"], 2),
        ("cafe\u0301,x\n1,2\n", ["café", "x"], 1),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_which_row_is_the_header(read, content, names, height):
    found = read(content)
    assert (found.columns, found.height) == (names, height)


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("Title\n1,2\n3,4\n", {"header_row": 2}, [{"1": 3, "2": 4}]),
        ("a,b\n", {"header_row": 0}, [{"column_1": "a", "column_2": "b"}]),
        ("x\t_\n1,234\tk\n", {"decimal": ","}, [{"x": 1.234, "_": "k"}]),
        ("x\t_\n1,234\tk\n", {"decimal": "."}, [{"x": 1234, "_": "k"}]),
        ("x\n1,5\n", {"separator": ";"}, [{"x": 1.5}]),
        ("x\n01/02/2024\n", {"date_order": "dmy"}, [{"x": date(2024, 2, 1)}]),
        ("x\n01/02/2024\n", {"date_order": "mdy"}, [{"x": date(2024, 1, 2)}]),
        ("имя\n1\n".encode("cp1251"), {"encoding": "cp1251"}, [{"имя": 1}]),
    ],
)
def test_an_option_settles_what_is_unclear(read, content, options, rows):
    assert read(content, **options).to_dicts() == rows


@pytest.mark.parametrize(
    ("content", "first_row"),
    [
        ("x;y\n1.234;0,5\n999;1,25\n", (1234, 0.5)),
        ('x,y\n"1,234",0.5\n999,1.25\n', (1234, 0.5)),
        ("x;y\n1,234;5\n", (1.234, 5)),
        ("x;y\n1.234;0.5\n", (1.234, 0.5)),
        ("x,y\n01/02/2024,13/02/2024\n", (date(2024, 2, 1), date(2024, 2, 13))),
    ],
)
def test_one_column_settles_another(read, content, first_row):
    assert read(content).row(0) == first_row


def test_parquet_and_names_that_look_like_globs(tmp_path):
    CLEAN.write_parquet(tmp_path / "t[1].parquet")
    CLEAN.write_csv(tmp_path / "t[1].csv")
    CLEAN.write_ipc(tmp_path / "t[1].arrow")
    assert_frame_equal(aepc.scan(tmp_path / "t[1].arrow").collect(), CLEAN)
    assert_frame_equal(aepc.scan(tmp_path / "t[1].parquet").collect(), CLEAN)
    assert_frame_equal(aepc.scan(str(tmp_path / "t[1].csv")).collect(), CLEAN)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["00123", "45"], ["00123", "45"]),
        (["1" * 25, "2"], ["1" * 25, "2"]),
        (["2", "4", "more"] * 3, ["2", "4", "more"] * 3),
        (["+821012345678", "+4912345678"], ["+821012345678", "+4912345678"]),
        (["+5", "-7"], [5, -7]),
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
        (["31/01/2024", "1/2/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/2024 1:05 PM", "1/2/2024"], [datetime(2024, 1, 31, 13, 5), datetime(2024, 1, 2)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["2024/01/31", "2024.2.1"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["31 Jan 2024", '"March 5, 2024"'], [date(2024, 1, 31), date(2024, 3, 5)]),
        (["10:30:00"], [time(10, 30)]),
        (['"1,234.5"', '"2,000,000"', "7"], [1234.5, 2e6, 7]),
        (['"1.234,5"', "1\xa0234"], [1234.5, 1234]),
        (["1", "NaN", "2.5"], [1, None, 2.5]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (['5" nail', "bolt", '6" nail'], ['5" nail', "bolt", '6" nail']),
        (TICKETS, TICKETS),
        (['"$1,101.50"', "($3.25)", "-$2", "$ -", "3.25-"], [1101.5, -3.25, -2, 0, -3.25]),
        (["1.5", "(3.25)", "$(4.50)"], [1.5, -3.25, -4.5]),
        (['"1.234,50 €"', '"-7,5 €"'], [1234.5, -7.5]),
        (["R$ 5", "R$ 7"], [5, 7]),
        (["12.3%", "7 %", "0", "-0.5%"], [0.123, 0.07, 0, -0.005]),
        (['"1,10,100.50"', '"12,345.00"'], [110100.5, 12345]),
        (["12 kg", "0.5 kg", "NA"], [12, 0.5, None]),
        (["-3.5°C", "21.0°C"], [-3.5, 21]),
        ([f"{i} months" for i in range(40)], list(range(40))),
        (["1"] * 3000 + ["(2.5)"], [1.0] * 3000 + [-2.5]),
        (["8 GB", "1 TB"] * 3, ["8 GB", "1 TB"] * 3),
        (
            [f"{i}{c}" for i in range(20) for c in "AB"],
            [f"{i}{c}" for i in range(20) for c in "AB"],
        ),
        (["7590-VHVEG", "5575-GNVDE"], ["7590-VHVEG", "5575-GNVDE"]),
        (["1st", "2nd", "3rd"], ["1st", "2nd", "3rd"]),
        (["(1)", "(2)"], ["(1)", "(2)"]),
        (["10-20", "20-30"], ["10-20", "20-30"]),
        (["13/01/24", "1/2/29", "1/2/30"], [date(2024, 1, 13), date(2029, 2, 1), date(1930, 2, 1)]),
        (["1/13/24 10:30"], [datetime(2024, 1, 13, 10, 30)]),
        (["01-Mar-24", "31-Dec-68"], [date(2024, 3, 1), date(1968, 12, 31)]),
        (["13.01.24"], [date(2024, 1, 13)]),
        (["36:00:00", "-0:30:00"], [timedelta(hours=36), timedelta(minutes=-30)]),
        (["1"] * 3000 + ["2.5"], [1.0] * 3000 + [2.5]),
        (["1"] * 3000 + ['"2,5"', " 3 "], [1.0] * 3000 + [2.5, 3]),
        (["1"] * 3000 + ["007"], ["1"] * 3000 + ["007"]),
        (["0.5"] * 3000 + ["NA", "nan", " "], [0.5] * 3000 + [None] * 3),
        (["01/02/2024"] * 3000 + ["01/13/2024"], [date(2024, 1, 2)] * 3000 + [date(2024, 1, 13)]),
        ([""] * 3000 + ["2.5"], [None] * 3000 + [2.5]),
    ],
)
def test_column_types(read, cells, values):
    assert read(column(cells))["x"].to_list() == values


def test_any_text_is_a_column_name(read):
    assert read(",*,^a$,cell\n1,2,3,4\n").to_dicts() == [{"": 1, "*": 2, "^a$": 3, "cell": 4}]


def test_one_column_keeps_its_missing_values(read):
    assert read("x\n1\n\n3\n")["x"].to_list() == [1, None, 3]
    assert read("x\n1\n\n3\n".encode("utf-16"))["x"].to_list() == [1, None, 3]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Temp (°C),x\n{},1", "cp1252"),
        ("Ação,x\n{},1", "cp1252"),
        ("x,cidade\n{},São Paulo", "cp1252"),
        ("価格,都市\n{},東京都", "cp932"),
        ("价格,城市\n{},北京市", "gbk"),
        ("Цена,Город\n{},Москва", "cp1251"),
        ("가격,x\n{},1", "cp949"),
        ("x,item\n{},염화물", "cp949"),
    ],
)
def test_the_encoding_of_a_table_of_numbers(read, text, name):
    head, row = text.split("\n")
    content = "\n".join([head, *(row.format(i * 37 % 101 / 4) for i in range(500))])
    assert_frame_equal(read(content.encode(name)), read(content))


def test_a_wrong_encoding_is_an_error(read):
    with pytest.raises(aepc.TableFileError, match=r"not all utf-8 text.*--encoding"):
        read("a,b\n1,é\n".encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("t.csv", "x,tags\n0.5,a;b;c;d\n1.5,e;f;g;h\n", [(0.5, "a;b;c;d"), (1.5, "e;f;g;h")]),
        ("t.csv", "x^2,y\n1,2\n3,5\n", [(1, 2), (3, 5)]),
        ("t.csv", "a\\,b\n1,c:\\\n", [(1, "c:\\")]),
        ("t.csv", "price, EUR;n\n1,5;2\n2,5;3\n", [(1.5, 2), (2.5, 3)]),
        ("t.csv", "Made by Kim, 2024\nin Köln, DE\nx;n\n1,5;2\n2,5;3\n", [(1.5, 2), (2.5, 3)]),
        ("t.tsv", "a, b, c\tn\nd, e, f\t1\n", [("d, e, f", 1)]),
        ("t.tsv", "name\nKim, J\nLee, K\n", [("Kim, J",), ("Lee, K",)]),
        (
            "t.tsv",
            'n\tsaid\n1\t"Hi\n2\tso\n3\tbye"\n4\t"No" he said\n',
            [(1, '"Hi'), (2, "so"), (3, 'bye"'), (4, '"No" he said')],
        ),
        ("t.tsv", 'n\tsaid\n1\t"a\tb\nc"\n2\t"d ""e"""\n', [(1, "a\tb\nc"), (2, 'd "e"')]),
        ("t.csv", "k,x\r\r\na,1\r\r\nb,2\r\r\nc,\r\r\n", [("a", 1), ("b", 2), ("c", None)]),
        ("t.csv", "name,x\nKim,1\nLee,2\n\nNg,3\n", [("Kim", 1), ("Lee", 2), ("Ng", 3)]),
    ],
)
def test_how_rows_are_split(read, name, content, rows):
    assert read(content, name).rows() == rows


def test_a_quoted_field_may_span_blocks(read):
    long = "line,\n" * 1_000_000
    assert read(f'n,note\n1,"{long}x"\n2,5" nail\n')["note"].to_list() == [f"{long}x", '5" nail']


def test_limits(read, monkeypatch):
    monkeypatch.setattr(csv_fields, "LONGEST_ROW", 100_000)
    monkeypatch.setattr(formats, "LONGEST_ROW", 100_000)
    monkeypatch.setattr(header, "MOST_COLUMNS", 3)
    for long in ("z" * 5_000_000, '"' + "z\n" * 2_500_000):
        with pytest.raises(aepc.TableFileError, match="row 502 is over the limit of 100,000 char"):
            read(column([*range(500), long]))
    with pytest.raises(aepc.TableFileError, match="a line is over the limit"):
        read("{}\n" * 500 + "z" * 5_000_000, "t.ndjson")
    with pytest.raises(aepc.TableFileError, match="4 columns; the limit is 3"):
        read("a,b,c,d\n1,2,3,4\n")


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
        ("x;y\n1.234;5\n999;1\n", "row 2 of column 'x' is '1.234'.*--decimal"),
        ("Title\n\na,b\n1,2\n\n3,4\n5,oops\n".encode("utf-16"), "row 7 of column 'b' is 'oops'"),
        ("Title\n\na,b\n1,2\n\n3,4\n5\n6,7\n8,9\n", "row 7 has 1 field"),
        ("a,b\n1,2,3\n4,5,6\n", "row 2 has 3 fields"),
        ("a,b\nc,d,e\nf,g,h\n", "row 2 has 3 fields"),
        (",x\n0,oops\n1,2\n2,3\n3,4\n", "row 2 of column 'x' is 'oops'"),
        ('a,b\n1,x\n2,"open\n3,y\n4,"z"\n', "row 3 has a quote that is not closed"),
        ("x,y\nkg,m\n1,2\n3,4\n5,6\n", "row 2 of column 'x' is 'kg'.*--header-row"),
        (column(["unknown"] * 1500 + [*range(3000)]), "row 2 of column 'x' is 'unknown'"),
        (column(["12 kg", "5 kg", "3 lb"]), "row 4 of column 'x' is '3 lb'.*all in 'kg'"),
        (column(["$5", "$5", "€7", "$5"]), "row 4 of column 'x' is '€7'"),
        (column(["5%", "7%", "0.5"]), "row 4 of column 'x' is '0.5'"),
        (column([*range(30), "5 kg"]), "row 32 of column 'x' is '5 kg'"),
        (column(["$5", "$6", "free", "$9"]), "row 4 of column 'x' is 'free'"),
        ("a,b\n1,2,\n3,4,\n5,6\n7,8,\n", "row 4 has 2 fields"),
        ("a,b,c\n1,x,\n2,Kim, J,\n3,y,\n", "row 3 has 4 fields"),
        ('a,b\n1,x\n2,"cut sh', "row 3 has a quote that is not closed"),
        ("a,b,c\n1,2,3\n4,5,6\n\n7,8\n", "row 5 has 2 fields"),
        (column(["1.5", "2.5", "#DIV/0!"]), "row 4 of column 'x' is '#DIV/0!'"),
        ("firm,x\nShell,1\nBP,2\nTotal,3\n\n", "row 4 is a row of totals"),
        ("Title\n1,2\n3,4\n", "unclear whether row 1 is a title.*--header-row"),
        ("1,oops,3\n4,5,6\n7,8,9\n", "unclear whether row 1"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        (column(["1/2/24", "3/4/24"]), "'1/2/24'.*--date-order"),
        (column(["01/02/2024", "3/4/2024 10:30"]), "'01/02/2024'.*--date-order"),
        (",,,\n,,,\n", "is empty"),
        ("\n", "is empty"),
    ],
)
def test_a_bad_csv_is_refused_with_its_cause(read, content, message):
    with pytest.raises(aepc.TableFileError, match=rf"t\.csv.*{message}"):
        read(content)


def test_other_files_are_refused(read, tmp_path):
    with pytest.raises(aepc.TableFileError, match=r"t\.parquet cannot be read"):
        read("not parquet", "t.parquet")
    for name in ("t.xlsx", "t.arrow", "t.csv.gz"):
        with pytest.raises(aepc.TableFileError, match=f"{name} cannot be read"):
            read("a,b", name)
    with pytest.raises(aepc.TableFileError, match=r"t\.csv\.gz cannot be read"):
        read(gzip.compress(column(range(5000)).encode())[:-200], "t.csv.gz")
    with pytest.raises(aepc.ParameterError, match="--encoding"):
        read("a,b", encoding="zip")
    with pytest.raises(aepc.TableFileError, match=r"t\.doc is not a kind of file"):
        read("a,b", "t.doc")
    with pytest.raises(aepc.TableFileError, match=r"gone\.csv does not exist"):
        aepc.scan(tmp_path / "gone.csv")


def test_several_files_match_by_name(tmp_path):
    contents = {"1": "a,b\n1,\n", "2": "b;a\n7;2.5\n", "text": "a,b\nx,1\n", "short": "a\n1\n"}
    contents["code"] = "a,b\n007,1\n"
    paths = {name: tmp_path / f"{name}.csv" for name in contents}
    for name, content in contents.items():
        paths[name].write_text(content)
    assert aepc.scan([paths["1"], paths["2"]]).collect().rows() == [(1, None), (2.5, 7)]
    assert aepc.scan([paths["1"], paths["code"]]).collect()["a"].to_list() == ["1", "007"]
    with pytest.raises(aepc.TableFileError, match="named twice"):
        aepc.scan([paths["1"], tmp_path / "[12].csv"])
    with pytest.raises(aepc.ColumnError, match=r"'a' is Int64 in .*1\.csv but String in .*text"):
        aepc.scan([paths["1"], paths["text"]])
    with pytest.raises(aepc.ColumnError, match=r"'b' is not in .*short\.csv"):
        aepc.scan([paths["1"], paths["short"]])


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
    monkeypatch.setattr(arrow_reader, "_MOST_ROWS_DECODED_WHOLE", 50)
    monkeypatch.setattr(arrow_reader, "_BATCH_ROWS", 7)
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


def test_ndjson(read):
    rows = [f'{{"n": {i}}}' for i in range(500)] + ["", '{"n": 0.5, "late": {"a": ["염"]}}']
    content = "\r\n".join(rows).encode()
    for name, saved in [
        ("t[1].ndjson", content),
        ("t.jsonl.gz", gzip.compress(content)),
        ("part-0.json", b"\xef\xbb\xbf" + content),
    ]:
        found = read(saved, name)
        assert (found.height, found.row(0), found.row(-1)) == (501, (0, None), (0.5, {"a": ["염"]}))
    with pytest.raises(aepc.TableFileError, match="one JSON object on each line"):
        read('[{"n": 1}]', "t.json")


def test_public_files(tables):
    wine = aepc.scan(tables / "raw" / "winequality-white.csv").collect()
    assert wine.shape == (4898, 12)
    assert wine.schema["quality"] == pl.Int64
    charges = aepc.scan(tables / "raw" / "Telco-Customer-Churn.csv").collect()["TotalCharges"]
    assert (charges.dtype, charges.null_count()) == (pl.Float64, 11)
    cars = aepc.scan(tables / "raw" / "auto_imports.csv").collect()
    assert cars.row(0)[:3] == (3, None, "alfa-romero")
    assert cars.height == len((tables / "raw" / "auto_imports.csv").read_text().split())
