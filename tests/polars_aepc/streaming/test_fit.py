"""The frame and file fits against the expression, in so little memory that every path is taken."""

import resource
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import polars_aepc as aepc
from polars_aepc.streaming.budget import Budget
from polars_aepc.streaming.cluster import FileSource
from polars_aepc.streaming.fit import fit
from polars_aepc.streaming.sources import FrameSource
from polars_aepc.tables.files.locations.find import find_files
from polars_aepc.tables.files.options import ReadOptions

CAPS, ALPHAS = ["lower_cap", "upper_cap"], ["lower_alpha", "upper_alpha"]

SHAPES = {
    "narrow, far from zero": lambda rng, n: rng.normal(1e9, 1e-4, n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "fences inside the quantiles": lambda rng, n: rng.standard_t(2.5, n),
    "many magnitudes": lambda rng, n: 10 ** rng.uniform(-140, 140, n) * rng.integers(-1, 2, n),
    "mostly zeros": lambda rng, n: rng.exponential(1, n) * (rng.random(n) < 0.1),
    "signed zeros": lambda rng, n: rng.normal(0, 0.4, n).round(),
    "ties": lambda rng, n: rng.gamma(2, 2, n).round(1),
    "adjacent floats": lambda rng, n: 1 + rng.integers(9, size=n) * 2.0**-52,
    "a sentinel": lambda rng, n: np.where(rng.random(n) < 0.01, 999_999_999, rng.random(n)),
    "constant": lambda rng, n: np.full(n, 0.1),
}
ORDERS = {
    "shuffled": lambda x: x,
    "rising": np.sort,
    "falling": lambda x: np.sort(x)[::-1],
    "drifting late": lambda x: np.append(x[: len(x) * 3 // 4], np.sort(x[len(x) * 3 // 4 :]) * 2),
}
SETTINGS = [
    aepc.Settings(),
    aepc.Settings(sides="upper"),
    aepc.Settings(sides="lower", iqr_multiplier=1.5),
    aepc.Settings.quantile_clip(),
    aepc.Settings(lower_quantiles=(0, 0.5), upper_quantiles=(0.5, 1), iqr_multiplier=0.5),
]


def table(shape, order, n, seed, labels="numbers"):
    rng = np.random.default_rng(seed)
    x = ORDERS[order](SHAPES[shape](rng, n)).copy()
    y = rng.normal(size=n) + np.tanh(x - np.median(x))
    y[rng.random(n) < 0.2] = np.nan
    gone = rng.random(n) < 0.05
    x[gone] = rng.choice([np.nan, np.inf, -np.inf], gone.sum())
    group = rng.geometric(0.5, n).clip(max=7)
    frame = pl.DataFrame({"x": x, "z": rng.laplace(size=n), "y": y, "g": group})
    if labels == "classes":
        frame = frame.with_columns(pl.col("y").round().cast(pl.Int8, strict=False).cast(pl.String))
    return frame.with_columns(pl.col("g").replace(2, None))


def counted(versions, reads):
    """A source that gives the batches of the next of `versions` each time, or those of the last."""

    def read(columns, predicate, n_rows, batch_size):
        reads.append(columns)
        for batch in versions[min(len(reads), len(versions)) - 1]:
            yield batch.select(columns or batch.columns)

    return register_io_source(read, schema=versions[0][0].schema)


def small(values, batch_rows=500):
    """So many values are sorted at once, held by a column's search, and set aside by a task."""
    return Budget(values, 8 * values, batch_rows=batch_rows, task_values=4 * values)


def assert_matches_expression(model, frame, target, options):
    """Caps to the bit, and alphas up to the order of summing."""
    for by in {(), tuple(model.by)}:
        summary = (model if by else model.overall).summary()
        for name in model.columns:
            own = pl.col(name).aepc.fit(target, settings=options)
            rows = (
                frame.group_by(by).agg(own).sort(by, nulls_last=True) if by else frame.select(own)
            )
            expected, found = rows.unnest(name), summary.filter(column=name)
            assert_frame_equal(found.select(*by, *CAPS), expected.drop(ALPHAS), check_exact=True)
            assert_frame_equal(found[ALPHAS], expected[ALPHAS], rel_tol=0, abs_tol=1e-9)


@settings(max_examples=50)
@given(
    st.builds(
        table,
        st.sampled_from(list(SHAPES)),
        st.sampled_from(list(ORDERS)),
        st.integers(1, 50) | st.integers(1000, 5000),
        st.integers(0, 2**32),
        st.sampled_from(["numbers", "classes"]),
    ),
    st.sampled_from(["y", None]),
    st.sampled_from([None, "g"]),
    st.sampled_from(SETTINGS),
    st.builds(small, st.sampled_from([32, 256, 4096]), st.integers(400, 3000)),
    st.lists(st.floats(0, 1), max_size=3),
)
def test_the_three_fits_agree_under_any_cuts(frame, target, by, options, budget, cuts):
    ends = sorted(int(cut * frame.height) for cut in cuts)
    parts = [frame[a:b] for a, b in zip([0, *ends], [*ends, frame.height], strict=True)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as executor:
        paths = [Path(folder, f"{i}.parquet") for i in range(len(parts))]
        for part, path in zip(parts, paths, strict=True):
            part.write_parquet(path, row_group_size=700)
        sources = (
            FrameSource(counted([parts], [])),
            FileSource(find_files(paths, ReadOptions()), ReadOptions(), executor, 3, 1000),
        )
        models = [fit(s, target, ["x", "z"], by, options, budget=budget) for s in sources]
    assert_matches_expression(models[0], frame, target, options)
    assert_frame_equal(*(model.summary() for model in models), rel_tol=0, abs_tol=1e-9)
    # The quartiles' counts are exact too, so the fitted rows match them.
    for model in models:
        assert model.check(frame)["body_shift"].fill_null(0).max() < 1e-12


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_column_takes_few_passes(shape, order):
    frame, reads = table(shape, order, 300_000, seed=0), []
    source = FrameSource(counted([[frame]], reads))
    model = fit(source, "y", "x", None, SETTINGS[0], budget=small(40_000, 10_000))
    assert_matches_expression(model, frame, "y", SETTINGS[0])
    assert len(reads) <= (1 if order == "shuffled" else 3)


def test_many_groups_of_tied_values_settle():
    rng, n = np.random.default_rng(0), 1_000_000
    frame = pl.DataFrame({"x": rng.gamma(2, 20, n).round(), "g": rng.integers(1000, size=n)})
    # An endless search would come to the empty version, and fail.
    source = FrameSource(counted([[frame]] * 8 + [[frame.clear()]], []))
    model = fit(source, None, "x", "g", SETTINGS[0], budget=small(160_000, 100_000))
    assert_matches_expression(model, frame, None, SETTINGS[0])


@pytest.mark.parametrize("sizes", [(1, 3), (3, 1), (39, 1), (199, 1), (398, 1, 1)])
def test_a_rank_in_the_gap_between_two_clusters_settles(sizes):
    rng, unit = np.random.default_rng(0), 40_000 // sum(sizes)
    x = [1000.0**i * rng.uniform(1, 1 + 1e-9, size * unit) for i, size in enumerate(sizes)]
    frame = pl.DataFrame({"x": np.concatenate(x)})
    source = FrameSource(counted([[frame]] * 12 + [[frame.clear()]], []))
    model = fit(source, None, "x", None, SETTINGS[0], budget=small(32, 40_000))
    assert_matches_expression(model, frame, None, SETTINGS[0])


@pytest.mark.parametrize("labels", ["numbers", "classes"])
def test_groups_of_every_size_in_more_parts_than_are_written_at_once(labels):
    frame = table("heavy tails", "shuffled", 60_000, 0, labels)
    many = pl.int_range(pl.len()) % 2000 + 10
    frame = frame.with_columns(g=pl.when(pl.col("g") == 1).then(many).otherwise("g"))
    model = fit(FrameSource(frame.lazy()), "y", "x", "g", SETTINGS[0], budget=small(300, 5000))
    assert_matches_expression(model, frame, "y", SETTINGS[0])


def test_a_full_temporary_folder_is_an_error_that_says_so(monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    frame = table("ties", "shuffled", 5000, 0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(aepc.InputError, match="another folder in TMPDIR"):
            fit(FrameSource(frame.lazy()), "y", "x", "g", SETTINGS[0], budget=small(256))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_least_squares_in_several_passes():
    frame, options = (
        table("heavy tails", "rising", 5000, 0),
        aepc.Settings(alpha_rule="least_squares"),
    )
    model = fit(FrameSource(frame), "y", None, "g", options, budget=small(256))
    assert_matches_expression(model, frame, "y", options)


def test_the_same_rows_give_the_same_model_to_the_bit():
    frame = table("heavy tails", "rising", 50_000, seed=0)
    first, second = (
        fit(FrameSource(frame), "y", None, "g", SETTINGS[0], budget=small(4096, 3000))
        for _ in range(2)
    )
    assert first == second


def test_many_columns_are_read_in_blocks():
    frame, reads = pl.DataFrame(np.random.default_rng(0).lognormal(size=(50, 150))), []
    model = counted([[frame]], reads).aepc.fit("column_0")
    # The first block shows that the rest are short enough to be read together.
    assert [len(columns) for columns in reads] == [51, 100]
    expected = frame.select(pl.exclude("column_0").aepc.fit("column_0"))
    assert [model.parameters(name) for name in model.columns] == [
        pytest.approx(parameters) for parameters in expected.row(0)
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[1:], "2,999 rows, not 3,000"),
        (lambda f: pl.concat([f, f[:1]]), "3,001 rows, not 3,000"),
        (lambda f: f.with_columns(pl.col("x") * 2), "other values in 'x'"),
        (lambda f: f.with_columns(f["x"].clone().scatter(1500, 0.123)), "other values in 'x'"),
        (lambda f: f.with_columns(pl.col("y") + 1), "other values in 'y'"),
    ],
)
def test_a_source_that_changes_is_an_error(change, message):
    frame = table("heavy tails", "rising", 3000, seed=0)
    source = FrameSource(counted([[frame], [change(frame)]], []))
    with pytest.raises(aepc.SourceChangedError, match=message):
        fit(source, "y", "x", None, SETTINGS[0], budget=small(256))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("g") + 1, "new values in 'g'"),
        (pl.col("g").replace(3, 4), "other numbers of rows in the groups"),
        (pl.col("x") * 2, "other values in 'x'"),
        (pl.col("y") + "?", "new values in 'y'"),
    ],
)
def test_groups_and_classes_that_change_are_an_error(change, message):
    frame = table("heavy tails", "rising", 3000, seed=0, labels="classes")
    source = counted([[frame], [frame], [frame.with_columns(change)]], [])
    with pytest.raises(aepc.SourceChangedError, match=message):
        source.aepc.fit("y", columns="x", by="g")


def test_the_same_rows_in_another_order_are_no_change():
    frame = table("heavy tails", "rising", 3000, seed=0)
    source = FrameSource(counted([[frame], [frame], [frame.reverse()]], []))
    model = fit(source, "y", "x", "g", SETTINGS[0], budget=small(256))
    assert_matches_expression(model, frame, "y", SETTINGS[0])
