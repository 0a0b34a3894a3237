"""The kinds of feature that a column can give, and their form in a saved model."""

from dataclasses import fields
from typing import Any

import numpy as np

from jax_ratab.archive import Arrays, Document
from jax_ratab.encoding.categories import Category
from jax_ratab.encoding.dates import Date
from jax_ratab.encoding.keys import Key
from jax_ratab.encoding.numbers import Number
from jax_ratab.encoding.scaling import Scaling
from jax_ratab.encoding.text import Text

Feature = Number | Date | Category | Key | Text
"""Each has its column's `name`, and `encode` gives an array for each of its `names`."""

KINDS: dict[str, type[Feature]] = {
    "number": Number,
    "date": Date,
    "category": Category,
    "key": Key,
    "text": Text,
}


def kind_of(feature: Feature) -> str:
    """Its name in `KINDS`."""
    return next(name for name, kind in KINDS.items() if type(feature) is kind)


def to_archive(features: list[Feature]) -> tuple[list[Document], Arrays]:
    """Each feature's fields, but for its arrays, which have names such as `table.3.effects`."""
    documents, arrays = [], {}
    for index, feature in enumerate(features):
        document: Document = {"kind": kind_of(feature)}
        for name in (field.name for field in fields(feature) if field.init):
            if isinstance(value := getattr(feature, name), np.ndarray):
                arrays[f"table.{index}.{name}"] = value
            else:
                document[name] = vars(value) if isinstance(value, Scaling) else value
        documents.append(document)
    return documents, arrays


def from_archive(documents: list[Document], arrays: Arrays) -> list[Feature]:
    """The inverse of `to_archive`."""

    def feature(prefix: str, kind: str, **values: Any) -> Feature:
        if "scaling" in values:
            values["scaling"] = Scaling(**values["scaling"])
        for name in (field.name for field in fields(KINDS[kind]) if field.type is np.ndarray):
            values[name] = arrays[prefix + name]
        return KINDS[kind](**values)

    return [feature(f"table.{index}.", **document) for index, document in enumerate(documents)]
