"""From the statistics that searches found to a model's table."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from polars_aepc.method import SIDES, Settings, formulas, least_squares
from polars_aepc.model import SCHEMA


def parameters(
    statistics: Mapping[str, Mapping[str, np.ndarray]], rows: np.ndarray, settings: Settings
) -> pl.DataFrame:
    """A row for each column and group, given the groups' `rows`, missing values included."""
    if not statistics:
        return SCHEMA.to_frame()
    found = list(statistics.values())
    frame = pl.DataFrame(
        {field: np.concatenate([one[field] for one in found]) for field in found[0]},
        nan_to_null=True,
    )
    s = {field: pl.col(field) for field in frame.columns}
    seen = pl.lit(pl.Series(np.tile(rows, len(found))))
    fields = {"rows": seen, "missing": seen - s["rows"]}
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
    names = pl.Series(list(statistics), dtype=pl.String)
    fields["column"] = pl.lit(names.gather(np.arange(len(found)).repeat(len(rows))))
    return frame.select(fields[name].cast(dtype).alias(name) for name, dtype in SCHEMA.items())


def _least_squares(frame: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    frame = frame.select(least_squares.INPUTS)
    for step in least_squares.steps(settings):
        values = step({name: pl.col(name) for name in frame.columns})
        frame = frame.select(value.alias(name) for name, value in values.items())
    return frame
