import math
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

import polars_aepc as aepc
from jax_ratab import ColumnWarning, Layout, TableEncoder

B = pl.DataFrame({"x": [*map(float, range(100)), 1000.0], "y": [0] * 100 + [1]})
N = 400


def assert_same(a, b):
    for left, right in zip(a, b, strict=True):
        np.testing.assert_array_equal(left, right)


def encode(train, new=None, **options):
    encoder = TableEncoder(**options).fit(pl.DataFrame({"x": train}))
    return encoder.transform(pl.DataFrame({"x": train if new is None else new}))


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    hours = rng.integers(24 * 800, size=N).tolist()
    return pl.DataFrame(
        {
            "*": rng.lognormal(size=N),
            "count": [None, *rng.integers(100, size=N - 1).tolist()],
            "flag": rng.random(N) < 0.5,
            "도시": [None, *rng.choice(["a", "b", "12"], N - 1).tolist()],
            "when": [datetime(2020, 1, 1) + timedelta(hours=h) for h in hours],
        }
    )


class TestNumbers:
    @pytest.mark.parametrize(
        ("preprocessing", "ends"),
        [
            ("aepc", (0.326038, 773.331683)),
            ("quantile_clip", (1, 99)),
            (aepc.Settings(sides="upper"), (0, 773.331683)),
            (None, (0, 1000)),
        ],
    )
    def test_softened_then_standardised(self, preprocessing, ends):
        x = np.array([ends[0], *range(1, 100), ends[1]])
        batch = TableEncoder(preprocessing=preprocessing).fit_transform(B, "y")
        np.testing.assert_allclose(batch.numeric[:, 0], (x - x.mean()) / x.std(), atol=1e-5)

    def test_flags_and_small_codes_are_not_clipped(self):
        x = np.array([0] * 95 + [1, 2, 3, 4, 12])
        np.testing.assert_allclose(encode(x).numeric[:, 0], (x - x.mean()) / x.std(), atol=1e-5)

    def test_missing_values_are_flagged_and_wild_ones_stay_finite_and_ordered(self):
        batch = encode(B["x"] / 1e6, [None, math.nan, math.inf, -1e308, 1.0, 1e30, 1e300])
        assert batch.missing[:, 0].tolist() == [True] * 3 + [False] * 4
        assert batch.numeric[:3, 0].tolist() == [0, 0, 0]
        assert (np.diff(batch.numeric[3:, 0]) > 0).all()
        assert np.abs(batch.numeric).max() < 1000

    @pytest.mark.parametrize("sides", ["both", "upper", "lower"])
    @pytest.mark.parametrize("wild", [999_999_999, -999_999_999])
    def test_one_wild_training_value_does_not_flatten_the_rest(self, sides, wild):
        x = np.append(np.random.default_rng(0).normal(50, 10, size=2000), wild)
        batch = encode(x, preprocessing=aepc.Settings(sides=sides))
        assert batch.numeric[:-1].std() == pytest.approx(0.63, abs=0.03)

    def test_nor_does_it_in_a_column_that_is_nearly_all_zeros(self):
        x = np.r_[np.zeros(2000), np.linspace(50, 150, 8), 999_999_999]
        assert encode(x).numeric[:-1].std() > 0.03

    @pytest.mark.parametrize(
        "convert", [lambda x: x + 1.7e9, lambda x: x * 1e200, lambda x: x * 1e-200]
    )
    def test_the_unit_does_not_matter(self, convert):
        x = np.random.default_rng(0).normal(size=N)
        np.testing.assert_allclose(encode(convert(x)).numeric, encode(x).numeric, atol=1e-5)

    @pytest.mark.parametrize(
        "x", [[timedelta(0), timedelta(days=1)], [time(1), time(2)], [False, True]]
    )
    def test_other_dtypes_that_are_numbers(self, x):
        assert encode(x).numeric.tolist() == [[-1], [1]]

    def test_text_is_read_as_the_saved_type(self):
        assert_same(encode(B["x"], [" 12", "NA", None]), encode(B["x"], [12, None, None]))
        assert encode([False, True], ["TRUE"]).numeric.item() == 1
        assert encode(B["x"], [None]).missing.all()
        with pytest.raises(aepc.ColumnError, match="'x' should hold numbers, but has 'oops'"):
            encode(B["x"], ["1", "oops"])
        with pytest.raises(aepc.ColumnError, match="'x' is Date"):
            encode(B["x"], [date(2020, 1, 1)])


class TestCategories:
    def test_rare_and_new_values_share_a_code(self):
        train = pl.DataFrame({"x": ["b", "a", "a", "a", "b", "rare", "odd", None]})
        encoder = TableEncoder().fit(train)
        batch = encoder.transform(pl.DataFrame({"x": ["a", "b ", "rare", "new", None, ""]}))
        assert encoder.layout == Layout(0, (3,))
        assert batch.categorical[:4, 0].tolist() == [0, 1, 2, 2]
        assert batch.missing[:, 0].tolist() == [False] * 4 + [True] * 2

    @pytest.mark.parametrize(
        ("trained", "arrives"),
        [
            (["A", "12"], 12),
            (["A", "12"], 12.0),
            (["A", "007"], 7),
            (["A", "1.50"], 1.5),
            (["A", "TRUE"], True),
            ([5, 12], "12"),
            ([5, 12], 12.0),
            ([5.0, 12.0], "12"),
            ([False, True], "True"),
            ([timedelta(1), timedelta(2)], timedelta(2)),
        ],
    )
    def test_the_saved_type_decides(self, trained, arrives):
        train = [trained[0]] * 3 + [trained[1]] * 2
        assert encode(train, [arrives], categorical="x").categorical.item() == 1

    def test_pandas_categories_of_numbers_and_intervals(self):
        codes = [5, 5, 5, 9, 9, None]
        table = pd.DataFrame({"code": pd.Categorical(codes), "bin": pd.cut(pd.Series(codes), 2)})
        batch = TableEncoder().fit_transform(table)
        assert batch.categorical.T.tolist() == [[0, 0, 0, 1, 1, -1]] * 2

    def test_keys_of_many_digits_stay_apart(self):
        first = 10**18 + 1
        codes = encode([first] * 3 + [7] * 2, [first, first + 1], categorical="x").categorical
        assert codes[:, 0].tolist() == [0, 2]

    def test_every_value_may_be_rare(self):
        assert encode(["a", "b", "c"], [1]).categorical.item() == 0

    def test_text_that_differs_stays_different(self):
        codes = encode(["7"] * 3 + ["007"] * 2, ["007", "7", "7.0"]).categorical
        assert codes[:, 0].tolist() == [1, 0, 2]


class TestDates:
    def test_a_weekday_looks_the_same_in_every_week(self):
        days = pl.date_range(date(2020, 1, 1), date(2020, 1, 21), eager=True)
        numeric = encode(days).numeric
        assert numeric.shape[1] == 3
        assert (np.diff(numeric[:, 0]) > 0).all()
        np.testing.assert_allclose(numeric[:7, 1:], numeric[7:14, 1:], atol=1e-5)
        assert len(np.unique(numeric[:7, 1:], axis=0)) == 7

    def test_units_zones_and_text_give_the_same_features(self, mixed):
        local = mixed["when"].dt.replace_time_zone("Asia/Seoul")
        expected = encode(local)
        assert expected.numeric.shape[1] == 9
        for same in (
            local.dt.convert_time_zone("UTC").dt.cast_time_unit("ns"),
            local.dt.to_string("iso"),
            mixed["when"],
            mixed["when"].dt.to_string("iso"),
        ):
            assert_same(encode(local, same), expected)
        assert encode(local, [None]).missing.all()


class TestTextThatHoldsSomethingElse:
    @pytest.mark.parametrize(
        "spell",
        [
            lambda n: f"{n / 4}" if n % 50 else " ",
            lambda n: f"${n * 37:,.2f}",
            lambda n: f"{n}.5%",
            lambda n: f"{n} kg",
            lambda n: f"{n},25",
            lambda n: f"{n:05}"[:4],
            lambda n: ["true", "FALSE"][n % 2],
            lambda n: f"{date(2020, 1, 1) + timedelta(n)}",
            lambda n: f"{date(2020, 1, 1) + timedelta(n):%d/%m/%Y}",
            lambda n: f"{date(2020, 1, 1) + timedelta(n):%d-%b-%y}",
            lambda n: f"{datetime(2020, 1, 1) + timedelta(hours=n):%m/%d/%Y %H:%M}",
            lambda n: f"{datetime(2020, 1, 1) + timedelta(hours=n):%Y-%m-%dT%H:%M:%S}+02:00",
            lambda n: f"{n}:30:00",
        ],
    )
    def test_a_frame_is_typed_as_its_file_is(self, spell, tmp_path):
        frame = pl.DataFrame({"x": list(map(spell, range(N))), "other": np.arange(N) % 7})
        frame.write_csv(tmp_path / "t.csv")
        typed = aepc.scan(tmp_path / "t.csv").collect()
        TableEncoder().fit(frame).save(tmp_path / "m")
        encoder, expected = TableEncoder.load(tmp_path / "m"), TableEncoder().fit_transform(typed)
        assert encoder.skipped_ == {}
        assert_same(encoder.transform(frame), expected)
        assert_same(encoder.transform(typed), expected)
        # One row cannot show whether the day comes first.
        assert_same(encoder.transform(frame[1:2]), expected.take(slice(1, 2)))

    def test_later_rows_may_be_written_more_fully_but_not_otherwise(self):
        days = [f"{day}/01/2024" for day in range(10, 30)]
        fuller, moments = (
            ["02/01/2024 12:00", "2024-01-03"],
            [datetime(2024, 1, 2, 12), datetime(2024, 1, 3)],
        )
        assert_same(encode(days, fuller), encode(days, moments))
        assert_same(encode(["1", "2", "3"], ["1,200.5", "n/a"]), encode([1, 2, 3], [1200.5, None]))
        with pytest.raises(aepc.ColumnError, match=r"'x' should hold dates.*'01/13/2024'"):
            encode(days, ["01/13/2024"])
        with pytest.raises(aepc.ColumnError, match=r"numbers in 'kg'.*'3 lb'"):
            encode([f"{n} kg" for n in range(30)], ["2 kg", "3 lb"])

    @pytest.mark.parametrize(
        ("cells", "why"),
        [
            ([*map(str, range(30)), "oops"] * 2, "numbers but for 2 cells"),
            (["01/02/2024", "03/04/2024"] * 9, "the day or the month may come first"),
        ],
    )
    def test_what_a_file_is_refused_for_stays_text_with_a_warning(self, cells, why):
        with pytest.warns(ColumnWarning, match=f"read as text: 'x' .*{why}"):
            assert encode(cells).numeric.size == 0

    def test_declared_categories_are_not_parsed(self):
        assert encode(pl.Series(["1", "2"] * 2, dtype=pl.Categorical)).numeric.size == 0
        assert encode(["1", "2"] * 2, categorical="x").numeric.size == 0


class TestFreeText:
    @pytest.mark.parametrize("words", [("red wool", "steel bolt"), ("赤い毛糸の", "鋼鉄製ボルト")])
    def test_texts_that_share_words_are_near_each_other(self, words):
        train = [f"{words[n % 2]} {n * 7919}" for n in range(N)]
        first, second, like_first, nothing = encode(
            train, [*words, words[0].upper() + "s", None]
        ).numeric
        assert np.abs(first - like_first).sum() < np.abs(first - second).sum() / 2
        assert not nothing.any()

    def test_a_column_can_be_named_as_text(self):
        frame = pl.DataFrame({"x": [f"AB-{n}" for n in range(N)]})
        assert TableEncoder(text="x").fit(frame).columns_report_["read_as"].item() == "text"

    def test_text_with_nothing_in_common_is_left_out(self):
        frame = pl.DataFrame({"x": ["a b", "c d", "e f"], "n": [1, 2, 4]})
        with pytest.warns(ColumnWarning, match="no two rows share"):
            assert TableEncoder(text="x").fit(frame).used_columns == ["n"]


def test_the_column_types_of_pandas():
    numbers, months = np.arange(40) % 5, pd.period_range("2020-01", periods=40, freq="M")
    ranges = pd.arrays.IntervalArray.from_arrays(numbers, numbers + 1)
    special = {
        "sparse": pd.arrays.SparseArray(numbers, fill_value=0),
        "period": months,
        "interval": ranges,
        "mixed": pd.Categorical([1, 2, 3, "4+"] * 10),
    }
    plain = {
        "sparse": numbers,
        "period": months.start_time,
        "interval": list(map(str, ranges)),
        "mixed": pd.Categorical(["1", "2", "3", "4+"] * 10),
    }
    encoder = TableEncoder().fit(pd.DataFrame(special))
    assert encoder.columns_report_["read_as"].to_list() == [
        "number",
        "date",
        "category",
        "category",
    ]
    assert_same(*(encoder.transform(pd.DataFrame(columns)) for columns in (special, plain)))


class TestColumns:
    def test_keys_and_useless_columns_are_left_out_and_listed(self):
        rng = np.random.default_rng(0)
        frame = pl.DataFrame(
            {
                "customer_id": rng.integers(10**6, size=N),
                "storeID": rng.choice(["a", "b", "c"], N),
                "row": rng.permutation(N + 80)[:N],
                "email": [f"{i}@example.org" for i in range(N)],
                "same": 0.1,
                "nothing": math.nan,
                "private": rng.random(N),
                "citric acid": rng.integers(50, size=N),
                "has_id": rng.integers(2, size=N),
                "seconds": rng.integers(10**9, 2 * 10**9, size=N),
                "ticked": [None, 1] * (N // 2),
            }
        )
        with pytest.warns(ColumnWarning) as warned:
            encoder = TableEncoder(exclude=["private"]).fit(frame)
        [warning] = warned
        assert warning.filename == __file__
        assert [name for name in frame.columns if repr(name) in str(warning.message)] == [
            "customer_id",
            "row",
            "email",
            "same",
            "nothing",
        ]
        report = encoder.columns_report_
        assert report["column"].to_list() == frame.columns
        assert dict(report["column", "left_out"].drop_nulls().rows()) == encoder.skipped_
        assert encoder.skipped_ == {
            "customer_id": "named like a key",
            "row": "numbers the rows",
            "email": "text that hardly ever repeats, and is not words",
            "same": "constant",
            "nothing": "empty",
            "private": "excluded",
        }
        assert encoder.transform(frame.drop(encoder.skipped_)).numeric.shape == (N, 4)
        assert TableEncoder(categorical=[1]).fit(frame[:, 6:]).layout.cardinalities == (50,)

    def test_every_kind_of_table_gives_the_same_batch(self, mixed):
        encoder = TableEncoder().fit(mixed)
        expected = encoder.transform(mixed)
        for table in (
            mixed.lazy(),
            mixed.to_arrow(),
            mixed.to_pandas(),
            mixed.to_pandas().astype({"도시": "category", "count": "Int64"}),
            np.array(mixed.rows(), dtype=object),
        ):
            assert_same(encoder.transform(table), expected)
            assert_same(TableEncoder().fit_transform(table), expected)
        assert_same(encoder.transform(mixed[mixed.columns[::-1]].with_columns(extra=1)), expected)
        assert_same(encoder.transform(mixed[5:6]), expected.take(slice(5, 6)))
        assert_same(encoder.transform(mixed.clear()), expected.take(slice(0)))

    @pytest.mark.parametrize("y", ["y", B["y"], B["y"].to_pandas(), B.select("y")])
    def test_the_target_is_never_a_feature(self, y):
        assert TableEncoder().fit(B, y).columns_ == ["x"]

    def test_an_unused_column_may_hold_anything(self):
        table = B.to_pandas().assign(notes=[1, "b"] * 50 + [None])
        batch = TableEncoder(exclude="notes").fit(table, "y").transform(table)
        assert_same(batch, TableEncoder().fit_transform(B, "y"))

    def test_save_and_load(self, mixed, tmp_path):
        encoder = TableEncoder(preprocessing=aepc.Settings(sides="lower")).fit(mixed)
        encoder.save(tmp_path / "table")
        loaded = TableEncoder.load(tmp_path / "table")
        assert vars(loaded) == vars(encoder)
        assert_same(loaded.transform(mixed), encoder.transform(mixed))

    @pytest.mark.parametrize(
        ("options", "table", "message"),
        [
            ({}, B.clear(), "nothing to learn from"),
            ({}, np.zeros(3), "frame or a matrix"),
            ({}, np.zeros((3, 1)), r"No column is left.*'x0' \(constant\)"),
            ({}, pl.DataFrame({"a": [[1], [2]]}), "'a' is List"),
            ({}, pd.DataFrame({"a": [1, "b"]}), "'a' must hold values of one type"),
            ({}, pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), "2 columns named 'a'"),
            ({"exclude": [1]}, pd.DataFrame(np.eye(3), columns=[1, 2, 3]), "as text: '1' or '2'"),
            ({"exclude": ["z"]}, B, "'z' is not in"),
            ({"preprocessing": "clip"}, B, "preprocessing must be"),
        ],
    )
    def test_bad_input_to_fit(self, options, table, message):
        with pytest.raises(aepc.InputError, match=message):
            TableEncoder(**options).fit(table)

    def test_bad_input_to_transform(self):
        with pytest.raises(NotFittedError):
            TableEncoder().transform(B)
        with pytest.raises(aepc.ColumnError, match="'x' is not in the table"):
            TableEncoder().fit(B).transform(B.drop("x"))
        with pytest.raises(aepc.InputError, match="3 columns, not 2"):
            TableEncoder().fit(B).transform(np.zeros((1, 3)))


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_names_like_patterns_are_names(mixed, convert):
    columns = {column.name: column.to_list() for column in mixed}
    names = ["*", *(f"^{name}$" for name in mixed.columns[1:])]
    plain, odd = convert(columns), convert(dict(zip(names, columns.values(), strict=True)))
    y = pl.Series("^y$", np.arange(N) % 7, pl.Float64)
    encoder = TableEncoder().fit(odd, y)
    assert [feature.name for feature in encoder.features_] == names
    assert_same(encoder.transform(odd), TableEncoder().fit_transform(plain, y.alias("y")))


@pytest.mark.parametrize(
    "settings", [aepc.Settings(), aepc.Settings(sides="upper"), aepc.Settings.quantile_clip()]
)
def test_numbers_are_softened_as_aepc_softens_them(settings):
    encoder, new = TableEncoder(preprocessing=settings).fit(B, "y"), B.select(pl.col("x") / 2 - 9)
    softened = new.aepc.transform(B.aepc.fit("y", settings=settings))["x"].to_numpy()
    expected = encoder.features_[0].scaling.standardise(softened)
    np.testing.assert_allclose(encoder.transform(new).numeric[:, 0], expected, atol=1e-6)


def test_unlabelled_rows_shape_the_encoding_as_null_labels_do(mixed):
    y = np.where(np.arange(N) < 50, np.arange(N), np.nan)
    apart = TableEncoder().fit(mixed[:50], y[:50], X_unlabeled=mixed[50:].lazy())
    assert apart.features_ == TableEncoder().fit(mixed, y).features_


def test_a_few_rows_are_encoded_as_many_are(mixed):
    encoder = TableEncoder(categorical=["count", "flag"]).fit(mixed)
    assert_same(encoder.transform(mixed), encoder.transform(pl.concat([mixed] * 3)).take(slice(N)))


def test_a_new_spelling_of_a_category_is_that_category():
    known = ["São Paulo", "Kim", "a", "A"]
    encoder = TableEncoder().fit(pl.DataFrame({"word": known * 2}))
    new = pl.DataFrame({"word": ["Sa\u0303o\xa0Paulo", "\uff2bIM", "a", "A"]})
    codes = encoder.transform(pl.DataFrame({"word": known})).categorical[:, 0].tolist()
    assert encoder.transform(new).categorical[:, 0].tolist() == codes
    assert len(set(codes)) == 4


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.Float32, pl.Decimal(9, 0)])
def test_the_frame_fit_and_the_encoder_soften_the_same_columns(dtype):
    rng = np.random.default_rng(0)
    columns = {
        "month": [None, *[1] * (N - 3), 2, 12],
        "flag": rng.integers(2, size=N),
        "shop_id": rng.integers(99, size=N),
        "row": np.arange(N),
        "sparse": [None] * (N - 2) + [100, 500],
        "amount": rng.integers(999, size=N),
    }
    frame = pl.DataFrame(columns).cast(dtype)
    features = TableEncoder().fit(frame).features_
    softened = [feature.name for feature in features if getattr(feature, "aepc", None)]
    expected = ["row"] * dtype.is_float() + ["sparse", "amount"]
    assert softened == frame.aepc.fit().columns == expected
