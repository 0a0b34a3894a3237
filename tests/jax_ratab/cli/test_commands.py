import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import jax_ratab
import polars_aepc as aepc
from jax_ratab.cli.app import app
from jax_ratab.cli.task import infer_task
from jax_ratab.estimators.effort import EFFORTS


def ratab(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module", autouse=True)
def _small_networks():
    """These tests are of the commands, which need no more."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(EFFORTS, "medium", EFFORTS["medium"]._replace(width=16, pretrain_steps=20))
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A CSV with semicolons and decimal commas, and a model fitted on it."""
    folder = tmp_path_factory.mktemp("commands")
    rng = np.random.default_rng(0)
    size, plan = rng.normal(size=70).round(2), rng.choice(["007", "7", "[b]"], 70)
    churn = np.where(size + 2 * (plan == "007") > 0.5, "yes", "no")
    rows = {"user_id": [f"{i:05}" for i in range(70)], "size": size, "plan": plan, "churn": churn}
    pl.DataFrame(rows).write_csv(folder / "in.csv", separator=";", decimal_comma=True)
    result = ratab(
        "fit", folder / "in.csv", "--target", "churn", "--members", 1, "-o", folder / "m"
    )
    (folder / "fit.txt").write_text(result.stdout)
    assert (result.exit_code, result.stderr) == (0, "")
    return folder


def test_fit_says_what_it_did(folder):
    printed = (folder / "fit.txt").read_text()
    assert "Task: classification ('churn' has two values: 'no', 'yes')" in printed
    assert "Left out 'user_id': named like a key" in printed
    assert f"Validation accuracy: {jax_ratab.load(folder / 'm').validation_.score:.4g}" in printed


def test_predict_adds_columns_and_changes_nothing_else(folder):
    ratab("predict", folder / "in.csv", "--model", folder / "m", "-o", folder / "out.csv")
    before, after = ((folder / name).read_text().splitlines() for name in ("in.csv", "out.csv"))
    assert after[0] == before[0] + ";prediction;probability_no;probability_yes"
    assert [line.rsplit(";", 3)[0] for line in after] == before
    out = pl.read_csv(folder / "out.csv", separator=";", decimal_comma=True)
    assert (out["prediction"] == out["churn"]).mean() > 0.85
    assert ((out["probability_yes"] > 0.5) == (out["prediction"] == "yes")).all()


@pytest.mark.parametrize("plans", [["7"], ["007"], []])
def test_a_short_file_is_read_with_the_saved_types(folder, tmp_path, plans):
    (tmp_path / "in.csv").write_text("plan,size\n" + "".join(f"{plan},0\n" for plan in plans))
    ratab("predict", tmp_path / "in.csv", "--model", folder / "m", "-o", tmp_path / "out.parquet")
    rows = pl.DataFrame({"plan": plans, "size": [0.0] * len(plans)})
    expected = jax_ratab.load(folder / "m").predict_proba(rows)[:, 1]
    np.testing.assert_array_equal(
        pl.read_parquet(tmp_path / "out.parquet")["probability_yes"], expected
    )


def test_regression_by_option_with_validation_and_unlabelled_files(folder, tmp_path):
    rows = pl.read_csv(folder / "in.csv", separator=";", decimal_comma=True)
    rows = rows.with_columns((pl.col("churn") == "yes").cast(pl.Int8))
    rows[:60].write_parquet(tmp_path / "in.parquet")
    rows[60:].write_csv(tmp_path / "val.csv")
    rows.select("size", "plan")[:2].write_csv(tmp_path / "more.csv")
    result = ratab(
        *("fit", tmp_path / "in.parquet", "--target", "churn", "--task", "regression"),
        *("--val", tmp_path / "val.csv", "--unlabeled", tmp_path / "more.csv"),
        *("--members", 1, "-o", tmp_path / "m"),
    )
    assert "Task: regression (set by --task)" in result.stdout
    ratab("predict", tmp_path / "val.csv", "--model", tmp_path / "m", "-o", tmp_path / "out.csv")
    out = pl.read_csv(tmp_path / "out.csv")
    error = (out["prediction"] - out["churn"]).pow(2).mean() ** 0.5
    assert f"Validation RMSE: {error:.4g} on 10 held-out rows" in result.stdout


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([3, 4, 5, 9], "regression"),
        ([0.5, 1.5, 2.5], "regression"),
        ([1.0, 2.0, None, np.nan], "classification"),
        ([True, False], "classification"),
        (["a", "b", "c"], "classification"),
    ],
)
def test_the_inferred_task(values, task):
    assert infer_task(pl.LazyFrame({"y": values}), "y", "the table")[0] == task


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit gone.csv --target churn -o new", "gone.csv does not exist"),
        ("fit in.csv --target chrun -o new", "'chrun' is not in in.csv.*Did you mean 'churn'"),
        ("fit in.csv --target churn --group plan --time size -o new", "--group and --time each"),
        ("fit in.csv --group plan -o new", "--group needs --target"),
        ("fit in.csv --target churn --val few.csv -o new", "'churn' is not in few.csv"),
        ("fit in.csv --target churn --val few.csv -o few.csv", "few.csv is also an input"),
        ("fit in.csv --target churn -o new --report new", "--report and --output are both"),
        ("fit in.csv --target churn --encoder cnn -o new", "--encoder.*'cnn'"),
        ("fit in.csv --target churn -o few.csv", "few.csv: it holds a table"),
        ("fit in.csv --target churn -o new --report few.csv", "few.csv: it holds a table"),
        ("fit in.csv --target churn -o new --report m", "m: it holds a RaTab model"),
        ("fit in.csv --target churn -o new --checkpoint few.csv", "few.csv"),
        ("embed in.csv --model m -o m", "m is also an input"),
        ("fit in.csv --target churn --exclude z -o new", "'z' is not in in.csv"),
        ("fit in.csv --target churn --task regression -o new", "'churn' is String, not numbers"),
        ("fit in.csv --target churn -o ./in.csv", "in.csv is also an input"),
        ("fit in.csv --target churn -o no/new", "folder no does not exist"),
        ("fit in.csv --target churn --set dropuot=0 -o new", "dropuot: there is no such parameter"),
        ("fit in.csv --target churn --set dropout=2 -o new", "dropout must be in"),
        ("fit in.csv --target churn --set random_state=a -o new", "random_state must be an"),
        ("fit in.csv --target churn --set dropout -o new", "--set must be NAME=VALUE"),
        ("fit in.csv --target churn --set pos_label=maybe -o new", "the classes are"),
        ("fit in.csv --target size --set threshold=1 -o new", "is for a classification"),
        ("fit in.csv --class-weight balanced -o new", "--class-weight needs --target"),
        ("fit in.csv --from m -o m", "m is also an input"),
        ("fit few.csv --from m -o new", "'churn' is not in few.csv"),
        ("evaluate taken.csv --model m", "'churn' is not in taken.csv"),
        ("evaluate in.csv --model m --target user_id", "one of the model's classes"),
        ("evaluate in.csv --model m --positive maybe", "--positive is 'maybe'; the classes"),
        ("evaluate in.csv --model m --report few.csv", "few.csv: it holds a table"),
        ("check few.csv --model m", "'plan' is not in few.csv"),
        ("export --model m -o few.csv", "few.csv: it holds a table"),
        ("export --model m -o m", "m is also an input"),
        ("predict in.csv --model m --threshold 2 -o new.csv", "--threshold"),
        ("predict in.csv --model m --of yes -o new.csv", "--of needs --explain"),
        ("predict in.csv --model m -o in.csv", "in.csv is also an input"),
        ("predict in.csv --model m -o new.doc", "must end in .csv"),
        ("predict in.csv --model gone -o new.csv", "No such file.*gone"),
        ("predict in.csv --model in.csv -o new.csv", "in.csv is damaged"),
        ("predict few.csv --model m -o new.csv", "'plan' is not in few.csv"),
        ("predict word.csv --model m -o new.csv", "word.csv: row 3 of column 'size' is 'big'"),
        ("predict taken.csv --model m -o new.csv", "already has a column 'prediction'"),
    ],
)
def test_a_mistake_is_one_line_and_touches_no_file(folder, monkeypatch, command, message):
    monkeypatch.chdir(folder)
    (folder / "few.csv").write_text("size\n1\n")
    (folder / "word.csv").write_text("size,plan\n,7\nbig,7\n")
    (folder / "taken.csv").write_text("size,plan,prediction\n1,7,no\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = ratab(*command.split())
    assert result.exit_code == 2
    assert re.fullmatch(f"Error: .*{message}.*\n", result.stderr)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_empty_target_name_is_a_missing_column(folder, tmp_path):
    result = ratab("fit", folder / "in.csv", "--target", "", "-o", tmp_path / "m")
    assert result.exit_code == 2
    assert re.fullmatch("Error: .*''.*\n", result.stderr)


def test_embed_adds_a_column_for_each_dimension(folder, tmp_path):
    ratab("embed", folder / "in.csv", "--model", folder / "m", "-o", tmp_path / "out.parquet")
    rows, out = aepc.scan(folder / "in.csv").collect(), pl.read_parquet(tmp_path / "out.parquet")
    assert out[:, :4].equals(rows)
    assert out.columns[4:6] == ["embedding_0", "embedding_1"]
    np.testing.assert_array_equal(out[:, 4:], jax_ratab.load(folder / "m").embed(rows))


def test_without_a_target_it_fits_an_embedder(folder, tmp_path):
    options = ("--exclude", "churn,user_id", "-o", tmp_path / "m", "--report", tmp_path / "r.html")
    result = json.loads(ratab("fit", folder / "in.csv", *options, "--json").stdout)
    assert (result["task"], result["columns"]) == ("embedding", ["size", "plan"])
    assert result["left_out"] == {"user_id": "excluded", "churn": "excluded"}
    assert "A t-SNE of 70 rows" in (tmp_path / "r.html").read_text()
    refused = ratab(
        "predict", folder / "in.csv", "--model", tmp_path / "m", "-o", tmp_path / "o.csv"
    )
    assert "can only embed" in refused.stderr


@pytest.mark.parametrize(
    ("option", "column", "held_out"), [("--time", "size", 14), ("--group", "user_id", 14)]
)
def test_groups_or_time_choose_the_held_out_rows(folder, tmp_path, option, column, held_out):
    options = ("--target", "churn", "--members", 1, option, column, "-o", tmp_path / "m", "--json")
    found = json.loads(ratab("fit", folder / "in.csv", *options).stdout)["validation"]
    arguments = {"time" if option == "--time" else "groups": column}
    model = jax_ratab.RaTabClassifier(n_members=1, random_state=0)
    model.fit(aepc.scan(folder / "in.csv"), "churn", **arguments)
    assert found == model.validation_._asdict()
    assert found["rows"] == held_out


def test_a_checkpoint_resumes(folder, tmp_path):
    command = ("fit", folder / "in.csv", "--target", "churn", "--members", 1, "-o", tmp_path / "m")
    saved = []
    for _ in range(2):
        ratab(*command, "--checkpoint", tmp_path / "run")
        saved.append(
            {p: p.stat().st_mtime_ns for p in (tmp_path / "run").rglob("*") if p.is_file()}
        )
        assert jax_ratab.load(tmp_path / "m").history_ == jax_ratab.load(folder / "m").history_
    assert saved[0] == saved[1] != {}


def test_a_full_disk_at_a_checkpoint_is_one_line(folder, tmp_path):
    pytest.importorskip("resource")
    program = (
        "import resource as r\nr.setrlimit(r.RLIMIT_FSIZE, (20_000, 20_000))\n"
        "from jax_ratab.cli.app import app\napp()"
    )
    options = ("--target", "churn", "--effort", "low", "--checkpoint", "run", "-o", "m")
    # Without -B, the limit would leave the libraries' bytecode files cut short.
    command = [sys.executable, "-B", "-c", program, "fit", folder / "in.csv", *options]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr == "Error: Cannot write a checkpoint in run: File too large\n"


def test_a_pandas_index_is_kept_and_not_learned_from(folder, tmp_path):
    frame = aepc.scan(folder / "in.csv").collect().to_pandas().drop(columns="user_id")
    frame["churn"] = frame["churn"].replace({"yes": "=1+1"})
    frame["at"] = pd.date_range("2024-01-01", periods=70, tz="+05:30")
    frame.index = pd.MultiIndex.from_arrays([np.arange(70) ** 2] * 2, names=[None, "customer"])
    frame.to_parquet(source := tmp_path / "in.parquet")
    source.chmod(0o600)
    options = ("--target", "churn", "--members", 1, "-o", tmp_path / "m", "--json")
    result = json.loads(ratab("fit", source, *options).stdout)
    assert result["columns"] == ["size", "plan", "at"]
    assert set(result["left_out"].values()) == {"the index of a pandas frame"}
    assert (tmp_path / "m").stat().st_mode & 0o777 == 0o600

    ratab("predict", source, "--model", tmp_path / "m", "-o", tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(written[frame.columns], pd.read_parquet(source))
    printed = ratab("predict", source, "--model", tmp_path / "m", "-o", tmp_path / "o.csv").stdout
    n_formulas = (written[["churn", "prediction"]] == "=1+1").sum().sum()
    assert f"Put a ' before {n_formulas} cells" in printed
    assert set(pl.read_csv(tmp_path / "o.csv")["prediction"]) == {"'=1+1", "no"}


def test_evaluate_gives_what_python_does_and_a_report(folder, tmp_path):
    model = jax_ratab.load(folder / "m").set_params(threshold=0.2, pos_label="no")
    command = ("evaluate", folder / "in.csv", "--model", folder / "m", "--threshold", 0.2)
    found = json.loads(ratab(*command, "--positive", "no", "--json").stdout)
    assert found["rows"] == 70
    assert found["metrics"] == model.evaluate(aepc.scan(folder / "in.csv"), "churn")
    printed = ratab(*command, "--report", tmp_path / "r.html").stdout
    assert re.search(rf"roc_auc +{found['metrics']['roc_auc']:.4g} +0.5\n", printed)
    assert "Precision and recall" in (tmp_path / "r.html").read_text()


def test_predict_with_a_threshold_and_contributions(folder, tmp_path):
    options = ("--threshold", 0.1, "--explain", "-o", tmp_path / "out.parquet")
    ratab("predict", folder / "in.csv", "--model", folder / "m", *options)
    out = pl.read_parquet(tmp_path / "out.parquet")
    assert out.columns[7:] == [f"contribution_{name}" for name in ("size", "plan", "base")]
    assert ((out["probability_yes"] >= 0.1) == (out["prediction"] == "yes")).all()
    np.testing.assert_allclose(out[:, 7:].sum_horizontal(), out["probability_yes"], atol=1e-5)


def test_of_more_classes_the_predicted_one_is_explained(tmp_path):
    rows = pl.DataFrame({"x": [2.0, -2, 0, 2, -2], "z": 0.0, "city": "Lyon"})
    rows.write_csv(tmp_path / "in.csv")
    model = Path(__file__).parents[1] / "estimators/saved/v3-classifier.ratab"
    ratab("predict", tmp_path / "in.csv", "--model", model, "--explain", "-o", tmp_path / "o.csv")
    out = pl.read_csv(tmp_path / "o.csv")
    assert out["prediction"].n_unique() > 1
    np.testing.assert_allclose(out[:, 7:].sum_horizontal(), out[:, 4:7].max_horizontal(), atol=1e-5)


def test_check_and_predict_name_a_broken_column(folder, tmp_path):
    model = ("--model", folder / "m")
    clean = ratab("check", folder / "in.csv", *model, "--strict")
    assert (clean.exit_code, clean.stdout.splitlines()[-1]) == (0, "No drift")
    rows = aepc.scan(folder / "in.csv").with_columns(pl.col("size") * 100)
    rows.sink_csv(cents := tmp_path / "cents.csv")
    result = ratab("check", cents, *model, "--strict", "--json")
    assert (result.exit_code, json.loads(result.stdout)["drifted"]) == (1, ["size"])
    result = ratab("predict", cents, *model, "-o", tmp_path / "out.csv")
    assert "Column 'size' looks broken: its values are about 100 times" in result.stdout
    assert (result.exit_code, pl.read_csv(tmp_path / "out.csv").height) == (0, 70)


def test_export_writes_a_file_and_may_replace_it(folder, tmp_path):
    for _ in range(2):
        assert ratab("export", "--model", folder / "m", "-o", tmp_path / "m.onnx").exit_code == 0
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    [found] = session.run(["prediction"], {"size": [-1.0, -1.0], "plan": ["007", "7"]})
    assert found.tolist() == ["yes", "no"]


def test_going_on_from_a_model_with_any_parameter(folder, tmp_path):
    """The newer file alone would not show that its plans are text."""
    rows = aepc.scan(folder / "in.csv").filter(plan="007").collect()
    pl.concat([rows, rows.with_columns(pl.col("size") - 3, churn=pl.lit("no"))] * 2).write_csv(
        tmp_path / "in.csv"
    )
    options = ("--class-weight", "balanced", "--set", "threshold=0.3", "--set", "exclude=user_id")
    result = ratab(
        "fit", tmp_path / "in.csv", "--from", folder / "m", *options, "-o", tmp_path / "m"
    )
    assert "Task: classification" in result.stdout
    model = jax_ratab.load(tmp_path / "m")
    assert (model.class_weight, model.threshold, model.exclude) == ("balanced", 0.3, ["user_id"])
    assert model.table_encoder_.features_ == jax_ratab.load(folder / "m").table_encoder_.features_
    assert model.score(rows, "churn") > 0.85


def test_demo():
    printed = ratab("demo").stdout
    names = "ridge regression", "gradient boosting", "RaTab"
    *others, ours = (int(re.search(rf"^{name} +(\d+)", printed, re.M)[1]) for name in names)
    assert ours < min(others)
    assert "AEPC softens the largest" in printed
    assert "Column 'area' looks broken" in printed


def test_names_like_patterns_are_names(folder, tmp_path):
    _, rows = (folder / "in.csv").read_text().split("\n", 1)
    (tmp_path / "in.csv").write_text(f"user_id;^size$;*;^churn$\n{rows}")
    ratab("fit", tmp_path / "in.csv", "--target", "^churn$", "--members", 1, "-o", tmp_path / "m")
    outputs = {tmp_path: tmp_path / "odd.csv", folder: tmp_path / "plain.csv"}
    for place, output in outputs.items():
        ratab("predict", place / "in.csv", "--model", place / "m", "-o", output)
    odd, plain = (output.read_text().splitlines() for output in outputs.values())
    assert odd[0].startswith("user_id;^size$;*;^churn$;prediction")
    assert odd[1:] == plain[1:]
    assert jax_ratab.load(tmp_path / "m").target_names_ == ["^churn$"]


def test_a_loss_an_interval_and_a_wild_label_on_a_messy_table(folder, tmp_path):
    rng = np.random.default_rng(0)
    kind, days = rng.integers(2, size=300), rng.integers(13, 29, size=300)
    rows = pl.DataFrame(
        {
            "title": [f"{['red wool', 'steel bolt'][k]} {n}" for n, k in enumerate(kind)],
            "day": [f"{day}/01/2024" for day in days],
            "grade": rng.choice(["1", "2"], 300),
            "sold": np.append(rng.poisson(5 + 20 * kind[:-1]), 99999),
        }
    )
    rows.write_parquet(tmp_path / "in.parquet")
    fitted = ratab(
        *(
            "fit",
            tmp_path / "in.parquet",
            "--target",
            "sold",
            "--loss",
            "poisson",
            "--text",
            "grade",
        ),
        *(
            "--members",
            1,
            "--augmentation",
            "none",
            "-o",
            tmp_path / "m",
            "--report",
            tmp_path / "r.html",
        ),
    )
    assert fitted.stderr == ""
    assert "'sold' is 99999 at index 299" in fitted.stdout
    assert "Validation Poisson deviance" in fitted.stdout
    model = jax_ratab.load(tmp_path / "m")
    assert model.columns_report_["read_as"].to_list() == ["text", "date", "category"]

    # Neither the title's type nor the order of day and month shows in this row.
    new = pl.DataFrame({"title": ["12"], "day": ["02/01/2024"], "grade": ["1"]})
    new.write_csv(tmp_path / "new.csv")
    arguments = ("predict", tmp_path / "new.csv", "--interval", 0.8, "-o", tmp_path / "out.csv")
    assert ratab(*arguments, "--model", tmp_path / "m").exit_code == 0
    bounds = pl.read_csv(tmp_path / "out.csv")["prediction_lower", "prediction_upper"]
    np.testing.assert_allclose(bounds, model.predict_interval(new, 0.8))
    assert "--interval is for a regression" in ratab(*arguments, "--model", folder / "m").stderr


def test_effort_and_keep_rows_reach_the_model_and_compiled_code_is_kept(folder, tmp_path):
    program = "from jax_ratab.cli.app import main\nmain()"
    options = ("--target", "churn", "--effort", "low", "--keep-rows", "-o", "m")
    environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    command = [sys.executable, "-c", program, "fit", folder / "in.csv", *options]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert (result.returncode, result.stderr) == (0, "")
    model = jax_ratab.load(tmp_path / "m")
    assert (model.effort, "kernel" in model.predictor_.heads) == ("low", True)
    assert list((tmp_path / "home").rglob("jax-ratab/*run_steps*"))
    refused = ratab("fit", folder / "in.csv", "--keep-rows", "-o", tmp_path / "e")
    assert (refused.exit_code, "--keep-rows needs --target" in refused.stderr) == (2, True)
