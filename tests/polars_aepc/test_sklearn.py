from dataclasses import asdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

import polars_aepc as aepc
from polars_aepc.sklearn import AEPCTransformer

X = {"x": [*range(100), 1000], "y": [10.0 * i for i in (*range(100), 1000)]}
Y = np.array([0] * 100 + [1])
SOFTENED = np.outer([0.326038, *range(1, 100), 773.331683], [1, 10])
KINDS = {
    "numpy": lambda x: pd.DataFrame(x).to_numpy(),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("rule", ["score", "least_squares"])
def test_check_estimator(rule):
    estimator_checks.check_estimator(AEPCTransformer(alpha_rule=rule), on_skip=None)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
    ],
)
def test_checks_of_names_and_output(check):
    getattr(estimator_checks, check)("AEPCTransformer", AEPCTransformer())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("kind", KINDS)
def test_any_kind_in_and_out_and_back(kind, output):
    table, transformer = KINDS[kind](X), AEPCTransformer().set_output(transform=output)
    softened = transformer.fit_transform(table, Y)
    assert type(softened).__module__.split(".")[0] == output.replace("default", "numpy")
    np.testing.assert_allclose(softened, SOFTENED, atol=1e-5)
    np.testing.assert_allclose(transformer.inverse_transform(softened), table, atol=1e-9)
    np.testing.assert_array_equal(table, KINDS[kind](X))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_swapped_columns_do_not_get_each_others_caps(kind):
    transformer = AEPCTransformer().fit(kind(X), Y)
    with pytest.raises(ValueError, match="same order"):
        transformer.transform(kind(X)[["y", "x"]])


def test_missing_values_and_other_dtypes():
    x = [*X["x"], None]
    pandas = pd.DataFrame({"x": pd.array(x, "Int64"), "flag": True}, index=range(5, 107))
    polars = pl.DataFrame({"x": [v if v is None else Decimal(v) for v in x], "flag": True})
    for table in (pandas, polars, polars.lazy()):
        softened = AEPCTransformer().fit_transform(table, [*Y, np.nan])
        np.testing.assert_allclose(softened[-2:], [[773.331683, 1], [np.nan, 1]])
    as_pandas = AEPCTransformer().set_output(transform="pandas").fit_transform(pandas)
    assert as_pandas.index.equals(pandas.index)


def test_its_parameters_are_the_settings():
    for rule in ("score", "least_squares"):
        model = AEPCTransformer(alpha_rule=rule).fit(pl.DataFrame(X), Y).model_
        assert model.settings == aepc.Settings(alpha_rule=rule)
    clip = AEPCTransformer(**asdict(aepc.Settings.quantile_clip()))
    assert clip.fit_transform(pl.DataFrame(X))[[0, -1], 0].tolist() == [1, 99]


def test_classes_have_no_order():
    x = np.random.default_rng(0).standard_t(2, (500, 1))
    codes = np.digitize(x[:, 0] + np.random.default_rng(1).normal(0, 9, 500), [-3, 3])
    expected = AEPCTransformer().fit(x, codes.astype(str)).model_.parameters("x0")
    assert AEPCTransformer().fit(x, codes).model_.parameters("x0") != pytest.approx(expected)
    for options, y in [
        ({"target_type": "classes"}, codes),
        ({}, pd.Series(codes, dtype="category")),
    ]:
        assert AEPCTransformer(**options).fit(x, y).model_.parameters("x0") == expected


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_a_search_over_a_pipeline_finds_that_the_tails_are_noise(kind):
    rng = np.random.default_rng(0)
    x, city = rng.standard_cauchy(600), rng.choice(["a", "b"], 600)
    columns = [("aepc", AEPCTransformer(alpha_min=0), ["x"]), ("city", OneHotEncoder(), ["city"])]
    search = GridSearchCV(
        make_pipeline(ColumnTransformer(columns), Ridge()),
        {"columntransformer__aepc__alpha_max": np.array([1, 0, 0.5])},
        cv=3,
        error_score="raise",
    )
    search.fit(KINDS[kind]({"city": city, "x": x}), x.clip(-7, 7) + (city == "a"))
    assert list(search.best_params_.values()) == [0]
    assert search.best_score_ > 0.9


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"code": ["1", "2"]}),
        pd.DataFrame({"code": ["1", "2"]}),
        pd.DataFrame({"code": [1, 2]}, dtype="category"),
        pd.DataFrame({"code": pd.to_datetime(["2020", "2021"])}),
    ],
)
def test_a_column_that_is_not_numbers_is_named(table):
    with pytest.raises(aepc.ColumnError, match="'code' is"):
        AEPCTransformer().fit(table)


def test_bad_options_and_targets():
    table = pl.DataFrame(X)
    with pytest.raises(aepc.ParameterError, match="target_type"):
        AEPCTransformer(target_type="class").fit(table)
    with pytest.raises(aepc.ParameterError, match="sides"):
        AEPCTransformer(sides="top").fit(table)
    with pytest.raises(aepc.InputError, match="one column"):
        AEPCTransformer().fit(table, np.c_[Y, Y])
