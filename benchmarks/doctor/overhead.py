"""What the doctor costs a step: one loop in two processes, watched and not, that take short turns.

python -m benchmarks.doctor.overhead [torch] [keras] [jax] [--step MILLISECONDS...]

A machine's speed drifts by far more than the cost, but little from one turn to the next. Each pair
of processes lives for only a few seconds, when sampling is at its fastest. Keras runs on the back
end that KERAS_BACKEND names.
"""

from __future__ import annotations

import argparse
import itertools
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

PAIRS, TURNS, STEPS = 4, 50, 20  # of processes, of each process, and of each turn
BATCH = 64
# Whether glibc hands a step's buffers back to the system differs by process, and costs up to 20%.
STEADY_HEAP = {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(1 << 25)}

# Trains for a number of steps, and calls its second argument after each.
Loop = Callable[[int, Callable[..., None]], None]


def torch_loop(width: int) -> Loop:
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(4)))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)

    def loop(steps: int, mark: Callable[..., None]) -> None:
        data = torch.utils.data.TensorDataset(torch.randn(BATCH * steps, width))
        loader = torch.utils.data.DataLoader(data, BATCH)
        for (inputs,) in loader:
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
            mark()

    return loop


def keras_loop(width: int) -> Loop:
    import keras

    model = keras.Sequential([keras.layers.Dense(width) for _ in range(4)])
    model.compile(keras.optimizers.SGD(1e-6), "mse")

    def loop(steps: int, mark: Callable[..., None]) -> None:
        data = np.ones((BATCH * steps, width), np.float32)
        callbacks = [keras.callbacks.LambdaCallback(on_train_batch_end=mark)]
        model.fit(data, data, BATCH, verbose=0, callbacks=callbacks)

    return loop


def jax_loop(width: int) -> Loop:
    import jax

    def loss_of(weights: list[jax.Array], inputs: jax.Array) -> jax.Array:
        for weight in weights:
            inputs = inputs @ weight
        return jax.numpy.square(inputs).mean()

    @jax.jit
    def update(weights: list[jax.Array], inputs: jax.Array) -> tuple[list[jax.Array], jax.Array]:
        loss, gradients = jax.value_and_grad(loss_of)(weights, inputs)
        return [w - 1e-6 * g for w, g in zip(weights, gradients, strict=True)], loss

    def loop(steps: int, mark: Callable[..., None]) -> None:
        weights = [jax.numpy.eye(width)] * 4
        data = [jax.numpy.ones((BATCH, width))] * steps
        for inputs in data:
            weights, loss = update(weights, inputs)
            loss.block_until_ready()
            mark()

    return loop


LOOPS = {"torch": torch_loop, "keras": keras_loop, "jax": jax_loop}


def take_turns(loop: Loop) -> None:
    """Prints the time of each turn, and waits for a line before the next."""
    count, start = itertools.count(1), time.perf_counter()

    def mark(*_: object, **__: object) -> None:
        nonlocal start
        if next(count) % STEPS == 0:
            print((time.perf_counter() - start) / STEPS, flush=True)
            input()
            start = time.perf_counter()

    loop(STEPS * (TURNS + 1), mark)


def width_for(name: str, seconds: float) -> int:
    """The width of the layers at which a step takes about that long."""
    width = 400
    for _ in range(3):
        marks: list[float] = []
        LOOPS[name](width)(60, lambda *_, marks=marks, **__: marks.append(time.perf_counter()))
        step = statistics.median(b - a for a, b in itertools.pairwise(marks))
        width = max(16, round(width * math.sqrt(seconds / step) / 8) * 8)
    return width


def run_pair(name: str, width: int) -> list[tuple[float, float]]:
    """A step's time in each turn, unwatched and watched."""
    script = [sys.executable, __file__, name, "--turns-at-width", str(width)]
    doctor = [sys.executable, "-m", "stoker", "doctor", "--"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    children = [
        subprocess.Popen(command, env=os.environ | STEADY_HEAP, text=True, bufsize=1, **pipes)
        for command in (script, doctor + script)
    ]
    for child in children:
        child.stdout.readline()  # the warm-up
    turns = []
    for turn in range(TURNS):
        seconds = {}
        for child in children[:: 1 if turn % 2 else -1]:
            child.stdin.write("\n")
            seconds[child] = float(child.stdout.readline())
        turns.append((seconds[children[0]], seconds[children[1]]))
    for child in children:
        child.communicate("\n")
    return turns


def measure(name: str, seconds: float, pairs: int) -> None:
    width = width_for(name, seconds)
    runs = [run_pair(name, width) for _ in range(pairs)]
    step = statistics.median(plain for turns in runs for plain, _ in turns)
    costs = [[watched / plain - 1 for plain, watched in turns] for turns in runs]
    each = ", ".join(f"{statistics.median(pair):+.1%}" for pair in costs)
    overall = statistics.median(itertools.chain(*costs))
    print(f"{name}, a step of {step * 1e3:.1f} ms: {overall:+.1%} (each pair: {each})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.doctor.overhead")
    parser.add_argument("loops", nargs="*", help=f"of {', '.join(LOOPS)}")
    parser.add_argument("--step", type=float, nargs="+", default=[3.0], help="in milliseconds")
    parser.add_argument("--pairs", type=int, default=PAIRS)
    parser.add_argument("--turns-at-width", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in options.loops or LOOPS:
        if options.turns_at_width:
            return take_turns(LOOPS[name](options.turns_at_width))
        for step in options.step:
            measure(name, step / 1e3, options.pairs)
    return None


if __name__ == "__main__":
    main()
