"""The frame fit: each column's search, a block of columns at a time, and the model at the end."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_aepc.display import progress_bar
from polars_aepc.method import Settings
from polars_aepc.model import Contents, Model
from polars_aepc.streaming.budget import Budget
from polars_aepc.streaming.choice import Columns, choose
from polars_aepc.streaming.parameters import parameters
from polars_aepc.streaming.passes import Passes
from polars_aepc.streaming.search import Search
from polars_aepc.streaming.sources import Source

_SECONDS_BEFORE_PROGRESS = 1.0
_BUDGET = Budget()

# A column's searches: at True by group, at False of all rows.
_Searches = dict[str, dict[bool, Search]]


@np.errstate(all="ignore")
def fit(
    source: Source,
    target: str | None,
    columns: Columns,
    by: Columns,
    settings: Settings,
    *,
    exclude: Collection[str] = (),
    index: Collection[str] = (),
    progress: bool = False,
    budget: Budget = _BUDGET,
) -> Model:
    """The exact parameters of a source's columns. An `index` is fitted only if it is named."""
    if target is None:
        settings.check_without_target()
    names, keys, skipped = choose(source.schema, target, columns, by, exclude, index)
    found: _Searches = {}
    with progress_bar(show=progress, delay=_SECONDS_BEFORE_PROGRESS) as show:
        passes = Passes(source, target, keys, budget, show)
        scope = passes.coding.scope
        scopes = {False: replace(scope, n_groups=None)} | ({True: scope} if keys else {})
        for block in _blocks(names, budget.columns_at_once(scope.size, scope.n_classes or 0)):
            rooms = {grouped: budget.room(len(block), s.size) for grouped, s in scopes.items()}
            searches = {
                name: {
                    grouped: Search(s, settings, rooms[grouped], passes.rows, whole=source.whole)
                    for grouped, s in scopes.items()
                }
                for name in block
            }
            remark = f"columns {names.index(block[0]) + 1}-{names.index(block[-1]) + 1}"
            skipped |= _search(searches, passes, f"{remark} of {len(names)}", columns is None)
            found |= {name: search for name, search in searches.items() if name not in skipped}
        if passes.group_rows is None:
            passes.read({}, [], "rows")
    assert passes.group_rows is not None

    def table(grouped: bool, rows: np.ndarray) -> pl.DataFrame:
        statistics = {name: search[grouped].statistics for name, search in found.items()}
        return parameters(statistics, rows, settings)

    group_keys, overall = passes.coding.groups, table(False, passes.group_rows.sum(keepdims=True))
    groups = None if group_keys is None else (group_keys, table(True, passes.group_rows))
    skipped = {name: skipped[name] for name in source.schema if name in skipped}
    return Model(Contents(target, settings, skipped, overall, groups))


def _blocks(names: Sequence[str], most: int) -> list[Sequence[str]]:
    """As few blocks as can be, of about equal size."""
    n_blocks = -(-len(names) // most)
    ends = [len(names) * i // n_blocks for i in range(1, n_blocks + 1)]
    return [names[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _search(searches: _Searches, passes: Passes, remark: str, find_roles: bool) -> dict[str, str]:
    """Run passes until no search asks for more. Gives the columns found to be no measurements."""
    roles: dict[str, str] = {}
    shapes = list(searches) if find_roles else []
    while requests := {
        name: asked
        for name, pair in searches.items()
        if name not in roles and (asked := {g: s.request for g, s in pair.items() if s.request})
    }:
        reading = passes.read(requests, shapes, remark)
        roles |= {
            name: role
            for name, shape in reading.shapes.items()
            if (role := shape.why_no_measurement())
        }
        shapes = []
        while reading.summaries:
            name, summaries = reading.summaries.popitem()
            while summaries and name not in roles:
                grouped, summary = summaries.popitem()
                searches[name][grouped].advance(summary)
    return roles
