import numpy as np
import polars as pl
import pytest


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
