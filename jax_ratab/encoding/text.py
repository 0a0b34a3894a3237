"""Free text: its n-grams weighted by TF-IDF, their leading components, and their effects."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import ridge_regression
from sklearn.utils.extmath import randomized_svd

from jax_ratab.encoding.cleaning import as_strings, blank_as_null
from jax_ratab.encoding.vocabulary import LEAST_ROWS
from jax_ratab.networks.batch import sample_positions

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, kana and Chinese characters, which are written without spaces between words."""
MOST_TEXTS = 30_000
"""How many rows' texts are learned from, and how many are held as n-grams at once."""

_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_MOST_CHARACTERS = 4000
_WORDS_SPELLED_OUT = 16
_MOST_NGRAMS = 50_000
_N_COMPONENTS = 8
_ROWS_FOR_COMPONENTS = 10_000


def ngrams(text: str) -> list[str]:
    """The words, the pairs of words, and the runs of 3 and 4 characters in the first words.

    Saved models depend on these rules.

    >>> ngrams("To Be")
    ['to', 'be', 'to be', '#<to', '#to>', '#<to>', '#<be', '#be>', '#<be>']
    """
    words = _WORD.findall(unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).lower())
    runs = chain.from_iterable(map(_runs, words[:_WORDS_SPELLED_OUT]))
    return [*words, *map(" ".join, pairwise(words)), *runs]


@dataclass(frozen=True, eq=False)
class Text:
    """A column of free text.

    Attributes:
        ngrams: The commonest of those that several rows have.
        idf: Each one's inverse document frequency.
        components: The leading singular vectors of the rows' TF-IDF, as (n-grams, components).
        offsets: The mean of each component, which is taken off.
        effects: Each n-gram's effects on the target, as (n-grams, effects). There may be none.
    """

    name: str
    ngrams: list[str]
    idf: np.ndarray
    components: np.ndarray
    offsets: np.ndarray
    effects: np.ndarray

    @classmethod
    def fit(cls, column: pl.Series) -> Self | None:
        """Learn the n-grams and their components. It gives None if no two rows share an n-gram."""
        texts = blank_as_null(as_strings(column)).drop_nulls()
        texts = texts.gather(sample_positions(len(texts), MOST_TEXTS))
        vectorizer = _vectorizer(min_df=LEAST_ROWS, max_features=_MOST_NGRAMS)
        try:
            found = vectorizer.fit_transform(texts.to_list())
        except ValueError:
            return None
        idf = np.float32(1) + np.log(len(texts) / _rows_having(found), dtype=np.float32)
        rows = _tf_idf(found[sample_positions(len(texts), _ROWS_FOR_COMPONENTS)], idf)
        vectors = randomized_svd(rows, _N_COMPONENTS, n_iter=3, random_state=0)[2].T
        scores = rows @ vectors
        varies = scores.std(axis=0) > 1e-4
        scale = scores.std(axis=0)[varies]
        components, offsets = vectors[:, varies] / scale, scores.mean(axis=0)[varies] / scale
        names = vectorizer.get_feature_names_out().tolist()
        return cls(
            column.name, names, idf, components, offsets, np.empty((len(idf), 0), np.float32)
        )

    @property
    def names(self) -> list[str]:
        """A name for each numeric column that it gives."""
        sizes = {"component": len(self.offsets), "text effect": self.effects.shape[1]}
        return [f"{self.name}: {kind} {i + 1}" for kind, size in sizes.items() for i in range(size)]

    def encode(self, column: pl.Series) -> list[np.ndarray]:
        """The components and then the effects, with NaN where the text is missing."""
        texts, parts = blank_as_null(as_strings(column)), []
        for start in range(0, max(len(texts), 1), MOST_TEXTS):
            rows = self.locate(texts.slice(start, MOST_TEXTS))
            components = rows @ self.components - self.offsets
            parts.append(np.hstack([components, self.look_up(rows, self.effects)]))
        return list(np.where(texts.is_null().to_numpy(), np.nan, np.concatenate(parts).T))

    def locate(self, column: pl.Series) -> sparse.csr_array:
        """Each row's TF-IDF."""
        distinct: dict[str, int] = {}
        cells = as_strings(column).to_list()
        positions = [distinct.setdefault(cell or "", len(distinct)) for cell in cells]
        rows = _tf_idf(self._vectorizer.transform(distinct or [""]), self.idf)
        return rows if len(positions) == rows.shape[0] else rows[np.array(positions, int)]

    def look_up(self, rows: sparse.csr_array, effects: np.ndarray) -> np.ndarray:
        """Those rows' sums over a table like `effects`, with NaN if they have no known n-gram."""
        return np.where(np.diff(rows.indptr)[:, None] == 0, np.nan, rows @ effects)

    def solve(
        self, rows: sparse.csr_array, residuals: np.ndarray, weight: np.ndarray, penalty: float
    ) -> np.ndarray:
        """Ridge regression on the n-grams that several of these rows have."""
        effects = np.zeros((len(self.ngrams), residuals.shape[1]), np.float32)
        has_text, shared = np.diff(rows.indptr) > 0, _rows_having(rows) >= LEAST_ROWS
        if shared.any():
            X, y = rows[has_text][:, shared], residuals[has_text].astype(np.float32)
            options = {"sample_weight": weight[has_text], "solver": "lsqr", "tol": 3e-3}
            effects[shared] = ridge_regression(X, y, penalty, **options).reshape(y.shape[1], -1).T
        return effects

    @cached_property
    def _vectorizer(self) -> CountVectorizer:
        return _vectorizer(vocabulary=self.ngrams)


@lru_cache(maxsize=1 << 14)
def _runs(word: str) -> list[str]:
    marked = f"<{word[:30]}>"
    return [f"#{marked[i : i + n]}" for n in (3, 4) for i in range(len(marked) - n + 1)]


def _vectorizer(**options: Any) -> CountVectorizer:
    return CountVectorizer(analyzer=ngrams, binary=True, dtype=np.float32, **options)


def _rows_having(rows: sparse.csr_array) -> np.ndarray:
    return np.bincount(rows.indices, minlength=rows.shape[1])


def _tf_idf(found: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """Each row's n-grams by their IDF, scaled to length 1.

    The checks in scikit-learn's transformer would be most of the time that one row takes.
    """
    values, sizes = idf[found.indices], np.diff(found.indptr)
    lengths = np.sqrt(np.bincount(np.arange(len(sizes)).repeat(sizes), values**2, len(sizes)))
    values /= lengths.repeat(sizes)
    return sparse.csr_array((values, found.indices, found.indptr), found.shape)
