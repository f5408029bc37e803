"""What watching costs a step: the same loop with and without it, in many short turns.

python -m benchmarks.doctor.overhead [torch] [keras] [jax] [--step MILLISECONDS...]

Short turns are the doctor's worst case, since it samples less often as a run goes on. Keras runs
on the back end that KERAS_BACKEND names. The CPU time is that of all threads, the doctor's own
included, and other processes disturb it far less than the time on the clock.
"""

from __future__ import annotations

import argparse
import itertools
import math
import statistics
import time
from collections.abc import Callable

import numpy as np

import stoker

ROUNDS = 41
SECONDS = 0.4
WARM_UP = 5  # steps, or a third of a turn: the doctor's own start is no part of a step
BATCH = 64

# Trains for a number of steps, watched or not, and calls its last argument after each.
Loop = Callable[[int, bool, Callable[..., None]], None]


def torch_loop(width: int) -> Loop:
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(4)))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)

    def loop(steps: int, is_watched: bool, mark: Callable[..., None]) -> None:
        data = torch.utils.data.TensorDataset(torch.randn(BATCH * steps, width))
        loader = torch.utils.data.DataLoader(data, BATCH)
        for (inputs,) in stoker.watch(loader, quiet=True) if is_watched else loader:
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
            mark()

    return loop


def keras_loop(width: int) -> Loop:
    import keras

    from stoker.keras.callbacks import DoctorCallback

    model = keras.Sequential([keras.layers.Dense(width) for _ in range(4)])
    model.compile(keras.optimizers.SGD(1e-6), "mse")

    def loop(steps: int, is_watched: bool, mark: Callable[..., None]) -> None:
        data = np.ones((BATCH * steps, width), np.float32)
        callbacks = [keras.callbacks.LambdaCallback(on_train_batch_end=mark)]
        # The layers are timed after the training, which costs no step anything.
        callbacks += [DoctorCallback(quiet=True, layers=False)] * is_watched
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

    def loop(steps: int, is_watched: bool, mark: Callable[..., None]) -> None:
        update.clear_cache()  # the doctor tells what a function does from its first call
        weights = [jax.numpy.eye(width)] * 4
        data = [jax.numpy.ones((BATCH, width))] * steps
        for inputs in stoker.watch(data, quiet=True) if is_watched else data:
            weights, loss = update(weights, inputs)
            loss.block_until_ready()
            mark()

    return loop


def step_seconds(loop: Loop, steps: int, is_watched: bool) -> tuple[float, float]:
    """A step's time on the clock, and its CPU time."""
    first, count = max(WARM_UP, steps // 2), itertools.count()
    marks: list[tuple[float, float]] = []

    def mark(*_: object, **__: object) -> None:
        if next(count) in (first, first + steps):
            marks.append((time.perf_counter(), time.process_time()))

    loop(first + 1 + steps, is_watched, mark)
    return (marks[1][0] - marks[0][0]) / steps, (marks[1][1] - marks[0][1]) / steps


def sized(make: Callable[[int], Loop], seconds: float) -> Loop:
    """A loop whose step takes about that long."""
    width = 400
    for _ in range(3):
        step = min(step_seconds(make(width), 40, False))
        width = max(16, round(width * math.sqrt(seconds / step) / 8) * 8)
    return make(width)


def describe(costs: list[float]) -> str:
    costs = sorted(costs)
    outside = int(len(costs) / 2 - math.sqrt(len(costs)))  # ranks beyond the median's 95% interval
    interval = f"{costs[outside]:+.1%} to {costs[-1 - outside]:+.1%}"
    return f"{statistics.median(costs):+.1%} (95% interval {interval})"


def measure(name: str, loop: Loop, rounds: int) -> None:
    steps = math.ceil(SECONDS / min(step_seconds(loop, 20, False)))
    plain, watched = [], []
    for turn in range(rounds):
        for is_watched in (True, False) if turn % 2 else (False, True):
            (watched if is_watched else plain).append(step_seconds(loop, steps, is_watched))
    for place, clock in enumerate(("on the clock", "of CPU time")):
        step = statistics.median(times[place] for times in plain)
        costs = [w[place] / p[place] - 1 for w, p in zip(watched, plain, strict=True)]
        print(f"{name}, a step of {step * 1e3:.1f} ms {clock}: {describe(costs)}", flush=True)


def main() -> None:
    loops = {"torch": torch_loop, "keras": keras_loop, "jax": jax_loop}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.doctor.overhead")
    parser.add_argument("loops", nargs="*", help=f"of {', '.join(loops)}")
    parser.add_argument("--step", type=float, nargs="+", default=[3.0], help="in milliseconds")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    for name in options.loops or loops:
        for step in options.step:
            measure(name, sized(loops[name], step / 1e3), options.rounds)


if __name__ == "__main__":
    main()
