"""Filling a template to make one HTML page that needs no other file."""

import json
from importlib.metadata import version
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from polars_aepc.display import wording


def render_page(package: str, template: str, **context: Any) -> str:
    """Fill a template of `package`, which may extend `page.html`. Every value is escaped."""
    loaders = [jinja2.PackageLoader(name) for name in (package, "polars_aepc.display.html")]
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
        **context, plotly=get_plotlyjs(), version=version("jax-ratab")
    )
