import numpy as np
import polars as pl
import pytest
from sklearn.metrics import get_scorer, get_scorer_names

from jax_ratab import RaTabClassifier, RaTabRegressor, load
from jax_ratab.report import Report
from polars_aepc import InputError


def noisy(rows):
    return rows["a"] + np.random.default_rng(9).normal(0, 0.5, rows.height)


@pytest.fixture(scope="module")
def rare(normal, small):
    """A report on a fit in which one row in twenty is positive, and other labelled rows."""
    rows = normal(2000)
    rows = rows.with_columns(y=(noisy(rows) > 1.8).cast(int))
    model = RaTabClassifier(**small | {"augmentation": None, "n_members": 1})
    return Report.fit(model, rows[:1000], "y"), rows[1000:]


def assert_as_scikit_learn_scores(model, X, y, weight):
    found = model.evaluate(X, y, weight)
    for name, value in found.items():
        sign = 1 if name in get_scorer_names() else -1
        scorer = get_scorer(name if sign > 0 else f"neg_{name}")
        assert value == pytest.approx(sign * scorer(model, X, y, sample_weight=weight)), name
    return found


@pytest.mark.parametrize("weight", [None, np.arange(1000) % 3 + 1])
def test_two_classes(rare, weight):
    report, rows = rare
    found = assert_as_scikit_learn_scores(
        report.model, rows.drop("y"), rows["y"].to_numpy(), weight
    )
    assert {"roc_auc", "average_precision", "log_loss", "f1", "accuracy"} <= set(found)
    assert found["roc_auc"] > 0.9


def test_more_classes_and_one_that_training_lacked(normal, quick):
    X = normal(300)
    y = np.array(["low", "mid", "high"])[np.digitize(noisy(X), [-0.5, 0.5])]
    model = RaTabClassifier(**quick | {"n_members": 1}).fit(X, y)
    found = assert_as_scikit_learn_scores(model, X, y, None)
    assert {"roc_auc_ovr", "log_loss", "f1_macro", "balanced_accuracy"} <= set(found)
    with_new = model.evaluate(pl.concat([X, X]), [*y, *["new"] * 300])
    assert with_new["accuracy"] == pytest.approx(found["accuracy"] / 2)
    assert with_new["log_loss"] > 10
    with pytest.raises(InputError, match="one of the model's classes"):
        model.evaluate(X, np.arange(300) % 3)
    with pytest.raises(InputError, match="threshold is for two classes; there are 3"):
        model.set_params(threshold=0.3).predict(X)


def test_a_regression_its_deviance_and_its_intervals(normal, quick):
    X = normal(1500)
    y = np.exp(noisy(X).to_numpy() / 2)
    model = RaTabRegressor(**quick | {"n_members": 1}, loss="gamma").fit(X[:1000], y[:1000])
    X, y = X[1000:], y[1000:]
    found = assert_as_scikit_learn_scores(model, X, y, None)
    assert {"root_mean_squared_error", "r2", "mean_gamma_deviance"} <= set(found)
    lower, upper = model.predict_interval(X, 0.8).T
    covered = model.evaluate(X, y, interval=0.8)["interval_coverage"]
    assert covered == np.mean((lower <= y) & (y <= upper)) == pytest.approx(0.8, abs=0.08)
    curve = Report(model, X, y).coverage().data[0]
    assert dict(zip(curve.x, curve.y, strict=True))[0.8] == pytest.approx(covered)
    without_gaps = model.evaluate(X[1:], y[1:])
    assert model.evaluate(X.lazy(), [None, *y[1:]]) == pytest.approx(without_gaps)


def test_rows_of_one_class_have_no_auc(rare):
    report, rows = rare
    found = report.model.evaluate(rows.filter(y=0), "y")
    assert np.isnan(found["roc_auc"])
    assert found["accuracy"] > 0.9


@pytest.mark.parametrize("positive", [1, 0])
def test_a_threshold_reaches_every_prediction_and_is_saved(rare, tmp_path, positive):
    report, rows = rare
    report.model.save(tmp_path / "m")
    load(tmp_path / "m").set_params(threshold=0.1, pos_label=positive).save(tmp_path / "m")
    model = load(tmp_path / "m")
    is_called = model.predict_proba(rows)[:, positive] >= 0.1
    assert is_called.sum() > (report.model.predict(rows) == positive).sum()
    for found in model.predict(rows), rows.select(model.expr())["prediction"].to_numpy():
        np.testing.assert_array_equal(found == positive, is_called)
    recall = is_called[rows["y"] == positive].mean()
    assert model.evaluate(rows, "y")["recall"] == pytest.approx(recall)


def test_a_report_of_a_rare_class_leads_with_the_auc_and_has_its_curves(rare, tmp_path):
    model, rows = rare[0].model, rare[1]
    report, found = Report(model, rows, "y"), model.evaluate(rows, "y")
    assert (report.headline.metric, report.validation.metric) == ("ROC AUC", "accuracy")
    assert list(report.score().data[0].x) == [pytest.approx(found["roc_auc"]), 0.5]
    constant = dict(report.metrics["metric", "constant"].rows())
    assert constant["average_precision"] == pytest.approx(rows["y"].mean())
    roc, calibration = report.roc().data[0], report.calibration().data[0]
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(found["roc_auc"], abs=0.005)
    assert np.mean(calibration.y) == pytest.approx(rows["y"].mean())
    assert report.precision_recall().data[0].y[0] == pytest.approx(rows["y"].mean())


def test_class_weights_do_not_weigh_the_reported_metrics(rare, quick):
    rows = rare[1]
    model = RaTabClassifier(**quick | {"n_members": 1}, class_weight="balanced")
    metrics = Report.fit(model, rows, "y").metrics
    constant = metrics.filter(metric="accuracy")["constant"].item()
    assert constant == pytest.approx(1 - rows["y"].mean(), abs=0.01)
