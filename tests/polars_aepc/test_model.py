import json
import math
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_aepc as aepc

B = pl.DataFrame({"x": [*map(float, range(100)), 1000.0], "y": [0] * 100 + [1]})
GROUPS = pl.concat(B.with_columns(pl.col("x") * k, g=pl.lit(g)) for g, k in [("a", 1), ("b", 10)])
SAVED = Path(__file__).parent / "saved"
X = pl.col("x")


def normal(n, seed, n_groups=10):
    rng = np.random.default_rng(seed)
    return pl.DataFrame({"x": rng.normal(size=n), "g": rng.integers(n_groups, size=n)})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def test_summary():
    summary = pl.concat([B, B.clear(2)]).aepc.fit("y").summary()
    parameters = {
        "lower_cap": 0.5,
        "upper_cap": 225,
        "lower_alpha": 0.347925,
        "upper_alpha": 0.707525,
    }
    lower = {"count": 1, "tail_score": 20 / 101, "target_score": 0.101, "continuity_score": 1}
    upper = lower | {"target_score": 1}
    assert summary.row(0, named=True) == pytest.approx(
        {"column": "x", **parameters, "rows": 103, "missing": 2}
        | {f"lower_{name}": value for name, value in lower.items()}
        | {f"upper_{name}": value for name, value in upper.items()},
        abs=1e-6,
    )


def test_summary_has_a_row_for_each_column_and_group():
    summary = GROUPS.with_columns(z=-pl.col("x")).aepc.fit("y", by="g").summary()
    assert summary[:, :4].rows() == [
        ("x", "a", 0.5, 225),
        ("x", "b", 5, 2250),
        ("z", "a", -225, -0.5),
        ("z", "b", -2250, -5),
    ]


def test_a_wide_model_has_a_short_repr():
    text = repr(pl.DataFrame(np.eye(30) / 2).with_columns(g=1).aepc.fit(by="g"))
    assert text.startswith("AEPC model of 30 columns, fitted on 30 rows, 1 group by 'g'")
    assert "and 10 more" in text


class TestCheck:
    def test_the_fitted_rows_have_not_drifted(self):
        frame = pl.concat([GROUPS, GROUPS.clear(3)])
        found = frame.aepc.fit("y", by="g").check(frame.lazy()).row(0, named=True)
        for kind, rows in [("missing", 3), ("lower", 2), ("upper", 2)]:
            assert found[f"{kind}_share"] == found[f"fitted_{kind}_share"] == rows / 205
        assert found["new_group_rows"] == 0

    def test_each_row_is_judged_by_its_own_group(self):
        new = pl.DataFrame({"g": [*"abbcc"], "x": [300.0, 300, 1, math.inf, 1e9]})
        found = GROUPS.aepc.fit("y", by="g").check(new)
        wanted = "rows", "missing_share", "lower_share", "upper_share", "new_group_rows"
        assert found.select(wanted).row(0) == pytest.approx((5, 0.2, 0.2, 0.4, 2))

    @pytest.mark.parametrize("by", [None, "g"])
    @pytest.mark.parametrize(
        ("change", "moved"),
        [
            (X, []),
            (X + 0.02, []),
            (X * 0, ["body"]),
            (X.clip(-1.5, 1.5) + 0.3, ["body"]),
            (X * 0.6, ["body"]),
            (pl.when(X < 1.8).then(X).otherwise(100), ["upper"]),
            (pl.when(pl.col("g") % 10 > 0).then(X), ["missing"]),
            (X + None, ["missing"]),
        ],
    )
    def test_what_has_moved(self, by, change, moved):
        found = (
            normal(20_000, 0)
            .aepc.fit(by=by, columns="x")
            .check(normal(5000, 1).with_columns(x=change))
        )
        # A column that has become constant has also lost its tails.
        lost = {"lower", "upper"} if change.meta.eq(X * 0) else set()
        assert [kind for kind in found["moved"].item() if kind not in lost] == moved
        assert found["drifted"].item() is bool(moved)

    def test_a_column_that_was_nearly_constant_and_now_is(self):
        frame = normal(20_000, 0).select(x=pl.when(X > 2.6).then(X).otherwise(0))
        assert frame.aepc.fit().check(frame.with_columns(X * 0))["drifted"].item()

    @pytest.mark.parametrize("n_groups", [10, 500, 5000])
    def test_small_groups_and_another_mix_of_them_are_no_drift(self, n_groups):
        def rows(seed):
            frame = normal(20_000, seed, n_groups)
            return frame.with_columns(pl.when(pl.col("g") > 0).then(X + pl.col("g")))

        model = rows(0).aepc.fit(columns="x", by="g")
        for new in (rows(1), rows(1).filter(pl.col("g") < 3)):
            assert (
                model.check(new.filter(pl.col("g").is_in(rows(0)["g"].implode())))["moved"]
                .item()
                .is_empty()
            )

    def test_a_random_half_of_a_real_table_has_not_drifted(self, tables):
        for entry in json.loads((tables / "index.json").read_text(encoding="utf-8")):
            frame = pl.read_parquet(tables / f"{entry['name']}.parquet")
            frame = frame.sample(fraction=1, shuffle=True, seed=0)
            model = frame[::2].aepc.fit(columns=cs.numeric())
            assert model.check(frame[1::2]).filter("drifted")["column"].to_list() == []

    def test_format_1_is_checked_on_what_it_holds(self):
        new = pl.DataFrame({"x": [1e6] * 50}).with_columns(
            g=pl.lit("a"), day=date(2024, 2, 29), empty=None
        )
        found = aepc.load(SAVED / "v1.json").check(new)
        assert found.select("body_shift", "moved").rows() == [(None, ["upper"]), (None, [])]

    def test_no_rows(self):
        assert B.aepc.fit().check(B.clear()).select("rows", "upper_share").row(0) == (0, None)

    def test_a_missing_column(self):
        with pytest.raises(aepc.ColumnError, match="'x' is not in the table"):
            B.aepc.fit().check(B.drop("x"))


class TestSaving:
    @pytest.mark.parametrize(
        "settings",
        [
            aepc.Settings(),
            aepc.Settings(sides="upper", iqr_multiplier=np.float32(1.5)),
            aepc.Settings(alpha_rule="least_squares"),
            aepc.Settings.quantile_clip(),
        ],
    )
    @pytest.mark.parametrize("by", [None, "g"])
    def test_floats_return_exactly_from_strict_json(self, path, settings, by):
        frame = GROUPS.with_columns(pl.col("x").sqrt() * 1e-7, empty=pl.lit(None, pl.Float64))
        model = frame.aepc.fit("y", by=by, settings=settings)
        model.save(path)
        json.loads(path.read_bytes(), parse_constant=pytest.fail)
        for copy in (aepc.load(path), pickle.loads(pickle.dumps(model))):
            assert copy == model
            assert_frame_equal(copy.summary(), model.summary(), check_exact=True)

    @pytest.mark.parametrize(
        "keys",
        [
            pl.Series(["", "null"]),
            pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"])),
            pl.Series([True, False]),
            pl.Series([2**64 - 1, 2**64 - 2], dtype=pl.UInt64),
            pl.Series([math.nan, -math.inf]),
            pl.Series([0.1, 1 / 3], dtype=pl.Float32),
            pl.Series([Decimal("0.10"), Decimal("12345678901234567890.11")]),
            pl.Series([date(1, 1, 1), date(2024, 2, 29)]),
            pl.Series([1, 2]).cast(pl.Datetime("ns")),
            # The hour that the clocks repeat.
            pl.Series(
                [datetime(2024, 10, 27, h, 30, tzinfo=UTC) for h in (0, 1)]
            ).dt.convert_time_zone("Europe/Paris"),
            pl.Series([timedelta(0), timedelta(microseconds=1)]),
            pl.Series([time(0), time(23, 59, 59, 1)]),
        ],
        ids=lambda keys: str(keys.dtype),
    )
    def test_keys_of_any_dtype_and_name(self, path, keys):
        keys = keys.extend_constant(None, 1)
        frame = pl.concat(
            B.with_columns(pl.col("x") * 10**i, g=keys[i : i + 1].gather([0] * 101), h=1)
            for i in range(3)
        )
        expected = frame.with_columns(pl.col("x").aepc.fit_transform("y").over("g"))
        frame = frame.rename({"g": "^a$"})
        frame.aepc.fit("y", by=["^a$", "h"]).save(path)
        assert_frame_equal(frame.aepc.transform(aepc.load(path))[["x"]], expected[["x"]])

    def test_a_failed_save_leaves_the_old_file(self, path):
        (model := B.aepc.fit()).save(path)
        broken = B.aepc.fit("y")
        broken.skipped["y"] = "\ud800"
        with pytest.raises(UnicodeError):
            broken.save(path)
        assert list(path.parent.iterdir()) == [path]
        assert aepc.load(path) == model

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (lambda text: text[: len(text) // 2], "cut short"),
            (lambda text: "", "cut short"),
            (lambda text: "[]", "not an AEPC model"),
            (lambda text: text.replace('version": 2', 'version": 3'), "newer format version 3"),
            (lambda text: text.replace('"upper_alpha"', '"alpha"'), "damaged.*upper_alpha"),
            (lambda text: text.replace("225.0", "-225.0"), "damaged.*'x' are out of range"),
            (lambda text: text.replace("225.0", "null"), "damaged.*'x' are out of range"),
            (lambda text: text.replace('"b"', '"a"'), "damaged.*same key"),
        ],
    )
    def test_a_bad_file_is_an_error_that_says_why(self, path, change, message):
        GROUPS.aepc.fit("y", by="g").save(path)
        path.write_text(change(path.read_text(encoding="utf-8")), encoding="utf-8")
        with pytest.raises(aepc.ModelFileError, match=message):
            aepc.load(path)

    def test_a_file_saved_again_by_a_windows_editor(self, path):
        (model := B.aepc.fit("y")).save(path)
        path.write_text(path.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
        assert aepc.load(path) == model


def test_format_1_opens_whole():
    model = aepc.load(SAVED / "v1.json")
    assert (model.target, model.by, model.columns) == ("y", ["g", "day"], ["x", "empty"])
    assert model.settings == aepc.Settings(sides="upper")
    assert model.skipped == {"y": "the target", "order_id": "named like a key"}
    assert model.summary()["rows"].to_list() == [101] * 4
    new = pl.DataFrame({"g": ["a", None, "a", "new"], "x": [1000, 10_000, -5, 10_000]})
    softened = new.with_columns(day=date(2024, 2, 29), empty=1e9).aepc.transform(model)
    assert softened["x"].to_list() == pytest.approx([773.331683, 7733.31683, -5, 6647.708149])
    assert softened["empty"].to_list() == [1e9] * 4


def test_format_2_opens_whole():
    model = aepc.load(SAVED / "v2.json")
    assert_frame_equal(model.summary(), GROUPS.aepc.fit("y", by="g").summary())
    found = model.check(GROUPS.with_columns(x=50.0))
    assert found.select("body_shift", "moved").row(0) == (pytest.approx(26 / 101), ["body"])


def test_a_model_saves_its_own_attributes_and_shares_none(path):
    model = GROUPS.aepc.fit("y", by="g")
    model.overall.skipped.clear()
    model.target = "churn"
    model.save(path)
    assert (aepc.load(path).target, aepc.load(path).skipped["y"]) == ("churn", "the target")
