"""Models of each format version, fitted on generated rows, with what they predicted when saved."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from jax_ratab import load
from jax_ratab.archive import FORMAT_VERSION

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
