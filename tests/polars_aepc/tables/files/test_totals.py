import numpy as np
import polars as pl
import pytest

import polars_aepc as aepc


def sales(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "shop": rng.choice(["north", "south"], n_rows),
            "year": 2024,
            "amount": rng.lognormal(4, 1, n_rows).round(2),
            "items": rng.integers(1, 30, n_rows),
        }
    ).cast({"year": pl.Int64})


def total(rows, label):
    return rows.select(
        pl.lit(label, pl.String).alias("shop"),
        pl.col("year").first(),
        pl.col("amount").sum().round(2),
        pl.col("items").sum(),
    )


def refusal(row):
    return pytest.raises(aepc.TableFileError, match=f"row {row} is a row of totals")


@pytest.mark.parametrize("label", ["Total", "Итого", "合計", "all shops", None])
@pytest.mark.parametrize("n_rows", [3, 60, 30_000])
def test_a_total_is_known_by_its_sum(read, label, n_rows):
    rows = sales(n_rows)
    with refusal(n_rows + 2):
        read(pl.concat([rows, total(rows, label)]).write_csv() + "\nSource: our tills\n")
    with refusal(2):
        read(pl.concat([total(rows, label), rows]).write_csv())


def test_a_total_of_unrounded_numbers_with_a_mean_under_it(read):
    x = np.random.default_rng(0).lognormal(4, 1, 40)
    rows = pl.DataFrame({"name": [*"ab" * 20, "Σ", "Ø"], "x": [*x, x.sum(), x.mean()]})
    with refusal(42):
        read(rows.write_csv(float_precision=1))
    assert read(rows.write_csv(float_precision=1), keep_totals=True).height == 42


@pytest.mark.parametrize("sizes", [(6, 9, 4), (1, 7, 5, 8), (400, 300), (3, 3, 3, 3), (2, 2, 2, 2)])
@pytest.mark.parametrize("is_above", [False, True])
def test_subtotals(read, sizes, is_above):
    groups = [sales(size, seed) for seed, size in enumerate(sizes)]
    rows = [part for g in groups for part in (g, total(g, "小計"))[:: -1 if is_above else 1]]
    with refusal(r"\d+"):
        read(pl.concat(rows).write_csv())


@pytest.mark.parametrize(
    "columns",
    [
        {"firm": ["Shell", "BP", "Total"], "x": [1, 2, 7]},
        {f"x{k}": [k, 2 * k, 3 * k] for k in (1, 10, 100, 7)},
        {f"x{k}": [k * i for i in range(50)] for k in (1, 10, 100, 7)},
        {"size": [2**i for i in range(40)]},
        {"flag": [0] * 50 + [1] + [0] * 50 + [1]},
        {"x": [5] * 40},
        {"x": [999999999 if i in (300, 999) else i % 7 + 0.25 for i in range(1000)]},
        {"x": [999999999 if i % 50 == 49 else i % 7 for i in range(1000)]},
    ],
)
def test_a_coincidence_is_no_total(read, columns):
    frame = pl.DataFrame(columns)
    assert read(frame.write_csv()).height == frame.height


def test_ordinary_tables_are_not_taken_for_totals(read):
    rng = np.random.default_rng(0)
    for n_rows in rng.integers(4, 200, 20):
        frame = pl.DataFrame(
            {
                "likes": rng.pareto(0.8, n_rows).astype(int),
                "change": rng.integers(-3, 4, n_rows),
                "price": rng.lognormal(2, 2, n_rows).round(2),
                "rare": rng.poisson(0.1, n_rows),
            }
        )
        assert read(frame.write_csv()).height == n_rows
