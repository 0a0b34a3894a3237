import numpy as np
import polars as pl
import pytest
from scipy import stats
from typer.testing import CliRunner

import polars_aepc as aepc
from polars_aepc.cli.app import app
from polars_aepc.report import Report, measures

MARKUP = ["<b>염화물</b>", "</script><img src=x onerror=alert(1)>", "{{ 7 * 7 }} $a$ &lt;"]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    calm, wild = rng.normal(size=2000), rng.lognormal(0, 1.5, 2000)
    return pl.DataFrame({"calm": calm, "wild": wild, "y": np.log(wild) + calm})


def test_changes_are_exact_and_the_greatest_is_first(frame, monkeypatch, tmp_path):
    monkeypatch.setattr(measures, "_SAMPLE_ROWS", 300)
    model = frame.aepc.fit("y")
    report, after = Report(model, frame.lazy()), frame.aepc.transform(model)
    assert report.changes["column"].to_list() == ["wild", "calm"]
    wild = report.changes.row(0, named=True)
    assert wild["share_changed"] == (after["wild"] != frame["wild"]).mean()
    assert wild["max_after"] == after["wild"].max()
    n_sampled = sum(report.distribution("wild").data[0].y)
    assert 200 < n_sampled < 400
    report.save(tmp_path / "r.html")
    assert f"a random sample of {n_sampled} rows" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("y", aepc.Settings()),
        (None, aepc.Settings(sides="upper")),
        ("y", aepc.Settings(alpha_rule="least_squares")),
        ("y", aepc.Settings.quantile_clip()),
    ],
)
def test_the_figures_show_the_model(frame, target, settings):
    model = frame.aepc.fit(target, settings=settings)
    report, fitted = Report(model, frame), model.parameters("calm")
    sides = [side for side in ("lower", "upper") if settings.sides in (side, "both")]
    stacked = np.sum([bar.x for bar in report.alphas("calm").data], axis=0)
    assert stacked == pytest.approx([fitted[f"{side}_alpha"] for side in sides])
    marked = sorted(line.x0 for line in report.distribution("calm").layout.shapes)
    assert marked == [fitted[f"{side}_cap"] for side in sides]
    _, clip, curve = report.transfer("calm").data
    assert max(clip.y) == fitted["upper_cap"]
    softened = pl.DataFrame({"calm": curve.x}).select(aepc.col("calm").aepc.transform(model))
    assert list(curve.y) == softened["calm"].to_list()


def test_correlations(frame):
    model = frame.aepc.fit("y")
    x = frame["wild"].to_numpy()
    versions = [x, x.clip(*np.quantile(x, [0.01, 0.99])), frame.aepc.transform(model)["wild"]]
    expected = [[f(v, frame["y"])[0] for f in (stats.pearsonr, stats.spearmanr)] for v in versions]
    np.testing.assert_allclose(Report(model, frame).correlations("wild")[:, 1:], expected)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_correlations_with_classes(frame, cuts):
    codes = np.digitize(frame["y"], cuts)
    frame = frame.with_columns(y=pl.Series(codes).cast(pl.String))
    x = frame["calm"].to_numpy()
    means = np.array([x[codes == code].mean() for code in codes])
    found = Report(frame.aepc.fit("y"), frame).correlations("calm").item(0, "pearson")
    assert found == pytest.approx(means.std() / x.std())


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1.5] * 5, "b": pl.Series([None] * 5, dtype=pl.Float64), "y": [None] * 5},
        {"*": [0.5, np.inf, np.nan, None, 1e15], "^a$": [0.0] * 4 + [1e-9], "y": list("ababa")},
        {"flag": [0, 1], "y": [1, 2]},
        {"a": [1e18], "y": [True]},
    ],
)
def test_odd_tables_have_a_page(columns, tmp_path):
    frame = pl.DataFrame(columns)
    model = frame.aepc.fit("y")
    Report(model, frame).save(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text().partition("<footer>")[0]
    assert all(f">{name}<" in page for name in model.columns)
    assert "nan" not in page.lower()


def test_the_page_is_drawn_and_names_stay_text(frame, open_page, tmp_path):
    rows = frame.with_columns(group=pl.col("calm") > 0)
    rows.columns = [*MARKUP, "<i>group"]
    rows.write_csv(tmp_path / "<u>.csv")
    options = ["--target", MARKUP[2], "--by", "<i>group", "-o", str(tmp_path / "r.html")]
    assert CliRunner().invoke(app, ["report", str(tmp_path / "<u>.csv"), *options]).exit_code == 0
    browser = open_page(tmp_path / "r.html")

    def found(selector, within=browser):
        return within.find_elements("css selector", selector)

    assert [bool(found(".point, .js-line", plot)) for plot in found(".plot")] == [True] * 7
    assert [title.text for title in found("h1, h2")][:4] == ["<u>.csv", "Overview", *MARKUP[1::-1]]
    assert MARKUP[0] in [tick.text for tick in found(".ytick")]
    assert found(".stat b")[-1].text == MARKUP[2]
    assert found("main img, main i, main u, .ytick tspan") == []
