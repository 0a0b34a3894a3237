"""RaTab in plain PyTorch, for numeric columns: the baseline.

Parameters have the names of their counterparts in `jax_ratab`, so that weights can be copied over.
"""

import math

import torch
from torch import nn
from torch.nn import functional as F


class Truncatable(nn.Linear):
    """A linear layer that uses W·V·Vᵀ when it is given V."""

    def forward(self, x, subspace=None):
        """The layer's output."""
        weight = self.weight if subspace is None else subspace @ (subspace.T @ self.weight)
        return F.linear(x, weight, self.bias)


class MLP(nn.Module):
    """Three linear layers with ReLU."""

    def __init__(self, n_features, width):
        super().__init__()
        self.first_layer = nn.Linear(n_features, width)
        self.second_layer = nn.Linear(width, width)
        self.last_layer = Truncatable(width, width)

    def forward(self, x, dropout=0.0, subspace=None):
        """The encoding of each row."""
        x = F.dropout(F.relu(self.first_layer(x)), dropout)
        x = F.dropout(F.relu(self.second_layer(x)), dropout)
        return self.last_layer(x, subspace)


class MLPMirror(nn.Module):
    """The three layers in reverse."""

    def __init__(self, n_features, width):
        super().__init__()
        self.hidden = nn.ModuleList([nn.Linear(width, width), nn.Linear(width, width)])
        self.output = nn.Linear(width, n_features)

    def forward(self, z):
        """The row that each encoding came from."""
        for layer in self.hidden:
            z = F.relu(layer(z))
        return self.output(z)


def by_head(tokens):
    """(rows, tokens, width) as (rows, 8, tokens, width / 8)."""
    return tokens.unflatten(-1, (8, -1)).transpose(1, 2)


class SelfAttention(nn.Module):
    """FT-Transformer's attention."""

    def __init__(self, n_tokens, width):
        super().__init__()
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x, n_queries, dropout):
        """What the first tokens gather from all."""
        parts = self.query(x[:, :n_queries]), self.key(x), self.value(x)
        gathered = F.scaled_dot_product_attention(*map(by_head, parts), dropout_p=dropout)
        return self.output(gathered.transpose(1, 2).flatten(2))


class GraphAttention(nn.Module):
    """T2G-Former's attention."""

    def __init__(self, n_tokens, width):
        super().__init__()
        shape = n_tokens, math.ceil(2 * math.log2(n_tokens))
        self.ends, self.value, self.output = (nn.Linear(width, width) for _ in range(3))
        self.relation = nn.Parameter(torch.ones(width))
        self.head_columns = nn.Parameter(torch.randn(shape))
        self.tail_columns = nn.Parameter(torch.randn(shape))
        self.bias_shift = nn.Parameter(torch.zeros(()))
        self.register_buffer("allowed", 1 - torch.eye(n_tokens), persistent=False)
        self.allowed[:, 0] = 0

    def forward(self, x, n_queries, dropout):
        """What the first tokens gather from their neighbours."""
        affinity = F.normalize(self.head_columns) @ F.normalize(self.tail_columns).T
        chance = torch.sigmoid(affinity + 1 + self.bias_shift / 10) * self.allowed
        edges = (chance > 0.5).float() + (chance - chance.detach())
        ends = self.ends(x)
        parts = ends[:, :n_queries] * self.relation, ends, self.value(x)
        gathered = F.scaled_dot_product_attention(
            *map(by_head, parts), attn_mask=-10_000 * (1 - edges[:n_queries]), dropout_p=dropout
        )
        return self.output(gathered.transpose(1, 2).flatten(2))


class Block(nn.Module):
    """Pre-norm attention and ReGLU."""

    def __init__(self, attention, n_tokens, width, first):
        super().__init__()
        self.attention_norm = nn.Identity() if first else nn.LayerNorm(width)
        self.attention = attention(n_tokens, width)
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * (4 * width // 3))
        self.contract = Truncatable(4 * width // 3, width)

    def forward(self, x, n_queries, dropouts, subspace=None):
        """The first tokens, having attended."""
        x = x[:, :n_queries] + self.attention(self.attention_norm(x), n_queries, dropouts[0])
        value, gate = self.expand(self.norm(x)).chunk(2, dim=-1)
        return x + self.contract(F.dropout(value * F.relu(gate), dropouts[1]), subspace)


def blocks(attention, n_features, width, n_blocks):
    """A stack of blocks."""
    return nn.ModuleList(Block(attention, n_features + 1, width, i == 0) for i in range(n_blocks))


def tables(**shapes):
    """Named parameters."""
    return nn.ParameterDict({name: torch.randn(shape) for name, shape in shapes.items()})


class Transformer(nn.Module):
    """Either transformer, by its attention."""

    def __init__(self, attention, n_features, width, n_blocks):
        super().__init__()
        shape = n_features, width
        self.tokenizer = tables(readout=(1, width), slopes=shape, biases=shape)
        self.blocks = blocks(attention, n_features, width, n_blocks)
        self.norm = nn.LayerNorm(width)

    @property
    def last_layer(self):
        """The layer to truncate."""
        return self.blocks[-1].contract

    def forward(self, x, dropout=0.0, subspace=None):
        """The encoding of each row."""
        cells = x[..., None] * self.tokenizer["slopes"] + self.tokenizer["biases"]
        x = torch.cat([self.tokenizer["readout"].expand(len(x), -1, -1), cells], dim=1)
        for block in self.blocks[:-1]:
            x = block(x, x.shape[1], (dropout, dropout))
        return self.norm(self.blocks[-1](x, 1, (dropout, dropout), subspace)[:, 0])


class TransformerMirror(nn.Module):
    """Tokens from an encoding, blocks, and a value from each token."""

    def __init__(self, attention, n_features, width, n_blocks, dropouts):
        super().__init__()
        self.dropouts = dropouts
        self.slopes = nn.Parameter(torch.randn(n_features + 1, width))
        self.biases = nn.Parameter(torch.zeros(n_features + 1, width))
        self.blocks = blocks(attention, n_features, width, n_blocks)
        self.norm = nn.LayerNorm(width)
        self.detokenizer = tables(weights=(n_features, width), biases=n_features)

    def forward(self, z):
        """The row that each encoding came from."""
        x = z[:, None] * self.slopes + self.biases
        for block in self.blocks:
            x = block(x, x.shape[1], self.dropouts)
        cells = self.norm(x)[:, 1:]
        return (cells * self.detokenizer["weights"]).sum(-1) + self.detokenizer["biases"]


class Pretrainer(nn.Module):
    """The encoder, the decoder and the projector."""

    def __init__(self, encoder, decoder, width, dropout):
        super().__init__()
        self.encoder, self.decoder, self.dropout = encoder, decoder, dropout
        self.projector = nn.Linear(width, width)

    def forward(self, x, subspace):
        """The loss, with λ = 0.5 and τ = 0.2."""
        z, z_aug = self.encoder(x), self.encoder(x, self.dropout, subspace)
        reconstruction = F.mse_loss(self.decoder(z), x, reduction="sum") / len(x)
        units = F.normalize(self.projector(torch.cat([z, z_aug])))
        own = torch.arange(len(units), device=x.device)
        logits = (units @ units.T / 0.2).masked_fill(own[:, None] == own, -math.inf)
        return 0.5 * reconstruction + 0.5 * F.cross_entropy(logits, own.roll(len(x)))


class Trainer:
    """Steps of AdamW with clipped gradients, with an `"exact"` or a `"tracked"` SVD."""

    def __init__(self, model, svd, tracking_steps, compiled):
        self.model, self.svd, self.tracking_steps = model, svd, tracking_steps
        self.loss = torch.compile(model) if compiled else model
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
        self.subspace, self.steps = None, 0

    @torch.no_grad()
    def update_subspace(self):
        """V for this step. PyTorch keeps Wᵀ, so these are its left singular vectors."""
        weight = self.model.encoder.last_layer.weight
        if self.svd == "exact" or self.subspace is None:
            rank = round(0.7 * min(weight.shape))
            self.subspace = torch.linalg.svd(weight, full_matrices=False).U[:, :rank]
        elif self.steps in self.tracking_steps:
            self.subspace = torch.linalg.qr(weight @ (weight.T @ self.subspace)).Q

    def step(self, x):
        """One step, and its loss."""
        self.update_subspace()
        loss = self.loss(x, self.subspace)
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        self.steps += 1
        return loss.detach()
