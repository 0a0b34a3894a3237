"""The regressor's targets: wild labels, long tails, signs, losses, quantiles and intervals."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn import metrics

import polars_aepc as aepc
from jax_ratab import LabelWarning, RaTabRegressor, load
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import NumericTarget


def n_dropped(y):
    table = TrainingTable(np.zeros((len(y), 1)), y, NumericTarget)
    with warnings.catch_warnings(action="ignore", category=LabelWarning):
        table.drop_wild_labels("the table")
    return len(y) - table.n_labelled


class TestWildLabels:
    @pytest.mark.parametrize("wild", [[9999], [-9999], [999], [1e300], [9999, 9999, 99999]])
    def test_they_are_found(self, wild):
        assert n_dropped(np.append(np.random.default_rng(0).gamma(5, 7, 600), wild)) == len(wild)

    @pytest.mark.parametrize(
        "draw",
        [
            lambda rng: rng.lognormal(0, 2.5, 3000),
            lambda rng: rng.pareto(1.1, 3000),
            lambda rng: rng.lognormal(9, 1.5, 3000) * (rng.random(3000) < 0.01),
            lambda rng: np.append(rng.integers(1, 6, 3000), 7),
            lambda rng: np.append(np.zeros(3000), 1),
        ],
    )
    def test_a_long_tail_is_not_one(self, draw):
        assert sum(n_dropped(draw(np.random.default_rng(seed))) for seed in range(20)) == 0

    def test_one_does_no_harm_and_is_named(self, quick, tables):
        rows = pl.read_parquet(tables / "concrete.parquet")
        train, new = (rows.filter(split=own).drop("split") for own in ("train", "val"))
        y = train.columns[-1]
        wild = train.with_columns(train[y].clone().scatter(17, 9999))
        with pytest.warns(LabelWarning, match="is 9999 at index 17"):
            model = RaTabRegressor(**quick).fit(wild, y)
        harmed, clean = (
            metrics.root_mean_squared_error(new[y], own.predict(new))
            for own in (model, RaTabRegressor(**quick).fit(train, y))
        )
        assert harmed < 1.1 * clean

    def test_those_of_validation_rows_are_named_too_and_any_can_be_kept(self, quick, normal):
        X, y = normal(400), normal(400)["a"].to_numpy()
        wild = np.append(y[:-1], 9999)
        with pytest.warns(LabelWarning, match="validation rows, 'y' is 9999 at index 399"):
            model = RaTabRegressor(**quick).fit(X, y, X_val=X, y_val=wild)
        assert model.validation_.score < 0.2
        assert RaTabRegressor(**quick, preprocessing=None).fit(X, wild).predict(X).mean() > 5


def test_a_cost_with_a_long_tail_is_never_negative_and_keeps_its_mean(quick, normal, tmp_path):
    X, rng = normal(4000), np.random.default_rng(1)
    y = rng.lognormal(8, 1.5, 4000) * (rng.random(4000) < 0.3) * (X["a"].to_numpy() > 0.5)
    RaTabRegressor(**quick).fit(X, y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.01)
    far = normal(4000, seed=2) * 10
    assert model.predict(far).min() == model.predict_interval(far).min() == 0
    assert model.predict_interval(far).max() < 2 * y.max() + model.predict(far).max()


@pytest.mark.parametrize(
    ("loss", "draw", "metric"),
    [
        (
            "absolute_error",
            lambda rng, m: m * rng.lognormal(0, 1, len(m)),
            metrics.mean_absolute_error,
        ),
        ("poisson", lambda rng, m: rng.poisson(m), metrics.mean_poisson_deviance),
        ("gamma", lambda rng, m: rng.gamma(2, m / 2), metrics.mean_gamma_deviance),
        (
            "tweedie",
            lambda rng, m: rng.gamma(rng.poisson(m / 20), 20),
            lambda y, predictions: metrics.mean_tweedie_deviance(y, predictions, power=1.5),
        ),
    ],
)
def test_each_loss_finds_its_own_best_and_is_scored_by_it(
    quick, normal, tmp_path, loss, draw, metric
):
    X, new, rng = normal(4000), normal(1000, seed=1), np.random.default_rng(2)
    best, new_best = (30 * np.exp(0.7 * rows["a"].to_numpy()) for rows in (X, new))
    y_val = draw(rng, new_best)
    model = RaTabRegressor(**quick, loss=loss).fit(X, draw(rng, best), X_val=new, y_val=y_val)
    model.save(tmp_path / "m")
    predictions = load(tmp_path / "m").predict(new)
    assert np.median(np.abs(predictions / new_best - 1)) < 0.12
    assert model.validation_.score == pytest.approx(metric(y_val, predictions), rel=1e-3)
    assert model.validation_.score < model.validation_.baseline


@pytest.mark.parametrize(
    ("loss", "label", "message"),
    [
        ("poisson", -1, "needs labels of at least 0, but 'y' is -1 at index 99"),
        ("gamma", 0, "needs labels above 0, but 'y' is 0 at index 99"),
        ("huber", 1, "loss must be one of"),
    ],
)
def test_labels_that_a_loss_cannot_take(normal, loss, label, message):
    with pytest.raises(aepc.InputError, match=message):
        RaTabRegressor(loss=loss).fit(normal(100), [*range(1, 100), label])


def test_counts_that_are_all_zero(quick, normal, tmp_path):
    RaTabRegressor(**quick, loss="poisson").fit(normal(400), np.zeros(400)).save(tmp_path / "m")
    assert not load(tmp_path / "m").predict(normal(9)).any()


def noisy(X, seed):
    """Labels in a large unit, and their mean and deviation, which differs from row to row."""
    mean, deviation = 1e6 + 1000 * X["a"].to_numpy(), 300 * np.exp(X["b"].to_numpy() / 2)
    return np.random.default_rng(seed).normal(mean, deviation), mean, deviation


@pytest.fixture(scope="module")
def model(small, normal):
    X = normal(4000)
    return RaTabRegressor(**small | {"augmentation": None}).fit(X, noisy(X, 1)[0])


class TestQuantiles:
    def test_they_are_the_true_ones_in_the_order_asked_for(self, model, normal):
        X, levels = normal(2000, seed=2), [0.9, 0.1, 0.5]
        _, mean, deviation = noisy(X, 3)
        scores = (model.predict_quantiles(X, levels) - mean[:, None]) / deviation[:, None]
        assert np.median(np.abs(scores - norm.ppf(levels))) < 0.2

    def test_they_never_cross(self, model, normal):
        quantiles = model.predict_quantiles(
            normal(500, seed=2) * 30, np.linspace(1e-6, 1 - 1e-6, 300)
        )
        assert np.isfinite(quantiles).all()
        assert (np.diff(quantiles) >= 0).all()

    @pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
    def test_intervals_cover_what_they_say(self, model, normal, coverage):
        X = normal(5000, seed=2)
        y, (low, high) = noisy(X, 3)[0], model.predict_interval(X, coverage).T
        assert np.mean((y < low) | (y > high)) == pytest.approx(1 - coverage, rel=0.25, abs=0.005)

    def test_a_network_that_overfits_is_calibrated(self, quick):
        cells = np.random.default_rng(0).normal(size=(10_000, 31))
        X, y = cells[:, 1:], cells[:, 0] + 3 * cells[:, 1]
        model = RaTabRegressor(**quick).fit(X[:100], y[:100], X_val=X[100:4000], y_val=y[100:4000])
        low, high = model.predict_interval(X[4000:]).T
        assert np.mean((low <= y[4000:]) & (y[4000:] <= high)) == pytest.approx(0.9, abs=0.02)

    def test_they_survive_saving_and_join_a_lazy_query(self, model, normal, tmp_path):
        model.save(tmp_path / "m")
        added = load(tmp_path / "m").with_predictions(normal(9).lazy(), interval=0.8).collect()
        bounds = added["prediction_lower", "prediction_upper"]
        np.testing.assert_array_equal(bounds, model.predict_interval(normal(9), 0.8))

    def test_several_targets_each_have_theirs(self, quick, normal):
        rows = normal(400).with_columns(
            y=pl.col("a"), z=pl.when(pl.col("a") > -1).then(100 + pl.col("b"))
        )
        bounds = RaTabRegressor(**quick).fit(rows, ["y", "z"]).predict_interval(rows)
        assert bounds.shape == (400, 2, 2)
        assert np.nanmedian(np.abs(bounds - rows["y", "z"].to_numpy()[..., None])) < 0.5

    @pytest.mark.parametrize("levels", [[0], [50], [], [[0.5]], ["0.5"], [np.nan]])
    def test_bad_levels(self, model, normal, levels):
        with pytest.raises(aepc.ParameterError, match="quantiles must be above 0 and below 1"):
            model.predict_quantiles(normal(9), levels)
