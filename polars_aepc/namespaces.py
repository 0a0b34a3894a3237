"""The `.aepc` namespaces on Polars expressions, Series, DataFrames and LazyFrames."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, cast

import polars as pl

from polars_aepc.expressions import fit, frame_transform
from polars_aepc.expressions.frame_transform import Frame
from polars_aepc.expressions.transform import Fitted, for_each_column, restore_or_fail, soften, tail
from polars_aepc.method import PUBLISHED, Settings
from polars_aepc.model import Model
from polars_aepc.streaming.choice import Columns
from polars_aepc.streaming.deferred import fit_then
from polars_aepc.streaming.fit import fit as fit_source
from polars_aepc.streaming.sources import FrameSource
from polars_aepc.tables import as_target, by_name, unused_name


@pl.api.register_expr_namespace("aepc")
class ExprNamespace:
    """Adaptive Excess-Preserving Clipping of one column, several, or a selector."""

    def __init__(self, expr: pl.Expr) -> None:
        self._expr = expr

    def fit(
        self, target: str | pl.Expr | None = None, *, settings: Settings = PUBLISHED
    ) -> pl.Expr:
        """Learn two caps and two alphas: an aggregation to a struct named like its column.

        Null, NaN and infinite values are left out. A column with no finite value gets null
        parameters, and so does the target when a selector matches it. Rows whose target is
        missing count for everything but the target's score.

        Args:
            target: A column's name, or an expression whose output name counts as the target's.
                Numbers are compared by their mean; text and booleans by their class shares.
            settings: The constants of the method.

        >>> frame = pl.DataFrame({"x": [*range(100), 1000], "y": [0] * 100 + [1]})
        >>> frame.select(pl.col("x").aepc.fit("y")).unnest("x")
        shape: (1, 4)
        ┌───────────┬───────────┬─────────────┬─────────────┐
        │ lower_cap ┆ upper_cap ┆ lower_alpha ┆ upper_alpha │
        │ ---       ┆ ---       ┆ ---         ┆ ---         │
        │ f64       ┆ f64       ┆ f64         ┆ f64         │
        ╞═══════════╪═══════════╪═════════════╪═════════════╡
        │ 0.5       ┆ 225.0     ┆ 0.347925    ┆ 0.707525    │
        └───────────┴───────────┴─────────────┴─────────────┘
        """
        return fit.fit(self._expr, target, settings)

    def transform(self, params: Fitted) -> pl.Expr:
        """Keep a share α of each value's excess over its cap. Elementwise, so it streams.

        Values between the caps stay bit for bit. Null, NaN and infinity pass through, except
        that α = 0 takes infinity to the cap. Floats keep their dtype; integers and decimals become
        Float64. A column whose parameters are null is left as it is.

        Args:
            params: A `Model` without groups or the one-row frame from `fit`, matched by column
                name, or a struct expression that holds one column's parameters.

        >>> params = pl.DataFrame({"x": [*range(100), 1000]}).select(pl.col("x").aepc.fit())
        >>> new = pl.DataFrame({"x": [50, 325, None]})
        >>> new.select(pl.col("x").aepc.transform(params).round(1))["x"].to_list()
        [50.0, 276.5, None]
        """
        return for_each_column(self._expr, params, soften)

    def inverse_transform(self, params: Fitted) -> pl.Expr:
        """Undo `transform`, up to rounding. With α = 0 the values are gone, and it is an error.

        >>> params = pl.DataFrame({"x": [*range(100), 1000]}).select(pl.col("x").aepc.fit())
        >>> softened = pl.DataFrame({"x": [50.0, 276.5]})
        >>> softened.select(pl.col("x").aepc.inverse_transform(params).round(1))["x"].to_list()
        [50.0, 325.0]
        """
        return for_each_column(self._expr, params, restore_or_fail)

    def fit_transform(
        self, target: str | pl.Expr | None = None, *, settings: Settings = PUBLISHED
    ) -> pl.Expr:
        """`fit` and `transform` on the same rows; under `.over()`, on each group's rows.

        >>> frame = pl.DataFrame({"x": [*range(100), 1000], "y": [0] * 100 + [1]})
        >>> frame.select(pl.col("x").aepc.fit_transform("y").round(1))["x"].tail(2).to_list()
        [99.0, 773.3]
        """
        return fit.fit_transform(self._expr, target, settings)

    def tail(self, params: Fitted) -> pl.Expr:
        """Int8: −1 below the lower cap, 0 inside, 1 above the upper; null for null and NaN.

        >>> params = pl.DataFrame({"x": [*range(100), 1000]}).select(pl.col("x").aepc.fit())
        >>> new = pl.DataFrame({"x": [0.0, 50.0, 325.0, float("nan")]})
        >>> new.select(pl.col("x").aepc.tail(params))["x"].to_list()
        [-1, 0, 1, None]
        """
        return for_each_column(self._expr, params, tail)


@pl.api.register_series_namespace("aepc")
class SeriesNamespace:
    """The verbs of `ExprNamespace` on a Series. A target is a Series or an array of its length.

    Parameters are the Series that `fit` gives, under any name, or whatever the expressions take.

    >>> x, y = pl.Series("x", [*range(100), 1000]), [0] * 100 + [1]
    >>> pl.Series([50, 325]).aepc.transform(x.aepc.fit(y)).round(1).to_list()
    [50.0, 295.8]
    """

    def __init__(self, series: pl.Series) -> None:
        self._series, self._verbs = series, ExprNamespace(by_name(series.name))

    def fit(self, target: Any = None, *, settings: Settings = PUBLISHED) -> pl.Series:
        """A Series of one struct, with two caps and two alphas."""
        return self._with_target(self._verbs.fit, target, settings)

    def transform(self, params: pl.Series | Fitted) -> pl.Series:
        """Keep a share α of each value's excess over its cap."""
        return self._with_parameters(self._verbs.transform, params)

    def inverse_transform(self, params: pl.Series | Fitted) -> pl.Series:
        """Undo `transform`, up to rounding. With α = 0 the values are gone, and it is an error."""
        return self._with_parameters(self._verbs.inverse_transform, params)

    def fit_transform(self, target: Any = None, *, settings: Settings = PUBLISHED) -> pl.Series:
        """`fit` and `transform` on the same values."""
        return self._with_target(self._verbs.fit_transform, target, settings)

    def tail(self, params: pl.Series | Fitted) -> pl.Series:
        """Int8: −1 below the lower cap, 0 inside, 1 above the upper; null for null and NaN."""
        return self._with_parameters(self._verbs.tail, params)

    def _with_target(
        self, verb: Callable[..., pl.Expr], target: Any, settings: Settings
    ) -> pl.Series:
        frame, name = self._series.to_frame(), None
        if target is not None:
            name = unused_name("target", frame.columns)
            frame = frame.hstack([as_target(target, frame.height).alias(name)])
        return frame.select(verb(name, settings=settings)).to_series()

    def _with_parameters(
        self, verb: Callable[[Fitted], pl.Expr], params: pl.Series | Fitted
    ) -> pl.Series:
        if isinstance(params, pl.Series):
            params = params.to_frame(self._series.name)
        return self._series.to_frame().select(verb(params)).to_series()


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
        source = FrameSource(self._frame)
        return fit_source(source, target, columns, by, settings, progress=progress)

    def transform(self, model: Model) -> Frame:
        """Soften the model's columns. Rows, other columns and both orders stay, and it streams.

        A row in a group that the model has not seen gets the parameters of all rows.

        >>> model = pl.DataFrame({"x": [*range(100), 1000]}).aepc.fit()
        >>> new = pl.DataFrame({"name": ["a", "b"], "x": [50, 325]})
        >>> new.aepc.transform(model).with_columns(pl.col("x").round(1)).rows()
        [('a', 50.0), ('b', 276.5)]
        """
        return frame_transform.transform(self._frame, model)

    def fit_transform(
        self,
        target: str | None = None,
        *,
        columns: Columns = None,
        by: Columns = None,
        settings: Settings = PUBLISHED,
    ) -> Frame:
        """`fit` and `transform` on the same rows, with `fit`'s arguments.

        A LazyFrame gives a query that reads nothing until it is collected or sunk, and then fits
        and streams in bounded memory. Without `columns`, only an integer column's values show
        whether it becomes Float64, so asking for the query's schema reads any such columns.

        >>> frame = pl.LazyFrame({"x": [*range(100), 1000], "y": [0] * 100 + [1]})
        >>> frame.aepc.fit_transform("y").collect()["x"].tail(2).round(1).to_list()
        [99.0, 773.3]
        """
        if isinstance(self._frame, pl.LazyFrame):
            return fit_then(frame_transform.transform, self._frame, target, columns, by, settings)
        return self.transform(self.fit(target, columns=columns, by=by, settings=settings))

    def inverse_transform(self, model: Model) -> Frame:
        """Undo `transform`, up to rounding. With α = 0 the values are gone, and it is an error.

        >>> model = pl.DataFrame({"x": [*range(100), 1000]}).aepc.fit()
        >>> pl.DataFrame({"x": [276.5]}).aepc.inverse_transform(model)["x"].round(1).item()
        325.0
        """
        return frame_transform.inverse_transform(self._frame, model)


class Expr(pl.Expr):
    """What a type checker sees of an expression from `col`."""

    aepc: ExprNamespace


def col(
    name: str | pl.DataType | type[pl.DataType] | Iterable[str],
    *more_names: str | pl.DataType | type[pl.DataType],
) -> Expr:
    """`pl.col` with a typed `.aepc`, since type checkers cannot see a registered namespace.

    >>> pl.DataFrame({"x": [1.0, 1.0]}).select(col("x").aepc.fit_transform())["x"].to_list()
    [1.0, 1.0]
    """
    return cast(Expr, pl.col(name, *more_names))
