"""Filling a template, and saving it as one file that needs nothing else."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from polars_aepc import wording
from polars_aepc.files.atomic import replacing


def save_page(path: str | os.PathLike[str], package: str, template: str, **context: Any) -> None:
    """Write a template of `package`, which may extend `page.html`. Every value is escaped."""
    loaders = [jinja2.PackageLoader(name) for name in (package, "polars_aepc.report")]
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
    page = environment.get_template(template).render(
        **context, plotly=get_plotlyjs(), version=version("jax-ratab")
    )
    with replacing(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
