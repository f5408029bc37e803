"""Trains until something ends it: endings.py ENDING SOURCE FOLDER SEED"""

import os
import random
import sys
import threading
import time
import warnings
from pathlib import Path

from stress.every_source import for_training, make

import stoker


def train(batches):
    for _ in batches:
        pass


def train_in_the_background(batches):
    try:
        train(batches)
    except stoker.UsageError:  # the loader was closed under it
        return


def fork(pipe, batches):
    warnings.simplefilter("ignore", DeprecationWarning)
    if os.fork() == 0:
        try:
            next(batches)
        except stoker.UsageError:
            next(iter(pipe))
            sys.exit(0)
        sys.exit("the parent's loader went on in the child")
    assert os.wait()[1] == 0
    next(batches)


def cut_every_file(folder):
    for parent, _, names in os.walk(folder):
        for name in names:
            os.truncate(Path(parent, name), 100)


def main(ending, name, folder, rng):
    pipe = for_training(make(name, folder)(), endless=True)
    if rng.random() < 0.3:
        pipe = pipe.map(lambda first: first)
    batches = iter(pipe.loader(threads=rng.choice([0, 1, 2, 16])))
    print("training", flush=True)
    if ending == "ctrl-c":
        train(batches)
    elif ending == "cut":
        threading.Timer(rng.uniform(0, 0.05), cut_every_file, [folder]).start()
        train(batches)
    elif ending == "exit":
        threading.Thread(target=train_in_the_background, args=[batches], daemon=True).start()
        time.sleep(rng.uniform(0, 0.05))
    else:
        for _ in range(rng.randint(1, 30)):
            next(batches)
        fork(pipe, batches)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), random.Random(sys.argv[4]))
