"""With room for one decoder only, the clips are the same, and no thread waits for itself."""

import os
import subprocess
import sys

from video_files import encode

# Waiting for a decoder to count as abandoned would take a second for each of 32 x 4 x 4 tiles.
SCRIPT = """
import sys, zlib, stoker
from stoker import ops
mosaics = stoker.videos(sys.argv[1], 32).map(ops.Mosaic(32))
overlapping = stoker.videos(sys.argv[1], 4, sampling="segments", clips=3)
for clips in (mosaics, overlapping):
    for threads in (1, 6):
        print([zlib.crc32(clip.tobytes()) for clip, _ in clips.loader(threads=threads)])
"""


def test_clips_that_are_decoded_together(tmp_path):
    for number in range(4):
        encode(tmp_path / "class" / f"{number}.mp4", f"-c:v libx264 -g 12 -crf {20 + number}")
    tight, roomy = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, tmp_path],
            env=os.environ | {"STOKER_VIDEO_MEMORY": budget},
            timeout=60,
        ).splitlines()
        for budget in ("1KB", "1GB")
    )
    assert len(tight) == 4
    assert tight == roomy
