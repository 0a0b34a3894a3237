import io
import math
import subprocess
import sys
from datetime import date

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

import polars_aepc as aepc

B = pl.DataFrame({"x": [*map(float, range(100)), 1000.0], "y": [0] * 100 + [1]})
B_PARAMETERS = (0.5, 225, 0.347925, 0.707525)
B_FITTED = B.select(pl.col("x").aepc.fit("y"))
B_SOFTENED = [0.326038, *range(1, 100), 773.331683]
NULLS = (None,) * 4
HARD_CLIP = aepc.Settings.quantile_clip()
X = pl.col("x")
SOME_ROWS = [(X, "y"), (X.filter(X > 5), pl.col("y").filter(X > 5))]


def close(expected):
    return pytest.approx(expected, abs=1e-6)


def fitted(frame, target="y", **options):
    return tuple(frame.select(X.aepc.fit(target, **options)).item().values())


@pytest.fixture(params=["eager", "in-memory", "streaming"])
def run(request):
    """Runs a query on a frame, eagerly or in one of the engines."""
    if request.param == "eager":
        return lambda frame, query: query(frame)
    return lambda frame, query: query(frame.lazy()).collect(engine=request.param)


@pytest.fixture
def groups():
    scaled = [("a", 1), ("b", 10), (None, 100)]
    frame = pl.concat(B.with_columns(X * k, g=pl.lit(g, pl.String)) for g, k in scaled)
    return frame.sample(fraction=1, shuffle=True, seed=0)


class TestContexts:
    def test_select(self, run):
        params = run(B, lambda f: f.select(X.aepc.fit("y")))
        assert tuple(params.item().values()) == close(B_PARAMETERS)
        for softened in (
            X.aepc.transform(params),
            X.aepc.transform(X.aepc.fit("y")),
            X.aepc.fit_transform("y"),
        ):
            result = run(B, lambda f, e=softened: f.with_columns(e))
            assert result["x"].to_list() == close(B_SOFTENED)

    @pytest.mark.parametrize("target", ["y", pl.col("y").cast(pl.String)])
    def test_group_by_has_null_as_a_group(self, run, groups, target):
        params = run(groups, lambda f: f.group_by("g").agg(X.aepc.fit(target)))
        params = params.sort("g", nulls_last=True).unnest("x")
        assert params["upper_cap"].to_list() == close([225, 2250, 22500])
        assert params["lower_alpha"].to_list() == close([0.347925] * 3)
        assert params["upper_alpha"].to_list() == close([0.707525] * 3)

    def test_over_equals_joined_parameters(self, run, groups):
        params = groups.group_by("g").agg(X.aepc.fit("y").alias("p"))
        joined = groups.join(params, on="g", nulls_equal=True, maintain_order="left")
        expected = run(joined, lambda f: f.with_columns(X.aepc.transform(pl.col("p"))).drop("p"))
        windowed = run(groups, lambda f: f.with_columns(X.aepc.fit_transform("y").over("g")))
        assert_frame_equal(windowed, expected)
        assert windowed.filter(g="a")["x"].sort().to_list() == close(B_SOFTENED)
        assert_series_equal(
            run(groups, lambda f: f.select(p=X.aepc.fit("y").over("g")))["p"], joined["p"]
        )

    def test_fit_transform_in_group_by_gives_lists(self, run, groups):
        lists = run(groups, lambda f: f.group_by("g").agg(X.aepc.fit_transform("y")))
        assert lists.filter(g="a")["x"].item().sort().to_list() == close(B_SOFTENED)

    def test_groups_of_one_row_or_no_finite_value(self, run):
        frame = pl.DataFrame({"g": [1, 2, 2], "x": [3.0, None, math.nan], "y": ["a", "b", None]})
        params = run(frame, lambda f: f.group_by("g").agg(X.aepc.fit("y")).sort("g"))
        assert [tuple(p.values()) for p in params["x"]] == [(3, 3, 0.1, 0.1), NULLS]
        assert_frame_equal(
            run(frame, lambda f: f.with_columns(X.aepc.fit_transform("y").over("g"))), frame
        )

    @pytest.mark.parametrize("y", [pl.col("y"), pl.col("y").cast(pl.String)])
    def test_selector_leaves_the_target_alone(self, run, y):
        frame = B.with_columns(y, z=X * 10)
        params = run(frame, lambda f: f.select(pl.all().aepc.fit("y")))
        assert tuple(params["y"].item().values()) == NULLS
        assert params["z"].item()["upper_cap"] == 2250
        for softened in (cs.all().aepc.transform(params), cs.all().aepc.fit_transform("y")):
            result = run(frame, lambda f, e=softened: f.select(e))
            assert_series_equal(result["y"], frame["y"])
            assert result["z"][-1] == pytest.approx(7733.31683)
        assert frame.select(pl.all().aepc.tail(params))["y"].unique().to_list() == [0]

    def test_selector_with_the_target_in_groups(self, run, groups):
        params = run(groups, lambda f: f.group_by("g").agg(cs.numeric().aepc.fit("y")))
        windowed = run(groups, lambda f: f.select(cs.numeric().aepc.fit_transform("y").over("g")))
        assert_series_equal(windowed["y"], groups["y"])
        assert params.schema["y"] == params.schema["x"]
        assert [tuple(p.values()) for p in params["y"]] == [NULLS] * 3

    def test_transform_streams_with_no_python_in_the_plan(self, tmp_path):
        B.write_parquet(tmp_path / "in.parquet")
        source = pl.scan_parquet(tmp_path / "in.parquet")
        query = source.with_columns(
            X.aepc.transform(B_FITTED),
            back=X.aepc.inverse_transform(B_FITTED),
            side=X.aepc.tail(B_FITTED),
        )
        streaming, holding = (
            q.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
            for q in (query, source.with_columns(X.rank()))
        )
        marks = ("in-memory-map", "columnar-function")
        assert any(mark in holding for mark in marks)
        assert not any(mark in streaming for mark in marks)
        assert "python" not in source.select(X.aepc.fit_transform("y")).explain().lower()
        query.sink_parquet(tmp_path / "out.parquet")
        assert pl.read_parquet(tmp_path / "out.parquet")["x"].to_list() == close(B_SOFTENED)

    @pytest.mark.parametrize("rule", ["score", "least_squares"])
    def test_a_fit_beside_the_rows_is_worked_out_once(self, rule):
        """Were it worked out for each row, this many would take hours."""
        frame, options = pl.concat([B] * 3000).rechunk(), aepc.Settings(alpha_rule=rule)
        fit, of_some = (x.aepc.fit(y, settings=options) for x, y in SOME_ROWS)
        query = frame.lazy().select(a=X.aepc.transform(fit), b=X.aepc.transform(of_some), p=fit)
        params, some = (frame.select(own) for own in (fit, of_some))
        expected = frame.select(
            a=X.aepc.transform(params), b=X.aepc.transform(some), p=pl.lit(params["x"]).first()
        )
        assert_frame_equal(query.collect(engine="streaming"), expected)

    @pytest.mark.parametrize("rule", ["score", "least_squares"])
    @pytest.mark.parametrize("target", ["y", pl.col("y") == 1])
    def test_a_query_holds_no_python_and_serialises(self, rule, target):
        query = B.lazy().select(
            X.aepc.fit_transform(target, settings=aepc.Settings(alpha_rule=rule))
        )
        assert "python" not in query.explain().lower()
        copy = pl.LazyFrame.deserialize(io.BytesIO(query.serialize()))
        assert_frame_equal(copy.collect(), query.collect())

    def test_later_filters_do_not_change_the_fit(self, run):
        softened = X.aepc.fit_transform("y")
        for narrow in (lambda f: f.filter(y=1), lambda f: f.tail(1)):
            result = run(B, lambda f, narrow=narrow: narrow(f.with_columns(softened)))
            assert result["x"].item() == close(773.331683)

    def test_building_a_query_reads_no_rows(self):
        def unreadable():
            raise AssertionError("the source was read")

        source = pl.defer(unreadable, schema=B.schema)
        assert source.with_columns(X.aepc.fit_transform("y")).collect_schema() == B.schema


class TestValues:
    def test_missing_and_infinite_values_pass_through(self, run):
        odd = pl.DataFrame({"x": [math.nan, None, math.inf, -math.inf], "y": [7, 8, 9, 10]})
        frame = pl.concat([B, odd])
        assert fitted(frame) == close(B_PARAMETERS)
        for e in (X.aepc.fit_transform("y"), X.aepc.inverse_transform(B_FITTED)):
            assert_series_equal(run(frame, lambda f, e=e: f.select(e))["x"].tail(4), odd["x"])
        assert_series_equal(
            odd.select(X.aepc.tail(B_FITTED))["x"], pl.Series("x", [None, None, 1, -1], pl.Int8)
        )

    def test_a_hard_clip_takes_infinity_to_the_cap(self):
        params = B.select(X.aepc.fit(settings=HARD_CLIP))
        odd = pl.DataFrame({"x": [math.nan, math.inf, -math.inf]})
        clipped = odd.select(X.aepc.transform(params))["x"]
        assert_series_equal(clipped, pl.Series("x", [math.nan, 99, 1]))

    @pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt16, pl.Int128, pl.Decimal(10, 2)])
    def test_whole_numbers_become_float64(self, dtype):
        frame = B.cast({"x": dtype})
        for softened in (X.aepc.fit_transform("y"), X.aepc.transform(B_FITTED)):
            result = frame.select(softened)["x"]
            assert result.dtype == pl.Float64
            assert result.to_list() == close(B_SOFTENED)

    def test_float32_stays_and_is_fitted_in_float64(self):
        frame = B.with_columns((X / 3).cast(pl.Float32))
        assert fitted(frame) == fitted(frame.cast({"x": pl.Float64}))
        softened = frame.select(X.aepc.fit_transform("y"))["x"]
        assert_series_equal(softened[1:100], frame["x"][1:100], check_exact=True)

    @pytest.mark.parametrize(
        "change",
        [
            X * 1e-12,
            pl.col("y") + 1e9,
            pl.col("y") == 1,
            pl.col("y").cast(pl.Date),
            pl.col("y").replace_strict({0: "no", 1: "yes"}),
            pl.col("y").replace_strict({0: "no", 1: "yes"}).cast(pl.Categorical),
            pl.col("y").replace_strict({0: "no", 1: "yes"}).cast(pl.Enum(["yes", "no", "unused"])),
        ],
    )
    def test_alphas_ignore_units_and_spelling(self, change):
        assert fitted(B.with_columns(change))[2:] == close(B_PARAMETERS[2:])

    def test_a_level_may_be_written_as_a_whole_number(self):
        levels = [(0.5, 1), (0.5, 1.0)]
        found = {fitted(B, settings=aepc.Settings(upper_quantiles=pair)) for pair in levels}
        assert [parameters[1] for parameters in found] == [225]

    def test_no_target(self):
        assert fitted(B, None)[2:] == close((0.515050, 0.515050))

    @pytest.mark.parametrize("y", [0.1, "same", None, math.nan, date(2020, 1, 1)])
    def test_a_constant_or_missing_target_scores_zero(self, y):
        assert fitted(B.with_columns(y=pl.lit(y)))[2:] == close((0.307525, 0.307525))

    def test_an_unlabelled_tail_still_counts_for_the_other_scores(self):
        frame = B.with_columns(y=pl.when(X < 1000).then(X))
        _, upper_cap, _, upper_alpha = fitted(frame)
        assert (upper_cap, upper_alpha) == close((225, 0.307525))

    def test_mostly_zeros(self):
        frame = B.with_columns(x=pl.col("y") * 50)
        assert fitted(frame)[:3] == (0, 0, 0.1)
        assert frame.select(X.aepc.fit_transform("y"))["x"][-1] == close(35.376238)

    @pytest.mark.parametrize(
        "x", [pl.Series([0.1] * 9), pl.Series([7.0]), pl.Series([None, None], dtype=pl.Float64)]
    )
    def test_degenerate_columns_are_unchanged(self, run, x):
        frame = pl.DataFrame({"x": x, "y": range(len(x))})
        assert not any(value != value for value in fitted(frame))
        params = frame.select(X.aepc.fit("y"))
        for e in (X.aepc.fit_transform("y"), X.aepc.transform(params)):
            assert_frame_equal(run(frame, lambda f, e=e: f.with_columns(e)), frame)

    @pytest.mark.parametrize("target", [None, "y", pl.col("y").cast(pl.String)])
    def test_no_rows(self, run, target):
        params = run(B.clear(), lambda f: f.select(X.aepc.fit(target)))
        assert tuple(params.item().values()) == NULLS
        assert run(B.clear(), lambda f: f.select(X.aepc.fit_transform(target))).height == 0

    def test_sorted_files_with_an_empty_one(self, tmp_path):
        for i, part in enumerate([B[:40], B.clear(), B[40:]]):
            part.write_parquet(tmp_path / f"{i}.parquet")
        params = pl.scan_parquet(tmp_path).select(X.aepc.fit("y")).collect()
        assert tuple(params.item().values()) == close(B_PARAMETERS)

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_the_floats_around_each_cap_keep_their_order(self, dtype):
        params = B.select((X / 7).aepc.fit("y"))
        caps = np.array([params.item()["lower_cap"], params.item()["upper_cap"]], dtype)
        x = np.sort(np.concatenate([np.nextafter(caps, -1), caps, np.nextafter(caps, 99)]))
        assert pl.DataFrame({"x": x}).select(X.aepc.transform(params))["x"].is_sorted()

    def test_alpha_one_changes_nothing(self):
        frame = pl.DataFrame({"x": np.random.default_rng(0).standard_cauchy(2000)})
        identity = X.aepc.fit_transform(settings=aepc.Settings(alpha_min=1, alpha_max=1))
        assert_frame_equal(frame.select(identity), frame, check_exact=True)

    @pytest.mark.parametrize(
        ("sides", "parameters", "ends"),
        [
            ("upper", (-math.inf, 225, 0.1, 0.707525), [0, 773.331683]),
            ("lower", (0.5, math.inf, 0.347925, 0.1), [0.326038, 1000]),
        ],
    )
    def test_one_side(self, sides, parameters, ends):
        settings = aepc.Settings(sides=sides)
        assert fitted(B, settings=settings) == close(parameters)
        assert fitted(B.clear(), settings=settings) == NULLS
        softened = B.select(X.aepc.fit_transform("y", settings=settings))["x"]
        assert softened[[0, -1]].to_list() == close(ends)


class TestNames:
    def test_columns_match_by_name(self):
        params = B.with_columns(z=X * 10).select(aepc.col("x", "z").aepc.fit("y"))
        new = pl.DataFrame({"extra": ["a"], "z": [1000.0], "x": [1000.0]})
        result = new.with_columns(pl.col("z", "x").aepc.transform(params))
        assert result.row(0) == ("a", 1000, close(773.331683))

    @pytest.mark.parametrize("name", ["*", "^a$", "염화물", "a b"])
    def test_any_text_is_a_name(self, run, name):
        as_target = B.rename({"y": name}).with_columns(a=1)
        assert fitted(as_target, name) == close(B_PARAMETERS)
        frame, column = B.rename({"x": name}).with_columns(a=1), cs.by_name(name)
        params = run(frame, lambda f: f.select(column.aepc.fit("y")))
        for e in (column.aepc.transform(params), column.aepc.fit_transform("y")):
            result = run(frame, lambda f, e=e: f.select(e))
            assert result.to_dict(as_series=False) == {name: close(B_SOFTENED)}


class TestSeries:
    @pytest.mark.parametrize("name", ["x", "", "target", "^a$"])
    @pytest.mark.parametrize("y", [B["y"].alias("x"), B["y"].to_numpy(), B["y"].cast(pl.String)])
    def test_it_mirrors_the_expressions(self, name, y):
        x = B["x"].alias(name)
        params, softened = x.aepc.fit(y), x.aepc.fit_transform(y)
        assert tuple(params.item().values()) == close(B_PARAMETERS)
        assert (softened.name, softened.to_list()) == (name, close(B_SOFTENED))
        assert x.alias("other").aepc.transform(params).to_list() == close(B_SOFTENED)
        assert softened.aepc.inverse_transform(params).to_list() == close(x.to_list())
        assert x.aepc.tail(params).to_list() == [-1, *[0] * 99, 1]

    def test_it_takes_a_model_or_a_frame_by_name(self):
        for params in (B.aepc.fit("y"), B_FITTED):
            assert B["x"].aepc.transform(params).to_list() == close(B_SOFTENED)

    def test_a_target_of_another_length(self):
        with pytest.raises(aepc.InputError, match="101 rows, and the target has 1"):
            B["x"].aepc.fit([1])


class TestErrors:
    def test_a_column_without_parameters(self):
        with pytest.raises(aepc.ColumnError, match="'y' is not in the parameters; it has: x"):
            B.select(pl.all().aepc.transform(B_FITTED))

    def test_a_missing_column_or_target(self):
        with pytest.raises(pl.exceptions.ColumnNotFoundError, match='"x"'):
            B.drop("x").select(X.aepc.transform(B_FITTED))
        with pytest.raises(pl.exceptions.ColumnNotFoundError, match='"quality"'):
            fitted(B, "quality")

    @pytest.mark.parametrize(
        "e",
        [X.aepc.fit(), X.aepc.fit_transform(), X.aepc.transform(B_FITTED), X.aepc.tail(B_FITTED)],
    )
    def test_a_text_column(self, e):
        with pytest.raises(aepc.ColumnError, match="'x' is String"):
            B.cast({"x": pl.String}).select(e)

    def test_a_target_of_lists(self):
        with pytest.raises(aepc.ColumnError, match="target 'y' is List"):
            fitted(B.with_columns(y=pl.concat_list("y")))

    def test_all_weight_on_an_absent_target(self):
        settings = aepc.Settings(tail_weight=0, target_weight=1, continuity_weight=0)
        with pytest.raises(aepc.ParameterError, match="no target"):
            fitted(B, None, settings=settings)

    def test_a_hard_clip_has_no_inverse(self, run):
        fit = X.aepc.fit(settings=HARD_CLIP)
        with pytest.raises(aepc.ParameterError, match="'x' was clipped with alpha = 0"):
            run(B, lambda f: f.select(X.aepc.inverse_transform(B.select(fit))))
        with pytest.raises(pl.exceptions.InvalidOperationError, match="alpha = 0"):
            run(B.with_columns(p=fit), lambda f: f.select(X.aepc.inverse_transform(pl.col("p"))))

    def test_a_soft_clip_has_an_inverse_through_a_struct_column(self, run):
        softened = B.with_columns(X.aepc.fit_transform("y"), p=X.aepc.fit("y"))
        back = run(softened, lambda f: f.select(X.aepc.inverse_transform(pl.col("p")), "y"))
        assert_frame_equal(back, B)

    @pytest.mark.parametrize(
        ("params", "message"),
        [
            (pl.concat([B_FITTED, B_FITTED]), "2 rows"),
            (B_FITTED.lazy(), "got LazyFrame"),
            (B.head(1), "for 'x' are Float64"),
            (pl.col("y"), "for 'x' are Int64"),
        ],
    )
    def test_things_that_are_not_parameters(self, params, message):
        with pytest.raises(aepc.ParameterError, match=message):
            B.select(X.aepc.transform(params))


def test_import_loads_neither_jax_nor_sklearn():
    code = "import sys, polars_aepc; assert not {'jax', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
