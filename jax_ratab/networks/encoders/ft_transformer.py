"""FT-Transformer (Gorishniy et al. 2021)."""

from flax import nnx

from jax_ratab.networks.encoders.attention import Attention, Scores, linear
from jax_ratab.networks.encoders.tokens import Tokens
from jax_ratab.networks.encoders.transformer import Transformer


class SelfAttention(Attention):
    """Scores from a query and a key for each token."""

    def __init__(
        self, n_tokens: int, width: int, n_heads: int, dropout: float, *, rngs: nnx.Rngs
    ) -> None:
        super().__init__(n_tokens, width, n_heads, dropout, rngs=rngs)
        self.query = linear(width, width, rngs)
        self.key = linear(width, width, rngs)

    def scores(self, tokens: Tokens, n_queries: int) -> Scores:
        """Q·Kᵀ / √d."""
        return self.compare(self.query(tokens[:, :n_queries]), self.key(tokens))


class FTTransformer(Transformer):
    """A transformer over a token for each cell. `Transformer` lists the arguments.

    >>> from jax_ratab import Batch
    >>> batch = Batch.from_arrays([[0.5, -1.0]], [[2]])
    >>> FTTransformer(batch.layout(), n_blocks=1, rngs=nnx.Rngs(0))(batch).shape
    (1, 96)
    """

    attention_type = SelfAttention
