"""What the commands that take `--model` share: loading it, and reading files to suit it."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import polars as pl
import typer

import jax_ratab
from polars_aepc import shell
from polars_aepc.tables import ModelFileError, by_name, require
from polars_aepc.tables.files import Table

if TYPE_CHECKING:
    from jax_ratab.estimators.base import RaTabModel

ModelPath = Annotated[Path, typer.Option("--model", help="A model that `ratab fit` saved.")]
Threshold = Annotated[
    float | None,
    typer.Option(help="Predict the positive class from this probability up.", min=0, max=1),
]
Positive = Annotated[
    str | None,
    typer.Option(help="The positive class of two; the second by default.", metavar="CLASS"),
]


def load_predictor(
    path: Path,
    threshold: float | None = None,
    positive: str | None = None,
    interval: float | None = None,
) -> Any:
    """A classifier or a regressor that suits these options, with the first two set."""
    model = jax_ratab.load(path)
    if isinstance(model, jax_ratab.RaTabEmbedder):
        raise ModelFileError(f"{path} was fitted without --target, so it can only embed.")
    classes = getattr(model, "classes_", [])
    if interval is not None and len(classes):
        raise ModelFileError(f"--interval is for a regression; {path} predicts classes.")
    for option, value in {"--threshold": threshold, "--positive": positive}.items():
        if value is not None and len(classes) != 2:
            what = f"{len(classes)} classes" if len(classes) else "numbers"
            raise ModelFileError(f"{option} is for two classes; {path} predicts {what}.")
    if isinstance(model, jax_ratab.RaTabClassifier):
        if positive is not None:
            model.pos_label = model.classes_[model.target_.position(positive, "--positive")]
        if threshold is not None:
            model.threshold = threshold
    return model


def text_columns(
    model: "RaTabModel", options: shell.FileOptions, labels: Collection[str]
) -> set[str]:
    """Those of its features and of the `labels` that a file must leave as text for it to read.

    A file of one row cannot show that its category `12` is text, or what 01/02/2024 means. The
    model can.
    """
    from jax_ratab.encoding.categories import Category
    from jax_ratab.encoding.dates import Date
    from jax_ratab.encoding.text import Text

    encoder = model.table_encoder_
    text = {f.name for f in encoder.features_ if isinstance(f, Category) and f.stored_as == "text"}
    text |= {f.name for f in encoder.features_ if isinstance(f, Text)}
    if not options.date_order:
        text |= {f.name for f in encoder.features_ if isinstance(f, Date)} & {*encoder.text_types_}
    has_text_labels = any(isinstance(label, str) for label in getattr(model, "classes_", []))
    return text | set(labels if has_text_labels else [])


def inputs_for(
    model: "RaTabModel",
    options: shell.FileOptions,
    labels: Collection[str] = (),
    numbers: Collection[str] = (),
) -> shell.Inputs:
    """The files, to be read with the model's types. The rest name more columns that are needed."""
    from jax_ratab.encoding.categories import Category

    encoder = model.table_encoder_
    text = text_columns(model, options, labels)
    untyped = text | {f.name for f in encoder.features_ if isinstance(f, Category)}
    typed = {*encoder.used_columns, *labels, *numbers} - untyped
    return shell.Inputs(options, options.reading(text=text, typed=typed, checked=()))


def features_of(table: Table, model: "RaTabModel", more: Collection[str] = ()) -> pl.LazyFrame:
    """The table's columns that the model uses, and any `more`."""
    names = list(dict.fromkeys([*model.table_encoder_.used_columns, *more]))
    require(names, table.values.collect_schema(), table.source)
    return table.values.select(map(by_name, names))
