"""The figures of the AEPC write-up, on the training rows of the white wine table."""

import polars as pl
import polars.selectors as cs
import pytest

import polars_aepc as aepc

QUANTILE_CLIP = aepc.Settings.quantile_clip(0.01, 0.99)


@pytest.fixture(scope="module")
def train(tables):
    rows = pl.read_parquet(tables / "wine_white.parquet").filter(split="train").drop("split")
    assert rows.height == 2938
    return rows


@pytest.mark.parametrize(
    ("column", "parameters", "quantile_caps"),
    [
        ("fixed acidity", (4.8, 9.6, 0.195772, 0.533307), (5.0, 9.2)),
        ("residual sugar", (0.8, 19.84725, 0.664901, 0.223661), (0.9, 18.863)),
        ("chlorides", (0.018685, 0.100725, 0.250559, 0.445212), (0.02, 0.157)),
        ("total sulfur dioxide", (32.37, 249.9725, 0.568118, 0.531410), (50, 243)),
        ("density", (0.988614, 1.000631, 0.350349, 0.343339), (0.9889, 1.00038)),
    ],
)
def test_parameters(train, column, parameters, quantile_caps):
    fitted = train.select(cs.numeric().aepc.fit("quality"))[column].item()
    assert tuple(fitted.values()) == pytest.approx(parameters, abs=5e-7)
    assert train.aepc.fit("quality").parameters(column) == pytest.approx(fitted, abs=1e-12)
    clip = train.select(pl.col(column).aepc.fit(settings=QUANTILE_CLIP)).item()
    assert tuple(clip.values()) == pytest.approx((*quantile_caps, 0, 0), abs=5e-7)


@pytest.mark.parametrize(
    ("column", "before", "after"),
    [
        ("residual sugar", [65.8, 26.05, 23.5, 20.7], [30.125, 21.235, 20.664, 20.038]),
        ("total sulfur dioxide", [366.5, 344, 307.5, 272], [311.896, 299.940, 280.543, 261.678]),
    ],
)
def test_softened_values(train, column, before, after):
    params = train.select(pl.col(column).aepc.fit("quality"))
    softened = pl.DataFrame({column: before}).select(pl.col(column).aepc.transform(params))
    assert softened[column].to_list() == pytest.approx(after, abs=5e-4)


@pytest.mark.parametrize(
    ("method", "column", "log1p", "raw_clip_aepc"),
    [
        ("pearson", "chlorides", False, (-0.216275, -0.233189, -0.249089)),
        ("pearson", "chlorides", True, (-0.222471, -0.237445, -0.252598)),
        ("pearson", "total sulfur dioxide", False, (-0.168759, -0.170613, -0.167668)),
        ("spearman", "chlorides", False, (-0.323436, -0.323453, -0.323436)),
        ("spearman", "density", False, (-0.342469, -0.342448, -0.342469)),
    ],
)
def test_correlations_with_quality(train, method, column, log1p, raw_clip_aepc):
    x = pl.col(column)
    versions = [x, x.aepc.fit_transform(settings=QUANTILE_CLIP), x.aepc.fit_transform("quality")]
    found = [
        train.select(pl.corr(v.log1p() if log1p else v, "quality", method=method)).item()
        for v in versions
    ]
    assert found == pytest.approx(raw_clip_aepc, abs=5e-7)
