"""Reads videos, and prints megabytes as JSON: video_memory.py JOB PATH THREADS"""

import json
import sys

import psutil

import stoker
from benchmarks.harness.process import peak_resident_bytes
from stoker import ops


def many_files(folder, threads):
    """What the process holds after each thousand files."""
    pipe = stoker.videos(folder, 4).shuffle().map(ops.RandomResizedCrop(32)).batch(50)
    batches = enumerate(pipe.loader(threads=threads), 1)
    return [psutil.Process().memory_info().rss / 1e6 for n, _ in batches if n % 20 == 0]


def train(folder, threads):
    pipe = stoker.videos(folder, 8, stride=2).shuffle().map(ops.RandomResizedCrop(224))
    for clips, *_ in pipe.map(ops.Normalize.imagenet()).batch(4).loader(threads=threads):
        assert clips.shape == (4, 8, 224, 224, 3)
    return peak_resident_bytes(psutil.Process()) / 1e6


def read(path, _):
    assert stoker.read_video(path, [0, 7, 12, -1]).shape == (4, 2160, 3840, 3)
    return peak_resident_bytes(psutil.Process()) / 1e6


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](sys.argv[2], int(sys.argv[3]))))
