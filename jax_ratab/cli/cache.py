"""The command's cache of compiled code. The library itself changes no setting of a process."""

from contextlib import suppress

import jax
from platformdirs import user_cache_path

_MOST_BYTES = 200_000_000


def keep_compiled_code() -> None:
    """Have JAX keep what it compiles in the user's cache folder, unless it has a folder already."""
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    # Without a cache the command is only slower.
    with suppress(OSError):
        folder = user_cache_path("jax-ratab")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
