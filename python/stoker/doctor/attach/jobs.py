"""Works out from stacks alone which threads of a job train, and which processes feed them."""

from __future__ import annotations

import itertools
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from stoker.doctor.assemble.outside import OutsideSample
from stoker.doctor.attach.jitted import training_lines
from stoker.doctor.attach.spy import Stack, Thread
from stoker.doctor.probe.origins import USER, origin

_BACKWARD = ("torch/autograd/__init__.py", "tensorflow/python/eager/backprop.py")
_TRAINING = (*_BACKWARD, "torch/optim/optimizer.py", "/trainer.py", "keras/src/engine/training.py")
_FETCHING = "torch/utils/data/dataloader.py"
_LAUNCHING = ("/elastic/agent/server/api.py", "/accelerate/commands/launch.py")
_MIN_SAMPLES_IN_A_PHASE = 3  # with fewer, whole backward passes fall between two samples


def _passes_through(stack: Stack, files: str | tuple[str, ...]) -> bool:
    return any(path.endswith(files) for path, _, _ in stack)


def _count(thread: Thread, files: str | tuple[str, ...]) -> int:
    return sum(n for stack, n in Counter(thread.stacks).items() if _passes_through(stack, files))


def is_loader_worker(thread: Thread) -> bool:
    return _count(thread, "torch/utils/data/_utils/worker.py") > 0


def _ancestors(pid: int, parents: Mapping[int, int]) -> Iterator[int]:
    while pid in parents:
        pid = parents[pid]
        yield pid


def trainers(threads: Sequence[Thread], parents: Mapping[int, int]) -> list[Thread]:
    """Returns the training thread of each rank.

    A compiled JAX step has no frame of its own, so such a job's trainer is its topmost process that
    does any work.
    """
    workers = {thread.pid for thread in threads if is_loader_worker(thread)}
    # A forked child still shows the frames that its parent had, so it can seem to be training.
    forked = {t.pid for t in threads if _count(t, "multiprocessing/popen_fork.py")}
    eligible = [t for t in threads if t.pid not in workers and not _count(t, _LAUNCHING)]
    best: dict[int, Thread] = {}
    for thread in sorted(eligible, key=lambda t: (t.is_main, _count(t, _TRAINING))):
        if _count(thread, _BACKWARD if thread.pid in forked else (*_TRAINING, _FETCHING)):
            best[thread.pid] = thread
    if best:
        return sorted(best.values(), key=lambda thread: thread.pid)
    mains = [thread for thread in eligible if thread.is_main]
    waiting = ("/subprocess.py", "torch/multiprocessing/spawn.py")
    working = {t.pid: t for t in mains if _count(t, waiting) < len(t.stacks)}
    topmost = [t for t in working.values() if not working.keys() & {*_ancestors(t.pid, parents)}]
    return sorted(topmost or mains[:1], key=lambda thread: thread.pid)


def samples_of(
    main: Thread,
    training: Sequence[Thread],
    threads: Sequence[Thread],
    parents: Mapping[int, int],
    seconds: float,
) -> list[OutsideSample]:
    """Sums by stack the samples of one rank: its training thread, other threads and workers."""
    pids = {thread.pid for thread in training}
    weight = seconds / len(main.stacks)
    files = {path for stack in {*main.stacks} for path, _, _ in stack}
    jitted = training_lines(path for path in files if origin(path)[0] == USER)
    samples = []
    for thread in threads:
        lineage = (thread.pid, *_ancestors(thread.pid, parents))
        # A worker that came and went during the sampling has no known parent.
        if next((pid for pid in lineage if pid in pids), training[0].pid) != main.pid:
            continue
        if thread.pid != main.pid and not pids & {*lineage} and not is_loader_worker(thread):
            continue
        role = "main" if thread is main else "thread" if thread.pid == main.pid else "worker"
        # The two sets of samples are independent, so shares are taken over a whole innermost line.
        seen = Counter(stack[-1] for stack in thread.stacks)
        active = Counter(stack[-1] for stack in thread.active.elements())
        for stack in thread.stacks:
            share = min(1.0, active[stack[-1]] / seen[stack[-1]])
            share += (1 - share) * thread.delegated
            own = [(path, line) for path, _, line in stack if origin(path)[0] == USER]
            # A stack that is read as it changes can show the step's line above the loader's frames.
            trains = bool(own) and own[-1] in jitted
            samples.append(OutsideSample(role, stack, weight, weight * share, trains))
    return samples


def backward_period(main: Thread, seconds: float) -> float | None:
    """Returns the time from one backward pass to the next, if the samples can resolve them."""
    phases = itertools.groupby(_passes_through(stack, _BACKWARD) for stack in main.stacks)
    lengths = [len(list(group)) for _, group in phases][1:-1]  # the two at the ends are cut short
    lengths = lengths[: len(lengths) // 2 * 2]
    if len(lengths) < 6:
        return None
    if min(statistics.median(lengths[first::2]) for first in (0, 1)) < _MIN_SAMPLES_IN_A_PHASE:
        return None
    return sum(lengths) / (len(lengths) / 2) * seconds / len(main.stacks)
