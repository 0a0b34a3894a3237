"""The mathematics of AEPC, which the expression fit and the streaming fit share."""

from polars_aepc.method import formulas, least_squares, target
from polars_aepc.method.binding import Named, aggregate, let, let_scalars, once, pack
from polars_aepc.method.formulas import QUARTILES, SIDES, Parameters, Scores, is_hard_clip
from polars_aepc.method.least_squares import PAIRS
from polars_aepc.method.settings import PUBLISHED, AlphaRule, Settings, Sides
from polars_aepc.method.target import holds_classes
