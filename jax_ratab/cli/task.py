"""Choosing the task of `ratab fit`, and making the estimator for it."""

from typing import Any, Literal

import polars as pl

import jax_ratab
from polars_aepc.tables import InputError, by_name, is_text

_VALUES_SHOWN = 8
_KEPT = ("effort", "loss", "class_weight", "calibrate", "threshold", "pos_label")
_OPTIONS = {
    "effort": "--effort",
    "keep_rows": "--keep-rows",
    "loss": "--loss",
    "class_weight": "--class-weight",
    "pretrained": "--from",
}

TaskName = Literal["classification", "regression"]


def choose_task(
    given: TaskName | None,
    parameters: dict[str, Any],
    rows: pl.LazyFrame,
    target: str | None,
    source: str,
) -> tuple[TaskName | None, str]:
    """The task, or None to only embed, and why."""
    if target is None:
        if given or parameters["augmentation"] is None:
            raise InputError(f"{'--task' if given else '--augmentation none'} needs --target.")
        return None, "there is no --target"
    if given:
        return given, "set by --task"
    if "loss" in parameters:
        return "regression", "set by --loss"
    if "class_weight" in parameters:
        return "classification", "set by --class-weight"
    if getattr(earlier := parameters.get("pretrained"), "target_names_", []) == [target]:
        return "classification" if hasattr(earlier, "classes_") else "regression", "set by --from"
    return infer_task(rows, target, source)


def new_estimator(task: TaskName | None, parameters: dict[str, Any], target: str | None) -> Any:
    """An unfitted one. If it goes on from a model of this target, it keeps that one's choices."""
    kinds: dict[TaskName | None, Any] = {
        "classification": jax_ratab.RaTabClassifier,
        "regression": jax_ratab.RaTabRegressor,
        None: jax_ratab.RaTabEmbedder,
    }
    known = {own: kind().get_params() for own, kind in kinds.items()}
    for name in (name for name in parameters if name not in known[task]):
        option = _OPTIONS.get(name, f"--set {name}")
        if not (tasks := [own for own in known if name in known[own]]):
            raise InputError(
                f"{option}: there is no such parameter. They are: {', '.join(known[task])}."
            )
        if task is None:
            raise InputError(f"{option} needs --target.")
        raise InputError(f"{option} is for a {tasks[0]}, not for a {task}.")
    earlier = parameters.get("pretrained")
    if isinstance(earlier, kinds[task]) and earlier.target_names_ == [target]:
        parameters = {n: getattr(earlier, n) for n in _KEPT if n in known[task]} | parameters
    return kinds[task](**parameters)


def infer_task(rows: pl.LazyFrame, target: str, source: str) -> tuple[TaskName, str]:
    """The task that a target suggests, and why.

    >>> infer_task(pl.LazyFrame({"grade": [3, 4, 5]}), "grade", "the table")[1]
    "'grade' holds whole numbers, taken as amounts: 3, 4, 5"
    """
    column, dtype = by_name(target), rows.collect_schema()[target]
    column = (column.fill_nan(None) if dtype.is_float() else column).alias("value")
    # Only the lowest few values are kept, so that memory does not grow with their number.
    values = pl.Series("value", dtype=dtype)
    for batch in rows.select(column).drop_nulls().collect_batches(engine="streaming"):
        values = values.append(batch["value"]).unique().sort().head(_VALUES_SHOWN + 1)
    if values.is_empty():
        raise InputError(f"No row of {source} has a value of {target!r}.")
    shown = ", ".join([*map(repr, values.head(_VALUES_SHOWN)), "..."][: len(values)])
    if len(values) == 2:
        return "classification", f"{target!r} has two values: {shown}"
    if is_text(dtype) or dtype == pl.Boolean:
        return "classification", f"{target!r} is text: {shown}"
    if dtype.is_integer():
        return "regression", f"{target!r} holds whole numbers, taken as amounts: {shown}"
    return "regression", f"{target!r} holds numbers"
