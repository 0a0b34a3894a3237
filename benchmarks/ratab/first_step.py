"""Print the seconds from `import jax_ratab` to the first finished step of a default MLP."""

import time

if __name__ == "__main__":
    start = time.perf_counter()
    import numpy as np
    from flax import nnx

    from jax_ratab import MLP, Batch, pretrain

    rows = Batch.from_arrays(np.random.default_rng(0).normal(size=(4096, 32)))
    pretrain(MLP(rows.layout(), rngs=nnx.Rngs(0)), rows, steps=1)
    print(time.perf_counter() - start)
