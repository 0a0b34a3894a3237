"""Time every verb in memory, in each context and engine, beside the plain Polars query like it.

The peer of a fit is Polars' six quantiles. That of `fit_transform` is a clip at two quantiles, and
that of the verbs that take parameters is a clip at two constants. Each query has a process of its
own, and is stopped at a time limit. The table is Markdown, and each cell gives our seconds and then
their ratio to the peer's.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from reference import LEVELS
from run import peak_memory

import polars_aepc as aepc
from polars_aepc.display import figure

# Rows, columns and groups.
SHAPES = {"short": (1000, 4, 10), "long": (10_000_000, 4, 10_000), "wide": (300, 2000, 3)}
ENGINES = ("eager", "in-memory", "streaming")
X = pl.exclude("y", "class", "g")
SQUARES = aepc.Settings(alpha_rule="least_squares")
FITS = {
    "": {"target": "y"},
    ", classes": {"target": "class"},
    ", least squares": {"target": "y", "settings": SQUARES},
    ", least squares, classes": {"target": "class", "settings": SQUARES},
}
CONTEXTS = {
    "select": lambda frame, values: frame.select(values),
    "with_columns": lambda frame, values: frame.with_columns(values),
    "group_by": lambda frame, values: frame.group_by("g").agg(values),
    "over": lambda frame, values: frame.select(value.over("g") for value in values),
}


def for_each(value: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """An expression that names its column more than once, for each column."""
    return pl.pipe_with_dtype([X], lambda inputs: value(inputs[0][0]))


PEERS = {
    "quantiles": [X.quantile(q, "linear").name.suffix(f" {q}") for q in LEVELS],
    "clip": [for_each(lambda x: x.clip(x.quantile(0.01, "linear"), x.quantile(0.99, "linear")))],
    "constants": [X.clip(0.1, 9.0)],
}

Query = Callable[[Any, aepc.Model], Any]
"""Takes an eager or a lazy frame, and a model of it."""


class Case(NamedTuple):
    """One of our queries, and the name and context of its peer."""

    query: Query
    peer: str
    context: str


def in_context(context: str, peer: str, value: Callable[[aepc.Model], pl.Expr]) -> Case:
    """A case of an expression."""
    return Case(
        lambda frame, model: CONTEXTS[context](frame, [value(model.overall)]), peer, context
    )


def cases() -> dict[str, Case]:
    """Each by its name in the table."""
    found = {}
    for context in CONTEXTS:
        for kind, options in FITS.items():
            if not kind or context in ("select", "group_by"):
                fit = X.aepc.fit(**options)
                found[f"`fit` in `{context}`{kind}"] = in_context(
                    context, "quantiles", lambda _, e=fit: e
                )
    for context in ("with_columns", "group_by", "over"):
        both = X.aepc.fit_transform("y")
        found[f"`fit_transform` in `{context}`"] = in_context(context, "clip", lambda _, e=both: e)
    nested = for_each(lambda x: x.aepc.transform(x.aepc.fit("y")))
    found["`transform(fit)`"] = in_context("with_columns", "clip", lambda _: nested)
    for verb in ("transform", "inverse_transform", "tail"):
        found[f"`{verb}`"] = in_context("with_columns", "constants", getattr(X.aepc, verb))

    def frame_fit(frame: Any, _: aepc.Model, **options: Any) -> aepc.Model:
        return frame.aepc.fit(columns=X, progress=False, **options)

    for kind, options in FITS.items():
        found[f"frame `fit`{kind}"] = Case(partial(frame_fit, **options), "quantiles", "select")
    return found | {
        "frame `fit` by groups": Case(
            partial(frame_fit, target="y", by="g"), "quantiles", "group_by"
        ),
        "frame `fit_transform`": Case(
            lambda frame, _: frame.aepc.fit_transform("y", columns=X), "clip", "with_columns"
        ),
        "frame `transform`": Case(
            lambda frame, model: frame.aepc.transform(model.overall), "constants", "with_columns"
        ),
        "frame `transform` by groups": Case(
            lambda frame, model: frame.aepc.transform(model), "constants", "with_columns"
        ),
        "`Model.check`": Case(
            lambda frame, model: model.overall.check(frame), "quantiles", "select"
        ),
    }


CASES = cases()


def table(n_rows: int, width: int, n_groups: int) -> pl.DataFrame:
    """Columns that are skewed, heavy-tailed, whole numbers and gappy in turn, and two targets."""
    rng = np.random.default_rng(7)
    kinds = [
        lambda: rng.weibull(0.7, n_rows),
        lambda: rng.standard_t(4, n_rows),
        lambda: rng.negative_binomial(3, 0.02, n_rows) * 1.0,
        lambda: np.where(rng.random(n_rows) < 0.1, np.nan, rng.gumbel(size=n_rows)),
    ]
    columns = {f"x{i}": kinds[i % len(kinds)]() for i in range(width)}
    y, groups = columns["x1"] + rng.normal(size=n_rows), rng.integers(n_groups, size=n_rows)
    frame = pl.DataFrame({**columns, "y": y, "g": groups}, nan_to_null=True)
    return frame.with_columns(pl.col("y").clip(-2, 2).cast(pl.Int8).cast(pl.String).alias("class"))


def _time_engines(shape: str, name: str | tuple[str, str], results: Any) -> None:
    frame = table(*SHAPES[shape])
    model = frame.aepc.fit(
        "y", columns=X, by="g" if name == "frame `transform` by groups" else None
    )
    results.send(None)
    for engine in ENGINES:
        seconds: list[float] = []
        while len(seconds) < 5 and sum(seconds) < 1.5:
            start, rows = time.perf_counter(), frame if engine == "eager" else frame.lazy()
            if isinstance(name, str):
                result = CASES[name].query(rows, model)
            else:
                result = CONTEXTS[name[1]](rows, PEERS[name[0]])
            if isinstance(result, pl.LazyFrame):
                result.collect(engine=engine)
            seconds.append(time.perf_counter() - start)
        results.send((min(seconds), peak_memory()))


def timed(shape: str, name: str | tuple[str, str], limit: float) -> tuple[list[float], float]:
    """The best seconds in each engine, up to one that passes the limit, and the peak gigabytes."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_time_engines, args=(shape, name, sender))
    process.start()
    sender.close()
    receiver.recv()
    found = []
    while len(found) < len(ENGINES) and receiver.poll(limit):
        found.append(receiver.recv())
    process.kill()
    return [seconds for seconds, _ in found], max((peak for _, peak in found), default=0) / 1e9


def main() -> None:
    """Print a table for each shape."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--only", nargs="*", default=[""], help="the starts of the cases' names")
    parser.add_argument("--limit", type=float, default=60, help="seconds for a query")
    options = parser.parse_args()
    for shape in options.shapes:
        print(f"\n| {shape} | {' | '.join(ENGINES)} | peak GB |\n{'|---' * 5}|")
        peers: dict[tuple[str, str], list[float]] = {}
        for name, (_, *peer) in CASES.items():
            if not name.startswith(tuple(options.only)):
                continue
            if (key := (peer[0], peer[1])) not in peers:
                peers[key] = timed(shape, key, options.limit)[0]
            seconds, peak = timed(shape, name, options.limit)
            ratios = [
                f", {figure(a / b, 2)}×" for a, b in zip(seconds, peers[key], strict=False)
            ] + [""] * 3
            cells = [f"{own:.2g}{ratio}" for own, ratio in zip(seconds, ratios, strict=False)]
            cells = [*cells, f"over {options.limit:g}", "", ""][: len(ENGINES)]
            print(f"| {name} | {' | '.join(cells)} | {peak:.1f} |", flush=True)


if __name__ == "__main__":
    main()
