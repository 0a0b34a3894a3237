"""The constants of AEPC."""

import math
from dataclasses import dataclass
from typing import Literal, Self, cast, get_args

from polars_aepc.tables import ParameterError

Sides = Literal["both", "lower", "upper"]
AlphaRule = Literal["score", "least_squares"]

_ALPHA_RANGES = {"score": (0.1, 0.9), "least_squares": (0.05, 1.0)}
_SET_BY_THE_RULE = cast(float, None)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How caps and alphas are learned. The defaults are the published constants.

    Attributes:
        quartiles: The quantiles whose distance is the IQR.
        iqr_multiplier: How many IQRs beyond its quartile a cap is first placed.
        lower_quantiles: The lower cap is then kept between these two quantiles.
        upper_quantiles: The same for the upper cap.
        alpha_rule: `"score"`, the published weighting of three scores, or `"least_squares"`, the
            alphas that make the softened column most correlated with the target.
        alpha_min: The least alpha, which an empty tail gets: 0.1, or 0.05 for least squares.
        alpha_max: The greatest alpha: 0.9, or 1 for least squares.
        tail_weight: Weight of how often the tail occurs. The three weights sum to 1.
        target_weight: Weight of how much the target differs in the tail.
        continuity_weight: Weight of the tail being continuous, not one wild value.
        full_tail_share: The share of rows at which the tail's frequency scores 1.
        sides: Which tails are softened. A side that is off has an infinite cap.

    >>> Settings(sides="upper").alpha_max
    0.9
    >>> Settings(alpha_rule="least_squares").alpha_max
    1.0
    """

    quartiles: tuple[float, float] = (0.25, 0.75)
    iqr_multiplier: float = 3.0
    lower_quantiles: tuple[float, float] = (0.005, 0.025)
    upper_quantiles: tuple[float, float] = (0.975, 0.995)
    alpha_rule: AlphaRule = "score"
    alpha_min: float = _SET_BY_THE_RULE
    alpha_max: float = _SET_BY_THE_RULE
    tail_weight: float = 0.3
    target_weight: float = 0.5
    continuity_weight: float = 0.2
    full_tail_share: float = 0.05
    sides: Sides = "both"

    def __post_init__(self) -> None:
        rules = get_args(AlphaRule)
        self._require(self.alpha_rule in rules, f"be one of {rules}", "alpha_rule")
        for name, default in zip(
            ("alpha_min", "alpha_max"), _ALPHA_RANGES[self.alpha_rule], strict=True
        ):
            if getattr(self, name) is None:
                object.__setattr__(self, name, default)
        for name in ("quartiles", "lower_quantiles", "upper_quantiles"):
            pair = getattr(self, name)
            ordered = isinstance(pair, tuple | list) and len(pair) == 2 and pair[0] <= pair[1]
            self._require(ordered and pair[0] >= 0 and pair[1] <= 1, "rise within [0, 1]", name)
            # A list, as JSON gives, would make the settings unhashable.
            object.__setattr__(self, name, tuple(pair))
        is_apart = self.lower_quantiles[1] <= self.upper_quantiles[0]
        self._require(is_apart, "not overlap", "lower_quantiles", "upper_quantiles")
        self._require(0 <= self.iqr_multiplier < math.inf, "be finite and >= 0", "iqr_multiplier")
        alphas_rise = 0 <= self.alpha_min <= self.alpha_max <= 1
        self._require(alphas_rise, "rise within [0, 1]", "alpha_min", "alpha_max")
        names = ("tail_weight", "target_weight", "continuity_weight")
        weights = [getattr(self, name) for name in names]
        are_shares = min(weights) >= 0 and math.isclose(sum(weights), 1)
        self._require(are_shares, "be >= 0 and sum to 1", *names)
        self._require(0 < self.full_tail_share <= 1, "lie in (0, 1]", "full_tail_share")
        self._require(self.sides in get_args(Sides), f"be one of {get_args(Sides)}", "sides")

    def cap_quantiles(self, side: str) -> tuple[float, float]:
        """The two quantiles that the `"lower"` or `"upper"` cap is kept between."""
        return self.lower_quantiles if side == "lower" else self.upper_quantiles

    def near_and_far_quartiles(self, side: str) -> tuple[float, float]:
        """The quartile on this side, then the other."""
        return self.quartiles if side == "lower" else self.quartiles[::-1]

    def check_without_target(self) -> None:
        """Raise a `ParameterError` if these settings need a target."""
        if self.alpha_rule == "least_squares":
            raise ParameterError("Least-squares alphas need a target, but no target was given.")
        if self.tail_weight + self.continuity_weight == 0:
            raise ParameterError(
                "The settings put all weight on the target, but no target was given."
            )

    def _require(self, holds: bool, rule: str, *names: str) -> None:
        if not holds:
            found = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
            raise ParameterError(f"Settings {found} must {rule}.")

    @classmethod
    def quantile_clip(
        cls, lower: float = 0.01, upper: float = 0.99, *, sides: Sides = "both"
    ) -> Self:
        """The baseline: a hard clip (α = 0) at two fixed quantiles.

        >>> Settings.quantile_clip(0.01, 0.99).upper_quantiles
        (0.99, 0.99)
        """
        return cls(
            lower_quantiles=(lower, lower),
            upper_quantiles=(upper, upper),
            alpha_min=0.0,
            alpha_max=0.0,
            sides=sides,
        )


PUBLISHED = Settings()
