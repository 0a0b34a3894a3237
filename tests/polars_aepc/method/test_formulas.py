"""Properties of the expressions, against the formulas written plainly in NumPy."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_aepc  # noqa: F401

X = pl.col("x")


def numpy_fit(x, y):
    """`y` is None, or a matrix (one column, or one per class) whose unlabelled rows are NaN."""
    finite = np.isfinite(x)
    x = x[finite]
    q005, q025, q1, q3, q975, q995 = np.quantile(x, [0.005, 0.025, 0.25, 0.75, 0.975, 0.995])
    lower = min(max(q1 - 3 * (q3 - q1), q005), q025)
    upper = min(max(q3 + 3 * (q3 - q1), q975), q995)

    def alpha(excess):
        tail = excess > 0
        if not tail.any():
            return 0.1
        frequency = min(tail.mean() / 0.05, 1)
        continuity = np.median(excess[tail]) / excess.max()
        if y is None:
            return 0.1 + 0.8 * (0.6 * frequency + 0.4 * continuity)
        labelled = ~np.isnan(y[finite, 0])
        labels, tail = y[finite][labelled], tail[labelled]
        signal = 0
        if tail.any() and not tail.all() and np.ptp(labels, axis=0).any():
            gap = np.linalg.norm(labels[tail].mean(0) - labels[~tail].mean(0))
            signal = min(gap / np.sqrt(labels.var(0).sum()), 1)
        return 0.1 + 0.8 * (0.3 * frequency + 0.5 * signal + 0.2 * continuity)

    return lower, upper, alpha(lower - x), alpha(x - upper)


def numpy_transform(x, lower, upper, lower_alpha, upper_alpha):
    below, above = lower + lower_alpha * (x - lower), upper + upper_alpha * (x - upper)
    return np.where(x < lower, below, np.where(x > upper, above, x))


SHAPES = {
    "normal": lambda rng, n: rng.normal(1000, 1, n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "many magnitudes": lambda rng, n: rng.lognormal(0, 6, n),
    "mostly zeros": lambda rng, n: rng.exponential(1, n) * (rng.random(n) < 0.1),
    "ties": lambda rng, n: rng.gamma(2, 2, n).round(),
}


@st.composite
def samples(draw, shapes=tuple(SHAPES)):
    """A frame with `x` and `y`, the target's name, and the target as `numpy_fit` takes it."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.integers(1, 600))
    x = SHAPES[draw(st.sampled_from(shapes))](rng, n)
    y = rng.normal(size=n) + draw(st.floats(0, 1)) * np.tanh(x - np.median(x))
    x[1:][rng.random(n - 1) < 0.05] = draw(st.sampled_from([np.nan, np.inf, -np.inf]))
    y[rng.random(n) < draw(st.sampled_from([0, 0.5, 0.99]))] = np.nan
    frame = pl.DataFrame({"x": x, "y": y})
    match draw(st.sampled_from(["numbers", "classes", None])):
        case "numbers":
            return frame, "y", y[:, None]
        case "classes":
            classes = y.round()[:, None]
            one_hot = np.where(np.isnan(classes), np.nan, classes == np.arange(-9, 10))
            text = pl.col("y").round().cast(pl.Int8, strict=False).cast(pl.String)
            return frame.with_columns(text), "y", one_hot
    return frame, None, None


def fit(frame, target):
    params = frame.select(X.aepc.fit(target))
    return params, tuple(params.item().values())


@given(samples())
def test_fit_and_transform_match_numpy(sample):
    frame, target, y = sample
    x = frame["x"].to_numpy()
    expected = numpy_fit(x, y)
    assert fit(frame, target)[1] == pytest.approx(expected, rel=1e-9)
    softened = frame.select(X.aepc.fit_transform(target))["x"]
    np.testing.assert_allclose(softened, numpy_transform(x, *expected), rtol=1e-9)


@given(samples(), st.integers(1, 5))
def test_each_group_gets_the_fit_of_its_rows(sample, n_groups):
    frame, target, _ = sample
    frame = frame.with_columns(g=pl.row_index() % n_groups)
    for g, parameters in frame.group_by("g").agg(X.aepc.fit(target)).iter_rows():
        assert tuple(parameters.values()) == pytest.approx(fit(frame.filter(g=g), target)[1])


@given(samples(), st.lists(st.floats(allow_nan=False), min_size=1, max_size=30))
def test_order_is_kept_and_the_body_untouched(sample, new_values):
    frame, target, _ = sample
    params, (lower, upper, *_) = fit(frame, target)
    x = np.sort(np.concatenate([frame["x"].drop_nans(), new_values]))
    softened = pl.DataFrame({"x": x}).select(X.aepc.transform(params))["x"].to_numpy()
    assert (softened[1:] >= softened[:-1]).all()
    body = (lower <= x) & (x <= upper)
    assert softened[body].tobytes() == x[body].tobytes()


@given(samples())
def test_the_inverse_restores_the_values(sample):
    frame, target, _ = sample
    params, (lower, *_) = fit(frame, target)
    back = frame.select(X.aepc.transform(params).aepc.inverse_transform(params))
    np.testing.assert_allclose(back["x"], frame["x"], rtol=1e-13, atol=1e-13 * abs(lower))


# With ties a cap can fall exactly on a value, and rounding in the new unit decides its side.
@given(samples(("normal", "heavy tails")), st.floats(1e-12, 1e12), st.floats(-100, 100))
def test_alphas_are_the_same_in_any_unit(sample, scale, offset):
    frame, target, _ = sample
    converted = frame.with_columns((X + offset) * scale)
    assert fit(converted, target)[1][2:] == pytest.approx(fit(frame, target)[1][2:], abs=1e-7)
