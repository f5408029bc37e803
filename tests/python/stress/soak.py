"""A long training run over every source: soak.py FOLDER SECONDS SHARDS_URL

Each round takes batches from loaders that last the whole run, and makes, resumes and abandons
others. After each it prints a line of JSON on what the process holds.
"""

import gc
import itertools
import json
import logging
import sys
import time
from collections import deque
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from records.shard_files import pixels
from stress.every_source import MAKERS, for_training, make, same

import stoker
from stoker import ops

STEPS = 20
# As if a model took this many times as long over a batch as the loader does.
IDLE_SHARE = 7


def write_photos(folder):
    """Of many sizes and formats, which is what fragments a heap. One in 16 is cut short."""
    kinds = [("jpg", {})] * 8 + [("jpg", {"progressive": True}), ("png", {"compress_level": 1})]
    kinds += [("webp", {"method": 0}), ("tiff", {}), ("bmp", {})]
    rng = np.random.default_rng(0)
    for number in range(96):
        ending, options = kinds[number % len(kinds)]
        path = folder / f"class{number % 4}" / f"{number}.{ending}"
        path.parent.mkdir(parents=True, exist_ok=True)
        size = rng.integers(100, 700, 2).tolist()
        Image.fromarray(pixels(number, 64)).resize(size).save(path, **options)
        if number % 16 == 15:
            path.write_bytes(path.read_bytes()[:900])
    return folder


def openers(folder, url):
    """Functions that each give a pipeline from scratch."""
    photos = write_photos(folder / "photos")
    recipe = (
        ops.RandomResizedCrop(224),
        ops.RandAugment(2, 5, "tensorflow"),
        ops.Normalize.imagenet(),
    )
    yield lambda: stoker.image_folder(photos).shuffle().map(recipe).batch(16)
    yield lambda: for_training(
        stoker.image_folder(photos).map(ops.Resize(64)).cache(memory="500KB", disk="500KB")
    ).map(lambda image: 255 - image)
    # The long timeout lets the run outlast being suspended.
    remote = partial(stoker.tfrecords, url, timeout=3600)
    for source in [remote, *(make(name, folder) for name in MAKERS)]:
        yield lambda source=source: for_training(source())


class Job:
    def __init__(self, opener):
        self.opener = opener
        self.loader = opener().loader(threads=2, on_error="replace")
        self.batches = itertools.chain.from_iterable(itertools.repeat(self.loader))
        self.kept = deque(maxlen=3)

    def run(self):
        self.kept.extend(itertools.islice(self.batches, STEPS))
        resumed = self.opener().loader(threads=3, on_error="replace")
        resumed.load_state_dict(self.loader.state_dict())
        assert same(next(iter(resumed)), next(self.batches)), self.loader.pipeline


def main(folder, seconds, url):
    logging.getLogger("stoker").setLevel(logging.ERROR)
    jobs = [Job(opener) for opener in openers(folder, url)]
    process = psutil.Process()
    elapsed = 0.0
    while True:
        round_start = time.process_time()
        for job in jobs:
            start, cpu_start = time.monotonic(), time.process_time()
            job.run()
            if seconds:
                time.sleep(IDLE_SHARE * (time.process_time() - cpu_start))
            elapsed += min(time.monotonic() - start, 10)  # time spent suspended does not count
        gc.collect()
        census = {
            "seconds": round(elapsed),
            "megabytes": round(process.memory_info().rss / 1e6, 1),
            "threads": process.num_threads(),
            "files": process.num_fds(),
            "cpu_seconds": round(time.process_time() - round_start, 3),
        }
        print(json.dumps(census), flush=True)
        if elapsed >= seconds:
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3])
