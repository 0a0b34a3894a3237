"""Starting from an embedder that was pre-trained before."""

import copy
import os
from collections.abc import Collection, Sequence
from typing import Any

from sklearn.utils.validation import check_is_fitted

from jax_ratab.encoding.categories import Category
from jax_ratab.encoding.column_report import warn_about
from jax_ratab.encoding.screening import EXCLUDED
from jax_ratab.encoding.table_encoder import TableEncoder, column_names
from jax_ratab.encoding.text import Text
from jax_ratab.estimators.embedder import RaTabEmbedder
from polars_aepc.tables import InputError, ParameterError, require


def fitted_embedder(pretrained: Any, X_unlabeled: Any) -> RaTabEmbedder | None:
    """The embedder that the parameter is, or is the path of."""
    if pretrained is None:
        return None
    if X_unlabeled is not None:
        raise InputError("With pretrained, X_unlabeled has no use. Give it to the embedder.")
    if isinstance(pretrained, str | os.PathLike):
        return RaTabEmbedder.load(pretrained)
    if not isinstance(pretrained, RaTabEmbedder):
        raise ParameterError(
            f"pretrained must be a fitted RaTabEmbedder or its path; got {pretrained!r}."
        )
    check_is_fitted(pretrained)
    return pretrained


def borrowed_encoder(
    embedder: RaTabEmbedder, wanted: TableEncoder, columns: Sequence[str], reserved: Collection[str]
) -> TableEncoder:
    """The embedder's encoding, for a table with these feature columns.

    Args:
        wanted: The unfitted encoder that the estimator's own parameters describe.
        reserved: The table's other columns, such as the target.
    """
    table = copy.copy(embedder.table_encoder_)
    features = table.used_columns
    excluded = column_names(wanted.exclude, columns)
    for name in {*features} & {*reserved, *excluded}:
        raise ParameterError(
            f"The pre-trained embedder takes {name!r} as a feature, which it must not be here. "
            f"Fit the embedder with exclude={name!r}."
        )
    for named, kind, what in (
        (wanted.categorical, Category, "categories"),
        (wanted.text, Text, "text"),
    ):
        for name in column_names(named, columns) - {
            f.name for f in table.features_ if isinstance(f, kind)
        }:
            raise ParameterError(f"The pre-trained embedder does not take {name!r} as {what}.")
    require(features, columns, "the table, though the pre-trained embedder needs it")
    unknown = "unknown to the pre-trained embedder"
    table.skipped_ = {n: table.skipped_.get(n, unknown) for n in columns if n not in features}
    table.skipped_ |= dict.fromkeys(excluded, EXCLUDED)
    table.columns_ = list(columns)
    warn_about(table.skipped_, table.doubts_)
    return table
