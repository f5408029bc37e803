"""What the scripts share: their options, a stopwatch of their own, and made-up photographs."""

import argparse
import atexit
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

_parser = argparse.ArgumentParser()
_parser.add_argument("--cure", action="store_true")
_parser.add_argument("--workers", type=int, default=2, help="for a cure by more workers")
_parser.add_argument("--order", type=int, default=1, help="of keras_affine's interpolation")
_parser.add_argument("--reported", action="store_true", help="keras_list_to_tensor's real size")
options = _parser.parse_args()


def epochs_for(usual):
    """Cured epochs are short, so more of them are needed to time one as well."""
    return 2 * usual - 1 if options.cure else usual


class Stopwatch:
    """Prints the time of an epoch, the first left out. It is independent of the doctor."""

    def __init__(self):
        self._ends = []
        atexit.register(self._print)

    def epoch_ended(self, *_):
        self._ends.append(time.perf_counter())

    def _print(self):
        if len(self._ends) > 1:
            print(f"seconds an epoch: {(self._ends[-1] - self._ends[0]) / (len(self._ends) - 1)}")


def scratch():
    folder = tempfile.mkdtemp(prefix="stoker-suite-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def photos(count, side):
    """A folder for each of two classes, of JPEGs with about a photograph's detail."""
    random, root = np.random.default_rng(0), scratch()
    for index in range(count):
        path = root / f"class{index % 2}" / f"{index}.jpg"
        path.parent.mkdir(exist_ok=True)
        if index < 2:
            noise = random.integers(0, 256, (side // 3, side // 3, 3), dtype=np.uint8)
            Image.fromarray(noise).resize((side, side)).save(path, quality=90)
        else:
            shutil.copy(path.with_stem(str(index % 2)), path)
    return root
