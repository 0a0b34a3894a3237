import jax
import pytest


@pytest.fixture
def compilations():
    """A list that grows by one whenever JAX compiles something."""
    seen = []

    def listen(event, seconds, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    jax.jit(lambda: 0)()
    assert seen, "JAX no longer reports compilations under this name"
    seen.clear()
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
