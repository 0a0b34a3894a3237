"""Both transformers, against the published counts and a NumPy forward pass, one row at a time."""

import math

import jax
import numpy as np
import pytest
from flax import nnx

from jax_ratab import Batch, FTTransformer, Layout, T2GFormer, Topology, infer

LAYOUT = Layout(3, (3, 2))
BATCH = Batch.from_arrays([[0.5, -1, 2], [np.nan, 2, 0], [1, 1, -3]], [[0, 1], [2, -1], [7, 0]])
WIDTH, HEADS = 12, 3


def count(kind, **options):
    encoder = nnx.eval_shape(lambda: kind(Layout(8), **options, rngs=nnx.Rngs(0)))
    return sum(math.prod(p.shape) for p in jax.tree.leaves(nnx.state(encoder, nnx.Param)))


def scrambled(kind):
    """An encoder whose every parameter is random, norms and biases too, and those as NumPy."""
    encoder = kind(
        LAYOUT, n_blocks=2, width=WIDTH, n_heads=HEADS, missing_vectors=True, rngs=nnx.Rngs(0)
    )
    rng = np.random.default_rng(0)
    for _, param in nnx.to_flat_state(nnx.state(encoder, nnx.Param)):
        param.set_value(jax.device_put(np.float32(rng.normal(0, 0.4, param.shape))))
    if kind is T2GFormer:
        for block in encoder.blocks:
            block.attention.bias_shift[...] -= 10  # about half of the edges
    return encoder, jax.tree.map(np.float64, nnx.to_pure_dict(nnx.state(encoder, nnx.Param)))


def linear(p, x):
    return x @ p["kernel"] + p["bias"]


def norm(p, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * p["scale"] + p["bias"]


def numpy_tokens(p, numbers, codes, missing):
    cells = [x * slope for x, slope in zip(numbers, p["slopes"], strict=True)]
    for code, table in zip(codes, np.split(p["categories"], [3]), strict=True):
        cells.append(table[code] if 0 <= code < len(table) else np.zeros(WIDTH))
    return np.vstack([p["readout"], cells + p["biases"] + missing[:, None] * p["missing"]])


def numpy_edges(p):
    heads, tails = (
        p[name] / np.linalg.norm(p[name], axis=1, keepdims=True)
        for name in ("head_columns", "tail_columns")
    )
    chance = 1 / (1 + np.exp(-heads @ tails.T - 1 - p["bias_shift"] / 10))
    np.fill_diagonal(chance, 0)
    chance[:, 0] = 0
    return chance > 0.5


def numpy_attention(p, x):
    """The output, and the weights as a mean over the heads."""
    outputs, weights = [], []
    for head in np.split(np.arange(WIDTH), HEADS):
        if "query" in p:
            scores = linear(p["query"], x)[:, head] @ linear(p["key"], x)[:, head].T / 2
        else:
            ends = linear(p["ends"], x)[:, head]
            scores = ends @ np.diag(p["relation"][head]) @ ends.T / 2 - 10000 * ~numpy_edges(p)
        odds = np.exp(scores - scores.max(1, keepdims=True))
        weights.append(odds / odds.sum(1, keepdims=True))
        outputs.append(weights[-1] @ linear(p["value"], x)[:, head])
    return linear(p["output"], np.hstack(outputs)), np.mean(weights, axis=0)


def numpy_row(p, *row):
    x, graphs = numpy_tokens(p["tokenizer"], *row), []
    for index, block in p["blocks"].items():
        seen = norm(block["attention_norm"], x) if index else x
        gathered, weights = numpy_attention(block["attention"], seen)
        x = x + gathered
        value, gate = np.hsplit(linear(block["expand"], norm(block["norm"], x)), 2)
        x = x + linear(block["contract"], value * gate.clip(0))
        graphs.append(weights)
    return norm(p["norm"], x[0]), graphs


def test_the_default_ft_transformer_has_the_published_count():
    head = 192 + 1
    assert count(FTTransformer) + head == 894_913


@pytest.mark.parametrize(("n_blocks", "d"), [*enumerate([96, 128, 192, 256, 320, 384], 1)])
def test_the_counts_of_each_published_size(n_blocks, d):
    hidden, layer = 4 * d // 3, d * d + d
    shared = (2 * 8 + 1) * d + n_blocks * (4 * d + (d + 1) * 2 * hidden + (hidden + 1) * d)
    assert count(FTTransformer, n_blocks=n_blocks) == shared + n_blocks * 4 * layer
    # Nine tokens have column embeddings of ⌈2·log₂9⌉ = 7.
    assert count(T2GFormer, n_blocks=n_blocks) == shared + n_blocks * (
        3 * layer + d + 2 * 9 * 7 + 1
    )


@pytest.mark.parametrize("kind", [FTTransformer, T2GFormer])
def test_the_forward_pass_matches_numpy(kind):
    encoder, weights = scrambled(kind)
    expected = [numpy_row(weights, *row)[0] for row in zip(*BATCH, strict=True)]
    np.testing.assert_allclose(infer(encoder, BATCH), expected, atol=1e-4)
    assert encoder.last_layer is encoder.blocks[1].contract


def test_the_feature_graph_matches_numpy():
    encoder, weights = scrambled(T2GFormer)
    rows = [numpy_row(weights, *row)[1] for row in zip(*BATCH, strict=True)]
    graphs = encoder.feature_graph(BATCH)
    assert 0 < graphs[0].edges.sum() < 25
    for index, (graph, n_queries) in enumerate(zip(graphs, [6, 1], strict=True)):
        edges = numpy_edges(weights["blocks"][index]["attention"])
        np.testing.assert_array_equal(graph.edges, edges[:n_queries])
        np.testing.assert_allclose(graph.weights, np.mean(rows, 0)[index, :n_queries], atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_an_untrained_graph_cuts_off_no_column(seed):
    encoder = T2GFormer(LAYOUT, n_blocks=1, width=8, rngs=nnx.Rngs(seed))
    (graph,) = encoder.feature_graph(BATCH)
    assert graph.edges.tolist() == [[False] + [True] * LAYOUT.n_columns]


def test_gradients_pass_straight_through_the_topology():
    attention = scrambled(T2GFormer)[0].blocks[0].attention
    differentiate = nnx.grad(lambda a: a.adjacency().sum(), argnums=nnx.DiffState(0, Topology))
    heads, tails = (
        table / np.linalg.norm(table, axis=1, keepdims=True)
        for table in (attention.head_columns[...], attention.tail_columns[...])
    )
    chance = np.array(jax.nn.sigmoid(heads @ tails.T + 1 + attention.bias_shift[...] / 10))
    np.fill_diagonal(chance, 0)
    expected = (chance * (1 - chance))[:, 1:].sum() / 10
    assert nnx.jit(differentiate)(attention)["bias_shift"][...] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("layout", [Layout(0, (2,)), Layout(1), LAYOUT])
@pytest.mark.parametrize("kind", [FTTransformer, T2GFormer])
def test_the_mirror_gives_every_column(kind, layout):
    def round_trip():
        encoder = kind(layout, n_blocks=2, width=8, rngs=nnx.Rngs(0))
        decoder = encoder.mirror(rngs=nnx.Rngs(1))
        assert [type(block.attention) for block in decoder.blocks] == [kind.attention_type] * 2
        return decoder(encoder(layout.blank()))

    numeric, logits = jax.eval_shape(round_trip)
    assert [part.shape[1] for part in (numeric, *logits)] == [
        layout.n_numeric,
        *layout.cardinalities,
    ]


@pytest.mark.parametrize("options", [{"n_blocks": 0}, {"width": 20}])
def test_bad_sizes(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
        FTTransformer(LAYOUT, **options, rngs=nnx.Rngs(0))
