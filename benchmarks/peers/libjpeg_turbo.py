"""libjpeg-turbo decoding only each image's crop, from memory: the limit for loaders that use it."""

import ctypes
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from benchmarks.peers.job import Job

EPOCHS_OF_CROPS = 8


def compile_decoder() -> ctypes.CDLL:
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libjpeg"], text=True)
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".cpp"), f"{folder}/decoder.so"
        command = ["c++", "-O2", "-shared", "-fPIC", source, "-o", library, *shlex.split(flags)]
        subprocess.run(command, check=True)
        return ctypes.CDLL(library)


def batches(job: Job) -> Iterator[int]:
    decode_crop = compile_decoder().decode_crop
    images = []
    for path, _ in job.files():
        with Image.open(path) as image:
            images.append((Path(path).read_bytes(), image.size))
    calls = [
        (content, len(content), *job.crop(*size))
        for _ in range(EPOCHS_OF_CROPS)
        for content, size in images
    ]
    while True:
        for start in range(0, len(calls), job.batch_size):
            batch = calls[start : start + job.batch_size]
            for arguments in batch:
                decode_crop(*arguments)
            yield len(batch)
