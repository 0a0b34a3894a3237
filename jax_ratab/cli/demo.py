"""`ratab demo`."""

import numpy as np
import polars as pl
from rich.console import Console
from rich.table import Column, Table

import jax_ratab
import polars_aepc as aepc

_TARGET = "diagnosis"
_COLUMNS_SHOWN = 6


def demo() -> None:
    """Show AEPC and RaTab at work on a real table that ships with scikit-learn."""
    # Imported here so that `ratab --help` does not wait for scikit-learn.
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    source = load_breast_cancer()
    rows = pl.DataFrame(source.data, list(map(str, source.feature_names)), orient="row")
    rows = rows.with_columns(pl.Series(_TARGET, source.target_names[source.target]))
    train, test = train_test_split(rows, test_size=0.3, stratify=source.target, random_state=0)

    console = Console(highlight=False)
    console.print(
        "[bold]Breast Cancer Wisconsin[/] (Wolberg, Street and Mangasarian): "
        f"{rows.width - 1} measurements of cell nuclei, benign or malignant. "
        f"{train.height} rows to train on, {test.height} held out.\n"
    )
    console.print(_what_aepc_changed(train), "")
    console.print(_held_out_scores(train, test))
    console.print("\nNext, a table of your own: ratab fit FILE --target COLUMN -o model.ratab")


def _what_aepc_changed(train: pl.DataFrame) -> Table:
    features = aepc.col(pl.Float64).aepc
    params = train.select(features.fit(_TARGET))
    largest = train.select(pl.col(pl.Float64).max())
    softened = largest.select(features.transform(params)).row(0, named=True)
    changed = (train.select(features.tail(params)) != 0).sum().row(0, named=True)
    before = largest.row(0, named=True)

    figures = "rows changed", "upper cap", "excess kept", "largest value"
    table = _table("What AEPC changed most", "column", *figures)
    for name in sorted(before, key=lambda name: softened[name] / before[name])[:_COLUMNS_SHOWN]:
        fitted = params.item(0, name)
        table.add_row(
            name,
            str(changed[name]),
            f"{fitted['upper_cap']:.3g}",
            f"{fitted['upper_alpha']:.0%}",
            f"{before[name]:.3g} to {softened[name]:.3g}",
        )
    return table


def _held_out_scores(train: pl.DataFrame, test: pl.DataFrame) -> Table:
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    models = {
        "always the commonest class": DummyClassifier(),
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
        "AEPC + RaTab": jax_ratab.RaTabClassifier(random_state=0, verbose=True),
    }
    table = _table("Scores on the held-out rows", "model", "accuracy", "log loss")
    truth, features = test[_TARGET].to_numpy(), test.drop(_TARGET)
    for name, model in models.items():
        model.fit(train.drop(_TARGET), train[_TARGET].to_numpy())
        accuracy = np.mean(model.predict(features) == truth)
        loss = log_loss(truth, model.predict_proba(features))
        table.add_row(name, f"{accuracy:.3f}", f"{loss:.3f}")
    return table


def _table(title: str, label: str, *figures: str) -> Table:
    columns = (Column(figure, justify="right") for figure in figures)
    return Table(label, *columns, title=title, title_justify="left", title_style="bold")
