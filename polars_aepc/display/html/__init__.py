"""The page and the figure style that both reports share. Importing it loads Plotly."""

from polars_aepc.display.html.page import render_page
from polars_aepc.display.html.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    PURPLE,
    label,
    named_axis,
    new_figure,
    ranking,
)
