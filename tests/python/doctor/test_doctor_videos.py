"""The doctor names video decoding, and long groups of pictures only where they are the cause."""

import json
import subprocess
import sys

import pytest
from doctor_runs import made_rank, made_run, own
from video.video_files import encode

from stoker.doctor.assemble.videos import video_work
from stoker.doctor.record import Frame, Videos
from stoker.doctor.verdict import diagnose

OPENCV = """
import random, sys, cv2, stoker

def clips():
    for _ in range(40):
        reader = cv2.VideoCapture(sys.argv[1] + "/a.mp4")
        reader.set(cv2.CAP_PROP_POS_FRAMES, random.randrange(100, 170))
        yield [reader.read()[1] for _ in range(30)]

for clip in stoker.watch(clips()):
    pass
"""
OPENCV_FROM_THE_START = OPENCV.replace("reader.set(cv2.CAP_PROP_POS_FRAMES, ", "(")
STOKER = """
import sys, stoker

pipe = stoker.videos(sys.argv[1], 8, stride=4).repeat().map(stoker.ops.Resize(8)).batch(2)
for _, batch in zip(range(30), pipe.loader(threads=1)):
    pass
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("videos")
    for name, interval in (("long", 250), ("short", 10)):
        options = f"-c:v libx264 -preset superfast -sc_threshold 0 -g {interval}"
        encode(root / name / "a.mp4", options, frames=200, size="480x270")
    return root


@pytest.mark.parametrize(
    ("script", "groups", "cause", "words"),
    [
        (OPENCV, "long", "long_groups", ["OpenCV", "200 frames apart", "stoker pack", "clips="]),
        (OPENCV, "short", "decoding", ["video decoding with OpenCV", "stoker.videos"]),
        (OPENCV_FROM_THE_START, "long", "decoding", ["never seeks", "stoker.videos"]),
        (STOKER, "long", "long_groups", ["200 frames apart", "stoker pack", "clips="]),
        (STOKER, "short", "decoding", ["video decoding", "for each that it delivers"]),
    ],
    ids=["opencv-long", "opencv-short", "opencv-from-start", "stoker-long", "stoker-short"],
)
def test_real_scripts(folders, tmp_path, script, groups, cause, words):
    if "cv2" in script:
        pytest.importorskip("cv2")
    if "cv2" in script and sys.platform != "linux":
        pytest.skip("open files are found through /proc")
    (tmp_path / "train.py").write_text(script)
    doctor = [sys.executable, "-m", "stoker", "doctor", "--json", "run.json", "--"]
    command = [*doctor, sys.executable, "train.py", folders / groups]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    report, saved = " ".join(done.stderr.split()), (tmp_path / "run.json").read_text()
    findings = json.loads(saved)["diagnosis"]["findings"]
    assert [each["cause"] for each in findings if each["verdict"] == "input-bound"] == [cause]
    assert [word for word in words if word not in json.dumps(findings)] == []
    assert ("long groups" in report) == (cause == "long_groups")
    assert "a.mp4" not in saved


PYAV = """import av
container = av.open(path)
container.seek(start)
for frame in container.decode(video=0):
    pixels = frame.to_ndarray()
frames = container.decode(stream)
first = next(frames)
name = raw.decode("utf-8")
for line in lines:
"""
CAPTURE = """self.stream = cv2.VideoCapture(path)
ok, frame = self.stream.read()
text = file.read()
small = cv2.resize(frame, size)
"""


@pytest.mark.parametrize(
    ("text", "library", "lines", "never_seeks"),
    [(PYAV, "PyAV", [2, 3, 4, 5, 6, 7], False), (CAPTURE, "OpenCV", [1, 2], True)],
    ids=["pyav", "opencv"],
)
def test_only_the_lines_that_decode_are_recognised(tmp_path, text, library, lines, never_seeks):
    (path := tmp_path / "data.py").write_text(text)
    found = {n: video_work("", "data.py", str(path), n) for n in range(1, text.count("\n") + 1)}
    assert {n: work for n, work in found.items() if work[0]} == dict.fromkeys(
        lines, (library, never_seeks)
    )


def test_calls_that_take_every_frame(tmp_path):
    whole = ["reader[:]", "reader.get_batch(range(len(reader)))", "read_video(p, pts_unit='sec')"]
    part = ["reader[3:9]", "reader.get_batch(wanted)", "read_video(p, start, end)", "read_video("]
    (path := tmp_path / "data.py").write_text("\n".join(whole + part))
    found = [video_work("", "data.py", str(path), n)[1] for n in range(1, 8)]
    assert found == [True] * 3 + [False] * 4


def decord_run(running, own_cores, videos):
    """The training thread spends 90 of each 100 ms in decord, which has threads of its own."""
    file = "decord/video_reader.py"
    work = video_work("decord", file, "", 1)
    stack = (
        own("Clips.__getitem__"),
        Frame("decord", file, "VideoReader.get_batch", 1, (), "", *work),
    )
    rank = made_rank(0.1, 0.09, [(stack, 0.09, running)])
    return diagnose(made_run(rank, reading={"own": own_cores}, videos=videos))


def test_waiting_for_a_decoders_threads_is_not_storage():
    assert decord_run(0.005, 1.5, Videos(250)).cause == "long_groups"
    assert decord_run(0.005, 0.15, Videos(250)).cause == "storage"


def test_files_that_were_not_seen_are_not_blamed():
    diagnosis = decord_run(0.09, 1.0, None)
    assert (diagnosis.cause, diagnosis.findings[0].subject) == (
        "decoding",
        "video decoding (decord)",
    )
    assert "stoker index" in diagnosis.findings[0].evidence[0]
