"""The default optimiser."""

from typing import Any

import optax
from jax.tree_util import Partial


def adamw(
    learning_rate: float, steps: int, weight_decay: float = 0.01
) -> optax.GradientTransformation:
    """AdamW with clipped gradients, a warm-up over 5% of `steps`, and then a cosine decay.

    An optax optimiser is a pair of closures, so each new one is compiled anew. This one is a
    pytree with its numbers as leaves, and changing them compiles nothing.
    """
    numbers = (float(learning_rate), float(steps), float(weight_decay))
    return optax.GradientTransformation(Partial(_init, numbers), Partial(_update, numbers))


def _init(numbers: tuple[float, ...], params: Any) -> Any:
    return _build(*numbers).init(params)


def _update(numbers: tuple[float, ...], gradients: Any, state: Any, params: Any = None) -> Any:
    return _build(*numbers).update(gradients, state, params)


def _build(learning_rate: float, steps: float, weight_decay: float) -> optax.GradientTransformation:
    by_percent = optax.warmup_cosine_decay_schedule(0.1, 1.0, warmup_steps=5, decay_steps=100)
    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.adamw(
            lambda step: learning_rate * by_percent(100 * step / steps), weight_decay=weight_decay
        ),
    )
