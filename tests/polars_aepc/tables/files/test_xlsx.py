import re
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import polars_aepc as aepc

SHEET = "xl/worksheets/sheet1.xml"
CLEAN = pl.DataFrame(
    {
        "n": [1, None, 3],
        "x": [1.234, 1.23456789012345e-12, 1e22],
        "code": ["00123", "7", None],
        "day": [date(2024, 1, 2), date(1999, 12, 31), None],
        "at": [datetime(2024, 1, 2, 10, 30), datetime(2024, 1, 3), None],
        "clock": [time(10, 30), None, time(1, 2, 3)],
        "flag": [True, False, None],
        "염": ["=1+1", "NA", "#1"],
    }
)
ROWS = [CLEAN.columns, *CLEAN.rows()]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        options = {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd hh:mm"}
        with xlsxwriter.Workbook(tmp_path / "t.xlsx", options) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for i, row in enumerate(rows):
                    sheet.write_row(i, 0, row)
                    if "#DIV/0!" in row:
                        sheet.write_formula(i, row.index("#DIV/0!"), "=1/0", None, "#DIV/0!")
        return tmp_path / "t.xlsx"

    return book


def cells_of(path):
    return list(openpyxl.load_workbook(path, data_only=True).active.values)


def rewritten(path, entry, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (entries | {entry: change(entries[entry])}).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"data": [[], ["Report"], [], *([None, *row] for row in ROWS)]},
        {"data": [*ROWS[:2], [], *ROWS[2:]]},
        {"data": [*ROWS, [], ["Source: our own count"], [None, "Page 1"]]},
        {"empty": [], "data": ROWS, "notes": [["Made by Kim"]]},
    ],
)
def test_a_workbook_as_people_save_it(book, sheets):
    assert_frame_equal(aepc.scan(book(**sheets)).collect(), CLEAN, check_exact=True)


def test_numbers_typed_as_text_do_not_change_the_stored_ones(book):
    path = book(data=[["a", "b", "c"], [1.234, "1,5", "2.619"], [2, "NA", 43]])
    assert aepc.scan(path).collect().rows() == [(1.234, 1.5, 2619), (2, None, 43)]


def test_an_error_cell_is_no_missing_value(book):
    with pytest.raises(aepc.TableFileError, match="row 5 of column 'x' is '#DIV/0!'"):
        aepc.scan(book(data=[[], ["k", "x"], ["a", 1], ["b", 2], ["c", "#DIV/0!"]]))


def test_choosing_a_sheet(book):
    path = book(notes=[["Made by Kim"]], data=ROWS)
    with pytest.raises(aepc.TableFileError, match=r"'notes', 'data'.*--sheet"):
        aepc.scan(path)
    with pytest.raises(aepc.TableFileError, match="no sheet 'Data'"):
        aepc.scan(path, sheet="Data")
    assert_frame_equal(aepc.scan(path, sheet="data").collect(), CLEAN)


def test_a_copy_keeps_each_cell(copy, book, tmp_path):
    copy(book(data=ROWS), tmp_path / "out.xlsx")
    assert_frame_equal(aepc.scan(tmp_path / "out.xlsx").collect(), CLEAN, check_exact=True)
    rows = [("digits", "n", "mixed"), ("12", 12, "?"), ("13", 13, 1), ("14", 15, "#DIV/0!")]
    assert cells_of(copy(book(data=rows), tmp_path / "out.xlsx")) == rows
    assert pl.read_parquet(copy(book(data=rows), tmp_path / "out.parquet")).row(1) == (
        "13",
        13,
        "1",
    )


@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
def test_times_are_unchanged(copy, tmp_path, epoch):
    workbook = openpyxl.Workbook()
    workbook.epoch = epoch
    rows = [
        ("long", "short", "clock", "day"),
        (timedelta(hours=36), timedelta(hours=2), time(10, 30), datetime(1900, 1, 1)),
        (timedelta(hours=-6), timedelta(0), time(0, 0, 1), datetime(9999, 12, 31, 23, 59, 59)),
    ]
    for row in rows:
        workbook.active.append(row)
    workbook.save(source := tmp_path / "in.xlsx")
    assert cells_of(copy(source, tmp_path / "out.xlsx")) == rows
    assert pl.read_parquet(copy(source, tmp_path / "out.parquet")).rows() == rows[1:]
    assert "\n36:00:00,2:00:00,10:30:00,1900-01-01" in copy(source, tmp_path / "o.csv").read_text()


def test_the_first_and_last_dates(tmp_path):
    workbook, days = openpyxl.Workbook(), [datetime(1850, 1, 2), datetime.max]
    for day in ["day", *days]:
        workbook.active.append([day])
    workbook.save(tmp_path / "in.xlsx")
    assert aepc.scan(tmp_path / "in.xlsx").collect()["day"].to_list() == days


def test_a_merged_name_is_in_every_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("A1:B1", "Title")
        sheet.write_row("A2", ["group", "x"])
        sheet.merge_range("A3:A5", "north")
        sheet.merge_range("A6:A7", "south")
        sheet.write_column("B3", [4, 9, 2, 7, 5, 1])
    groups = aepc.scan(tmp_path / "t.xlsx").collect()["group"].to_list()
    assert groups == ["north"] * 3 + ["south"] * 2 + [None]


def test_a_formula_needs_a_saved_value(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in [("x", "y"), (1, 2), (3, "=A3*2")]:
        workbook.active.append(row)
    workbook.save(path)
    with pytest.raises(aepc.TableFileError, match=r"cell B3 .* no saved value"):
        aepc.scan(path)
    for saved in (None, 6):
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_column("A1", ["x", 1])
            sheet.write_formula("A3", "=2*3", None, *[saved] * bool(saved))
        if not saved:
            with pytest.raises(aepc.TableFileError, match=r"cell A3 .* no saved value"):
                aepc.scan(path)
    assert aepc.scan(path).collect()["x"].to_list() == [1, 6]


@pytest.mark.parametrize("place", ["A20001", "Z20001", "XFD20001", "XFD1048576"])
def test_a_stray_cell_is_dropped_or_named(tmp_path, place):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for i, row in enumerate([("x", "y"), *((i * 7 % 31, i % 5) for i in range(100))]):
            sheet.write_row(i, 0, row)
        sheet.write(place, "stray")
    if place.startswith("XFD"):
        with pytest.raises(aepc.TableFileError, match=f"as far as {place}"):
            aepc.scan(tmp_path / "t.xlsx")
    else:
        assert aepc.scan(tmp_path / "t.xlsx").collect().shape == (100, 2)


def test_cells_need_not_say_where_they_are(book):
    def without_places(xml):
        xml = re.sub(rb' r="[A-Z]*\d+"', b"", xml).replace(b"xmlns=", b"xmlns:x=")
        return re.sub(rb"<(/?)(\w)", rb"<\1x:\2", xml)

    path = rewritten(book(data=[["a", "b"], [1, "x"], [5, "y"]]), SHEET, without_places)
    assert aepc.scan(path).collect().rows() == [(1, "x"), (5, "y")]


def test_a_small_workbook_may_not_expand_hugely(book):
    path = rewritten(book(data=ROWS), SHEET, lambda xml: xml + b" " * 65_000_000)
    with pytest.raises(aepc.TableFileError, match=r"unzips to 65,.* the limit"):
        aepc.scan(path)
    with pytest.raises(aepc.TableFileError, match=r"bytes of text; the limit"):
        aepc.scan(book(data=[["z" * 32_000]] * 3000))


def test_an_empty_workbook(book, read):
    with pytest.raises(aepc.TableFileError, match=r"t\.xlsx is empty"):
        aepc.scan(book(data=[]))
    with pytest.raises(aepc.TableFileError, match=r"t\.xlsx is empty"):
        read(b"", "t.xlsx")


def test_text_stays_text(copy, tmp_path):
    text = ["=1+1", "{=A1}", "+1+1", "@SUM(A1)", "http://example.com", "<r><t>&</t></r>", "_x0041_"]
    pl.DataFrame({"=2+2": text}).write_parquet(tmp_path / "in.parquet")
    written = copy(tmp_path / "in.parquet", tmp_path / "out.xlsx")
    assert aepc.scan(written).collect()["=2+2"].to_list() == text
    sheet = zipfile.ZipFile(written).read(SHEET)
    assert not re.search(b"<f[ >]", sheet)
    assert b"hyperlink" not in sheet
    assert copy(written, tmp_path / "out.csv").read_text().startswith("'=2+2\n'=1+1\n")


def test_what_a_cell_cannot_hold_is_written_as_text(copy, tmp_path):
    values = {"key": 2**62 + 1, "x": float("inf"), "old": date(1850, 1, 2), "last": datetime.max}
    values["utc"] = datetime(2024, 1, 2, tzinfo=UTC)
    pl.DataFrame([values]).write_parquet(tmp_path / "in.parquet")
    written = copy(tmp_path / "in.parquet", tmp_path / "out.xlsx")
    assert cells_of(written)[1] == tuple(map(str, values.values()))
