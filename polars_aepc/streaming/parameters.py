"""From the statistics of columns and groups to a model's table."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_aepc.method import SIDES, Settings, formulas, least_squares
from polars_aepc.model import BODY, SCHEMA
from polars_aepc.streaming.positions import Statistics
from polars_aepc.streaming.sorting import joined


def parameters(
    names: Sequence[str], blocks: Sequence[Statistics], rows: np.ndarray, settings: Settings
) -> pl.DataFrame:
    """A row for each column and group, given the groups' `rows`, missing values included."""
    if not names:
        return SCHEMA.to_frame()
    found = {field: values.ravel() for field, values in joined(blocks, axis=0).items()}
    frame = pl.DataFrame(found, nan_to_null=True)
    s = {field: pl.col(field) for field in frame.columns}
    seen = pl.lit(pl.Series(np.tile(rows, len(names))))
    fields = {"rows": seen, "missing": seen - s["rows"]}
    fields |= {name: pl.when(s["rows"] > 0).then(s[name]) for name in BODY}
    alphas = _least_squares(frame, settings) if settings.alpha_rule == "least_squares" else None
    for side in SIDES:
        scores = formulas.scores(s, side, settings)
        fitted = {
            f"{side}_cap": s[f"{side}_cap"],
            f"{side}_alpha": formulas.alpha(scores, settings),
        }
        for name, score in scores._asdict().items():
            fitted[f"{side}_{name}_score"] = pl.lit(None) if score is None else score
        if alphas is not None:
            fitted[f"{side}_alpha"] = pl.lit(alphas[f"{side}_alpha"])
        fields |= {name: pl.when(s["rows"] > 0).then(value) for name, value in fitted.items()}
        fields[f"{side}_count"] = s[f"{side}_count"]
    fields["column"] = pl.lit(pl.Series(names).gather(np.arange(len(names)).repeat(len(rows))))
    return frame.select(fields[name].cast(dtype).alias(name) for name, dtype in SCHEMA.items())


def _least_squares(frame: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    # Polars plans the steps far sooner one at a time than as one expression.
    values = frame.select(values=pl.struct(least_squares.INPUTS))
    for step in least_squares.steps(settings):
        values = values.select(pl.col("values").struct.with_fields(**step))
    return values.unnest("values")
