"""Building networks from their description, and their variables as named arrays."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jax_ratab.archive import Arrays
from jax_ratab.blending import Blend, Expansion, GaussianProcess, KernelHead
from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.bins import QuantileBins
from jax_ratab.networks.encoders import ENCODERS, MLP
from jax_ratab.networks.encoders.protocols import Adapts, NewEncoder
from jax_ratab.networks.encoders.transformer import Transformer
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.inference import output_width
from jax_ratab.networks.variables import Measured
from jax_ratab.tasks import Predictor, Task
from polars_aepc.tables import ParameterError

# A table with no numeric column has no edges saved, whatever its number of bins.
_EDGES_ALWAYS_ALLOWED = 1_000_000
_SET_BY_ADAPT = nnx.Any(Measured, nnx.PathContains("missing_scale"))


class Architecture(NamedTuple):
    """An encoder's name or function, its keyword arguments, and the number of members."""

    encoder: str | NewEncoder
    options: dict[str, Any]
    members: int

    def build(
        self, layout: Layout, rngs: nnx.Rngs, rows: Batch | None = None, trends: Sequence[int] = ()
    ) -> Ensemble[Any]:
        """Untrained encoders, adapted to the `rows` if they can be.

        They get no ramps for the numeric columns at the positions `trends`. Beyond the training
        rows every ramp is flat, so a network that relies on them cannot carry a trend forward.
        """
        new = ENCODERS[self.encoder] if isinstance(self.encoder, str) else self.encoder
        encoders: list[Any] = [new(layout, **self.options, rngs=rngs) for _ in range(self.members)]
        if not isinstance(encoders[0], nnx.Module):
            raise ParameterError(f"encoder must give an nnx.Module; got {encoders[0]!r}.")
        if rows is not None and issubclass(type(encoders[0]), Adapts):
            # Ours would all measure the same, so only the first does.
            n_measuring = 1 if isinstance(self.encoder, str) else self.members
            for encoder in encoders[:n_measuring]:
                encoder.adapt(rows)
                for _, module in nnx.iter_modules(encoder):
                    if isinstance(module, QuantileBins) and isinstance(encoder, MLP | Transformer):
                        module.turn_off(trends)
            for encoder in encoders[n_measuring:]:
                nnx.update(encoder, nnx.state(encoders[0], _SET_BY_ADAPT))
        return Ensemble.stack(encoders)

    def restore(self, layout: Layout, arrays: Arrays) -> Ensemble[Any]:
        """Encoders with the variables that `encoder_arrays` gave."""
        own = {name: array for name, array in arrays.items() if name.startswith("encoder.")}
        if not self._could_hold(own, layout):
            raise ValueError("the weights do not fit the network")
        # Drawing weights just to replace them takes seconds, but a user's code may not trace.
        run = nnx.eval_shape if isinstance(self.encoder, str) else operator.call
        encoders: Ensemble[Any] = run(lambda: self.build(layout, nnx.Rngs(0)))
        for _, stream in nnx.to_flat_state(nnx.state(encoders, nnx.RngState)):
            stream.set_value(jnp.zeros(stream.get_value().shape, stream.get_value().dtype))
        _fill(encoders.members, "encoder.", own)
        nnx.Module.eval(encoders)
        return encoders

    def _could_hold(self, arrays: Arrays, layout: Layout) -> bool:
        """A quick check, so that a file that asks for a billion bins cannot have them built."""
        n_edges = self.options.get("n_bins", 0) * max(layout.n_numeric, 1)
        return (
            {len(array) for array in arrays.values()} == {self.members}
            and self.options.get("n_blocks", 0) <= len(arrays)
            and n_edges <= max(sum(array.size for array in arrays.values()), _EDGES_ALWAYS_ALLOWED)
        )


def encoder_arrays(encoders: Ensemble[Any]) -> Arrays:
    """The variables, on the host, by names such as `encoder.first_layer.kernel`."""
    return _arrays(encoders.members, "encoder.")


def blend_arrays(blend: Blend) -> Arrays:
    """The variables of a blend, but for its encoders'."""
    arrays = _arrays(blend.networks.members.head, "head.") | _arrays(blend.task, "")
    return (
        arrays | _arrays(blend.heads, "heads.") | {"shares": np.asarray(blend.shares.get_value())}
    )


def restore_blend(
    arrays: Arrays, encoders: Ensemble[Any], layout: Layout, task: Task, n_variants: int
) -> Blend:
    """The inverse of `blend_arrays`."""
    _, width, n_outputs = arrays["head.kernel"].shape
    predictor = Predictor(encoders, width, np.zeros((encoders.size, n_outputs)), task, n_variants)
    heads = {}
    for name in {name.split(".")[1] for name in arrays if name.startswith("heads.")}:
        expansion = Expansion(*(arrays[f"heads.{name}.{field}"] for field in Expansion._fields))
        embedding = GaussianProcess.new_embedding(layout, 0) if name == "gaussian_process" else None
        heads[name] = KernelHead(expansion, np.zeros(2), embedding)
    blend, shares = Blend(predictor, heads, arrays["shares"]), arrays["shares"]
    parts = {"head.": predictor.networks.members.head, "": task, "heads.": blend.heads}
    for prefix, module in parts.items():
        _fill(module, prefix, {name: arrays[name] for name in _leaves(module, prefix)})
    if shares.shape != (n_variants + len(heads),) or not np.all((shares > 0) & (shares <= 1)):
        raise ValueError("the shares do not fit the members")
    # This raises if the arrays' shapes do not fit each other.
    output_width(blend, layout.blank())
    return blend


def _leaves(module: nnx.Module, prefix: str) -> dict[str, Any]:
    flat = nnx.to_flat_state(nnx.state(module, nnx.Not(nnx.RngState)))
    return {prefix + ".".join(map(str, path)): jax.tree.leaves(node)[0] for path, node in flat}


def _arrays(module: nnx.Module, prefix: str) -> Arrays:
    # Safetensors cannot read bfloat16 into NumPy.
    return {
        name: np.asarray(leaf, np.float32 if leaf.dtype == jnp.bfloat16 else None)
        for name, leaf in _leaves(module, prefix).items()
    }


def _fill(module: nnx.Module, prefix: str, arrays: Arrays) -> None:
    leaves = _leaves(module, prefix)
    if {name: x.shape for name, x in leaves.items()} != {n: x.shape for n, x in arrays.items()}:
        raise ValueError("the weights do not fit the network")
    if broken := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
        raise ValueError(f"{broken[0]} is not finite")
    values = [jax.device_put(arrays[name].astype(leaf.dtype)) for name, leaf in leaves.items()]
    state = nnx.state(module, nnx.Not(nnx.RngState))
    nnx.update(module, jax.tree.unflatten(jax.tree.structure(state), values))
