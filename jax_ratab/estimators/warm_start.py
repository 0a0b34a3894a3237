"""Starting from a model that was fitted before."""

import copy
import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from flax import nnx
from sklearn.utils.validation import check_is_fitted

import jax_ratab
from jax_ratab.blending import HeadKind, KeptProcess
from jax_ratab.encoding.categories import Category
from jax_ratab.encoding.column_report import warn_about
from jax_ratab.encoding.screening import EXCLUDED
from jax_ratab.encoding.table_encoder import TableEncoder, column_names
from jax_ratab.encoding.targets import ClassTarget, Target
from jax_ratab.encoding.text import Text
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.effort import variants
from jax_ratab.estimators.predicting import SupervisedModel
from jax_ratab.estimators.recipe import Lineup
from jax_ratab.networks.initializers import on_device
from jax_ratab.tasks import Predictor, Task
from polars_aepc.tables import InputError, ParameterError, require

_PROCESS = "gaussian_process"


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


def may_be_the_same(targets: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two lists of targets agree, in which an array's name, such as `y0`, could be any."""
    return len(targets) == len(others) and all(
        pair[0] == pair[1] or any(re.fullmatch(r"y\d*", name) for name in pair)
        for pair in zip(targets, others, strict=True)
    )


def rows_seen(earlier: SupervisedModel[Any] | None, n_rows: int) -> int:
    """How many rows it learned from. A model that does not say is taken to have had `n_rows`."""
    if earlier is None:
        return 0
    return earlier.summary_.n_rows if earlier.summary_ else n_rows


def lineup_of(earlier: SupervisedModel[Any]) -> Lineup:
    """Its members' variants and folds."""
    own = variants(classifies=isinstance(earlier.target_, ClassTarget))
    return Lineup(own[: earlier.predictor_.n_variants], earlier.predictor_.n_folds)


def predictor_of(earlier: SupervisedModel[Any], target: Target, task: Task) -> Predictor:
    """A copy of its networks with their heads. For any new classes, it has the new `task`."""
    blend = nnx.clone(earlier.predictor_)
    head = blend.networks.members.head
    kernel, bias = np.asarray(head.kernel[...]), np.asarray(head.bias[...])
    if _has_new_classes(earlier, target):
        assert isinstance(target, ClassTarget)
        # A new class starts out as unlikely as the least likely, for every row alike.
        is_new = ~np.isin(target.values, earlier.classes_)
        places = np.flatnonzero(is_new) - np.arange(is_new.sum())
        kernel = np.insert(kernel, places, 0, axis=-1)
        bias = np.insert(bias, places, bias.min(axis=-1, keepdims=True), axis=-1)
    else:
        task = blend.task
    predictor = Predictor(blend.encoders, kernel.shape[1], bias, task, blend.n_variants)
    predictor.networks.members.head.kernel.set_value(on_device(kernel))
    return predictor


def heads_of(
    earlier: SupervisedModel[Any], target: Target, new: Mapping[str, HeadKind]
) -> dict[str, HeadKind]:
    """The `new` kernel heads, but with its own Gaussian process, which knows the old rows."""
    kinds = {name: kind for name, kind in new.items() if name != _PROCESS}
    if _PROCESS in earlier.predictor_.heads and not _has_new_classes(earlier, target):
        kinds[_PROCESS] = KeptProcess(nnx.clone(earlier.predictor_.heads[_PROCESS]))
    return kinds


def _has_new_classes(earlier: SupervisedModel[Any], target: Target) -> bool:
    return isinstance(target, ClassTarget) and len(target.values) > len(earlier.classes_)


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
