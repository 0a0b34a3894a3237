"""The least-squares rule, against a search of the whole range of alphas."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_aepc as aepc

RULE = aepc.Settings(alpha_rule="least_squares")
X = pl.col("x")


def softened(x, caps, alphas):
    low, high = caps
    return x.clip(low, high) + alphas[0] * (x - low).clip(max=0) + alphas[1] * (x - high).clip(0)


def explained(x, y, caps, alphas):
    """Squared correlations summed over the columns of y, for arrays of lower and upper alphas."""
    z = softened(x[:, None], caps, alphas)
    z, y = ((v - v.mean(0)) / v.std(0) for v in (z, y))
    return ((z.T @ y / len(x)) ** 2).sum(1)


def planted(lower, upper):
    """A frame whose target is exactly its column softened with these alphas."""
    frame = pl.DataFrame({"x": np.random.default_rng(0).standard_t(2, 2000)})
    caps = list(frame.aepc.fit().parameters("x").values())[:2]
    return frame.with_columns(y=softened(frame["x"].to_numpy(), caps, (lower, upper)))


@pytest.fixture(params=["expression", "frame", "files"])
def alphas(request, tmp_path):
    def fit(frame, options=RULE):
        if request.param == "expression":
            found = frame.select(X.aepc.fit("y", settings=options)).item()
        elif request.param == "frame":
            found = frame.aepc.fit("y", settings=options).parameters("x")
        else:
            for i, part in enumerate(frame.iter_slices(700)):
                part.write_parquet(tmp_path / f"{i}.parquet")
            with ThreadPoolExecutor(2) as pool:
                model = aepc.fit_files(tmp_path, "y", settings=options, executor=pool)
            found = model.parameters("x")
        return found["lower_alpha"], found["upper_alpha"]

    return fit


@pytest.mark.parametrize("change", [X, X * 1e-12, X + 1e6, pl.col("y") + 1e6, -pl.col("y")])
def test_it_finds_the_alphas_that_made_the_target(alphas, change):
    assert alphas(planted(0.3, 0.8).with_columns(change)) == pytest.approx((0.3, 0.8))


def test_alphas_stay_in_their_range(alphas):
    assert alphas(planted(-1, 3)) == (0.05, 1)
    narrow = aepc.Settings(alpha_rule="least_squares", alpha_min=0.4, alpha_max=0.6)
    assert alphas(planted(0, 1), narrow) == (0.4, 0.6)


def test_unlabelled_and_missing_rows_are_left_out(alphas):
    frame = planted(0.3, 0.8).with_columns(pl.when(pl.int_range(2000) % 3 > 0).then("y"))
    odd = pl.DataFrame({"x": [np.inf, np.nan, None], "y": [1.0, 2.0, 3.0]})
    assert alphas(pl.concat([frame, odd])) == pytest.approx((0.3, 0.8))


def test_an_empty_tail_takes_the_least_alpha(alphas):
    upper = aepc.Settings(alpha_rule="least_squares", sides="upper")
    assert alphas(planted(1, 0.8), upper) == pytest.approx((0.05, 0.8))


@pytest.mark.parametrize(
    "change",
    [
        pl.lit(0.1).alias("y"),
        pl.lit(None, pl.Float64).alias("y"),
        pl.lit(0.1).alias("x"),
        # The caps are both 0, so every alpha scales the one other value alike.
        (X.max() == X).cast(pl.Float64) * 50,
    ],
)
def test_ties_take_the_least_alpha(alphas, change):
    assert alphas(planted(0.3, 0.8).with_columns(change)) == (0.05, 0.05)


def test_a_far_cap_from_unlabelled_rows_costs_no_digits(alphas):
    far = pl.DataFrame({"x": [-1e12] * 100, "y": None}, schema_overrides={"y": pl.Float64})
    frame = pl.concat([planted(1, 1), far])
    cap = frame.aepc.fit().parameters("x")["upper_cap"]
    frame = frame.with_columns(y=pl.col("y") - 0.6 * (X - cap).clip(0))
    assert alphas(frame) == pytest.approx((0.05, 0.4))


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(30, 400), st.sampled_from([None, 2, 5]))
def test_no_alphas_on_a_grid_do_better(seed, n, n_classes):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(2, n)
    y = softened(x, (-2, 2), rng.uniform(-0.5, 1.5, 2)) + rng.normal(size=n)
    target, columns = y, y[:, None]
    if n_classes:
        classes = y.argsort().argsort() * n_classes // n
        target, columns = classes.astype(str), np.eye(n_classes)[classes]
    model = pl.DataFrame({"x": x, "y": target}).aepc.fit("y", settings=RULE)
    caps, found = np.reshape(list(model.parameters("x").values()), (2, 2))
    grid = np.reshape(np.meshgrid(*[np.linspace(0.05, 1, 39)] * 2), (2, -1))
    assert ((found >= 0.05) & (found <= 1)).all()
    assert explained(x, columns, caps, found) >= explained(x, columns, caps, grid).max() - 1e-10


def test_in_groups_and_windows():
    parts = {"a": planted(0.3, 0.8), "b": planted(0.9, 0.2), "c": pl.DataFrame({"x": [np.nan]})}
    frame = pl.concat((f.with_columns(g=pl.lit(g)) for g, f in parts.items()), how="diagonal")
    params = frame.group_by("g").agg(X.aepc.fit("y", settings=RULE)).sort("g").unnest("x")
    for found in (params, frame.aepc.fit("y", by="g", settings=RULE).summary()):
        assert found["lower_alpha"].to_list() == pytest.approx([0.3, 0.9, None])
        assert found["upper_alpha"].to_list() == pytest.approx([0.8, 0.2, None])
    windowed = frame.with_columns(X.aepc.fit_transform("y", settings=RULE).over("g"))
    np.testing.assert_allclose(windowed["x"], frame["y"])


def test_it_needs_a_target():
    frame = planted(1, 1)
    with pytest.raises(aepc.ParameterError, match="need a target"):
        frame.aepc.fit(settings=RULE)
    with pytest.raises(aepc.ParameterError, match="need a target"):
        X.aepc.fit(settings=RULE)


@pytest.mark.parametrize("n_classes", [1, 2, 3, 12])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_class_target_gives_the_same_in_expressions(n_classes, dtype):
    rng, frame = np.random.default_rng(0), planted(0.5, 0.6)
    noisy = frame["y"].to_numpy() + rng.normal(0, 3, frame.height)
    classes = pl.Series(noisy.argsort().argsort() * n_classes // frame.height).scatter([5, 6], None)
    frame = frame.with_columns(y=classes.cast(pl.String).cast(dtype), g=rng.integers(3, size=2000))
    model, fit = frame.aepc.fit("y", by="g", settings=RULE), X.aepc.fit("y", settings=RULE)
    assert frame.select(fit).item() == pytest.approx(model.parameters("x"))
    found = frame.lazy().group_by("g").agg(fit).sort("g").unnest("x").collect()
    assert_frame_equal(found, model.summary().select(found.columns))
