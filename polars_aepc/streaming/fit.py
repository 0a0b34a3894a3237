"""The frame fit: a block of columns at a time, and the model at the end."""

import math
from collections.abc import Collection

import numpy as np

from polars_aepc.display import progress_bar
from polars_aepc.method import Settings
from polars_aepc.model import Contents, Model
from polars_aepc.streaming.budget import Budget
from polars_aepc.streaming.choice import Columns, choose
from polars_aepc.streaming.parameters import parameters
from polars_aepc.streaming.passes import Passes
from polars_aepc.streaming.positions import Statistics
from polars_aepc.streaming.reading import Reading
from polars_aepc.streaming.search import Search, finish
from polars_aepc.streaming.sorting import by_sorting
from polars_aepc.streaming.sources import Source
from polars_aepc.streaming.threads import threads

_SECONDS_BEFORE_PROGRESS = 1.0
_BUDGET = Budget()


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
    overall, by_group, done = [], [], 0
    with progress_bar(show=progress, delay=_SECONDS_BEFORE_PROGRESS) as show:
        passes = Passes(source, target, keys, budget, show)
        no_labels = passes.coding.labels(np.empty(0))
        while left := len(names) - done:
            n_blocks = math.ceil(left / budget.columns_at_once(passes.rows))
            block = names[done : done + math.ceil(left / n_blocks)]
            passes.remark = f"columns {done + 1}-{done + len(block)} of {len(names)}"
            done, room = done + len(block), budget.room(len(block))
            searches = {
                n: Search(settings, room, no_labels, sees_all=source.is_local) for n in block
            }
            requests = {name: search.request for name, search in searches.items() if search.request}
            first = passes.read(requests, finds_roles=columns is None, may_hold=True)
            for name, profile in first.profiles.items():
                if role := profile.why_no_measurement():
                    skipped[name] = role
                    del searches[name]
            if searches:
                overall.append(_over_all_rows(searches, first, passes, settings))
            del first
            if searches and keys:
                by_group.append(passes.fit_groups(list(searches), settings))
        if passes.rows is None:
            passes.read({})

    fitted, coding = [name for name in names if name not in skipped], passes.coding
    table = parameters(fitted, overall, np.array([passes.rows]), settings)
    groups = None
    if coding.groups is not None and coding.sizes is not None:
        groups = coding.groups, parameters(fitted, by_group, coding.sizes, settings)
    skipped = {name: skipped[name] for name in source.schema if name in skipped}
    return Model(Contents(target, settings, skipped, table, groups))


def _over_all_rows(
    searches: dict[str, Search], first: Reading, passes: Passes, settings: Settings
) -> Statistics:
    """Sort the columns if the first pass could hold them, and otherwise finish their searches."""
    if held := first.held(searches):
        with threads() as in_parallel:
            return by_sorting(held, np.array([first.rows]), settings, in_parallel)
    for name, search in searches.items():
        search.advance(first.summaries.pop(name))
    return finish(searches, lambda requests: passes.read(requests).summaries)
