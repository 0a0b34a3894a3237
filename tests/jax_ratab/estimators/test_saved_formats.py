"""Models of each format version, fitted on generated rows, with what they predicted when saved."""

import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from jax_ratab import archive, load
from jax_ratab.archive import FORMAT_VERSION
from polars_aepc import InputError, ModelFileError

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_saved_models_predict_as_they_did(version):
    expected = json.loads((SAVED / f"v{version}.json").read_text())
    rows = pl.DataFrame(expected["rows"])
    regressor, classifier, embedder = (
        load(SAVED / f"v{version}-{k}.ratab") for k in ("regressor", "classifier", "embedder")
    )
    np.testing.assert_allclose(regressor.predict(rows), expected["regressor"], atol=1e-4)
    np.testing.assert_allclose(classifier.predict_proba(rows), expected["probabilities"], atol=1e-4)
    np.testing.assert_allclose(embedder.embed(rows), expected["embeddings"], atol=1e-4)
    assert classifier.classes_.tolist() == expected["classes"]
    if "quantiles" in expected:
        quantiles = regressor.predict_quantiles(rows, [0.001, 0.3, 0.95])
        np.testing.assert_allclose(quantiles, expected["quantiles"], atol=1e-3)


def test_a_format_1_regressor_saves_again_whole_and_has_no_quantiles(tmp_path):
    expected, old = json.loads((SAVED / "v1.json").read_text()), load(SAVED / "v1-regressor.ratab")
    old.save(tmp_path / "m")
    model, rows = load(tmp_path / "m"), pl.DataFrame(expected["rows"])
    np.testing.assert_allclose(model.predict(rows), expected["regressor"], atol=1e-4)
    assert (model.validation_, model.history_) == (old.validation_, old.history_)
    assert model.columns_report_["read_as"].to_list() == [
        *["number"] * 2,
        *["category"] * 2,
        "date",
    ]
    with pytest.raises(InputError, match="no quantiles"):
        model.predict_interval(rows)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"n_bins": 3', '"n_bins": 100000000'), "do not fit"),
        (lambda text: text.replace('"width": 8', '"width": 100000000'), "do not fit"),
        (lambda text: text.replace('"members": 2', '"members": 100000000'), "do not fit"),
        (lambda text: text + " " * 65_000_000, "the limit for its size"),
        (lambda text: "[" * 100_000, "damaged"),
    ],
)
def test_a_file_that_asks_for_too_much_is_refused(tmp_path, change, message):
    with (
        zipfile.ZipFile(SAVED / "v1-regressor.ratab") as saved,
        zipfile.ZipFile(tmp_path / "m", "w", zipfile.ZIP_DEFLATED) as changed,
    ):
        changed.writestr("model.json", change(saved.read("model.json").decode()))
        changed.writestr("weights.safetensors", saved.read("weights.safetensors"))
    with pytest.raises(ModelFileError, match=message):
        load(tmp_path / "m")


def test_an_array_in_fortran_order_keeps_its_values(tmp_path):
    arrays = {"matrix": np.asfortranarray(np.arange(6.0).reshape(2, 3)), "scalar": np.ones(())}
    archive.write(tmp_path / "m", "kind", {}, arrays)
    np.testing.assert_equal(archive.read(tmp_path / "m", {"kind": lambda _, read: read}), arrays)
