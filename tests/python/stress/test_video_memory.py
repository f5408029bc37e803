import json

import pytest
from stress.every_source import link
from stress.scenario import output_of
from video.video_files import encode

pytestmark = pytest.mark.slow

# The reference frames and B-frames of each encoder's default preset, without its slow search.
CODECS_4K = {
    "h264": "-c:v libx264 -preset superfast -refs 3 -bf 3",
    "hevc-10-bit": "-c:v libx265 -preset ultrafast -pix_fmt yuv420p10le "
    "-x265-params ref=3:bframes=4:log-level=error",
}
KINDS = [
    ("a.mp4", "-c:v libx264", "96x64"),
    ("b.mkv", "-c:v libx264", "160x120"),
    ("c.mov", "-c:v libx265 -x265-params log-level=error", "128x96"),
    ("d.webm", "-c:v libvpx-vp9", "64x96"),
    ("e.avi", "-c:v mpeg4 -bf 2", "112x80"),
]


def megabytes(job, path, threads=0):
    figures = json.loads(output_of("video_memory", job, path, threads))
    print(f"{job}, {threads} threads: {figures} MB")
    return figures


def test_memory_stays_level_over_ten_thousand_files(tmp_path):
    for name, options, size in KINDS:
        link(encode(tmp_path / name, options, 12, size), tmp_path / "set" / name[0], 2000)
    held = megabytes("many_files", tmp_path / "set", 4)
    assert len(held) == 10
    # Recent indexes may still grow to 4 MB. A kilobyte lost for each file would add 7 MB.
    assert max(held[3:]) - held[2] < 8


@pytest.fixture(scope="module", params=CODECS_4K)
def folder_4k(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("4k")
    video = encode(folder / "4k.mp4", CODECS_4K[request.param], 18, "3840x2160")
    return link(video, folder / "set", 16)


@pytest.mark.parametrize("threads", [2, 16])
def test_training_on_4k_takes_less_than_a_gigabyte(folder_4k, threads):
    assert megabytes("train", folder_4k, threads) < 1000


def test_reading_a_few_4k_frames_takes_less_than_a_gigabyte(folder_4k):
    assert megabytes("read", folder_4k / "00000.mp4") < 1000
