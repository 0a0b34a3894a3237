"""Going on training a model of the same target, without the rows that it has learned from."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx

from jax_ratab.blending import Blend, Blender, HeadKind, KeptProcess
from jax_ratab.encoding.targets import ClassTarget, Target
from jax_ratab.estimators.effort import variants
from jax_ratab.estimators.predicting import SupervisedModel
from jax_ratab.estimators.recipe import Lineup
from jax_ratab.networks.initializers import on_device
from jax_ratab.tasks import Predictor, Task
from jax_ratab.training import HeldOut

_PROCESS = "gaussian_process"
_SHARES_OF_THE_WAY = (0.1, 0.25, 0.5, 0.75, 1.0)
# In the new calibration, the old one counts as at most this many held-out rows.
_MOST_OLD_ROWS = 300


def may_be_the_same(targets: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two lists of targets agree, in which an array's name, such as `y0`, could be any."""
    return len(targets) == len(others) and all(
        pair[0] == pair[1] or any(re.fullmatch(r"y\d*", name) for name in pair)
        for pair in zip(targets, others, strict=True)
    )


class Continuation:
    """What a fit on `n_rows` newer rows takes from an earlier model, which it leaves unchanged.

    Args:
        target: The new fit's, which may have more classes.
        task: For that target.

    Attributes:
        start: The earlier networks with their heads, and the task that they go on with.
        lineup: Their variants and folds.
        n_earlier: How many rows they learned from, or `n_rows` if the model does not say.
    """

    def __init__(
        self, earlier: SupervisedModel[Any], target: Target, task: Task, n_rows: int
    ) -> None:
        self._blend = blend = nnx.clone(earlier.predictor_)
        self._n_validated = earlier.validation_.rows if earlier.validation_ else 0
        self.n_earlier = earlier.summary_.n_rows if earlier.summary_ else n_rows
        # Until held-out rows choose the share, the numbers of rows do.
        self._share = n_rows / (n_rows + self.n_earlier)
        own = variants(classifies=isinstance(target, ClassTarget))
        self.lineup = Lineup(own[: blend.n_variants], blend.n_folds)

        head, is_new = blend.networks.members.head, np.zeros(0, bool)
        if isinstance(target, ClassTarget):
            is_new = ~np.isin(target.values, earlier.classes_)
        self._has_new_classes = is_new.any()
        # A new class starts out as unlikely as the least likely, for every row alike.
        places, bias = np.flatnonzero(is_new) - np.arange(is_new.sum()), np.asarray(head.bias[...])
        bias = np.insert(bias, places, bias.min(axis=-1, keepdims=True), axis=-1)
        kernel = np.insert(np.asarray(head.kernel[...]), places, 0, axis=-1)
        task = task if self._has_new_classes else blend.task
        self.start = Predictor(blend.encoders, kernel.shape[1], bias, task, blend.n_variants)
        self.start.networks.members.head.kernel.set_value(on_device(kernel))

    def blender(self, predictor: Predictor, new: Mapping[str, HeadKind]) -> Blender:
        """One with the `new` kernel heads, but the earlier Gaussian process, which knows its rows.

        It starts from the earlier shares if those are of the same heads.
        """
        kinds, old = {name: kind for name, kind in new.items() if name != _PROCESS}, self._blend
        if _PROCESS in old.heads and not self._has_new_classes:
            kinds[_PROCESS] = KeptProcess(old.heads[_PROCESS])
        shares = np.asarray(old.shares[...], float) if set(kinds) == set(old.heads) else None
        return Blender(predictor, kinds, shares)

    def part_way(self, trained: Predictor, rows: HeldOut | None, *, calibrate: bool) -> Predictor:
        """Weights between the old and the trained ones, which forget less (Wortsman et al. 2022).

        Any held-out rows choose where, for this call and for later ones.
        """

        def at(share: float) -> Predictor:
            predictor = nnx.clone(trained)
            _mix_in(self.start.networks, predictor.networks, 1 - share, nnx.Param)
            return predictor

        if rows:
            losses = [rows.losses(at(own), calibrate=calibrate) for own in _SHARES_OF_THE_WAY]
            self._share = _SHARES_OF_THE_WAY[int(np.mean(losses, axis=1).argmin())]
        return at(self._share)

    def steady(self, blend: Blend, n_held_out: int) -> None:
        """Move its calibration back towards the old, which a few rows must not undo."""
        n_old, old = min(self._n_validated, _MOST_OLD_ROWS), self._blend
        if not n_old or self._has_new_classes:
            return
        share = n_old / (n_old + n_held_out)
        _mix_in(old.task, blend.task, share, ...)
        if _PROCESS in blend.heads:
            _mix_in(old.heads[_PROCESS], blend.heads[_PROCESS], share, nnx.PathContains("link"))


def _mix_in(old: nnx.Module, new: nnx.Module, share: float, which: Any) -> None:
    """Move some of a module's variables this share of the way to those of an older one."""

    def mixed(before: jax.Array, after: jax.Array) -> jax.Array:
        values = share * np.asarray(before, float) + (1 - share) * np.asarray(after, float)
        return jax.numpy.asarray(jax.device_put(values.astype(after.dtype)))

    nnx.update(new, jax.tree.map(mixed, nnx.state(old, which), nnx.state(new, which)))
