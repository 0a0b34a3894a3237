import re
import zipfile
from datetime import UTC, date, datetime, time

import fastexcel
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import polars_aepc as aepc
from polars_aepc.files.find import find_files
from polars_aepc.files.options import Reading
from polars_aepc.files.read import read_files
from polars_aepc.files.write import write_table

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


def copy(source, output):
    table = read_files(find_files(source), Reading())
    write_table(table, table.rows, output)
    return fastexcel.read_excel(output).load_sheet(0).to_polars()


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"data": [[], ["Report"], [], *([None, *row] for row in ROWS)]},
        {"data": [*ROWS[:2], [], *ROWS[2:]]},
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


def test_a_copy_keeps_each_cell(book, tmp_path):
    copy(book(data=ROWS), tmp_path / "out.xlsx")
    assert_frame_equal(aepc.scan(tmp_path / "out.xlsx").collect(), CLEAN, check_exact=True)
    source = book(data=[["digits", "n", "gap"], ["12", 12, "?"], ["13", 13, 1]])
    assert copy(source, tmp_path / "out.xlsx").rows() == [("12", 12, "?"), ("13", 13, "1")]


def test_text_stays_text(tmp_path):
    text = ["=1+1", "{=A1}", "+1+1", "@SUM(A1)", "http://example.com", "<r><t>&</t></r>", "_x0041_"]
    pl.DataFrame({"=2+2": text}).write_parquet(tmp_path / "in.parquet")
    assert copy(tmp_path / "in.parquet", tmp_path / "out.xlsx")["=2+2"].to_list() == text
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert not re.search(b"<f[ >]", sheet)
    assert b"hyperlink" not in sheet


def test_what_a_cell_cannot_hold_is_written_as_text(tmp_path):
    values = {"key": 2**62 + 1, "x": float("inf"), "old": date(1850, 1, 2)}
    values["utc"] = datetime(2024, 1, 2, tzinfo=UTC)
    pl.DataFrame([values]).write_parquet(tmp_path / "in.parquet")
    written = copy(tmp_path / "in.parquet", tmp_path / "out.xlsx")
    assert written.row(0) == tuple(map(str, values.values()))
