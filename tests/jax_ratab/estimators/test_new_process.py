"""Fits in a process of their own, whose JAX is not configured as the other tests have it."""

import os
import subprocess
import sys

DEFAULT_FIT = """
from sklearn.datasets import make_friedman1
from jax_ratab import RaTabRegressor

X, y = make_friedman1(800, random_state=0)
model = RaTabRegressor(random_state=0).fit(X[:600], y[:600])
assert model.score(X[600:], y[600:]) > 0.97, model.validation_
assert model.validation_.rows == 600
"""

X64_FITS = """
import sys
import numpy as np, polars as pl
from jax_ratab import RaTabClassifier, RaTabRegressor, load

x = np.random.default_rng(0).normal(size=300)
X = pl.DataFrame({"x": x, "kind": (np.arange(300) % 60).astype(str)})
small = {"width": 16, "n_members": 2, "pretrain_steps": 20, "finetune_steps": 100}
small["random_state"] = 0
views = ["ratab", "masking", "cutmix", "mixup"]
for model, y in [
    (RaTabClassifier(**small, augmentation=views), x > 0),
    (RaTabRegressor(**small, encoder="t2g_former", n_blocks=1, decoder="mirror"), x),
]:
    model.fit(X, y).save(sys.argv[1])
    assert model.score(X, y) > 0.85, model.validation_
    assert (load(sys.argv[1]).predict(X) == model.predict(X)).all()
"""


def test_a_default_fit_with_the_optimisations_that_users_have():
    for_tests = "JAX_DISABLE_MOST_OPTIMIZATIONS", "XLA_FLAGS"
    environment = {name: value for name, value in os.environ.items() if name not in for_tests}
    subprocess.run([sys.executable, "-c", DEFAULT_FIT], env=environment, check=True)


def test_fits_with_64_bit_types_enabled(tmp_path):
    command = [sys.executable, "-W", "error::FutureWarning", "-c", X64_FITS, tmp_path / "m"]
    subprocess.run(command, env=os.environ | {"JAX_ENABLE_X64": "1"}, check=True)
