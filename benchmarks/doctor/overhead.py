"""What the doctor costs a step: one loop in two processes, watched and not, that take short turns.

python -m benchmarks.doctor.overhead [torch] [keras] [jax] [--step MILLISECONDS...]

A machine's speed drifts by far more than the cost, but little from one turn to the next. Two
processes also differ by a few percent whatever they do, so the watching stops halfway, and the
second half gives that difference. Each pair lives for only a few seconds, when sampling is at its
fastest. Keras runs on the back end that KERAS_BACKEND names.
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
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

PAIRS, TURNS, STEPS = 8, 40, 20  # of processes, of each half of one, and of each turn
BATCH = 64
# Whether glibc hands a step's buffers back to the system differs by process, and costs up to 20%.
STEADY_HEAP = {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(1 << 25)}

# Trains for a number of steps, and calls its second argument after each.
Loop = Callable[[int, Callable[..., None]], None]


def torch_loop(width: int) -> Loop:
    import torch

    torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", "1")))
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
    """Prints each turn's wall and CPU time for a step, and waits for a line before the next."""
    count, start = itertools.count(1), (time.perf_counter(), time.process_time())

    def mark(*_: object, **__: object) -> None:
        nonlocal start
        if next(count) % STEPS == 0:
            end = time.perf_counter(), time.process_time()
            print(*((b - a) / STEPS for a, b in zip(start, end, strict=True)), flush=True)
            if input() == "stop" and (probe := sys.modules.get("stoker.doctor.probe.startup")):
                probe.current().finish(experiment=False)
            start = time.perf_counter(), time.process_time()

    loop(STEPS * (2 * TURNS + 2), mark)


def width_for(name: str, seconds: float) -> int:
    """The width of the layers at which a step takes about that long."""
    width = 400
    for _ in range(3):
        marks: list[float] = []
        LOOPS[name](width)(60, lambda *_, marks=marks, **__: marks.append(time.perf_counter()))
        step = statistics.quantiles(b - a for a, b in itertools.pairwise(marks))[0]
        width = max(16, round(width * math.sqrt(seconds / step) / 8) * 8)
    return width


class Pair(NamedTuple):
    step: float
    wall: float  # the share that watching adds
    cpu: float  # of all the training process's threads
    outside: float  # the cores that the doctor's own process uses


def trimmed_mean(values: Iterable[float]) -> float:
    """Leaves out the turns that other processes disturbed, but not those with a sample or two."""
    ordered = sorted(values)
    return statistics.fmean(ordered[len(ordered) // 5 : len(ordered) - len(ordered) // 5])


def run_pair(name: str, width: int) -> Pair:
    script = [sys.executable, __file__, name, "--turns-at-width", str(width)]
    doctor = [sys.executable, "-m", "stoker", "doctor", "--"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    children = plain, watched = [
        subprocess.Popen(command, env=os.environ | STEADY_HEAP, text=True, bufsize=1, **pipes)
        for command in (script, doctor + script)
    ]

    def turn(order: int, word: str = "") -> tuple[list[float], list[float]]:
        times = {}
        for child in children[::order]:
            child.stdin.write(f"{word}\n")
            times[child] = [*map(float, child.stdout.readline().split())]
        return times[plain], times[watched]

    def outside() -> float:
        tasks = psutil.Process(watched.pid).threads()
        paths = (Path(f"/proc/{watched.pid}/task/{task.id}/schedstat") for task in tasks)
        return sum(int(path.read_text().split()[0]) for path in paths) * 1e-9

    for child in children:
        child.stdout.readline()  # the warm-up
    start, used = time.perf_counter(), outside()
    first = [turn((-1) ** number) for number in range(TURNS)]
    cores = (outside() - used) / (time.perf_counter() - start)
    turn(1, "stop")
    second = [turn((-1) ** number) for number in range(TURNS)]
    for child in children:
        child.communicate("\n")
    costs = [
        trimmed_mean(b[clock] / a[clock] for a, b in first)
        / trimmed_mean(b[clock] / a[clock] for a, b in second)
        - 1
        for clock in (0, 1)
    ]
    return Pair(statistics.median(a[0] for a, _ in first), *costs, cores)


def measure(name: str, seconds: float, count: int) -> None:
    width = width_for(name, seconds)
    pairs = Pair(*zip(*(run_pair(name, width) for _ in range(count)), strict=True))

    def mean(shares: tuple[float, ...]) -> str:
        error = statistics.stdev(shares) / math.sqrt(count) if count > 1 else math.nan
        return f"{statistics.fmean(shares):+.1%} (standard error {error:.1%})"

    print(
        f"{name}, a step of {statistics.median(pairs.step) * 1e3:.1f} ms: wall time"
        f" {mean(pairs.wall)}, CPU time {mean(pairs.cpu)}; the doctor's own process used"
        f" {statistics.fmean(pairs.outside):.1%} of a core",
        flush=True,
    )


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
