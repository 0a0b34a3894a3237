"""Options for compiling our own functions, which change no setting of the process."""

import jax

COMPILER_OPTIONS = {
    # On a GPU, trying out kernels for each product takes far longer than networks this small save.
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
    # Higher levels compile more slowly, and their steps are no faster.
    "xla_backend_optimization_level": int(not jax.config.values["jax_disable_most_optimizations"]),
}
