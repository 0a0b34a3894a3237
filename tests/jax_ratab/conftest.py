import jax
import numpy as np
import polars as pl
import pytest

from jax_ratab.encoding import shuffled_file
from polars_aepc.tables import sampling


@pytest.fixture
def limit_memory(monkeypatch):
    """Makes a small lazy table stream, as one that does not fit in memory would."""

    def limit_memory(rows_in_a_sample, bytes_shuffled_at_once):
        monkeypatch.setattr(sampling, "_CELLS_IN_A_PIECE", 0)
        monkeypatch.setattr(sampling, "_CELLS_IN_A_SAMPLE", 0)
        monkeypatch.setattr(sampling, "_LEAST_SAMPLE", rows_in_a_sample)
        monkeypatch.setattr(shuffled_file, "_BYTES_SHUFFLED_AT_ONCE", bytes_shuffled_at_once)

    return limit_memory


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


@pytest.fixture(scope="session")
def small():
    """Parameters that train in a moment. Tests that share them and a layout compile once."""
    return {
        "n_members": 2,
        "width": 16,
        "n_bins": 4,
        "dropout": 0,
        "learning_rate": 0.02,
        "batch_size": 64,
        "pretrain_steps": 20,
        "finetune_steps": 200,
        "random_state": 0,
    }


@pytest.fixture
def quick(small):
    return small | {"augmentation": None}


@pytest.fixture(scope="session")
def normal():
    """Makes a table of two normal columns, `a` and `b`."""

    def make(n_rows, seed=0):
        cells = np.random.default_rng(seed).normal(size=(n_rows, 2))
        return pl.DataFrame(cells, ["a", "b"], orient="row")

    return make
