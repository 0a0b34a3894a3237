"""Multi-head attention, apart from the scores, in which the two transformers differ."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks import initializers
from jax_ratab.networks.dropout import Dropout
from jax_ratab.networks.encoders.tokens import Tokens

Scores = Float[Array, "rows heads queries tokens"]


class Attention(nnx.Module):
    """Multi-head attention among a row's tokens. A subclass gives the `scores`."""

    def __init__(
        self, n_tokens: int, width: int, n_heads: int, dropout: float, *, rngs: nnx.Rngs
    ) -> None:
        self.n_heads = n_heads
        self.value = linear(width, width, rngs)
        self.output = linear(width, width, rngs)
        self.dropout = Dropout(dropout, rngs=rngs)

    def __call__(self, tokens: Tokens, n_queries: int) -> Tokens:
        """What each of the first `n_queries` tokens gathers from all of them."""
        weights = self.dropout(_softmax(self.scores(tokens, n_queries)))
        gathered = jnp.einsum("rhqt,rthd->rqhd", weights, self.by_head(self.value(tokens)))
        return self.output(jax.lax.collapse(gathered, 2))

    def scores(self, tokens: Tokens, n_queries: int) -> Scores:
        """The logits of attention."""
        raise NotImplementedError

    def by_head(self, tokens: Tokens) -> Float[Array, "rows tokens heads d"]:
        """Each head's share of the width."""
        return tokens.reshape(*tokens.shape[:2], self.n_heads, tokens.shape[2] // self.n_heads)

    def compare(self, queries: Tokens, keys: Tokens) -> Scores:
        """Scaled dot products, head by head."""
        queries, keys = self.by_head(queries), self.by_head(keys)
        return jnp.einsum("rqhd,rthd->rhqt", queries * keys.shape[-1] ** -0.5, keys)


def linear(inputs: int, outputs: int, rngs: nnx.Rngs) -> nnx.Linear:
    """A layer drawn from U(±1/√inputs), as in the published models."""
    return initializers.linear(inputs, outputs, rngs, gain=1 / 3)


@jax.custom_jvp
def _softmax(scores: Scores) -> Scores:
    """`jax.nn.softmax`, with a derivative from its result alone, which is faster."""
    return jax.nn.softmax(scores)


_softmax.defjvps(lambda change, y, _: y * (change - (y * change).sum(axis=-1, keepdims=True)))
