"""A command replaces only what it could have written, and says so before it does the work."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from typer.testing import CliRunner

from polars_aepc.cli.app import app

ROWS = pl.DataFrame({"x": [*map(float, range(100)), 1000], "word": "a"})


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    for name in ("in.csv", "data/a.csv", "data/b.csv"):
        ROWS.write_csv(name)
    ROWS.aepc.fit().save("m.json")
    Path("ragged.csv").write_text("x,y\n1,2\n3\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit ragged.csv -o in.csv", "in.csv: it holds a table"),
        ("fit ragged.csv -o notes.json", "notes.json: it holds something else"),
        ("report ragged.csv -o in.csv", "in.csv: it holds a table"),
        ("report ragged.csv -o m.json", "m.json: it holds an AEPC model"),
        ("report ragged.csv -o page.html", "page.html: it holds something else"),
        ("apply ragged.csv --model m.json -o book.xlsx", "a workbook of several sheets"),
        ("apply ragged.csv --model m.json -o model.csv", "model.csv: it holds an AEPC model"),
        ("fit -o data/a.csv data/b.csv", r"all of data/\*.csv"),
        ("apply --model m.json -o data/a.csv data/b.csv", r"all of data/\*.csv"),
        ("apply data/a.csv --model m.json -o other/", "a.csv: it exists, and this command did not"),
        ("apply data --model m.json -o other", "a.csv: it exists, and this command did not"),
        (f"fit ragged.csv -o {'z' * 300}", "too long"),
    ],
)
def test_what_is_not_ours_is_refused_before_the_input_is_read(command, message):
    Path("notes.json").write_text('{"format": "mine"}')
    Path("page.html").write_text("<!doctype html><p>Mine")
    Path("model.csv").write_bytes(Path("m.json").read_bytes())
    Path("other").mkdir()
    Path("other/a.csv").write_text("mine\n1\n")
    workbook = openpyxl.Workbook()
    workbook.create_sheet()
    workbook.save("book.xlsx")
    before, result = everything(), run(command)
    assert result.exit_code == 2
    assert re.fullmatch(f"Error: .*{message}.*\n", result.stderr)
    assert everything() == before


@pytest.mark.parametrize(
    "command",
    [
        "fit in.csv -o out",
        "report in.csv -o out",
        "apply in.csv --model m.json -o out.xlsx",
        "apply --model m.json -o out.csv in.csv",
    ],
)
def test_a_command_replaces_its_own_output(command):
    Path("out").touch()
    assert [run(command).exit_code for _ in range(2)] == [0, 0]


def start(command, setup=""):
    program = f"from polars_aepc.cli.app import app\n{setup}\napp(prog_name='aepc')"
    arguments = [sys.executable, "-c", program, *command.split()]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="Not even root can write into Linux's /proc")
@pytest.mark.parametrize("command", ["fit", "report", "apply --model m.json"])
def test_a_read_only_folder_is_found_before_the_input_is_read(command):
    result = run(f"{command} ragged.csv -o /proc/out.csv")
    assert (result.exit_code, result.stderr[:33]) == (2, "Error: Cannot write /proc/out.csv")


@pytest.mark.parametrize(("mode", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o444, 0o644)])
def test_an_output_is_no_more_readable_than_its_inputs(mode, expected):
    umask = os.umask(0o022)
    Path("in.csv").chmod(mode)
    Path("old.csv").touch(0o644)
    for output in ("new.csv", "old.csv", "mirror/"):
        run(f"apply in.csv --model m.json -o {output}")
    run("fit in.csv -o new.json")
    run("report in.csv -o new.html")
    assert os.umask(umask) == 0o022
    names = ("new.csv", "old.csv", "mirror/in.csv", "new.json", "new.html")
    assert {Path(name).stat().st_mode & 0o777 for name in names} == {expected}


# The write waits, with its draft on disk, for as long as the file `wait` exists.
PAUSED = """
import os, time
def wait(_):
    while os.path.exists("wait"):
        time.sleep(0.02)
os.fsync = wait
"""


def paused(command):
    Path("wait").touch()
    process = start(command, PAUSED)
    while not any(path.stat().st_size for path in Path().rglob(".partial-*/*.csv")):
        assert process.poll() is None
        time.sleep(0.02)
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_nothing_behind(number):
    before = everything() | {Path("wait"): b""}
    process = paused("apply in.csv --model m.json -o out.csv")
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, everything()) == (128 + number, before)


def test_two_runs_share_a_folder():
    first = paused("apply data/a.csv --model m.json -o out/")
    assert run("apply data/b.csv --model m.json -o out/").exit_code == 0
    Path("wait").unlink()
    assert (first.communicate()[1], first.returncode) == ("", 0)
    assert sorted(path.name for path in Path("out").iterdir()) == [".aepc-done", "a.csv", "b.csv"]


def test_the_next_run_removes_what_a_killed_one_left():
    first = paused("apply data --model m.json -o out")
    first.kill()
    first.communicate()
    assert run("apply data --model m.json -o out").exit_code == 0
    assert sorted(path.name for path in Path("out").iterdir()) == [".aepc-done", "a.csv", "b.csv"]


def test_a_delta_table_is_mirrored_as_one_file():
    def files_written():
        return json.loads(run("apply delta --model m.json -o out --json").stdout)["files"]

    for rows in (ROWS, ROWS[:5]):
        rows.write_delta("delta", mode="overwrite")
        assert [files_written(), files_written()] == [1, 0]
        assert pl.read_parquet("out").height == rows.height


def test_files_that_all_have_the_number_0(monkeypatch):
    stat = Path.stat

    def numbered_0(path, **options):
        status = stat(path, **options)
        fields = {"st_mtime_ns": status.st_mtime_ns}
        return os.stat_result((status[0], 0, *status[2:]), fields)

    monkeypatch.setattr(Path, "stat", numbered_0)
    assert run("apply in.csv --model m.json -o out.csv").exit_code == 0
    assert "also an input" in run("apply in.csv --model m.json -o data/../in.csv").stderr
