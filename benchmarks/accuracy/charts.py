"""The look of the studies' plots."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from polars_aepc.display.reports import PALETTE

_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
}


@contextmanager
def chart(
    path: Path, layout: list[list[str]], size: tuple[float, float], **options: Any
) -> Iterator[dict[str, Any]]:
    """Named panels to draw on, which are then saved as a picture."""
    # Imported here, so that the tables can be made without it.
    from matplotlib import cycler, rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE | {"axes.prop_cycle": cycler(color=PALETTE)}):
        figure = Figure(size, layout="constrained")
        yield figure.subplot_mosaic(layout, **options)
        figure.savefig(path, dpi=110, metadata={"Software": None})
