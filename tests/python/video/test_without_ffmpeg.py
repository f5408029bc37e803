"""A copy of the package whose FFmpeg modules are missing, or lack their libraries."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from video_files import encode

import stoker

SCRIPT = """
import sys, stoker
assert stoker.__file__.startswith(sys.argv[1])
assert len(next(iter(stoker.synthetic(8, 16).batch(4)))[0]) == 4
folder = sys.argv[1] + "/videos"
for read in (
    lambda: stoker.read_video(folder + "/a.mp4"),
    lambda: stoker.video_info(folder + "/a.mp4"),
    lambda: list(stoker.videos(folder, 2, sampling="windows")),
    lambda: list(stoker.videos(folder, 2).loader(threads=2, on_error="replace")),
):
    try:
        read()
        print("read")
    except stoker.UsageError as error:
        print(error)
"""


def outcomes(folder, modules):
    """`modules` maps each module's release to whether its libraries exist."""
    package = Path(stoker.__file__).parent
    working = sorted(package.glob("libstoker_ffmpeg*.so"))
    if len(working) != 1:
        pytest.skip("needs a build from source")
    left_out = shutil.ignore_patterns("libstoker_*")
    shutil.copytree(package, folder / "stoker", ignore=left_out)
    for release, loads in modules.items():
        content = working[0].read_bytes()
        content = content if loads else content.replace(b"libavformat.", b"libavabsent.")
        (folder / "stoker" / f"libstoker_ffmpeg{release}.so").write_bytes(content)
    encode(folder / "videos" / "a.mp4", frames=4)
    done = subprocess.run(
        [sys.executable, "-S", "-c", SCRIPT, folder],  # An editable install would come first.
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(folder), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    assert len(lines) == 4
    return lines


@pytest.mark.parametrize(
    ("modules", "words"),
    [
        ({}, ["built without", "apt-get install libavcodec-dev", "build stoker again"]),
        ({"": False}, ["libavabsent", "apt-get install libavcodec-dev", "build stoker again"]),
        ({5: False, 10: False}, ["FFmpeg 5 to 10", "apt-get install ffmpeg", "'ffmpeg<11'"]),
    ],
    ids=["built without", "removed since", "a wheel"],
)
def test_images_work_and_a_video_says_what_to_install(tmp_path, modules, words):
    for error in outcomes(tmp_path, modules):
        assert all(word in error for word in words), error


def test_a_wheel_uses_the_release_that_is_installed(tmp_path):
    assert outcomes(tmp_path, {5: False, 6: True, 7: False}) == ["read"] * 4
