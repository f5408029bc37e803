"""The causes that need a GPU, planted and cured in one process through `stoker.watch`.

python -m benchmarks.doctor.gpu [FOLDER for the records]
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import nn

import stoker
from benchmarks.doctor.scripts.torch_skeleton import Skeleton, gather_at_once, gather_columns

SECONDS = 2.5
ROW = "{:<14} {:<34} {:>9} {:>8}  {}"


class Job(NamedTuple):
    model: nn.Module
    inputs: torch.Tensor
    delay: float = 0.0  # of the loader, for each batch
    after_step: Callable[[nn.Module], object] = lambda model: None


def wide(depth: int = 6, width: int = 4096) -> nn.Module:
    return nn.Sequential(*(nn.Linear(width, width) for _ in range(depth))).cuda()


def full_precision(cured: bool) -> Job:
    """The loader's delay is hidden behind the GPU's work, so only the precision may be blamed."""
    dtype = torch.bfloat16 if cured else torch.float32
    inputs = torch.randn(2048, 4096).to("cuda", dtype)
    return Job(wide().to(dtype), inputs, delay=0.0 if cured else 0.012)


def slow_input(cured: bool) -> Job:
    return Job(wide(), torch.randn(1024, 4096).cuda(), delay=0.0 if cured else 0.04)


def copy(cured: bool) -> Job:
    inputs = torch.randn(32768, 1024)
    model = nn.Linear(1024, 16).cuda()
    return Job(model, inputs.pin_memory() if cured else inputs)


def readback(cured: bool) -> Job:
    def largest_weights(model: Any) -> object:
        values = model[0].weight.detach()[0, :1000]
        return values.tolist() if cured else [value.item() for value in values]

    return Job(wide(2), torch.randn(1024, 4096).cuda(), after_step=largest_weights)


def small_lstms(cured: bool) -> Job:
    inputs = torch.randn(32 if cured else 8, 40, 72).cuda()
    return Job(Skeleton(24, 3, gather_columns).cuda(), inputs)


def gather(cured: bool) -> Job:
    model = Skeleton(3, 256, gather_at_once if cured else gather_columns).cuda()
    return Job(model, torch.randn(64, 30, 768).cuda())


CASES = {
    full_precision: "precision",
    slow_input: "storage",
    copy: "copy",
    readback: "synchronisation",
    small_lstms: "small_operations",
    gather: "slow_layer",
}


def batches(job: Job, seconds: float) -> Iterator[torch.Tensor]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if job.delay:
            time.sleep(job.delay)
        yield job.inputs


def train(job: Job, loader: Iterable[torch.Tensor]) -> float:
    """Seconds an example, by the GPU's clock, after ten steps."""
    optimizer = torch.optim.SGD(job.model.parameters(), lr=1e-4)
    ends = []
    for inputs in loader:
        inputs = inputs.to("cuda", non_blocking=True)
        loss = job.model(inputs).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        job.after_step(job.model)
        ends.append(torch.cuda.Event(enable_timing=True))
        ends[-1].record()
    torch.cuda.synchronize()
    first = min(10, len(ends) // 2)
    return float(ends[first].elapsed_time(ends[-1])) / (len(ends) - 1 - first) / len(job.inputs)


def main() -> None:
    rows = []
    for make, cause in CASES.items():
        cured, job = make(True), make(False)
        train(cured, [cured.inputs] * 4)  # loads the kernels
        after = train(cured, batches(cured, SECONDS / 3))
        record = f"{sys.argv[1]}/gpu_{make.__name__}.json" if sys.argv[1:] else None
        watched = stoker.watch(batches(job, SECONDS), json=record)
        before = train(job, watched)
        report = watched.report
        predicted = report.remedies[0].share_saved if report.remedies else 0.0
        figures = f"{predicted:.0%}", f"{1 - after / before:.0%}"
        result = "ok" if report.cause == cause else "WRONG"
        rows.append(
            ROW.format(make.__name__, f"{report.verdict}: {report.cause}", *figures, result)
        )
    print(ROW.format("job", "verdict", "predicted", "measured", ""), *rows, sep="\n")


if __name__ == "__main__":
    main()
