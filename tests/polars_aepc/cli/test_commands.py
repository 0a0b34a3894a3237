import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import polars_aepc as aepc
from polars_aepc.cli.app import app

B = pl.DataFrame({"x": [*map(float, range(100)), 1000], "y": [0] * 100 + [1]})
TABLE = B.with_columns(
    zip=pl.format("0{}", pl.int_range(101) * 7),
    order_id=pl.int_range(101) * 1000,
    day=pl.lit("01/02/2024"),
    shop=pl.Series(["7", "a"] * 50 + ["7"]),
)


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def result_of(command):
    result = run(f"{command} --json")
    assert (result.exit_code, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("in.csv", separator=";", decimal_comma=True)
    B.aepc.fit("y").save("m.json")
    return tmp_path


@pytest.fixture
def parts():
    """A folder of Hive partitions, and a model for each of them."""
    rows = pl.concat(B.select(pl.col("x") * n, "y", shop=pl.lit(f"0{n}")) for n in (1, 2, 3))
    rows.lazy().sink_parquet(pl.PartitionBy("parts", key="shop", include_key=False), mkdir=True)
    result_of("fit parts --target y --by shop -o by.json")
    return rows


def test_fit_gives_the_parameters_and_says_what_it_left_out():
    printed = run("fit in.csv --target y -o new.json").stdout
    assert aepc.load("new.json").summary().equals(B.aepc.fit("y").summary())
    assert re.search(r"x +0.5 +225 +0.348 +0.708 +1.98%", printed)
    assert "Left out 'zip', 'day', 'shop': text" in printed
    assert "Left out 'order_id': named like a key" in printed


def test_choosing_columns():
    result = result_of("fit in.csv --columns x,zip --columns order_id --exclude x -o new.json")
    assert [column["column"] for column in result["columns"]] == ["zip", "order_id"]
    assert (result["left_out"]["x"], result["left_out"]["y"]) == ("excluded", "not among --columns")


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("--rule quantile_clip --sides upper", aepc.Settings.quantile_clip(sides="upper")),
        ("--rule least_squares", aepc.Settings(alpha_rule="least_squares")),
        ("--alpha-max 0.5 --iqr-multiplier 1", aepc.Settings(alpha_max=0.5, iqr_multiplier=1)),
    ],
)
def test_settings(options, settings):
    result_of(f"fit in.csv --target y {options} -o new.json")
    assert aepc.load("new.json").settings == settings


def test_apply_changes_the_model_s_columns_and_nothing_else():
    assert result_of("apply in.csv --model m.json -o out.csv")["rows"] == 101
    before, after = (Path(name).read_text().splitlines() for name in ("in.csv", "out.csv"))
    assert [line.partition(";")[2] for line in after] == [line.partition(";")[2] for line in before]
    assert after[-1].startswith("773,33168")
    result_of("apply out.csv --model m.json --inverse -o back.parquet")
    assert_frame_equal(pl.read_parquet("back.parquet"), TABLE)


def test_a_short_file_is_read_with_the_model_s_types():
    result_of("fit in.csv --by shop -o by.json")
    Path("one.csv").write_text("shop,x\n7,0900\n")
    result_of("apply one.csv --model by.json -o out.csv")
    expected = pl.DataFrame({"shop": "7", "x": 900}).aepc.transform(aepc.load("by.json"))
    assert Path("out.csv").read_text() == expected.write_csv()


def test_a_folder_is_mirrored(parts):
    result_of("apply parts --model by.json -o out")
    inputs, outputs = (
        [p.relative_to(f) for p in sorted(Path(f).rglob("*.parquet"))] for f in ("parts", "out")
    )
    assert inputs == outputs
    assert pl.read_parquet(Path("out", outputs[0]), hive_partitioning=False).columns == ["x", "y"]
    expected = parts.aepc.transform(parts.aepc.fit("y", by="shop"))
    assert_frame_equal(pl.read_parquet("out", hive_schema={"shop": pl.String}), expected)
    result_of("apply parts --model by.json -o one.parquet")
    assert_frame_equal(pl.read_parquet("one.parquet"), expected)


def test_a_rerun_does_only_what_is_missing(parts):
    def files_written(options="--model by.json"):
        return result_of(f"apply parts {options} -o out")["files"]

    assert [files_written(), files_written()] == [3, 0]
    first, second, third = sorted(Path("out").rglob("*.parquet"))
    untouched = third.stat().st_mtime_ns
    first.unlink()
    (first.parent / ".partial-killed").mkdir()
    B[:5].write_parquet(Path("parts", *second.parts[1:]))
    assert files_written() == 2
    assert (pl.read_parquet(second).height, third.stat().st_mtime_ns) == (5, untouched)
    assert list(first.parent.iterdir()) == [first]
    other_jobs = ["--model by.json --inverse", "--model m.json", "--model by.json"]
    assert list(map(files_written, other_jobs)) == [3, 3, 3]


def test_an_output_whose_input_is_gone_is_not_left_to_be_read(parts):
    result_of("apply parts --model by.json -o out")
    next(Path("parts").rglob("*.parquet")).unlink()
    assert "has no input" in run("apply parts --model by.json -o out").stderr


@pytest.mark.parametrize("late", [" 7.5 ", "N/A", "", '"1,234.5"', "oops"])
def test_fit_heeds_a_cell_far_down_that_is_unlike_the_first_rows(late):
    Path("late.csv").write_text(
        "x,y\n" + "".join(f"{i / 8},1\n" for i in range(3000)) + f"{late},1\n"
    )
    result = run("fit late.csv -o late.json")
    if late == "oops":
        assert "row 3002 of column 'x' is 'oops'" in result.stderr
    else:
        assert aepc.load("late.json") == aepc.scan("late.csv").aepc.fit()


def test_check_finds_drift():
    assert result_of("check in.csv --model m.json --strict")["drifted"] == []
    B.select(pl.col("x") * 5).write_csv("new.csv")
    [column] = result_of("check new.csv --model m.json")["columns"]
    assert (column["upper_share"], column["drifted"]) == (55 / 101, ["upper", "body"])
    result = run("check new.csv --model m.json --strict")
    assert result.exit_code == 1
    assert "* 54.46% (0.99%)" in result.stdout
    B.select(x=pl.col("x") * 0 + 50).write_csv("stuck.csv")
    assert run("check stuck.csv --model m.json --strict").exit_code == 1
    B[-1].write_csv("one.csv")
    assert result_of("check one.csv --model m.json")["drifted"] == []


def test_what_the_reading_did_is_said():
    rows = "".join(f"{x},Köln\n" for x in B["x"])
    Path("de.csv").write_bytes(f"x,Größe\n{rows}\nQuelle: wir\n".encode("cp1252"))
    for command in ("fit de.csv -o new.json", "apply de.csv --model m.json -o out.csv"):
        encoding, notes = result_of(command)["notices"]
        assert "de.csv as cp1252" in encoding
        assert "Dropped 1 row of notes" in notes
        assert encoding in run(command).stdout


@pytest.mark.parametrize("name", ["keys.csv", "keys.parquet"])
def test_a_table_with_no_measurement(name):
    rows = pl.DataFrame({"id": range(50), "name": "Kim"})
    rows.write_csv("keys.csv")
    rows.write_parquet("keys.parquet")
    assert "No column is a measurement" in run(f"fit {name} -o new.json").stdout
    assert result_of(f"report {name} -o new.html")["columns"] == []
    result_of(f"apply {name} --model new.json -o out.csv")
    assert Path("out.csv").read_text() == rows.write_csv()


def test_a_filtered_pandas_index_in_a_csv_is_no_measurement():
    B.select((pl.int_range(101) ** 2).alias(""), "x").write_csv("pandas.csv", quote_style="never")
    assert result_of("fit pandas.csv -o new.json")["left_out"] == {
        "": "the index of a pandas frame"
    }


def test_more_rows_than_polars_counts_are_refused_at_once():
    pl.select(x=pl.repeat(0.5, 2**24)).write_parquet("part", row_group_size=2**22)
    Path("long").mkdir()
    for i in range(256):
        Path(f"long/{i}.parquet").write_bytes(Path("part").read_bytes())
    assert re.search(r"4,294,967,296 rows.*polars\[rt64\]", run("report long -o new.html").stderr)


def test_a_name_cannot_steer_the_terminal():
    B.rename({"x": "\x1b[2J[bold]"}).write_parquet("odd.parquet")
    assert r"\x1b[2J[bold]" in run("fit odd.parquet -o new.json").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit in.csv", "Missing option '--output'"),
        ("fit in.csv --tagret y -o new", "--tagret.*--target"),
        ("fit in.csv --target Y -o new", "'Y' is not in in.csv.*Did you mean 'y'"),
        ("fit in.csv --by shpo -o new", "Did you mean 'shop'"),
        ("fit in.csv --columns shop -o new", "in.csv: row 3 of column 'shop' is 'a'"),
        ("fit word.csv -o new", "word.csv: row 4 of column 'x' is 'big'.*--text"),
        ("fit in.csv --text zpi -o new", "'zpi' is not in in.csv"),
        ("fit damaged.parquet -o new", "damaged.parquet cannot be read"),
        ("apply damaged.parquet --model m.json -o new.csv", "damaged.parquet cannot be read"),
        ("fit in.csv --alpha-min 2 -o new", "alpha_min=2"),
        ("fit in.csv --rule quantile_clip --alpha-min 0.5 -o new", "--alpha-min has no effect"),
        ("fit in.csv --separator ab -o new", "--separator"),
        ("fit in.csv -o in.csv", "also an input"),
        ("fit parts -o parts/m.json", "lies inside the input parts"),
        ("report *.csv -o word.csv", "also an input"),
        ("apply in.csv --model gone.json -o new.csv", "gone.json"),
        ("apply in.csv --model in.csv -o new.csv", "in.csv"),
        ("apply in.csv --model deep.json -o new.csv", "deep.json is cut short, or is not JSON"),
        ("apply in.csv --model m.json -o new", "must end in"),
        ("apply in.csv --model m.json -o .", "also an input"),
        ("apply parts --model m.json -o parts", "also an input"),
        ("apply parts --model m.json -o parts/shop=01/out", "lies inside the input"),
        ("apply word.csv --model m.json -o in.csv", "row 4 of column 'x' is 'big'"),
        ("check word.csv --text x --model by.json", "'shop' is not in word.csv"),
    ],
)
def test_a_mistake_is_one_line_and_touches_no_file(folder, parts, command, message):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    Path("word.csv").write_text("x,y\n1,2\n3,4\nbig,5\n")
    Path("deep.json").write_text("[" * 100_000)
    B.write_parquet("damaged.parquet")
    with Path("damaged.parquet").open("r+b") as file:
        file.write(b"PAR1" + b"\xff" * 100)
    before, result = everything(), run(command)
    assert result.exit_code == 2
    assert re.fullmatch(f"Error: .*{message}.*\n", result.stderr)
    assert everything() == before


@pytest.mark.parametrize("command", ["", "fit", "apply", "check", "report"])
def test_help_has_an_example(command):
    assert re.search(rf"Examples?:\s+aepc {command}", run(f"{command} --help").stdout)


def in_a_process(setup, command, **options):
    program = f"{setup}\nfrom polars_aepc.cli.app import app\napp(prog_name='aepc')"
    arguments = [sys.executable, "-c", program, *command.split()]
    return subprocess.run(arguments, capture_output=True, text=True, **options)


def test_it_loads_nothing_heavy():
    setup = "import sys\nsys.modules.update(dict.fromkeys(['jax', 'sklearn', 'plotly', 'dask']))"
    assert re.fullmatch(r"aepc \d+\.\d+\.\d+\n", in_a_process(setup, "--version").stdout)
    result = in_a_process(setup, "fit in.csv -o new.json", env=os.environ | {"LC_ALL": "C"})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_full_disk_loses_nothing(folder, name):
    pytest.importorskip("resource")
    Path(name).write_text("earlier")
    before = set(folder.iterdir())
    # The limit would leave any bytecode file that is written cut short.
    setup = "import resource as r, sys\nsys.dont_write_bytecode = True\n"
    setup += "r.setrlimit(r.RLIMIT_FSIZE, (500, 500))"
    result = in_a_process(setup, f"apply in.csv --model m.json -o {name}")
    assert result.returncode == 2
    assert re.fullmatch(f"Error: Cannot write {name}.*too large.*\n", result.stderr)
    assert (Path(name).read_text(), set(folder.iterdir())) == ("earlier", before)


def test_a_mirror_refuses_to_soften_a_column_that_is_only_in_the_folder_names():
    rows = B.tail(3).with_columns(pl.col("x").cast(pl.Int64))
    rows.lazy().sink_parquet(pl.PartitionBy("by_x", key="x", include_key=False), mkdir=True)
    result = run("apply by_x --model m.json -o out/")
    assert result.exit_code == 2
    assert "'x'" in result.stderr
    assert not list(Path("out").rglob("*.parquet"))
