"""`ratab demo`."""

import warnings
from typing import Any

import numpy as np
import polars as pl
import typer

import jax_ratab
import polars_aepc as aepc
from jax_ratab.cli.check import broken_columns
from polars_aepc import shell
from polars_aepc.display import share

_TARGET = "rent"
_N_TRAINING, _N_HELD_OUT, _N_STREETS = 3000, 1000, 200
_STATES = {"newly renovated": 0.2, "bright and quiet": 0.1, "as it is": 0.0, "needs work": -0.2}


def demo() -> None:
    """Learn from a messy table, and then judge, explain and watch the model."""
    flats = _flats(_N_TRAINING + _N_HELD_OUT)
    train, test = flats[:_N_TRAINING], flats[_N_TRAINING:]
    _heading(f"A made-up table of {train.height:,} flats to let, with nothing cleaned")
    _show(train.head(3))

    model = jax_ratab.RaTabRegressor(effort="low", loss="gamma", random_state=0, verbose=True)
    with warnings.catch_warnings(category=jax_ratab.ColumnWarning, action="ignore"):
        model.fit(train, _TARGET)
        errors = _errors_of_other_models(train, test)
    _heading("How RaTab read each column")
    _show(model.columns_report_)

    areas = train.select("area", _TARGET)
    softened = areas.select(aepc.col("area").aepc.fit_transform(_TARGET))
    typer.echo(
        f"Some areas are typos. AEPC softens the largest from {areas.max().item(0, 0):,.0f} to "
        f"{softened.max().item():,.0f}"
    )

    scores = model.evaluate(test, _TARGET, interval=0.9)
    errors["RaTab"] = scores["mean_absolute_error"]
    _heading(f"The mean error of the rent, for {test.height:,} other flats")
    shell.print_table(["model", "error"], ([name, f"{e:.0f}"] for name, e in errors.items()))
    typer.echo(f"RaTab's 90% intervals hold {share(scores['interval_coverage'])} of the rents")

    flat, parts = test.row(0, named=True), model.explain(test[0]).row(0, named=True)
    _heading(f"Why it predicts {sum(parts.values()):,.0f} for the first of them")
    lines = ([name, str(flat.get(name) or ""), f"{part:+,.0f}"] for name, part in parts.items())
    shell.print_table(["column", "value", "contribution"], lines)

    _heading("What it says of a file that has the areas in square feet")
    shell.print_notices(broken_columns(model.check(test.with_columns(pl.col("area") * 10.76))))
    typer.echo("\nNext, a table of your own: ratab fit FILE --target COLUMN -o model.ratab")


def _flats(n_rows: int) -> pl.DataFrame:
    """It has a key, dates and amounts as text, many categories, free text, gaps and typos."""
    rng = np.random.default_rng(0)
    street, state = rng.integers(_N_STREETS, size=n_rows), rng.choice(list(_STATES), n_rows)
    area, fees = rng.lognormal(4, 0.4, n_rows), rng.lognormal(5, 0.6, n_rows)
    day = rng.integers(730, size=n_rows)
    season = 0.08 * np.sin(2 * np.pi * day / 365) + day / 5000
    logs = rng.normal(0, 0.25, _N_STREETS)[street] + np.vectorize(_STATES.get)(state) + season
    rent = 40 * area**0.8 * np.exp(logs + rng.normal(0, 0.05, n_rows)) + fees
    doors = rng.integers(1, 9999, n_rows)
    return pl.DataFrame(
        {
            "listing_id": [f"L{number:05}" for number in range(n_rows)],
            "listed": pl.Series(np.datetime64("2023-01-01") + day.astype("m8[D]")).dt.strftime(
                "%d/%m/%Y"
            ),
            "street": [f"S{number}" for number in street],
            "title": [f"Flat {door}, {words}" for door, words in zip(doors, state, strict=True)],
            "area": (area * np.where(rng.random(n_rows) < 0.005, 100, 1)).round(1),
            "fees": [f"${amount:,.2f}" if rng.random() > 0.1 else "n/a" for amount in fees],
            _TARGET: rent.round(),
        }
    )


def _errors_of_other_models(train: pl.DataFrame, test: pl.DataFrame) -> dict[str, float]:
    """These get the columns already parsed and encoded, since they could not take the table."""
    # Imported here so that `ratab --help` does not wait for scikit-learn.
    from sklearn.compose import make_column_transformer
    from sklearn.dummy import DummyRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encoder = jax_ratab.TableEncoder().fit(train, _TARGET)
    X, X_test = (np.hstack(encoder.transform(rows)[:2]) for rows in (train, test))
    codes = list(range(encoder.layout.n_numeric, encoder.layout.n_columns))
    one_hot = OneHotEncoder(handle_unknown="ignore"), codes
    models: dict[str, Any] = {
        "always the mean": DummyRegressor(),
        "ridge regression": make_pipeline(
            make_column_transformer(one_hot, remainder="passthrough"), RidgeCV()
        ),
        "gradient boosting": HistGradientBoostingRegressor(
            loss="gamma", categorical_features=codes, random_state=0
        ),
    }
    return {
        name: np.abs(model.fit(X, train[_TARGET]).predict(X_test) - test[_TARGET].to_numpy()).mean()
        for name, model in models.items()
    }


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _show(frame: pl.DataFrame) -> None:
    shell.print_table(frame.columns, frame.cast(pl.String).fill_null("").rows())
