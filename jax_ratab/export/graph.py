"""Building an ONNX graph, node by node."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

Operand = str | npt.ArrayLike
"""The name of a node's output, or a constant."""

OPSETS = {"": 20, "ai.onnx.ml": 4, "com.microsoft": 1}
_DOMAINS = {"LabelEncoder": "ai.onnx.ml", "Tokenizer": "com.microsoft"}


class Graph:
    """Nodes in the order in which they run, and their constants.

    Args:
        names: An endless supply of unused names, which a graph shares with its subgraphs.
    """

    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[Any, onnx.TensorProto] = {}
        self._types: list[onnx.ValueInfoProto] = []

    def add(self, operator: str, *inputs: Operand, name: str = "", **attributes: Any) -> str:
        """Add a node, and give the name of its output."""
        [output] = self.add_with_outputs([name or next(self.names)], operator, inputs, attributes)
        return output

    def add_with_outputs(
        self,
        outputs: int | list[str],
        operator: str,
        inputs: Sequence[Operand],
        attributes: Mapping[str, Any],
    ) -> list[str]:
        """Add a node that has these outputs, or so many, and give their names."""
        names = list(itertools.islice(self.names, outputs)) if isinstance(outputs, int) else outputs
        given = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        domain = _DOMAINS.get(operator)
        self._nodes.append(helper.make_node(operator, given, names, domain=domain, **attributes))
        return names

    def look_up(self, keys: str, table: Mapping[Any, int], default: int) -> str:
        """The table's int64 for each key, which is text or a float64."""
        known = np.array(list(table), object if isinstance(next(iter(table)), str) else np.float64)
        return self.add(
            "LabelEncoder",
            keys,
            keys_tensor=numpy_helper.from_array(known),
            values_tensor=numpy_helper.from_array(np.array(list(table.values()), np.int64)),
            default_tensor=numpy_helper.from_array(np.array([default], np.int64)),
        )

    def tokens(self, cells: str, **rule: Any) -> str:
        """A row of tokens for each cell of a vector, filled up with `""`."""
        name = self.add("Tokenizer", cells, mark=0, mincharnum=1, pad_value="", **rule)
        # This operator is ONNX Runtime's own, so other tools cannot infer its type.
        self._types.append(declared(name, object, [None, None]))
        return name

    def stack(self, vectors: Sequence[str]) -> str:
        """Vectors of one length as the rows of a matrix."""
        return self.add("Concat", *(self.add("Unsqueeze", own, [0]) for own in vectors), axis=0)

    def finished(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        """The graph in ONNX's own form."""
        constants = list(self._constants.values())
        return helper.make_graph(
            self._nodes, next(self.names), inputs, outputs, constants, value_info=self._types
        )

    def _constant(self, values: npt.ArrayLike) -> str:
        array = np.asarray(values)
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = array.dtype, array.shape, content
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, next(self.names))
        return str(self._constants[key].name)


def onnx_type(dtype: npt.DTypeLike) -> int:
    """ONNX's number for a dtype, in which `object` is text."""
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def declared(
    name: str, dtype: npt.DTypeLike, shape: Sequence[int | str | None]
) -> onnx.ValueInfoProto:
    """An input or an output of a graph."""
    return helper.make_tensor_value_info(name, onnx_type(dtype), shape)
