"""Finding cells of text among a column's values, by the rules of `Vocabulary.positions`.

ONNX has no portable way to change case or to normalise Unicode. So a cell that is not one of the
values as it stands is cut into characters, and compared by a hash of what each of them folds to.
"""

import contextlib
import itertools
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from jax_ratab.encoding.vocabulary import Vocabulary, folded
from jax_ratab.export.graph import Graph, declared
from polars_aepc.tables import MISSING

_NOT_FOUND = -2
_INK = r"[^\s\pZ\x0b\x1c-\x1f\x85]"
# The planes beyond these hold only tags and characters for private use.
_N_CODE_POINTS = 0x40000


def positions(graph: Graph, cells: str, vocabularies: Sequence[Vocabulary]) -> str:
    """Each cell's position, for a matrix of text that has a row for each of the vocabularies."""
    shape = graph.add("Shape", cells)
    # With one more cell that is never blank, each cell gives exactly one token.
    padded = graph.add("Concat", graph.add("Reshape", cells, [-1]), _text(["x"]), axis=0)
    stripped = graph.tokens(padded, tokenexp=f"(?s){_INK}(.*{_INK})?")

    def as_matrix(within: Graph, vector: str) -> str:
        return within.add("Reshape", within.add("Slice", vector, [0], [-1]), shape)

    # One table serves all columns, since each cell is tagged with its column's number.
    tables = list(map(_spellings, vocabularies))
    tags = _text([[f"{index} "] for index in range(len(tables))])
    tagged = {f"{i} {text}": at for i, table in enumerate(tables) for text, at in table.items()}
    keys = graph.add("StringConcat", tags, as_matrix(graph, stripped))
    found = graph.look_up(keys, tagged, _NOT_FOUND)

    slow, fast = Graph(graph.names), Graph(graph.names)
    hashing = _FoldedHash([text for table in tables for text in table], len(tables))
    by_hash = {
        hashing.of(text) + hashing.tags[index]: position
        for index, table in enumerate(tables)
        for text, position in reversed(table.items())
    }
    hashes = slow.add(
        "Add", as_matrix(slow, hashing.of_cells(slow, stripped)), hashing.tags[:, None]
    )
    new = np.array([[len(vocabulary.values)] for vocabulary in vocabularies])
    result = _or_else(slow, found, _or_else(slow, slow.look_up(hashes, by_hash, _NOT_FOUND), new))
    return graph.add(
        "If",
        graph.add("Equal", graph.add("ReduceMin", found, keepdims=0), _NOT_FOUND),
        then_branch=slow.finished([], [declared(result, np.int64, [len(tables), None])]),
        else_branch=fast.finished(
            [], [declared(fast.add("Identity", found), np.int64, [len(tables), None])]
        ),
    )


def _spellings(vocabulary: Vocabulary) -> dict[str, int]:
    """The position of each value, and of the other ways in which it or a gap is written."""
    texts = [""] if vocabulary.stored_as == "text" else list(MISSING)
    for value in vocabulary.values:
        texts += [value, unicodedata.normalize("NFD", value)]
        texts += _as_printed(value) if vocabulary.stored_as == "number" else []
    texts = list(dict.fromkeys(texts))
    return dict(zip(texts, vocabulary.positions(pl.Series(texts)).tolist(), strict=True))


def _as_printed(value: str) -> Iterator[str]:
    """A number as a float, and if it is whole, as an integer."""
    with contextlib.suppress(InvalidOperation, OverflowError):
        yield repr(float(value))
        if (number := Decimal(value)) == int(number):
            yield str(int(number))


class _FoldedHash:
    """The sum of a random number for each place and letter of a text's folded form.

    It is exact in float64. Two different forms have the same sum about once in 10¹⁴ times.

    Attributes:
        tags: A random number for each column, to add to the hashes of its cells.
    """

    def __init__(self, texts: Sequence[str], n_columns: int) -> None:
        forms = list(map(_letters, texts))
        # Letter 0 is none, and letter 1 is any that no value has.
        self._letters = {c: i for i, c in enumerate(sorted(set("".join(forms))), start=2)}
        n_places, rng = max(map(len, forms)) + 2, np.random.default_rng(0)
        most = 2**53 // (n_places + 1)
        self._table = rng.integers(1, most, (n_places, len(self._letters) + 2)).astype(float)
        self._table[:, 0] = 0
        self._rows = self._table[1:].tolist()
        self.tags = rng.integers(most, size=n_columns).astype(float)

    def of(self, text: str) -> float:
        """The hash of one of the texts."""
        pairs = zip(self._rows, _letters(text), strict=False)
        return float(sum(row[self._letters[letter]] for row, letter in pairs))

    def of_cells(self, graph: Graph, cells: str) -> str:
        """The hash of each cell, as a vector."""
        spelled: dict[str, list[int]] = {"": []}
        spelled |= {
            character: [self._letters[letter] for letter in form]
            for character, form in _all_forms().items()
            if self._letters.keys() >= set(form)
        }
        columns = itertools.zip_longest(*spelled.values(), [1], fillvalue=0)
        distinct, _, inverse = graph.add_with_outputs(3, "Unique", [cells], {"sorted": 0})
        characters = graph.tokens(distinct, separators=[""])
        rows = graph.look_up(characters, {c: i for i, c in enumerate(spelled)}, len(spelled))
        letters = graph.add("Flatten", graph.add("Gather", np.array(list(columns)).T, rows))
        places = graph.add("CumSum", graph.add("Sign", letters), 1)
        places = graph.add("Min", places, len(self._table) - 1)
        entries = graph.add("Add", graph.add("Mul", places, self._table.shape[1]), letters)
        sums = graph.add("ReduceSum", graph.add("Gather", self._table.ravel(), entries), [1])
        return graph.add("Gather", sums, inverse)


def _letters(text: str) -> str:
    """A text's folded form, in letters that do not depend on their neighbours."""
    return unicodedata.normalize("NFD", folded(text)).replace("ς", "σ")


@cache
def _all_forms() -> dict[str, str]:
    return {chr(code): _letters(chr(code)) for code in range(_N_CODE_POINTS)}


def _or_else(graph: Graph, found: str, otherwise: Any) -> str:
    return graph.add("Where", graph.add("Equal", found, _NOT_FOUND), otherwise, found)


def _text(cells: list[Any]) -> np.ndarray:
    return np.array(cells, object)
