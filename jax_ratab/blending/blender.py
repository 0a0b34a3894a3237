"""Fitting a `Blend`: its heads' settings and its shares come from held-out rows."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np
from scipy.special import log_softmax

from jax_ratab.blending.blend import Blend
from jax_ratab.blending.gaussian_process import GaussianProcess, KeptProcess
from jax_ratab.blending.head import KernelHead, linked
from jax_ratab.blending.kernel_ridge import KernelRidge
from jax_ratab.blending.rows import by_fold, in_memory, sampled
from jax_ratab.blending.shares import best_shares, prior_shares
from jax_ratab.networks.batch import sample_positions
from jax_ratab.tasks import Classification, Predictor, Task, Tweedie, point_task
from jax_ratab.training import Examples, HeldOut

_FLOORS, _POWERS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3), (0.7, 1.0, 1.4, 2.0, 3.0, 4.5)
_ROWS_FOR_THE_LINK = 5000

HeadKind = KernelRidge | GaussianProcess | KeptProcess
Rows = Examples | Iterable[Examples]


class Blender:
    """Makes blends of predictors like this one, with heads of these kinds.

    The shares stay near the `prior` ones, which by default are about equal.
    """

    def __init__(
        self, predictor: Predictor, kinds: Mapping[str, HeadKind], prior: np.ndarray | None = None
    ) -> None:
        self._kinds = dict(sorted(kinds.items()))
        self._links = dict.fromkeys(kinds, _default_link(predictor.task))
        self._shares = prior_shares(predictor.n_variants, len(kinds)) if prior is None else prior

    def tune(
        self, predictor: Predictor, rows: Rows, folds: np.ndarray | None, held_out: HeldOut
    ) -> np.ndarray:
        """Choose the settings and the shares, and give the held-out rows' blended outputs.

        Args:
            rows: What the predictor trained on, less each member's own of the `folds`.
        """
        task, (target, weight) = predictor.task, held_out.labels
        classifies, heads = isinstance(task, Classification), []
        parts = by_fold(predictor, in_memory(rows), folds, held_out) if self._kinds else []
        for name, kind in self._kinds.items():
            order = np.concatenate([part.positions for part in parts]).argsort()
            scores = np.vstack(kind.tune(parts), dtype=np.float32)[order]
            if classifies:
                self._links[name] = _best_link(scores, target, weight)
            heads.append(linked(scores, *self._links[name], classifies=classifies))
        members = held_out.by_member(predictor)
        by_variant = np.stack(np.split(members, predictor.n_variants))
        self._shares = best_shares(task, by_variant, heads, target, weight, self._shares)
        return Blend(predictor, {}, self._shares).pooled(members, heads)

    def blend(self, predictor: Predictor, rows: Rows) -> Blend:
        """The predictor, with heads that are fitted on all of these rows."""
        if not self._kinds:
            return Blend(predictor, {}, self._shares)
        heads, sample = {}, sampled(predictor.task, in_memory(rows))
        for name, kind in self._kinds.items():
            expansion = kind.fit(predictor.encoders, sample)
            heads[name] = KernelHead(expansion, np.array(self._links[name]), kind.embedding)
        return Blend(predictor, heads, self._shares)


def _default_link(task: Task) -> tuple[float, float]:
    if isinstance(task, Classification):
        return 0.01, 1.0
    return 0.0 if isinstance(point_task(task), Tweedie) else float(np.finfo(np.float32).min), 1.0


def _best_link(scores: np.ndarray, codes: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The floor and the power of the lowest log loss."""
    rows = sample_positions(len(codes), _ROWS_FOR_THE_LINK)

    def loss(link: tuple[float, float]) -> float:
        logs = log_softmax(linked(scores[rows], *link, classifies=True), axis=1)
        return float(-weight[rows] @ logs[np.arange(len(rows)), codes[rows]])

    return min(itertools.product(_FLOORS, _POWERS), key=loss)
