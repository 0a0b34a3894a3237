from pathlib import Path

import numpy as np
import polars as pl
import pytest

from jax_ratab import load
from polars_aepc import ColumnError

SAVED = Path(__file__).with_name("saved")


@pytest.fixture(scope="module")
def models():
    return load(SAVED / "v3-regressor.ratab"), load(SAVED / "v3-classifier.ratab")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 300))
    return pl.DataFrame({"city": rng.choice(["Seoul", "Lyon", "Rome"], 300), "z": z, "x": x})


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_two_models_in_one_query(models, rows, engine):
    regressor, classifier = models
    query = rows.lazy().filter(classifier.expr() != "low").group_by("city")
    found = query.agg((regressor.expr() - pl.col("x")).mean()).sort("city").collect(engine=engine)
    plain = rows.with_columns(prediction=regressor.predict(rows) - rows["x"].to_numpy())
    plain = plain.filter(classifier.predict(rows) != "low").group_by("city")
    expected = plain.agg(pl.col("prediction").mean()).sort("city")
    assert (found.columns, found.height) == (expected.columns, 3)
    np.testing.assert_allclose(found["prediction"], expected["prediction"], atol=1e-5)


def test_it_streams_and_a_head_is_pushed_below_it(models, rows):
    late = pl.concat([rows, rows[0].with_columns(x=pl.lit("no number"))], how="vertical_relaxed")
    query = late.lazy().select(models[0].expr())
    assert query.collect_schema() == {"prediction": pl.Float64}
    np.testing.assert_allclose(query.head(5).collect()[:, 0], models[0].predict(rows[:5]))
    with pytest.raises(ColumnError, match="'x' should hold numbers"):
        query.collect()


def test_the_structs_have_what_with_predictions_adds(models, rows):
    regressor, classifier = models
    for struct, added in [
        (regressor.expr(interval=0.5), regressor.with_predictions(rows, interval=0.5)),
        (classifier.expr(probabilities=True), classifier.with_predictions(rows)),
    ]:
        assert rows.with_columns(struct).unnest("prediction").equals(added)
    np.testing.assert_array_equal(added[:, 4:], classifier.predict_proba(rows))
