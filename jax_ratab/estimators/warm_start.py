"""Starting from a model that was fitted before: finding it, and taking over its encoding."""

import copy
import os
from collections.abc import Collection, Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

import jax_ratab
from jax_ratab.encoding.categories import Category
from jax_ratab.encoding.column_report import warn_about
from jax_ratab.encoding.screening import EXCLUDED
from jax_ratab.encoding.table_encoder import TableEncoder, column_names
from jax_ratab.encoding.text import Text
from jax_ratab.estimators.base import RaTabModel
from polars_aepc.tables import InputError, ParameterError, require


def fitted_model(pretrained: Any, X_unlabeled: Any) -> RaTabModel | None:
    """The model that the parameter is, or is the path of."""
    if pretrained is None:
        return None
    if X_unlabeled is not None:
        raise InputError("With pretrained, X_unlabeled has no use: there is no more pre-training.")
    if isinstance(pretrained, str | os.PathLike):
        return jax_ratab.load(pretrained)
    if not isinstance(pretrained, RaTabModel):
        raise ParameterError(
            f"pretrained must be a fitted RaTab estimator or its path; got {pretrained!r}."
        )
    check_is_fitted(pretrained)
    # The estimator may be its own source, and then its attributes are replaced as it fits.
    return copy.copy(pretrained)


def borrowed_encoder(
    source: RaTabModel, wanted: TableEncoder, columns: Sequence[str], reserved: Collection[str]
) -> TableEncoder:
    """The pre-trained model's encoding, for a table with these feature columns.

    Args:
        wanted: The unfitted encoder that the estimator's own parameters describe.
        reserved: The table's other columns, such as the target.
    """
    table = copy.copy(source.table_encoder_)
    features = table.used_columns
    excluded = column_names(wanted.exclude, columns)
    for name in {*features} & {*reserved, *excluded}:
        raise ParameterError(
            f"The pre-trained model takes {name!r} as a feature, which it must not be here. "
            f"Fit it with exclude={name!r}."
        )
    for named, kind, what in (
        (wanted.categorical, Category, "categories"),
        (wanted.text, Text, "text"),
    ):
        for name in column_names(named, columns) - {
            f.name for f in table.features_ if isinstance(f, kind)
        }:
            raise ParameterError(f"The pre-trained model does not take {name!r} as {what}.")
    require(features, columns, "the table, though the pre-trained model needs it")
    unknown = "unknown to the pre-trained model"
    table.skipped_ = {n: table.skipped_.get(n, unknown) for n in columns if n not in features}
    table.skipped_ |= dict.fromkeys(excluded, EXCLUDED)
    table.columns_, table.exclude = list(columns), wanted.exclude
    warn_about(table.skipped_, table.doubts_)
    return table
