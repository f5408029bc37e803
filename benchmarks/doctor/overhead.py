"""What watching costs a step: the same loop with and without it, in many short turns.

python -m benchmarks.doctor.overhead [torch] [keras]

Short turns are the doctor's worst case, since it samples less often as a run goes on. Keras runs
on the back end that KERAS_BACKEND names.
"""

from __future__ import annotations

import math
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

import stoker

ROUNDS = 41
SECONDS = 0.4
WARM_UP = 5  # steps, or a third of a turn: the doctor's own start is no part of a step
BATCH = 64
WIDTHS = (256, 576, 1024)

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


def step_seconds(loop: Loop, steps: int, is_watched: bool) -> float:
    marks: list[float] = []
    first = max(WARM_UP, steps // 2)
    loop(first + 1 + steps, is_watched, lambda *_, **__: marks.append(time.perf_counter()))
    return (marks[-1] - marks[first]) / steps


def measure(name: str, loop: Loop) -> None:
    step = step_seconds(loop, 20, False)
    steps, costs = math.ceil(SECONDS / step), []
    for turn in range(ROUNDS):
        order = (True, False) if turn % 2 else (False, True)
        seconds = {is_watched: step_seconds(loop, steps, is_watched) for is_watched in order}
        costs.append(seconds[True] / seconds[False] - 1)
    costs.sort()
    outside = int(ROUNDS / 2 - math.sqrt(ROUNDS))  # ranks beyond the median's 95% interval
    print(
        f"{name}, a step of {step * 1e3:.1f} ms: {statistics.median(costs):+.1%}"
        f" (95% interval {costs[outside]:+.1%} to {costs[-1 - outside]:+.1%})",
        flush=True,
    )


def main() -> None:
    loops = {"torch": torch_loop, "keras": keras_loop}
    for name in sys.argv[1:] or loops:
        for width in WIDTHS:
            measure(name, loops[name](width))


if __name__ == "__main__":
    main()
