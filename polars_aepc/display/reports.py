"""What both reports share: the style of their figures, and the page. Importing it loads Plotly."""

import html
import json
from collections.abc import Sequence
from typing import Any

import jinja2
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from polars_aepc.display import wording
from polars_aepc.version import __version__

BLUE, ORANGE, GREEN, PURPLE, GREY, INK = (
    *("#2563c9", "#e07b1a", "#16917a", "#8a56c2"),
    *("#a9b1bd", "#1d2633"),
)
PALETTE = [BLUE, ORANGE, GREEN, PURPLE, "#d0435b", "#46b1d9", "#8c6d31", "#e28fc4", "#7d9a1e", INK]

_AXIS = {
    "gridcolor": "#edf0f4",
    "linecolor": "#cfd5de",
    "zeroline": False,
    "automargin": True,
    "title": {"standoff": 8},
}
_TEMPLATE = go.layout.Template(
    layout={
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#465061"},
        "colorway": PALETTE,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 8, "r": 16, "t": 32, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
)
_LONGEST_LABEL = 32


def new_figure(traces: Sequence[Any], height: int = 280, **layout: Any) -> go.Figure:
    """A figure in the reports' style."""
    return go.Figure(traces, {"template": _TEMPLATE, "height": height}).update_layout(**layout)


def label(name: object) -> str:
    """A user's text, shortened and escaped: Plotly would render tags, links and `$TeX$`.

    >>> label("<b>US$</b>")
    '&lt;b&gt;US&#36;&lt;/b&gt;'
    """
    text = str(name)
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
    return html.escape(text, quote=False).replace("$", "&#36;")


def named_axis(names: Sequence[object], **options: Any) -> dict[str, Any]:
    """An axis with a name at 0, 1, 2 and so on. As categories, `1` and `01` would be one."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": list(map(label, names))}
    return {**ticks, "showgrid": False, "ticklabelstandoff": 6, **options}


def ranking(names: Sequence[object], bars: Sequence[Any], **layout: Any) -> go.Figure:
    """Horizontal bars, with the first name on top."""
    for bar in bars:
        bar.update(y=list(range(len(names))), orientation="h")
    axis = named_axis(names, range=[len(names) - 0.5, -0.5])
    return new_figure(bars, 90 + 22 * len(names), yaxis=axis, barmode="stack", **layout)


def render_page(package: str, template: str, **context: Any) -> str:
    """One HTML page from a template of `package`. Every value is escaped."""
    loaders = [jinja2.PackageLoader(name) for name in (package, "polars_aepc.display")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": wording.counted,
        "figure": wording.figure,
        "share": wording.share,
        "plain": lambda figure: json.loads(figure.to_json()),
    }
    return environment.get_template(template).render(
        **context, plotly=get_plotlyjs(), version=__version__
    )
