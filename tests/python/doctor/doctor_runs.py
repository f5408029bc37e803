"""Runs for the doctor's tests: recorded ones, and ones made up to order."""

import gzip
import tempfile
from pathlib import Path

from stoker.doctor import storage
from stoker.doctor.record import Frame, Loader, Machine, Rank, Reading, Run, Sample, Step

RECORDS = Path(__file__).with_name("records")
FETCH = Frame("torch", "torch/utils/data/_utils/fetch.py", "_MapDatasetFetcher.fetch", 50)
MODULE = Frame("torch", "torch/nn/modules/module.py", "Module._call_impl", 1700)
QUEUE = Frame("python", "selectors.py", "_PollLikeSelector.select", 415)


def recorded(name):
    """A file that `stoker doctor --json` wrote; most are of benchmarks/doctor's scripts."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(gzip.decompress((RECORDS / f"{name}.json.gz").read_bytes()))
        file.flush()
        return storage.load(file.name)


def sampled_functions(rank, role):
    """The names of the functions seen in a rank's threads of one role, from its JSON."""
    stacks = (sample["stack"] for sample in rank["samples"] if sample["role"] == role)
    frames = (rank["frames"][index] for stack in stacks for index in stack)
    return {frame["function"].rpartition(".")[2] for frame in frames}


def own(function, line=10):
    return Frame("", "train.py", function, line)


def made_rank(step=0.1, wait=0.0, work=(), workers=0, count=40, jitter=0.0, backward=0.0, **fields):
    """`work` lists the loader's stacks, each as (frames, seconds a step, seconds running)."""
    stacks = [("loop", (own("<module>"), MODULE), step - wait, step - wait)]
    stacks += [("worker" if workers else "fetch", (FETCH, *s), *times) for s, *times in work]
    stacks += [("fetch", (FETCH, QUEUE), wait, 0.0)] if workers else []
    frames = list(dict.fromkeys(frame for _, stack, *_ in stacks for frame in stack))
    samples = [
        Sample(role, "steps", tuple(map(frames.index, stack)), 200, wall * count, running * count)
        for role, stack, wall, running in stacks
    ]
    running = 0.0 if workers else sum(running for *_, running in work)
    steps = [
        Step(1 + i * step, step + jitter * (-1) ** (i // 5), wait, wait, running, backward)
        for i in range(count)
    ]
    return Rank(
        framework="torch",
        loader=Loader("DataLoader", workers),
        steps=tuple(steps),
        frames=tuple(frames),
        samples=tuple(samples),
        **fields,
    )


def made_run(*ranks, cpus=16, quota=None, reading=None, **fields):
    readings = (Reading(100.0, 100.0, **{"own": 1.0, **(reading or {})}),)
    machine = Machine("Some CPU", cpus, quota)
    return Run(machine=machine, ranks=ranks, readings=readings, seconds=6.0, **fields)


def augmenting(share=0.78, step=0.412, wait=0.252, workers=2, name="augment", **fields):
    """A rank whose workers are always busy, `share` of the time in one function."""
    busy = workers * step or wait
    slow, rest = share * busy, (1 - share) * busy
    entry = own("Photos.__getitem__")
    work = [((entry, own(name, 31)), slow, slow), ((entry,), rest, rest)]
    return made_rank(step, wait, work, workers, **fields)
