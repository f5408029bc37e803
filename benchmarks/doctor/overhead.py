"""What watching costs a step: the same loop with and without it, in turns.

python -m benchmarks.doctor.overhead
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import stoker

ROUNDS = 7
SECONDS = 1.0
WARM_UP = 5


def step_times(model: nn.Module, loader: Iterable[Any]) -> tuple[float, float]:
    """A step's wall time, and its CPU time over all threads, the doctor's included."""
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    marks = []
    for inputs, labels in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
        marks.append((time.perf_counter(), time.process_time()))
    count = len(marks) - 1 - WARM_UP
    return (marks[-1][0] - marks[WARM_UP][0]) / count, (marks[-1][1] - marks[WARM_UP][1]) / count


def main() -> None:
    torch.set_num_threads(1)
    for width in (256, 1024):
        model = nn.Sequential(*(nn.Linear(width, width) for _ in range(4)))

        def loader(steps: int, width: int = width) -> Any:
            inputs = torch.randn(1, width).expand(64 * steps, width)
            return DataLoader(TensorDataset(inputs, torch.zeros(64 * steps, dtype=torch.long)), 64)

        step = step_times(model, loader(30))[1]
        batches = loader(WARM_UP + 1 + int(SECONDS / step))
        rounds = [
            (step_times(model, batches), step_times(model, stoker.watch(batches, quiet=True)))
            for _ in range(ROUNDS)
        ]
        for index, clock in enumerate(("wall", "CPU")):
            costs = sorted(watched[index] / plain[index] - 1 for plain, watched in rounds)
            print(
                f"step of {step * 1e3:.1f} ms, {clock} time: {statistics.median(costs):+.1%}"
                f" (from {costs[0]:+.1%} to {costs[-1]:+.1%} in {ROUNDS} rounds)"
            )


if __name__ == "__main__":
    main()
