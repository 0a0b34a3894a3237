"""Telling the user what was made of each column."""

from collections.abc import Mapping, Sequence

import polars as pl

from jax_ratab.encoding.features import Feature, kind_of
from jax_ratab.encoding.keys import Key
from jax_ratab.encoding.notices import ColumnWarning, warn
from jax_ratab.encoding.screening import EXCLUDED
from polars_aepc.tables.files import TextType


def table(
    columns: Sequence[str],
    features: Sequence[Feature],
    text_types: Mapping[str, TextType],
    doubts: Mapping[str, str],
    skipped: Mapping[str, str],
) -> pl.DataFrame:
    """The table that `columns_report_` gives."""
    kinds: dict[str, list[str]] = {name: [] for name in columns}
    notes = {name: [f"text parsed as {own.kind}"] for name, own in text_types.items()}
    notes |= {name: [doubt] for name, doubt in doubts.items()}
    for feature in features:
        if isinstance(feature, Key):
            part = feature.date_part or "value"
            notes.setdefault(feature.name, []).append(f"the count and effect of each {part}")
        else:
            kinds[feature.name].append(kind_of(feature))
    rows = [
        (n, " and ".join(kinds[n]) or None, "; ".join(notes.get(n, [])) or None, skipped.get(n))
        for n in columns
    ]
    schema = dict.fromkeys(["column", "read_as", "note", "left_out"], pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def warn_about(skipped: Mapping[str, str], doubts: Mapping[str, str]) -> None:
    """One warning for all the columns that were left out unasked, or that stayed text in doubt."""
    unasked = {name: reason for name, reason in skipped.items() if reason != EXCLUDED}
    found = {"left out": unasked, "read as text": doubts}
    if sentences := [
        f"These columns are {how}: {listed(own)}." for how, own in found.items() if own
    ]:
        remedy = "To choose for yourself, name them in exclude, categorical or text."
        warn(ColumnWarning(" ".join([*sentences, remedy])))


def listed(reasons: Mapping[str, str]) -> str:
    """Each column, with its reason in brackets."""
    return ", ".join(f"{name!r} ({reason})" for name, reason in reasons.items())
