import io
import json
import subprocess
import sys
from datetime import datetime, time, timedelta
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from flax import nnx

from jax_ratab import RaTabClassifier, RaTabRegressor, load
from jax_ratab.encoding.keys import Key
from polars_aepc import InputError

SAVED = Path(__file__).parents[1] / "estimators/saved"
CITIES = ["Paris", "PARIS", "São Paulo", "서울", "ΟΔΟΣ", "New York", "007"]


def session_of(model):
    model.to_onnx(file := io.BytesIO())
    onnx.checker.check_model(file.getvalue(), full_check=True)
    return onnxruntime.InferenceSession(file.getvalue())


def served(session, rows):
    def as_input(column, kind):
        if kind == "tensor(string)":
            return column.cast(pl.String).fill_null("").to_numpy()
        if kind == "tensor(int64)":
            return column.dt.epoch("us").fill_null(np.iinfo(np.int64).min).to_numpy()
        seconds = column.to_physical() / 1e9 if column.dtype == pl.Time else column
        return seconds.cast(pl.Float64).to_numpy()

    inputs = {own.name: as_input(rows[own.name], own.type) for own in session.get_inputs()}
    names = [own.name for own in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_agrees(model, rows, session=None):
    found = served(session or session_of(model), rows)
    if isinstance(model, RaTabClassifier):
        np.testing.assert_allclose(found.pop("probabilities"), model.predict_proba(rows), atol=1e-4)
        assert found.pop("prediction").tolist() == model.predict(rows).tolist()
    else:
        np.testing.assert_allclose(found.pop("prediction"), model.predict(rows), 1e-4, 1e-4)
    assert found == {}


@pytest.fixture(scope="module")
def table():
    """It has every kind of feature but free text, and each bears on the target."""
    rng, n = np.random.default_rng(0), 4000
    days, city = rng.integers(1461, size=n), rng.integers(len(CITIES), size=n)
    shop, store, slot = rng.integers(70, size=(3, n))
    at = [datetime(2020, 1, 1) + timedelta(int(day), 3600 * int(day % 24)) for day in days]
    rows = pl.DataFrame(
        {
            "at": pl.Series(at).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris"),
            "city": np.array(CITIES)[city],
            "amount": rng.lognormal(size=n),
            "shop_id": shop + 2**60,
            "store": store * 3,
            "slot": [time(int(own) // 6, int(own) % 6) for own in slot],
            "grade": rng.choice([1.0, 2.5, 12.0], n),
            "member": rng.random(n) < 0.5,
        }
    )
    date = rows["at"].dt
    keys = [shop, store, slot, days, (date.month().cast(int) * 31 + date.day()).to_numpy()]
    y = sum(rng.normal(size=1500)[key] for key in keys) + city + np.log(rows["amount"])
    y += (
        rows["grade"] / 4
        + rows["member"]
        + 3 * ((date.weekday() == 4) & (date.month() < 7)).cast(int)
    )
    is_gap = pl.int_range(n).shuffle(0) % 23
    return rows.with_columns(
        pl.when(is_gap != index).then(name) for index, name in enumerate(rows.columns)
    ).with_columns(y=y)


@pytest.fixture(scope="module")
def messy(table, small):
    options = {"augmentation": None, "finetune_steps": 60, "categorical": ["grade", "member"]}
    model = RaTabRegressor(**small | options).fit(table, "y")
    return model, session_of(model)


def test_every_kind_of_column_is_exported(table, messy):
    model, session = messy
    keys = {(f.name, f.date_part) for f in model.table_encoder_.features_ if isinstance(f, Key)}
    assert keys >= {("shop_id", None), ("store", None), ("at", "day")}
    assert ("at", "day of the year") in keys
    types = {own.name: own.type.removeprefix("tensor") for own in session.get_inputs()}
    assert types == {
        "at": "(int64)",
        **dict.fromkeys(["city", "shop_id", "grade", "member"], "(string)"),
        **dict.fromkeys(["amount", "store", "slot"], "(double)"),
    }
    assert_agrees(model, table, session)


@pytest.mark.parametrize("n_rows", [0, 1, 128, 129])
def test_any_number_of_rows(table, messy, n_rows):
    assert_agrees(messy[0], table[:n_rows], messy[1])


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("amount", [np.nan, np.inf, -np.inf, 0, -5, 1e6, 1e308, -1e308]),
        ("store", [-0.0, 1, 3, 3.5, 1e9]),
        ("city", ["", " ", "Rome", "paris", " PARIS\t", "\u00a0Paris", "Pari", "Pariss", "7"]),
        ("city", ["Sa\u0303o Paulo", "SÃO\u00a0PAULO", "\uff30aris", "οδος", "\u1109\u1165울"]),
        ("city", ["NewYork", "New  York", "x" * 5000, "None", "0 Paris", "😀"]),
        ("shop_id", [str(2**60 + 1), str(2**60 + 99), "n/a", "NULL"]),
        ("grade", ["12", "12.0", "2.5", "3", "NaN", "word"]),
        ("member", ["True", "FALSE", "true", "None", "maybe"]),
    ],
)
def test_odd_cells_are_read_as_predict_reads_them(table, messy, column, cells):
    rows = table[: len(cells)].with_columns(pl.Series(column, cells, strict=False))
    assert_agrees(messy[0], rows, messy[1])


def test_times_at_changes_of_the_clock_and_far_from_training(table, messy):
    ends = ["2021-03-28T01", "2021-10-31T01", "2020-02-29T23", "1970-01-01", "1900-03-01", "2500"]
    instants = (np.array(ends, "datetime64[us]")[:, None] + np.array([-1, 0], "m8[us]")).ravel()
    at = pl.Series("at", instants).dt.replace_time_zone("UTC")
    assert_agrees(messy[0], table[: len(at)].with_columns(at), messy[1])


def test_inputs_of_unequal_lengths_are_an_error(table, messy):
    session, inputs = messy[1], {}
    for own in session.get_inputs():
        dtype = {"tensor(string)": object, "tensor(int64)": np.int64}.get(own.type, float)
        inputs[own.name] = np.full(
            3 if own.name == "at" else 2, "" if dtype is object else 0, dtype
        )
    for lengths in inputs, inputs | {"at": inputs["at"][:1]}:
        with pytest.raises(Exception, match="ONNXRuntimeError"):
            session.run(None, lengths)


@pytest.mark.parametrize("kind", ["classifier", "regressor"])
@pytest.mark.parametrize("version", [1, 3])
def test_saved_models_with_their_kernel_heads(version, kind):
    rows = pl.DataFrame(json.loads((SAVED / f"v{version}.json").read_text())["rows"])
    model = load(SAVED / f"v{version}-{kind}.ratab")
    dates = model.columns_report_.filter(read_as="date")["column"]
    assert_agrees(model, rows.with_columns(rows[name].str.to_datetime() for name in dates))


def test_a_threshold_and_a_process_with_nothing_of_ours(normal, quick, tmp_path):
    X = normal(200)
    model = RaTabClassifier(**quick, keep_rows=True, threshold=0.1, pos_label=3)
    model.fit(X, np.where(X["a"] + normal(200, 1)["a"] > 0, 7, 3))
    assert set(model.predictor_.heads) == {"gaussian_process", "kernel"}
    assert_agrees(model, normal(200, seed=2))
    model.to_onnx(tmp_path / "m.onnx")
    program = (
        "import sys, onnxruntime\nsession = onnxruntime.InferenceSession('m.onnx')\n"
        "print(session.run(['prediction'], {'a': [-3.0, 3.0], 'b': [0.0, 0.0]})[0])\n"
        "print(session.get_modelmeta().custom_metadata_map['classes'], 'jax' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == "[3 7]\n[3, 7] False\n"


@pytest.mark.parametrize(
    ("encoder", "loss"), [("ft_transformer", "poisson"), ("t2g_former", "squared_error")]
)
def test_transformers_losses_and_several_targets(table, quick, encoder, loss):
    rows = table[:100].select("amount", "city", u=pl.col("y").abs(), v=pl.col("y") ** 2)
    options = {"encoder": encoder, "loss": loss, "finetune_steps": 20, "validation_fraction": 0}
    options |= {"n_blocks": 1, "optimizer": "adamw"}
    assert_agrees(RaTabRegressor(**quick | options).fit(rows, ["u", "v"]), rows)


class Own(nnx.Module):
    def __init__(self, layout, *, rngs):
        self.vectors = nnx.Embed(layout.cardinalities[0] + 1, 8, rngs=rngs)
        self.layer, self.norm = nnx.Linear(8, 8, rngs=rngs), nnx.LayerNorm(8, rngs=rngs)
        self.last = jax.nn.gelu

    def __call__(self, batch):
        return self.last(self.norm(self.layer(self.vectors(batch.categorical[:, 0] + 1))))


def test_your_own_encoder_on_categories_alone_and_what_it_may_not_use(table, quick):
    options = {"encoder": Own, "n_members": 1, "finetune_steps": 20, "optimizer": "adamw"}
    model = RaTabRegressor(**quick | options).fit(table[:100].select("city", "y"), "y")
    assert_agrees(model, table[:100])
    for last, message in [
        (jnp.sort, "the operation 'sort'"),
        (lambda z: z - z.sum(0), "other rows"),
        (lambda z: z * len(z), "any number of rows"),
    ]:
        model.predictor_.encoders.members.last = last
        with pytest.raises(InputError, match=message):
            model.to_onnx(io.BytesIO())


def test_free_text_is_refused_by_name_and_nothing_is_written(tmp_path):
    model = load(SAVED / "v2-regressor.ratab")
    [name] = model.columns_report_.filter(pl.col("read_as").str.contains("text"))["column"]
    with pytest.raises(InputError, match=f"column '{name}' is free text"):
        model.to_onnx(tmp_path / "m.onnx")
    assert list(tmp_path.iterdir()) == []
