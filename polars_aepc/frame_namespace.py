"""The `.aepc` namespace on DataFrames and LazyFrames."""

from typing import Generic

import polars as pl

from polars_aepc import frame_transform
from polars_aepc.frame_transform import Frame
from polars_aepc.model import Model
from polars_aepc.settings import PUBLISHED, Settings
from polars_aepc.streaming.choice import Columns
from polars_aepc.streaming.fit import fit
from polars_aepc.streaming.sources import FrameSource


@pl.api.register_dataframe_namespace("aepc")
@pl.api.register_lazyframe_namespace("aepc")
class FrameNamespace(Generic[Frame]):
    """Adaptive Excess-Preserving Clipping of a frame of any size."""

    def __init__(self, frame: Frame) -> None:
        self._frame: Frame = frame

    def fit(
        self,
        target: str | None = None,
        *,
        columns: Columns = None,
        by: Columns = None,
        settings: Settings = PUBLISHED,
        progress: bool = True,
    ) -> Model:
        """Learn the same parameters as the expression does, in bounded memory.

        A LazyFrame is run once for each of a few streaming passes.

        Args:
            target: A column's name. Numbers are compared by their mean; text and booleans by their
                class shares.
            columns: Names or a selector. By default every numeric column but flags, small codes
                and keys; `Model.skipped` says which those were.
            by: Keys, to fit each of their groups on its own rows. Null is a group.
            settings: The constants of the method.
            progress: Whether a fit that takes over a second draws a bar, on a terminal.

        Raises:
            InputError: There are no rows, or too many groups or classes.
            SourceChangedError: Two passes saw different rows.

        >>> frame = pl.LazyFrame({"x": [*range(100), 1000], "y": [0] * 100 + [1]})
        >>> frame.aepc.fit("y").summary().select("column", "lower_cap", "upper_cap").rows()
        [('x', 0.5, 225.0)]
        """
        return fit(FrameSource(self._frame), target, columns, by, settings, progress=progress)

    def transform(self, model: Model) -> Frame:
        """Soften the model's columns. Rows, other columns and both orders stay, and it streams.

        A row in a group that the model has not seen gets the parameters of all rows.

        >>> model = pl.DataFrame({"x": [*range(100), 1000]}).aepc.fit()
        >>> new = pl.DataFrame({"name": ["a", "b"], "x": [50, 325]})
        >>> new.aepc.transform(model).with_columns(pl.col("x").round(1)).rows()
        [('a', 50.0), ('b', 276.5)]
        """
        return frame_transform.transform(self._frame, model)

    def inverse_transform(self, model: Model) -> Frame:
        """Undo `transform`, up to rounding. With α = 0 the values are gone, and it is an error.

        >>> model = pl.DataFrame({"x": [*range(100), 1000]}).aepc.fit()
        >>> pl.DataFrame({"x": [276.5]}).aepc.inverse_transform(model)["x"].round(1).item()
        325.0
        """
        return frame_transform.inverse_transform(self._frame, model)
