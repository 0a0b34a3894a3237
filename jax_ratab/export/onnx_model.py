"""The whole graph: raw columns in, a loop over pieces of the rows, and predictions out."""

import itertools
import json
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import onnx
from flax import nnx
from onnx import helper

import polars_aepc
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.export.graph import OPSETS, Graph, declared
from jax_ratab.export.raw_columns import RawColumns
from jax_ratab.export.tracing import Tensor, Translator
from jax_ratab.tasks import Predictor
from polars_aepc.tables import ColumnError, InputError

# So many rows' activations stay in a CPU's cache, and a call's memory does not grow with its rows.
_ROWS_AT_ONCE = 128
_IR_VERSION = 10


def onnx_model(
    encoder: TableEncoder,
    predictor: Predictor,
    finish: Callable[[jax.Array], Mapping[str, jax.Array]],
    classes: np.ndarray | None,
) -> onnx.ModelProto:
    """The model, with an input for each column that it uses.

    Args:
        finish: From the predictor's outputs to the graph's, by name.
        classes: If there are any, `"prediction"` is a position among them.
    """
    columns, names = RawColumns(encoder), map("ratab/{}".format, itertools.count())
    graph, body = Graph(names), Graph(names)
    n_rows = graph.add("Size", next(iter(columns.dtypes)))
    n_pieces = _divided_up(graph, n_rows, _ROWS_AT_ONCE)
    # The pieces are of one size. The last is filled up with the last row.
    size = _divided_up(graph, n_rows, graph.add("Max", n_pieces, 1))
    offsets, last_row = graph.add("Range", 0, size, 1), graph.add("Sub", n_rows, 1)
    piece, goes_on = next(names), next(names)
    rows = body.add("Min", body.add("Add", body.add("Mul", piece, size), offsets), last_row)
    matrices, length = {}, graph.add("Unsqueeze", n_rows, [0])
    for dtype, features in columns.stacked.items():
        # The reshape fails if these columns are longer or shorter than the first.
        shape = graph.add("Concat", [len(features)], length, axis=0)
        matrix = graph.add("Reshape", graph.stack([f.name for f in features]), shape, allowzero=1)
        matrices[dtype] = body.add("Gather", matrix, rows, axis=1)
    outputs = _predicted(Translator(body, size), columns, matrices, predictor, finish)
    if taken := [name for name in columns.dtypes if name in outputs or not name]:
        raise ColumnError(f"An input of an ONNX model cannot be named {taken[0]!r}. Rename it.")

    flag = body.add("Identity", goes_on)
    loop = body.finished(
        [declared(piece, np.int64, []), declared(goes_on, bool, [])],
        [declared(flag, bool, [])]
        + [declared(own.name, own.dtype, [None, *own.shape[1:]]) for own in outputs.values()],
    )
    pieces = graph.add_with_outputs(len(outputs), "Loop", [n_pieces, ""], {"body": loop})
    results = []
    for (name, own), stacked in zip(outputs.items(), pieces, strict=True):
        values = graph.add("Reshape", stacked, [-1, *own.shape[1:]])
        dtype = own.dtype
        if name == "prediction" and classes is not None:
            values, dtype = graph.add("Gather", classes, values), classes.dtype
        graph.add("Slice", values, [0], length, name=name)
        results.append(declared(name, dtype, ["rows", *own.shape[1:]]))

    inputs = [declared(name, dtype, ["rows"]) for name, dtype in columns.dtypes.items()]
    model = helper.make_model(
        graph.finished(inputs, results),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="jax-ratab",
        producer_version=polars_aepc.__version__,
    )
    if classes is not None:
        helper.set_model_props(model, {"classes": json.dumps(classes.tolist())})
    return model


def _predicted(
    translate: Translator,
    columns: RawColumns,
    matrices: Mapping[np.dtype, str],
    predictor: Predictor,
    finish: Callable[[jax.Array], Any],
) -> dict[str, Tensor]:
    frozen = nnx.clone(predictor)
    nnx.Module.eval(frozen)
    batch = columns.batch(translate, matrices)
    try:
        outputs = translate(frozen, batch, x64=False)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            "The model cannot be exported to ONNX: its encoder cannot be traced for any number of "
            f"rows ({error})."
        ) from error
    return dict(sorted(translate(finish, outputs).items()))


def _divided_up(graph: Graph, count: str, divisor: str | int) -> str:
    """The quotient, rounded up."""
    return graph.add("Div", graph.add("Sub", graph.add("Add", count, divisor), 1), divisor)
