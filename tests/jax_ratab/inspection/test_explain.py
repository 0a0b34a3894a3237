import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from jax_ratab import RaTabRegressor, TableEncoder, load
from jax_ratab.inspection.shapley import Explainer, column_quantiles
from polars_aepc import InputError

SAVED = Path(__file__).parents[1] / "estimators/saved"


def test_a_model_of_an_additive_function_gives_its_terms(normal, quick):
    rng = np.random.default_rng(1)
    X = normal(2000).with_columns(base=rng.choice(["p", "q"], 2000), idle=rng.normal(size=2000))
    terms = {
        "a": 3 * X["a"],
        "b": X["b"] ** 2,
        "base_": 4 * (X["base"] == "p").cast(int),
        "idle": 0 * X["a"],
    }
    model = RaTabRegressor(**quick | {"n_bins": 16}).fit(X, 100 + sum(terms.values()))
    found = model.explain(X[:100])
    assert found.columns == [*terms, "base"]
    for name, term in terms.items():
        assert (found[name] - (term - term.mean())[:100]).abs().mean() < 0.15, name
    np.testing.assert_allclose(found.sum_horizontal(), model.predict(X[:100]), rtol=1e-6)
    np.testing.assert_allclose(model.explain(X.row(7, named=True)), found[7], atol=1e-5)
    assert model.explain(X[:0]).schema == found.schema


def test_a_product_is_shared_evenly_whatever_the_budget(normal):
    rows = normal(50).with_columns(c=pl.col("a").reverse())
    encoder = TableEncoder(preprocessing=None).fit(rows)
    batch, zeros = encoder.transform(rows), np.zeros((1, 3))
    explain = Explainer(lambda b: b.numeric[:, 0] * b.numeric[:, 1], encoder, zeros, n_calls=1)
    half = batch.numeric[:, 0] * batch.numeric[:, 1] / 2
    np.testing.assert_allclose(explain(batch), np.c_[half, half, 0 * half], atol=1e-6)


def test_the_quantiles_do_not_depend_on_which_cells_share_a_row(normal):
    rows = normal(30).with_columns(pl.when(pl.col("a") > 0).then("b"))
    encoder = TableEncoder().fit(rows)
    mixed = rows.with_columns(pl.col("b").shuffle(0))
    np.testing.assert_equal(*(column_quantiles(encoder.transform(own)) for own in (rows, mixed)))


@pytest.mark.parametrize("version", [1, 2, 4])
def test_saved_models_add_up_with_gaps_text_and_classes(version):
    rows = pl.DataFrame(json.loads((SAVED / f"v{version}.json").read_text())["rows"])
    model = load(SAVED / f"v{version}-classifier.ratab")
    for label, expected in zip(model.classes_, model.predict_proba(rows).T, strict=True):
        found = model.explain(rows, of=label)
        assert found.columns == [*model.table_encoder_.used_columns, "base"]
        np.testing.assert_allclose(found.sum_horizontal(), expected, atol=1e-5)


def test_one_of_several_classes_must_be_named():
    model = load(SAVED / "v3-classifier.ratab")
    row = {"x": 1, "z": 1, "city": "Lyon"}
    with pytest.raises(InputError, match="Name the class"):
        model.explain(row)
    with pytest.raises(InputError, match="of is 'top'; the classes are"):
        model.explain(row, of="top")
