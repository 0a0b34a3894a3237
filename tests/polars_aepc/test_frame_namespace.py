"""Hard inputs through the frame and file fits, and the frame transforms."""

import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import count

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

import polars_aepc as aepc

B = pl.DataFrame({"x": [*map(float, range(100)), 1000.0], "y": [0] * 100 + [1]})
B_PARAMETERS = (0.5, 225, 0.347925, 0.707525)
B_SOFTENED = [0.326038, *range(1, 100), 773.331683]
GROUPS = pl.concat(
    B.with_columns(pl.col("x") * k, g=pl.lit(g, pl.String))
    for g, k in [("a", 1), ("b", 10), (None, 100)]
).sample(fraction=1, shuffle=True, seed=0)
X, Y = pl.col("x"), pl.col("y")


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def values(model, column="x"):
    return tuple(model.parameters(column).values())


@pytest.fixture(params=["eager", "lazy", "files", "executor"])
def fit(request, tmp_path):
    """A fit of a frame, or of its rows cut into three files, of which one is empty."""
    numbers = count()

    def run(frame, *arguments, **options):
        if request.param in ("eager", "lazy"):
            source = frame if request.param == "eager" else frame.lazy()
            return source.aepc.fit(*arguments, **options)
        paths = [tmp_path / f"{next(numbers)}.parquet" for _ in range(3)]
        for part, path in zip([frame[:40], frame.clear(), frame[40:]], paths, strict=True):
            part.write_parquet(path)
        with ThreadPoolExecutor(2) as pool:
            executor = pool if request.param == "executor" else None
            return aepc.fit_files(paths, *arguments, executor=executor, **options)

    return run


class TestValues:
    def test_missing_and_infinite_values_pass_through(self, fit):
        odd = pl.DataFrame({"x": [math.nan, None, math.inf, -math.inf], "y": [7, 8, 9, 10]})
        model = fit(pl.concat([B, odd]), "y")
        assert values(model) == close(B_PARAMETERS)
        assert model.summary().select("rows", "missing").row(0) == (105, 4)
        assert_frame_equal(odd.aepc.transform(model), odd)
        assert_frame_equal(odd.aepc.inverse_transform(model), odd)
        assert odd.select(X.aepc.tail(model))["x"].to_list() == [None, None, 1, -1]

    @pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt16, pl.Decimal(10, 2), pl.Float32])
    def test_dtypes(self, fit, dtype):
        frame = B.cast({"x": dtype})
        softened = frame.aepc.transform(fit(frame, "y", columns="x"))["x"]
        assert softened.dtype == (pl.Float32 if dtype == pl.Float32 else pl.Float64)
        assert softened.to_list() == pytest.approx(B_SOFTENED, rel=2e-6)

    @pytest.mark.parametrize(
        "change",
        [
            X * 1e-12,
            Y + 1e9,
            Y == 1,
            Y.cast(pl.Date),
            Y.replace_strict({0: "no", 1: "yes"}),
            Y.replace_strict({0: "no", 1: "yes"}).cast(pl.Categorical),
            Y.replace_strict({0: "no", 1: "yes"}).cast(pl.Enum(["yes", "no", "unused"])),
        ],
    )
    def test_alphas_ignore_units_and_spelling(self, fit, change):
        assert values(fit(B.with_columns(change), "y"))[2:] == close(B_PARAMETERS[2:])

    def test_no_target(self, fit):
        assert values(fit(B))[2:] == close((0.515050, 0.515050))

    @pytest.mark.parametrize("y", [0.1, "same", None, math.nan, pl.lit(None, pl.String)])
    def test_a_constant_or_missing_target_scores_zero(self, fit, y):
        frame = B.with_columns(y=y if isinstance(y, pl.Expr) else pl.lit(y))
        assert values(fit(frame, "y"))[2:] == close((0.307525, 0.307525))

    def test_mostly_zeros(self, fit):
        frame = B.with_columns(x=Y * 50)
        model = fit(frame, "y", columns="x")
        assert values(model)[:2] == (0, 0)
        assert frame.aepc.transform(model)["x"][-1] == close(35.376238)

    @pytest.mark.parametrize("x", [[0.1] * 50, [7.0], [None] * 50, [math.nan, math.inf]])
    def test_degenerate_columns_are_unchanged(self, fit, x):
        frame = pl.DataFrame({"x": x, "y": range(len(x))}, schema_overrides={"x": pl.Float64})
        model = fit(frame, "y", columns="x")
        assert not model.summary().select(pl.any_horizontal(cs.float().is_nan())).item()
        assert_frame_equal(frame.aepc.transform(model), frame)

    @pytest.mark.parametrize("by", [None, "g"])
    def test_no_rows(self, fit, by):
        with pytest.raises(aepc.InputError, match="no rows"):
            fit(GROUPS.clear(), "y", by=by)

    def test_the_floats_around_each_cap_keep_their_order(self, fit):
        model = fit(B.with_columns(X / 7), "y")
        caps = np.array(values(model)[:2])
        x = np.sort(np.concatenate([np.nextafter(caps, -1), caps, np.nextafter(caps, 99)]))
        assert pl.DataFrame({"x": x}).aepc.transform(model)["x"].is_sorted()


class TestColumns:
    def test_keys_flags_and_codes_are_left_alone(self, fit):
        frame = B.with_columns(
            order_id=X.cast(pl.Int64) * 7,
            line=pl.int_range(101) + 100_500,
            flag=(X > 98).cast(pl.Float64),
            month=pl.int_range(101) % 12 + 1,
            visits=X.cast(pl.Int64),
            share=X / 1000,
            name=pl.lit("text"),
            day=date(2020, 1, 1),
        )
        model = fit(frame, "y")
        assert model.columns == ["x", "visits", "share"]
        assert list(model.skipped) == ["y", "order_id", "line", "flag", "month"]
        assert len(set(model.skipped.values())) == 5
        assert_frame_equal(
            frame.aepc.transform(model).drop(model.columns), frame.drop(model.columns)
        )
        assert fit(frame, columns=["month", "order_id"]).columns == ["month", "order_id"]
        with pytest.raises(aepc.ColumnError, match="'month' is not in the model, which left it"):
            frame.select(pl.col("month").aepc.transform(model))

    def test_a_selector_leaves_the_target_and_the_keys_alone(self, fit):
        frame = B.with_columns(g=1)
        model = fit(frame, "y", columns=cs.numeric(), by="g")
        assert model.columns == ["x"]
        assert_frame_equal(frame.aepc.transform(model).drop("x"), frame.drop("x"))
        assert_frame_equal(B.select(cs.all().aepc.transform(model.overall)).drop("x"), B.drop("x"))

    @pytest.mark.parametrize("name", ["*", "^a$", "염화물", "a b", "column", "seen", "key0"])
    @pytest.mark.parametrize("role", ["x", "y", "g"])
    def test_any_text_is_a_name(self, fit, tmp_path, role, name):
        x, y, g = (name if own == role else own for own in "xyg")
        frame = GROUPS.cast({"x": pl.Int64, "y": pl.String}).rename({role: name}).with_columns(a=1)
        assert fit(frame, y, by=g).columns == [x]
        fit(frame, y, columns=x, by=g).save(tmp_path / "model.json")
        model = aepc.load(tmp_path / "model.json")
        assert model.summary()["upper_cap"].to_list() == [225, 2250, 22500]
        softened = frame.aepc.transform(model)
        assert softened.columns == frame.columns
        assert softened[x].max() == pytest.approx(77333.1683)
        assert model.check(frame)["upper_share"].to_list() == [1 / 101]

    def test_columns_match_by_name(self, fit):
        model = fit(B.with_columns(z=X * 10), "y")
        new = pl.DataFrame({"extra": ["a"], "z": [1000.0], "x": [1000.0]})
        assert new.aepc.transform(model).row(0) == ("a", 1000, close(773.331683))
        with pytest.raises(aepc.ColumnError, match="'z' is not in the table"):
            B.aepc.transform(model)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"columns": "g"}, "'g' is String"),
            ({"columns": ["x", "z"]}, "'z' is not in the table"),
            ({"columns": cs.by_name("z")}, '"z"'),
            ({"columns": cs.date()}, "No column was chosen"),
            ({"by": "z"}, "'z' is not in the table"),
            ({"target": "z"}, "'z' is not in the table"),
            ({"target": "y", "by": "x"}, "no numeric column to fit, besides x, y"),
        ],
    )
    def test_errors_name_the_column(self, fit, options, message):
        with pytest.raises(aepc.ColumnError, match=message):
            fit(GROUPS, **options)


class TestGroups:
    def test_null_is_a_group(self, fit):
        model = fit(GROUPS, "y", by="g")
        assert model.summary().select("g", "upper_cap").rows() == [
            ("a", 225),
            ("b", 2250),
            (None, 22500),
        ]
        softened = GROUPS.aepc.transform(model)
        assert_frame_equal(softened, GROUPS.with_columns(X.aepc.fit_transform("y").over("g")))
        assert_frame_equal(softened.aepc.inverse_transform(model), GROUPS)

    def test_a_new_group_gets_the_parameters_of_all_rows(self):
        new = pl.DataFrame({"x": [1e6, 1e6], "g": pl.Series(["c", "a"], dtype=pl.Categorical)})
        model = GROUPS.aepc.fit("y", by="g")
        expected = [new.aepc.transform(f.aepc.fit("y"))["x"][0] for f in (GROUPS, B)]
        assert new.aepc.transform(model)["x"].to_list() == pytest.approx(expected)

    def test_a_group_with_no_finite_value_is_unchanged(self):
        model = GROUPS.with_columns(pl.when(g="a").then(X)).aepc.fit("y", by="g")
        new = pl.DataFrame({"x": [1e6], "g": ["b"]})
        assert_frame_equal(new.aepc.transform(model), new)

    def test_keys_of_another_dtype(self):
        model = GROUPS.with_columns(g=pl.col("g").is_null().cast(pl.Int8) + 126).aepc.fit(by="g")
        new = pl.DataFrame({"x": 0.0, "g": [126, 127, 127 + 256]})
        assert model.check(new)["new_group_rows"].item() == 1
        assert model.check(new.cast(pl.Float64))["new_group_rows"].item() == 1
        with pytest.raises(aepc.ColumnError, match="'g' is String, but its groups were Int8"):
            new.cast({"g": pl.String}).aepc.transform(model)

    def test_an_expression_cannot_match_groups(self):
        with pytest.raises(aepc.ParameterError, match=r"frame\.aepc\.transform"):
            X.aepc.transform(GROUPS.aepc.fit(by="g"))

    @pytest.mark.parametrize(
        ("n_groups", "n_classes", "message"),
        [
            (100_001, 2, "more than 100,000 groups"),
            (2, 10_001, "more than 10,000 classes"),
            (2001, 1000, "2,001 groups times 1,000 classes"),
        ],
    )
    def test_limits(self, fit, n_groups, n_classes, message):
        row = pl.int_range(max(n_groups, n_classes))
        frame = pl.select(x=row / 2, g=row % n_groups, y=(row % n_classes).cast(pl.String))
        with pytest.raises(aepc.InputError, match=message):
            fit(frame, "y", by="g")


class TestTransform:
    @pytest.mark.parametrize("by", [None, "g"])
    @pytest.mark.parametrize("verb", ["transform", "inverse_transform"])
    def test_it_streams_into_a_file_in_order(self, tmp_path, by, verb):
        frame = pl.concat([GROUPS] * 500).with_row_index()
        frame.write_parquet(tmp_path / "in.parquet", row_group_size=5000)
        model = GROUPS.aepc.fit("y", by=by)
        query = getattr(pl.scan_parquet(tmp_path / "in.parquet").aepc, verb)(model)
        plan = query.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
        assert not any(
            mark in plan for mark in ("in-memory-map", "in-memory-join", "columnar-function")
        )
        query.sink_parquet(tmp_path / "out.parquet")
        written = pl.read_parquet(tmp_path / "out.parquet")
        assert_frame_equal(written.drop("x"), frame.drop("x"))
        assert_series_equal(written["x"], pl.concat([getattr(GROUPS.aepc, verb)(model)["x"]] * 500))

    def test_a_hard_clip_has_no_inverse(self):
        model = B.aepc.fit(settings=aepc.Settings.quantile_clip())
        with pytest.raises(aepc.ParameterError, match="'x' was clipped with alpha = 0"):
            B.lazy().aepc.inverse_transform(model)

    def test_parameters_from_an_expression_are_no_model(self):
        with pytest.raises(aepc.ParameterError, match="got DataFrame"):
            B.aepc.transform(B.select(X.aepc.fit()))


class TestFitTransform:
    FRAME = GROUPS.with_row_index("line").with_columns(
        month=pl.col("line") % 12, cents=(X * 100).cast(pl.Int64), small=X.cast(pl.Float32)
    )

    @pytest.mark.parametrize("options", [{}, {"by": "g"}, {"columns": cs.integer()}])
    def test_it_equals_the_two_steps(self, tmp_path, options):
        expected = self.FRAME.aepc.transform(self.FRAME.aepc.fit("y", **options))
        assert_frame_equal(self.FRAME.aepc.fit_transform("y", **options), expected)
        query = self.FRAME.lazy().aepc.fit_transform("y", **options)
        query.sink_parquet(tmp_path / "out.parquet")
        assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
        assert_frame_equal(query.collect(engine="in-memory"), expected)

    @pytest.mark.parametrize(
        "later",
        [
            lambda f: f.filter(X > 900).select("cents"),
            lambda f: f.head(7).filter(X > 50),
            lambda f: f.filter(X > 50).head(7),
            lambda f: f.slice(5, 3).select("g", "x"),
            lambda f: f.select(pl.len()),
            lambda f: f.drop("cents").aepc.fit_transform("y"),
        ],
    )
    def test_later_steps_do_not_change_the_fit(self, later):
        lazy, eager = (later(f.aepc.fit_transform("y")) for f in (self.FRAME.lazy(), self.FRAME))
        assert_frame_equal(lazy.collect(), eager)

    def test_nothing_is_read_until_it_runs_and_each_run_fits_again(self):
        versions = []

        def source():
            assert versions, "the source was read"
            return versions[-1]

        rows = pl.defer(source, schema=B.schema)
        query = rows.aepc.fit_transform("y").filter(Y == 1)
        assert query.collect_schema() == B.schema
        rows.aepc.fit_transform().select("y")
        for factor in (1, 10):
            versions.append(B.with_columns(X * factor))
            assert query.collect()["x"].item() == pytest.approx(B_SOFTENED[-1] * factor)

    def test_a_wrong_name_is_an_error_at_once(self):
        with pytest.raises(aepc.ColumnError, match="'quality' is not in the table"):
            B.lazy().aepc.fit_transform("quality")

    def test_it_runs_on_one_thread(self):
        code = """
import polars as pl, polars_aepc
rows = pl.select(x=pl.int_range(700_000) ** 0.5).lazy()
assert rows.aepc.fit_transform().collect().height == 700_000
"""
        env = os.environ | {"POLARS_MAX_THREADS": "1"}
        subprocess.run([sys.executable, "-c", code], env=env, check=True, timeout=60)


@pytest.mark.parametrize("rule", ["score", "least_squares"])
@pytest.mark.parametrize(
    "change", [Y * 1e200, Y * 1e-200, Y + 1e12, pl.when(X.max() == X).then(1e308).otherwise(Y)]
)
def test_a_target_of_any_size_gives_the_same_in_every_fit(fit, rule, change):
    x, noise = np.random.default_rng(0).standard_t(3, (2, 1000))
    plain = pl.DataFrame({"x": x, "y": (x.clip(-4, 3) + 0.3 * x + 4 * noise).round()})
    frame, options = plain.with_columns(y=change), aepc.Settings(alpha_rule=rule)
    if frame["y"].max() == 1e308:
        plain = plain.with_columns(y=(X.max() == X).cast(pl.Float64))
    expected = close(values(plain.aepc.fit("y", settings=options)))
    assert values(fit(frame, "y", settings=options)) == expected
    assert tuple(frame.select(X.aepc.fit("y", settings=options)).item().values()) == expected


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_fit_draws_progress_on_a_terminal(terminal):
    code = """
import time, polars as pl, polars_aepc
def slowly():
    time.sleep(1.05)
    return pl.DataFrame({"x": [0.5]})
pl.defer(slowly, schema={"x": pl.Float64}).aepc.fit()
"""
    env = os.environ | {"TTY_COMPATIBLE": str(int(terminal)), "TERM": "xterm"}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True)
    assert done.stdout == b""
    assert b"Fitting, pass 1" in done.stderr if terminal else done.stderr == b""
