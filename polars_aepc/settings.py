"""The constants of AEPC."""

import math
from dataclasses import dataclass
from typing import Literal, Self, get_args

from polars_aepc.errors import ParameterError

Sides = Literal["both", "lower", "upper"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How caps and alphas are learned. The defaults are the published constants.

    Attributes:
        quartiles: The quantiles whose distance is the IQR.
        iqr_multiplier: How many IQRs beyond its quartile a cap is first placed.
        lower_quantiles: The lower cap is then kept between these two quantiles.
        upper_quantiles: The same for the upper cap.
        alpha_min: The alpha of a tail that scores 0, and of an empty tail.
        alpha_max: The alpha of a tail that scores 1.
        tail_weight: Weight of how often the tail occurs. The three weights sum to 1.
        target_weight: Weight of how much the target differs in the tail.
        continuity_weight: Weight of the tail being continuous, not one wild value.
        full_tail_share: The share of rows at which the tail's frequency scores 1.
        sides: Which tails are softened. A side that is off has an infinite cap.

    >>> Settings(sides="upper").alpha_max
    0.9
    """

    quartiles: tuple[float, float] = (0.25, 0.75)
    iqr_multiplier: float = 3.0
    lower_quantiles: tuple[float, float] = (0.005, 0.025)
    upper_quantiles: tuple[float, float] = (0.975, 0.995)
    alpha_min: float = 0.1
    alpha_max: float = 0.9
    tail_weight: float = 0.3
    target_weight: float = 0.5
    continuity_weight: float = 0.2
    full_tail_share: float = 0.05
    sides: Sides = "both"

    def __post_init__(self) -> None:
        for name in ("quartiles", "lower_quantiles", "upper_quantiles"):
            pair = getattr(self, name)
            ordered = isinstance(pair, tuple | list) and len(pair) == 2 and pair[0] <= pair[1]
            self._require(ordered and pair[0] >= 0 and pair[1] <= 1, "rise within [0, 1]", name)
            # A list, as JSON gives, would make the settings unhashable.
            object.__setattr__(self, name, tuple(pair))
        self._require(
            self.lower_quantiles[1] <= self.upper_quantiles[0],
            "not overlap",
            "lower_quantiles",
            "upper_quantiles",
        )
        self._require(0 <= self.iqr_multiplier < math.inf, "be finite and >= 0", "iqr_multiplier")
        self._require(
            0 <= self.alpha_min <= self.alpha_max <= 1,
            "rise within [0, 1]",
            "alpha_min",
            "alpha_max",
        )
        weights = (self.tail_weight, self.target_weight, self.continuity_weight)
        self._require(
            min(weights) >= 0 and math.isclose(sum(weights), 1),
            "be >= 0 and sum to 1",
            "tail_weight",
            "target_weight",
            "continuity_weight",
        )
        self._require(0 < self.full_tail_share <= 1, "lie in (0, 1]", "full_tail_share")
        self._require(self.sides in get_args(Sides), f"be one of {get_args(Sides)}", "sides")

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
