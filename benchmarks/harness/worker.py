"""The process in which one contender or probe runs. It needs the standard library alone.

It reads a pickled task, and answers in lines of JSON. Between turns it is frozen with all its
children, so that its prefetching neither takes the others' CPU nor gives it a head start.
"""

from __future__ import annotations

import json
import os
import pickle
import signal
import sys
import time
from collections.abc import Iterator
from typing import TextIO

# Fewer would let one batch more or less decide a slow contender's turn.
LEAST_BATCHES = 8


def take_turn(batches: Iterator[int], seconds: float) -> dict[str, float]:
    start = time.perf_counter()
    samples = count = 0
    while count < LEAST_BATCHES or time.perf_counter() - start < seconds:
        samples += next(batches)
        count += 1
    return {"samples": samples, "wall_seconds": time.perf_counter() - start}


def take_turns(batches: Iterator[int], warm_up: int, seconds: float, answers: TextIO) -> None:
    while warm_up > 0:
        warm_up -= next(batches)
    turn = take_turn(batches, 0)
    while True:
        print(json.dumps(turn), file=answers, flush=True)
        os.killpg(os.getpid(), signal.SIGSTOP)
        turn = take_turn(batches, seconds)


def main() -> None:
    os.setpgid(0, 0)
    # Whatever a peer prints goes to the log.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    function, turns = pickle.load(sys.stdin.buffer)
    if turns is None:
        print(json.dumps(function()), file=answers, flush=True)
    else:
        take_turns(function(), *turns, answers)


if __name__ == "__main__":
    main()
