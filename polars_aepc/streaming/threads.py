"""Working on several columns at once. NumPy lets go of the interpreter's lock while it works."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


@contextmanager
def threads(most: int = sys.maxsize) -> Iterator[Map]:
    """A `map` that uses as many threads as Polars does, up to the `most`."""
    with ThreadPoolExecutor(min(pl.thread_pool_size(), most)) as pool:
        yield pool.map


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of them None. Another thread makes the next while one is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
