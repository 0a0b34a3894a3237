"""Several devices, two processes, and runs that are stopped, against one plain run."""

import json
import runpy
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from jax_ratab import MLP, Batch, pretrain

SCRIPT = Path(__file__).with_name("script.py")
run = runpy.run_path(str(SCRIPT))["run"]


@pytest.fixture(scope="module")
def plain():
    return run(devices=jax.devices("cpu")[:1])


@pytest.fixture
def launch():
    started = []

    def start(*arguments):
        started.append(subprocess.Popen([sys.executable, SCRIPT, *map(str, arguments)]))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def assert_close(result, plain):
    assert result["history"] == [pytest.approx(record, rel=1e-3) for record in plain["history"]]
    np.testing.assert_allclose(result["weights"], plain["weights"], atol=1e-3)


def test_several_devices_share_the_rows_and_get_the_same_loss(launch, plain, tmp_path):
    assert launch(tmp_path / "out", "--devices", 3).wait(300) == 0
    result = json.loads((tmp_path / "out").read_text())
    assert_close(result, plain)
    assert result["rows_on_a_device"] == 11


def test_two_processes_get_the_same_loss_and_refuse_different_rows(launch, plain, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = "--checkpoints", tmp_path / "checkpoints"
    processes = [launch(tmp_path / f"{i}", "--cluster", port, i, *shared) for i in (0, 1)]
    assert [process.wait(300) for process in processes] == [0, 0]
    first, second = (json.loads((tmp_path / f"{i}").read_text()) for i in (0, 1))
    assert first == second
    assert_close(first, plain)
    assert first["rows_on_a_device"] == 16
    assert "must be given the same rows" in first["refusal"]
    # One device takes up what two saved.
    resumed = run(pytest.fail, checkpoint_dir=shared[1], devices=jax.devices("cpu")[:1])
    assert resumed["weights"] == first["weights"]


def test_a_killed_run_resumes_to_the_same_weights(launch, plain, tmp_path):
    folder, steps = tmp_path / "checkpoints", []
    assert launch(tmp_path / "out", "--checkpoints", folder, "--die").wait(300) == -signal.SIGKILL
    devices = jax.devices("cpu")[:1]
    resumed = run(
        lambda record: steps.append(record["step"]), checkpoint_dir=folder, devices=devices
    )
    assert resumed == plain
    assert steps in ([40, 60], [60])


def test_a_checkpoint_serves_only_its_own_run(tmp_path):
    stream = [Batch.from_arrays(x) for x in np.random.default_rng(0).normal(size=(30, 8, 2))]
    encoder = MLP(stream[0].layout(), width=4, rngs=nnx.Rngs(0))
    adam = optax.adam(0.01)

    def trains(rows=stream, optimizer=adam, **options):
        records = []
        options |= {"steps": 30, "checkpoint_dir": tmp_path, "on_progress": records.append}
        pretrain(encoder, rows, optimizer=optimizer, **options)
        return bool(records)

    assert trains()
    assert not trains(optimizer=optax.adam(0.01))
    assert trains(optimizer=optax.adam(0.02))
    assert trains(temperature=0.5)
    assert trains(seed=1)
    assert trains(stream[::-1])
    with pytest.raises(ValueError, match="trained on other rows"):
        trains(stream[:25] + stream[:5])
