"""AEPC as a scikit-learn transformer."""

from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from polars_aepc import tables
from polars_aepc.expressions import frame_transform
from polars_aepc.method import PUBLISHED, AlphaRule, Settings, Sides
from polars_aepc.namespaces import FrameNamespace

TargetType = Literal["auto", "classes"]


@dataclass(kw_only=True, eq=False, repr=False)
class AEPCTransformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Softens the outliers of every column that it is given.

    It takes NumPy, pandas and Polars, and gives NumPy unless `set_output` says otherwise. Missing
    and infinite values pass through. Choose columns with a `ColumnTransformer`.

    Args:
        target_type: With `"auto"`, text, booleans and categories are classes, and numbers are
            compared by their mean. Pass `"classes"` for more than two classes coded as numbers.
        quartiles: This and the other parameters are the fields of `Settings`.

    Attributes:
        model_: The fitted `Model`, under the names that `get_feature_names_out` gives.

    >>> X, y = np.c_[[*range(100), 1000]], [0] * 100 + [1]
    >>> AEPCTransformer().fit(X, y).transform([[50], [1000]]).round(1).tolist()
    [[50.0], [773.3]]
    """

    target_type: TargetType = "auto"
    quartiles: tuple[float, float] = PUBLISHED.quartiles
    iqr_multiplier: float = PUBLISHED.iqr_multiplier
    lower_quantiles: tuple[float, float] = PUBLISHED.lower_quantiles
    upper_quantiles: tuple[float, float] = PUBLISHED.upper_quantiles
    alpha_rule: AlphaRule = PUBLISHED.alpha_rule
    alpha_min: float | None = None
    alpha_max: float | None = None
    tail_weight: float = PUBLISHED.tail_weight
    target_weight: float = PUBLISHED.target_weight
    continuity_weight: float = PUBLISHED.continuity_weight
    full_tail_share: float = PUBLISHED.full_tail_share
    sides: Sides = PUBLISHED.sides

    def fit(self, X: tables.TableLike, y: Any = None) -> Self:
        """Learn each column's caps and alphas. Rows whose `y` is missing count as unlabelled."""
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        if self.target_type not in get_args(TargetType):
            raise tables.ParameterError(
                f"target_type must be one of {get_args(TargetType)}; got {self.target_type!r}."
            )
        frame = self._numbers(X, reset=True)
        columns, target = frame.columns, None
        if y is not None:
            target = tables.unused_name("y", columns)
            frame = frame.with_columns(self._labels(y, frame.height).alias(target))
        self.model_ = FrameNamespace(frame).fit(
            target, columns=columns, settings=settings, progress=False
        )
        return self

    def transform(self, X: tables.TableLike) -> np.ndarray:
        """The softened values: float32 if all columns are, else float64."""
        check_is_fitted(self)
        softened = frame_transform.transform(self._numbers(X, reset=False), self.model_)
        return softened.to_numpy(writable=True)

    def inverse_transform(self, X: tables.TableLike) -> np.ndarray:
        """Undo `transform`, up to rounding. With α = 0 the values are gone, and it is an error."""
        check_is_fitted(self)
        # What `transform` gives may have lost the input's names, or gained some, by `set_output`.
        if tables.is_frame(X) != hasattr(self, "feature_names_in_"):
            X = (
                tables.as_frame(X).to_numpy()
                if tables.is_frame(X)
                else tables.as_frame(X, self.model_.columns)
            )
        restored = frame_transform.inverse_transform(self._numbers(X, reset=False), self.model_)
        return restored.to_numpy(writable=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _numbers(self, X: tables.TableLike, *, reset: bool) -> pl.DataFrame:
        """The table as float columns, under the fitted names."""
        if tables.is_frame(X):
            frame = tables.keep_categories(tables.as_frame(X), X)
            for name, dtype in frame.schema.items():
                if dtype != pl.Boolean:
                    tables.require_numbers(name, dtype)
            X = X if is_pandas_dataframe(X) else frame
        else:
            X = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
            frame = pl.from_numpy(X, orient="row")
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(frame.width)])
        return pl.DataFrame(
            [
                (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).alias(name)
                for name, column in zip(names, frame, strict=True)
            ]
        )

    def _labels(self, y: Any, rows: int) -> pl.Series:
        labels = tables.unnamed(tables.as_target(y, rows))
        if self.target_type == "classes" or str(getattr(y, "dtype", None)) == "category":
            labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
            return labels.cast(pl.String)
        return labels
