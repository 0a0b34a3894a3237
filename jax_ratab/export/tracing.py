"""Translating a JAX function into ONNX nodes, so that the networks are written only once.

The function is traced for any number of rows. Whatever depends on its weights alone is computed
here, and stored. ONNX broadcasts by itself, so a value is not repeated until an operation needs it
to be: what all members of an ensemble would compute alike is computed once.

jax2onnx cannot convert layers under `vmap`, which is how an ensemble runs its members.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core

from jax_ratab.export.graph import Graph, Operand, onnx_type
from polars_aepc.tables import InputError

[ROWS] = jax.export.symbolic_shape("rows")
"""The length of an axis that has an entry for each row."""

Shape = tuple[Any, ...]

_ELEMENTWISE = {
    **{name: name.title() for name in ("add", "sub", "mul", "div", "pow", "neg", "abs", "sign")},
    **{name: name.title() for name in ("exp", "log", "sqrt", "sin", "tanh", "erf")},
    **{name: name.title() for name in ("min", "max", "floor", "ceil", "and", "or", "not")},
    "logistic": "Sigmoid",
    "eq": "Equal",
    "lt": "Less",
    "gt": "Greater",
    "le": "LessOrEqual",
    "ge": "GreaterOrEqual",
    "stop_gradient": "Identity",
    "copy": "Identity",
}
_REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_max": "ReduceMax", "reduce_min": "ReduceMin"}
_CALLS = ("jit", "custom_jvp_call", "custom_vjp_call", "remat2")


class Tensor(NamedTuple):
    """A node's output. An axis along which it does not vary may have a length of 1."""

    name: str
    shape: Shape
    dtype: Any


Value = Tensor | np.ndarray


class Translator:
    """Adds JAX functions to a graph, in which `n_rows` is a scalar with the number of rows."""

    def __init__(self, graph: Graph, n_rows: str) -> None:
        self.graph, self._n_rows = graph, n_rows

    def __call__(self, function: Callable[..., Any], *arguments: Any, x64: bool = True) -> Any:
        """What the function gives for pytrees of `Tensor`s and constants, in the same form."""
        inputs, structure = jax.tree.flatten(arguments, lambda node: isinstance(node, Tensor))
        with jax.enable_x64(x64):
            types = [jax.ShapeDtypeStruct(own.shape, own.dtype) for own in inputs]
            abstract = jax.tree.unflatten(structure, types)
            traced, results = jax.make_jaxpr(function, return_shape=True)(*abstract)
            values = self._run(traced, inputs)
        shapes = (aval.shape for aval in traced.out_avals)
        return jax.tree.unflatten(jax.tree.structure(results), map(self._as_tensor, values, shapes))

    def _run(self, traced: Any, inputs: Sequence[Value]) -> list[Value]:
        jaxpr, constants = getattr(traced, "jaxpr", traced), getattr(traced, "consts", [])
        known: dict[Any, Any] = dict(zip(jaxpr.invars, inputs, strict=True))
        known |= zip(jaxpr.constvars, constants, strict=True)

        def read(variable: Any) -> Value:
            value = variable.val if isinstance(variable, core.Literal) else known[variable]
            is_kept = isinstance(value, Tensor) or _is_key(variable)
            return value if is_kept else np.asarray(value, variable.aval.dtype)

        for equation in jaxpr.eqns:
            results = self._apply(equation, list(map(read, equation.invars)))
            known |= zip(equation.outvars, results, strict=True)
        return list(map(read, jaxpr.outvars))

    def _apply(self, equation: Any, inputs: list[Value]) -> list[Value]:
        primitive, options = equation.primitive, equation.params
        shapes = [variable.aval.shape for variable in equation.invars]
        outputs = [variable.aval for variable in equation.outvars]
        if primitive.name in _CALLS:
            return self._run(options.get("jaxpr") or options["call_jaxpr"], inputs)
        if all(0 in output.shape for output in outputs):
            return [np.zeros([int(n != 0) for n in own.shape], own.dtype) for own in outputs]
        if primitive.name == "broadcast_in_dim":
            lengths = dict(zip(options["broadcast_dimensions"], inputs[0].shape, strict=False))
            return [self._reshape(inputs[0], [lengths.get(i, 1) for i in range(outputs[0].ndim)])]
        lengths_in_play = [n for shape in (*shapes, *(own.shape for own in outputs)) for n in shape]
        if not any(isinstance(own, Tensor) for own in inputs) and _are_fixed(lengths_in_play):
            if primitive.name == "dim_as_value":
                raise _unsupported("the number of rows")
            whole = map(self._whole, inputs, shapes)
            results = primitive.bind(*whole, **primitive.get_bind_params(options))
            return list(results) if primitive.multiple_results else [results]
        stored = list(map(_without_repeats, inputs))
        if name := self._elementwise(primitive.name, stored, outputs[0].dtype, options):
            return [Tensor(name, _broadcast_shape([own.shape for own in stored]), outputs[0].dtype)]
        if primitive.name in _REDUCTIONS:
            return [self._reduce(_REDUCTIONS[primitive.name], inputs[0], shapes[0], **options)]
        if primitive.name == "transpose":
            return [self._transpose(inputs[0], options["permutation"])]
        return self._structural(equation, inputs, shapes, outputs)

    def _elementwise(self, name: str, inputs: list[Value], dtype: Any, options: Any) -> str | None:
        """The output of the nodes for this primitive, or None if it is not elementwise."""
        add, one = self.graph.add, np.ones((), dtype)
        operands = list(map(_operand, inputs))
        if name in ("and", "or", "not") and dtype != np.bool_:
            raise _unsupported(f"the operation {name!r} on integers")
        match name, operands:
            case "sign", [x] if dtype == np.int64:
                # ONNX Runtime 1.23 gives the wrong sign for an int64 from 2³¹ to 2³².
                sign = add("Sign", add("Cast", x, to=onnx_type(np.float64)))
                return add("Cast", sign, to=onnx_type(dtype))
            case _ if name in _ELEMENTWISE:
                return add(_ELEMENTWISE[name], *operands)
            case "select_n", [test, no, yes] if dtype == np.bool_:
                return add("Or", add("And", test, yes), add("And", add("Not", test), no))
            case "select_n", [test, no, yes] if inputs[0].dtype == np.bool_:
                return add("Where", test, yes, no)
            case "convert_element_type", [x]:
                return add("Cast", x, to=onnx_type(dtype))
            case "ne", [x, y]:
                return add("Not", add("Equal", x, y))
            case "is_finite", [x]:
                return add("Less", add("Abs", x), np.array(np.inf, inputs[0].dtype))
            case "rem", [x, y] if np.issubdtype(dtype, np.integer):
                return add("Sub", x, add("Mul", add("Div", x, y), y))
            case "rem", [x, y]:
                return add("Mod", x, y, fmod=1)
            case "cos", [x]:
                # Older releases of ONNX Runtime have only the sine for float64.
                return add("Sin", add("Add", x, np.array(np.pi / 2, dtype)))
            case "rsqrt", [x]:
                return add("Div", one, add("Sqrt", x))
            case "log1p", [x]:
                return add("Log", add("Add", x, one))
            case "expm1", [x]:
                return add("Sub", add("Exp", x), one)
            case "erfc", [x]:
                return add("Sub", one, add("Erf", x))
            case "square" | "integer_pow", [x]:
                return add("Pow", x, np.array(options.get("y", 2), dtype))
        return None

    def _structural(
        self, equation: Any, inputs: list[Value], shapes: list[Shape], outputs: list[Any]
    ) -> list[Value]:
        """The primitives that move values about, and so need them whole."""
        name, options, output = equation.primitive.name, equation.params, outputs[0]
        whole = [self._whole(*own) for own in zip(inputs, shapes, strict=True) if 0 not in own[1]]

        def node(operator: str, *operands: Any, **attributes: Any) -> list[Value]:
            result = self.graph.add(operator, *map(_operand, operands), **attributes)
            return [Tensor(result, output.shape, output.dtype)]

        match name:
            case "reshape" | "squeeze" if name == "squeeze" or options["dimensions"] is None:
                return [self._reshape(whole[0], output.shape)]
            case "concatenate":
                return node("Concat", *whole, axis=options["dimension"])
            case "stack":
                axis = options["axis"]
                shape = (*shapes[0][:axis], 1, *shapes[0][axis:])
                return node("Concat", *(self._reshape(own, shape) for own in whole), axis=axis)
            case "slice" if not options["strides"] or set(options["strides"]) == {1}:
                return [self._slice(whole[0], options["start_indices"], output.shape)]
            case "dynamic_slice" if all(isinstance(own, np.ndarray) for own in whole[1:]):
                return [
                    self._slice(whole[0], [int(np.asarray(n)) for n in whole[1:]], output.shape)
                ]
            case "split":
                starts = np.zeros((len(outputs), output.ndim), int)
                starts[1:, options["axis"]] = np.cumsum(options["sizes"])[:-1]
                pairs = zip(starts.tolist(), outputs, strict=True)
                return [self._slice(whole[0], start, own.shape) for start, own in pairs]
            case "unstack":
                axis = options["axis"]
                shape = (*output.shape[:axis], 1, *output.shape[axis:])
                starts = np.outer(range(len(outputs)), np.arange(len(shape)) == axis)
                parts = (self._slice(whole[0], start, shape) for start in starts.tolist())
                return [self._reshape(part, output.shape) for part in parts]
            case "argmax":
                return node("ArgMax", whole[0], axis=options["axes"][0], keepdims=0)
            case "dot_general" if len(whole) < 2:
                return [np.zeros((1,) * output.ndim, output.dtype)]
            case "dot_general":
                return [self._product(whole[0], whole[1], options["dimension_numbers"], output)]
            case "gather":
                return [self._gather(whole[0], whole[1], output.shape, **options)]
        raise _unsupported(f"the operation {name!r}")

    def _product(self, left: Value, right: Value, dimensions: Any, output: Any) -> Value:
        """`dot_general` as a product of matrices."""

        def as_matrices(value: Value, *groups: Sequence[int]) -> Value:
            lengths = [math.prod(value.shape[axis] for axis in group) for group in groups]
            moved = self._transpose(value, [axis for group in groups for axis in group])
            return self._reshape(moved, lengths if groups[0] else lengths[1:])

        summed, batched = dimensions
        free = [
            [axis for axis in range(len(value.shape)) if axis not in (*summed[i], *batched[i])]
            for i, value in enumerate((left, right))
        ]
        left = as_matrices(left, batched[0], free[0], summed[0])
        right = as_matrices(right, batched[1], summed[1], free[1])
        name = self.graph.add("MatMul", _operand(left), _operand(right))
        shape = (*left.shape[:-1], right.shape[-1])
        return self._reshape(Tensor(name, shape, output.dtype), output.shape)

    def _gather(
        self, table: Value, indices: Value, shape: Shape, dimension_numbers: Any, **options: Any
    ) -> Value:
        """Indexing along one axis, or a slice that JAX wrote as a gather."""
        axes, kept = dimension_numbers.start_index_map, dimension_numbers.offset_dims
        sizes = options["slice_sizes"]
        if isinstance(indices, np.ndarray) and indices.ndim == 1:
            starts = dict(zip(axes, indices.tolist(), strict=True))
            part = self._slice(table, [starts.get(i, 0) for i in range(len(sizes))], sizes)
            return self._reshape(part, shape)
        axis = axes[0]
        before, after = table.shape[:axis], table.shape[axis + 1 :]
        if dimension_numbers.collapsed_slice_dims != axes or sizes != (*before, 1, *after):
            raise _unsupported("indexing along several axes at once")
        indices = self._reshape(indices, indices.shape[:-1])
        # JAX takes the nearest entry for an index that is out of range, and ONNX would raise.
        limits = np.array([0, table.shape[axis] - 1], indices.dtype)
        clipped = self.graph.add("Clip", _operand(indices), *limits)
        name = self.graph.add("Gather", _operand(table), clipped, axis=axis)
        others = [i for i in range(len(shape)) if i not in kept]
        found = Tensor(name, (*before, *indices.shape, *after), table.dtype)
        return self._transpose(found, np.argsort([*kept[:axis], *others, *kept[axis:]]).tolist())

    def _reduce(
        self, operator: str, value: Value, shape: Shape, axes: Sequence[int], **_: Any
    ) -> Value:
        if not _are_fixed(shape[axis] for axis in axes):
            raise _unsupported("other rows than the one that it predicts")
        lengths = tuple(shape[i] if i in axes else n for i, n in enumerate(value.shape))
        name = self.graph.add(operator, _operand(self._whole(value, lengths)), axes, keepdims=0)
        return Tensor(name, tuple(n for i, n in enumerate(lengths) if i not in axes), value.dtype)

    def _slice(self, value: Value, starts: Sequence[int], shape: Shape) -> Value:
        axes = [i for i, length in enumerate(shape) if length != value.shape[i]]
        if not axes:
            return value
        if not _are_fixed(value.shape[axis] for axis in axes):
            raise _unsupported("other rows than the one that it predicts")
        ends = [[int(starts[i]) + shape[i] * is_end for i in axes] for is_end in (0, 1)]
        return Tensor(self.graph.add("Slice", _operand(value), *ends, axes), shape, value.dtype)

    def _transpose(self, value: Value, order: Sequence[int]) -> Value:
        if isinstance(value, np.ndarray):
            return value.transpose(order)
        shape = tuple(value.shape[axis] for axis in order)
        if (long := [axis for axis in order if value.shape[axis] != 1]) == sorted(long):
            return self._reshape(value, shape)
        name = self.graph.add("Transpose", value.name, perm=list(map(int, order)))
        return Tensor(name, shape, value.dtype)

    def _reshape(self, value: Value, shape: Sequence[Any]) -> Value:
        if isinstance(value, np.ndarray):
            return value.reshape(shape)
        if tuple(shape) == value.shape:
            return value
        lengths = np.array([n if _are_fixed([n]) else -1 for n in shape], np.int64)
        return Tensor(self.graph.add("Reshape", value.name, lengths), tuple(shape), value.dtype)

    def _whole(self, value: Value, shape: Shape) -> Value:
        """The value, repeated to this shape."""
        if value.shape == shape:
            return value
        if isinstance(value, np.ndarray) and _are_fixed(shape):
            return np.broadcast_to(value, shape)
        repeats = [n if own == 1 else 1 for own, n in zip(value.shape, shape, strict=True)]
        is_rows = [n == ROWS for n in repeats]
        lengths: Operand = [1 if n == ROWS else int(n) for n in repeats]
        if any(is_rows):
            lengths = self.graph.add("Where", is_rows, self._n_rows, lengths)
        return Tensor(self.graph.add("Expand", _operand(value), lengths), shape, value.dtype)

    def _as_tensor(self, value: Value, shape: Shape) -> Value:
        return value if 0 in shape else self._whole(value, shape)


def _operand(value: Value) -> Operand:
    return value.name if isinstance(value, Tensor) else value


def _is_key(variable: Any) -> bool:
    return bool(jax.numpy.issubdtype(variable.aval.dtype, jax.dtypes.prng_key))


def _are_fixed(lengths: Iterable[Any]) -> bool:
    return not any(map(jax.export.is_symbolic_dim, lengths))


def _broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    by_axis = zip(*filter(None, shapes), strict=True)
    return tuple(next((n for n in lengths if n != 1), 1) for lengths in by_axis)


def _without_repeats(value: Value) -> Value:
    """A constant with only the first entry of each axis along which it does not vary."""
    if isinstance(value, np.ndarray) and value.size:
        for axis in range(value.ndim):
            if np.all(value == (first := value.take([0], axis))):
                value = first
    return value


def _unsupported(what: str) -> InputError:
    return InputError(f"The model cannot be exported to ONNX: its network uses {what}.")
