import pickle
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from jax_ratab import RaTabClassifier, RaTabRegressor
from jax_ratab.report import Report
from polars_aepc import InputError

NAMES = {"a": "<b>나이</b>", "b": "</script><img src=x>"}


def test_a_fit_is_judged_on_rows_that_each_member_did_not_see(normal, quick):
    """The labels are noise, which only a network that has seen them can predict."""
    X, y = normal(100), np.random.default_rng(1).choice(["no", "yes"], 100)
    model = RaTabClassifier(**quick | {"validation_fraction": 0.5})
    report = Report.fit(model, X, y)
    counts = np.array(report.predictions().data[0].text)
    assert counts.sum(axis=1).tolist() == [(y == "no").sum(), (y == "yes").sum()]
    assert counts.trace() / 100 == pytest.approx(model.validation_.score)
    assert report.score().data[0].x == pytest.approx(model.validation_[1:3])
    assert sum(len(dots.x) for dots in report.embeddings().data) == 50
    encoded = model.table_encoder_.transform(X).numeric
    assert encoded[:2].tobytes() not in pickle.dumps(model)


def test_importance_finds_the_columns_that_matter(normal, quick):
    rng = np.random.default_rng(1)
    days = rng.integers(400, size=600)
    X = normal(600).with_columns(
        kind=rng.choice(["p", "q"], 600),
        day=pl.Series([date(2020, 1, 1) + timedelta(int(day)) for day in days]),
    )
    X = X.select("kind", "day", "a", "b")
    y = X["b"] + 100 + np.where(X["kind"] == "p", 8, 0) + days / 50
    model = RaTabRegressor(**quick).fit(X[:400], y[:400])
    report = Report(model, X[400:], y[400:])
    assert report.importances["column"].to_list() == ["kind", "day", "b", "a"]
    dots = report.predictions().data[0]
    np.testing.assert_allclose([dots.x, dots.y], [y[400:], model.predict(X[400:])], rtol=1e-6)
    with pytest.raises(InputError, match="no 'pretrain' stage"):
        report.geometry()


def test_a_tiny_table_has_a_page_without_a_score(normal, quick, tmp_path):
    report = Report.fit(RaTabRegressor(**quick), normal(10), "b")
    report.save(tmp_path / "r.html")
    assert "There is no score" in (tmp_path / "r.html").read_text()
    with pytest.raises(InputError, match="labelled rows"):
        report.importance()


def test_the_page_is_drawn_and_names_stay_text(normal, small, open_page, tmp_path):
    X = normal(150).with_columns(
        y=pl.when(pl.col("a") > 0).then(pl.lit("<i>예")).otherwise(pl.lit("$a$"))
    )
    model = RaTabClassifier(
        **small | {"encoder": "t2g_former", "n_members": 1, "finetune_steps": 40}
    )
    report = Report.fit(model, X.rename(NAMES | {"y": "<u>y"}), "<u>y")
    assert np.sum(report.feature_graph().data[0].z, axis=1) == pytest.approx(1, abs=1e-3)
    report.save(tmp_path / "r.html")
    browser = open_page(tmp_path / "r.html")

    def found(selector, within=browser):
        return within.find_elements("css selector", selector)

    assert [bool(found(".point, .js-line, .hm image", plot)) for plot in found(".plot")] == [
        True
    ] * 11
    labels = {label.text for label in found(".ytick, .legendtext")}
    assert labels >= {*NAMES.values(), "<i>예", "$a$"}
    assert found("main img, main i, main u, .ytick tspan") == []


def test_several_targets_are_matched_by_name(normal, quick):
    rows = normal(200).with_columns(low=pl.col("a"), high=100 + pl.col("b"))
    model = RaTabRegressor(**quick).fit(rows, ["low", "high"])
    same, swapped = (Report(model, rows, y).validation for y in (["low", "high"], ["high", "low"]))
    assert same == swapped
    assert same.score < 0.3
