"""Telling measurements from keys, flags and codes, which must not be clipped."""

import re

NAMED_LIKE_A_KEY = "named like a key"
AN_INDEX = "the index of a pandas frame"
NUMBERS_THE_ROWS = "numbers the rows"

_SMALL_RANGE = 32
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")


def named_like_a_key(name: str) -> bool:
    """Whether the name has `id` or the like as a word of its own, at either end.

    >>> [named_like_a_key(name) for name in ("customerID", "order_key", "citric acid", "key")]
    [True, True, False, False]
    """
    words = [word.lower() for word in _WORD.findall(name)]
    ends = {*words[:1], *words[-1:]}
    return bool(ends & {"id", "uuid", "guid"}) or words[1:][-1:] == ["key"]


def named_like_an_index(name: str) -> bool:
    """Whether the name is one that pandas or Dask gives to a saved index that had none.

    >>> [named_like_an_index(name) for name in ("__index_level_0__", "Unnamed: 0", "", "index")]
    [True, True, True, False]
    """
    return bool(re.fullmatch(r"|Unnamed: 0|__index_level_\d+__|__null_dask_index__", name))


def numbers_the_rows(rows: int, distinct: int, span: float) -> bool:
    """Whether whole numbers with this max − min count the rows, of which up to half may be gone."""
    return distinct == rows >= _SMALL_RANGE and span < 2 * rows


def is_small_code(span: float) -> bool:
    """Whether whole numbers with this max − min are flags, months, grades or the like."""
    return span < _SMALL_RANGE
