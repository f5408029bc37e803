#!/usr/bin/env python3
"""Checks an installed stoker: its command runs, and it decodes as Pillow does in any import order.

Other packages bundle their own libjpeg, and the order of imports has broken decoding before. Those
that are installed here are tried before stoker and after it.
"""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

NEIGHBOURS = ("PIL.Image", "cv2", "torchvision", "tensorflow")
# Progressive JPEG goes through libjpeg-turbo, and baseline through stoker's own decoder.
FILES = {
    "baseline.jpg": {},
    "progressive.jpg": {"progressive": True},
    "plain.png": {},
    "lossless.webp": {"lossless": True},
    "packed.tiff": {"compression": "tiff_lzw"},
    "palette.gif": {},
}
COMPARE = """
import pathlib, sys, numpy
for path in pathlib.Path(sys.argv[1]).iterdir():
    assert numpy.array_equal(stoker.read_image(path), PIL.Image.open(path).convert("RGB")), path
"""


def check_notice() -> None:
    """A library that comes along with another must not slip into the wheel without its notice."""
    files = importlib.metadata.files("stoker") or []
    notice = next(file for file in files if file.name == "NOTICE").read_text()
    bundled = [file.name for file in files if file.parent.name in ("stoker.libs", ".dylibs")]
    unnamed = {re.split("[-.]", name)[0] for name in bundled} - set(re.findall(r"\w+", notice))
    if unnamed:
        sys.exit(f"NOTICE does not name {', '.join(sorted(unnamed))}.")


def check_video() -> None:
    """Where FFmpeg is installed, one of the video modules must load and give its frames."""
    if shutil.which("ffmpeg") is None:
        print("Video was not checked, as FFmpeg is not installed.", flush=True)
        return
    import stoker

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "video.mp4")
        ffmpeg = ["ffmpeg", "-v", "error", "-nostdin"]
        subprocess.run([*ffmpeg, "-f", "lavfi", "-i", "testsrc2=64x48:d=1", path], check=True)
        luma = [*ffmpeg, "-i", path, "-vf", "extractplanes=y", "-f", "rawvideo", "-"]
        frames = stoker.read_video(path, color="stored")
        if frames[..., 0].tobytes() != subprocess.check_output(luma):
            sys.exit("A video's frames differ from FFmpeg's.")
    print("A video's frames equal FFmpeg's.", flush=True)


def main() -> None:
    check_notice()
    check_video()
    present = [name for name in NEIGHBOURS if importlib.util.find_spec(name)]
    noise = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        for name, options in FILES.items():
            Image.fromarray(noise).resize((400, 300)).save(Path(folder, name), **options)
        for order in (["stoker", *present], [*present, "stoker"]):
            script = f"import {', '.join(order)}{COMPARE}"
            subprocess.run([sys.executable, "-c", script, folder], check=True)
            print(f"Pixels equal Pillow's after: import {', '.join(order)}", flush=True)
        command = Path(sys.executable).with_name("stoker")
        subprocess.run([command, "bench", folder, "--seconds", "0.5"], check=True)


if __name__ == "__main__":
    main()
