"""The time of a pre-training step beside PyTorch's, on a GPU if there is one.

Each contender trains in a process of its own, and they take turns every 20 steps, so that a slow
minute of the machine falls on all alike. The first turn compiles, and is reported apart.
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import jax
import torch
from steps import Network, Pause, disagreement, train_in_jax, train_in_torch
from tracking import excess_errors

from jax_ratab import RaTabView
from jax_ratab.training.loop import STEPS_PER_CHUNK

Contender = Callable[[Pause], None]


def compete(contender: Contender, pipe: Connection) -> None:
    """Train, sending the seconds of each turn and waiting for the next."""
    start = time.perf_counter()

    def pause() -> None:
        nonlocal start
        pipe.send(time.perf_counter() - start)
        pipe.recv()
        start = time.perf_counter()

    # An empty cache, so that `torch.compile` does all its work, as JAX does.
    with tempfile.TemporaryDirectory() as os.environ["TORCHINDUCTOR_CACHE_DIR"]:
        contender(pause)


def take_turns(contenders: dict[str, Contender], steps: int) -> tuple[dict, dict]:
    """Each contender's mean milliseconds a step, and the seconds that its first turn took more."""
    context, pipes, processes = multiprocessing.get_context("spawn"), {}, []
    for name, contender in contenders.items():
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=compete, args=(contender, theirs)))
        processes[-1].start()
        theirs.close()
        pipes[name].recv()
    turns = {name: [] for name in contenders}
    for name in list(contenders) * (steps // STEPS_PER_CHUNK):
        time.sleep(0.05)  # for the last one's threads to stop spinning
        pipes[name].send(None)
        turns[name].append(pipes[name].recv())
    for pipe, process in zip(pipes.values(), processes, strict=True):
        pipe.send(None)
        process.join()
    later = {name: statistics.mean(own[1:]) for name, own in turns.items()}
    milliseconds = {name: 1e3 * seconds / STEPS_PER_CHUNK for name, seconds in later.items()}
    return milliseconds, {name: max(turns[name][0] - later[name], 0) for name in turns}


def show(*cells: object) -> None:
    """Print a line of a table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def against_torch(network: Network) -> None:
    """Check that both sides compute the same, and then time them."""
    loss, gradient = disagreement(network)
    print(f"{network}: losses differ by {loss:.0e}, and gradients by {gradient:.0e}\n")
    if loss > 1e-4 or gradient > 1e-2:
        raise SystemExit("JAX and PyTorch disagree.")
    methods = ["exact", "tracked"]
    contenders = {
        f"{mode}, {svd}": partial(train_in_torch, network, svd, mode != "eager")
        for mode in ("eager", "torch.compile")
        for svd in methods
    }
    peers = list(contenders)
    for svd in methods + ["randomized"] * (network.encoder == "mlp"):
        contenders[f"JAX, {svd}"] = partial(train_in_jax, network, RaTabView(svd=svd))
    times, compiling = take_turns(contenders, network.steps)
    show("", "ms", *(f"speed over {peer}" for peer in peers), "compiling, s")
    for name, own in times.items():
        speeds = (f"{times[peer] / own:.2f}×" for peer in peers)
        show(name, f"{own:.3g}", *speeds, f"{compiling[name]:.0f}")


def truncation() -> None:
    """What tracking costs over dropout alone, and how near it stays to the exact SVD."""
    show("width", "ms without", "ms tracked", "cost", "error over the optimum: worst", "median")
    views = {"none": RaTabView(layers=()), "tracked": RaTabView()}
    for network in (Network(width=width) for width in (128, 256, 512, 1024)):
        contenders = {name: partial(train_in_jax, network, view) for name, view in views.items()}
        without, tracked = take_turns(contenders, network.steps)[0].values()
        excess = excess_errors(network)
        errors = f"{max(excess):.2%}", f"{statistics.median(excess):.2%}"
        show(
            network.width,
            f"{without:.3g}",
            f"{tracked:.3g}",
            f"{tracked / without - 1:+.1%}",
            *errors,
        )


def first_step() -> None:
    """From the import to the first step, in five fresh processes."""
    command = [sys.executable, Path(__file__).with_name("first_step.py")]
    seconds = sorted(float(subprocess.check_output(command)) for _ in range(5))
    print(f"{statistics.median(seconds):.1f} s, from {seconds[0]:.1f} to {seconds[-1]:.1f}")


COMPARISONS = {
    "first-step": first_step,
    "mlp": partial(against_torch, Network()),
    "truncation": truncation,
    **{
        f"{size}-{encoder}": partial(against_torch, Network(encoder, *shape, steps=100))
        for size, shape in {"small": (32, 2, 32), "published": (192, 3, 8)}.items()
        for encoder in ("ft_transformer", "t2g_former")
    },
}


def main() -> None:
    """Print each comparison that was asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(COMPARISONS)}")
    names = parser.parse_args().names
    if unknown := set(names) - set(COMPARISONS):
        parser.error(f"no comparison is named {', '.join(unknown)}")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print(f"JAX {jax.__version__}, PyTorch {torch.__version__}, {jax.devices()[0].device_kind}")
    for name in names or COMPARISONS:
        print(f"\n## {name}\n", flush=True)
        COMPARISONS[name]()


if __name__ == "__main__":
    main()
