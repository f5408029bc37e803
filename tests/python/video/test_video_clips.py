"""Which frames `stoker.videos` takes, and how its clips go through a pipeline."""

import logging
import pickle
import struct

import numpy as np
import pytest
from video_files import Reference, encode, ffmpeg

import stoker
from stoker import ops

X264 = "-c:v libx264 -g 12 -bf 3"
LENGTHS = {"run/a.mp4": 48, "run/b.MKV": 30, "walk/c.avi": 40, "walk/more/d.mov": 5}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("videos")
    for number, (name, frames) in enumerate(LENGTHS.items()):
        encode(root / name, f"-vf hue=h={70 * number} {X264}", frames)
    (root / "run/notes.txt").write_text("no video")
    (root / "run/._a.mp4").write_bytes(b"\0\5\26\7")
    return root


@pytest.fixture(scope="module")
def frames_of(folder):
    return [stoker.read_video(folder / name) for name in LENGTHS]


def chosen(pipe, field="frame_numbers", epoch=0):
    loader = pipe.select(field, "path").loader()
    for _ in range(epoch):
        list(loader)
    return [values.tolist() for values, _ in loader]


def test_fields_and_labels(folder):
    pipe = stoker.videos(folder, 4)
    assert pipe.classes == ["run", "walk"]
    clips, labels = next(iter(pipe.batch(4).loader()))
    assert (clips.shape, clips.dtype, labels.tolist()) == ((4, 4, 64, 96, 3), "uint8", [0, 0, 1, 1])
    planes, _ = next(iter(pipe.batch(4).loader(channels_first=True)))
    assert np.array_equal(planes, clips.transpose(0, 1, 4, 2, 3))
    assert "label" not in stoker.videos(folder, 4, labels=False).fields
    assert stoker.videos(folder / "walk/more", 4).num_samples == 1


@pytest.mark.parametrize(
    "choice",
    [
        {"stride": 3},
        {"clips": 3, "stride": 2},
        {"fps": 50},
        {"sampling": "uniform", "clips": 4, "seconds": 1},
        {"sampling": "spread", "clips": 2},
        {"sampling": "segments", "start": 0.1, "end": 1},
        {"sampling": "windows", "step": 1},
    ],
    ids=str,
)
def test_clips_hold_the_frames_that_they_name(folder, frames_of, choice):
    pipe = stoker.videos(folder, 6, **choice)
    for ordered in (pipe, pipe.shuffle()):
        fields = "clip", "video", "frame_numbers", "timestamps", "start", "mask"
        for batch in ordered.select(*fields).batch(5).loader(threads=2):
            for clip, video, numbers, times, start, _ in zip(*batch, strict=True):
                assert np.array_equal(clip, frames_of[video][numbers])
                assert np.allclose(times, numbers / 24, atol=1e-3)
                assert start == numbers[0]


def test_each_sampling(folder):
    def first_video(frames=4, **choice):
        return chosen(stoker.videos(folder, frames, **choice).filter(video=0))

    assert first_video(stride=3, sampling="uniform") == [[19, 22, 25, 28]]
    assert first_video(2, sampling="uniform", clips=3) == [[0, 1], [23, 24], [46, 47]]
    assert first_video(sampling="spread") == [[6, 18, 30, 42]]
    assert first_video(sampling="spread", clips=2) == [[3, 15, 27, 39], [9, 21, 33, 45]]
    assert first_video(2, stride=10, sampling="windows") == [[0, 10], [20, 30]]
    assert first_video(2, fps=2, sampling="windows", step=0.5) == [[0, 12], [12, 24], [24, 36]]
    assert first_video(seconds=1, sampling="windows") == [[0, 6, 12, 18], [24, 30, 36, 42]]
    assert first_video(sampling="spread", start=1, end=1.5) == [[25, 28, 31, 34]]
    segments = np.array(first_video(sampling="segments", clips=200))
    assert [set(column) for column in segments.T] == [
        set(range(i, i + 12)) for i in (0, 12, 24, 36)
    ]
    assert {clip[0] for clip in first_video(stride=14, clips=200)} == set(range(6))


def test_the_videos_own_rate_takes_every_frame_despite_rounded_times(tmp_path):
    encode(tmp_path / "a.mkv", X264, frames=60, rate=30)
    starts = chosen(stoker.videos(tmp_path, 20, fps=30, clips=300))
    assert all(clip == list(range(clip[0], clip[0] + 20)) for clip in starts)
    assert {clip[0] for clip in starts} == set(range(41))


def test_times_follow_a_variable_frame_rate(tmp_path):
    pause = "-vf setpts=PTS+gte(N\\\\,12)/TB -fps_mode vfr"
    encode(tmp_path / "a.mp4", f"{pause} {X264}", frames=24)
    assert chosen(stoker.videos(tmp_path, 8, fps=4, sampling="windows")) == [
        [0, 6, 11, 11, 11, 11, 12, 18]
    ]


@pytest.mark.parametrize(
    ("choice", "numbers", "real"),
    [
        ({"stride": 2}, [0, 2, 4, 4, 4, 4], 3),
        ({"fps": 12, "sampling": "windows"}, [0, 2, 4, 4, 4, 4], 3),
        ({"sampling": "spread"}, [0, 1, 2, 3, 4, 4], 5),
        ({"sampling": "segments"}, [0, 1, 2, 3, 4, 4], 5),
    ],
)
def test_a_short_video_repeats_its_last_frame_and_says_so(folder, caplog, choice, numbers, real):
    pipe = stoker.videos(folder / "walk/more", 6, **choice)
    assert chosen(pipe) == [numbers]
    assert chosen(pipe, "mask") == [[True] * real + [False] * (6 - real)]
    with caplog.at_level(logging.WARNING):
        list(pipe.loader())
    assert "d.mov: it is shorter than a clip" in caplog.text


def test_random_clips_change_with_the_epoch_and_the_seed_alone(folder):
    pipe = stoker.videos(folder, 4, clips=5)
    assert chosen(pipe) == chosen(pickle.loads(pickle.dumps(pipe)))
    assert chosen(pipe) != chosen(pipe, epoch=1)
    assert chosen(pipe) != chosen(stoker.videos(folder, 4, clips=5, seed=1))


def test_ranks_threads_and_resuming_change_no_pixel(folder):
    pipe = stoker.videos(folder, 3, clips=4).shuffle().map(ops.RandomResizedCrop(16))
    whole = [clips for clips, _ in pipe.batch(4).loader(threads=0)]
    ranks = [list(pipe.batch(2).shard(rank, 2).loader(threads=3)) for rank in (0, 1)]
    assert np.array_equal([np.concatenate([a[0], b[0]]) for a, b in zip(*ranks)], whole)  # noqa: B905
    first = pipe.batch(4).loader()
    batches = iter(first)
    next(batches)
    resumed = stoker.Pipeline.from_json(pipe.batch(4).to_json()).loader()
    resumed.load_state_dict(first.state_dict())
    assert np.array_equal([clips for clips, _ in resumed], whole[1:])


def test_a_shuffle_keeps_a_videos_clips_together(folder):
    pipe = stoker.videos(folder, 2, clips=3).shuffle(seed=1)
    videos = np.reshape(chosen(pipe, "video"), (4, 3))
    assert (videos == videos[:, :1]).all()
    assert sorted(chosen(pipe, "index")) == list(range(12)) != chosen(pipe, "index")


def test_a_split_never_parts_a_videos_clips(folder):
    pipe = stoker.videos(folder, 4, sampling="windows")
    train, test = (set(chosen(part, "video")) for part in pipe.split(0.5))
    assert sorted([*train, *test]) == [0, 1, 2, 3]
    assert 0 < len(train) < 4
    train, test = (set(chosen(part, "video")) for part in pipe.split(0.5, group="index"))
    assert train & test


@pytest.mark.parametrize(
    "op",
    [
        ops.RandomResizedCrop(31),
        ops.RandomAffine(degrees=30),
        ops.ColorJitter(0.5, 0.5, 0.5, 0.1),
        ops.RandAugment(),
        ops.RandomErasing(p=1),
        ops.ElasticTransform(),
        ops.Views([ops.RandomCrop(20), ops.RandomCrop(33)]),
    ],
    ids=lambda op: type(op).__name__,
)
def test_ops_treat_a_clip_as_they_treat_its_frames_in_an_array(folder, op):
    pipe = stoker.videos(folder, 3, stride=2, sampling="uniform", labels=False)
    arrays = stoker.arrays(clip=next(iter(pipe.select("clip", "video").batch(4).loader()))[0])
    ours, theirs = (next(iter(each.map(op).batch(4).loader())) for each in (pipe, arrays))
    assert np.array_equal(ours[0], theirs[0])
    assert np.array_equal(ours[-1], theirs[-1])


def test_mixing_blends_whole_clips(folder):
    pipe = stoker.videos(folder, 3).batch(4)
    clips, _ = next(iter(pipe.loader()))
    mixed, labels = next(iter(pipe.map(ops.MixUp(alpha=50)).loader()))
    share = labels[:, 0].reshape(4, 1, 1, 1, 1)[:2]
    assert 0.2 < share.min() < 0.8
    assert np.abs(mixed[:2] - (share * clips[:2] + (1 - share) * clips[:1:-1])).max() <= 1


def test_one_draw_serves_the_whole_clip(tmp_path):
    encode(tmp_path / "still.mkv", "-vf loop=-1:1,trim=end_frame=6 -c:v libx264 -qp 0", frames=6)
    pipe = stoker.videos(tmp_path, 6, clips=4).map(ops.RandomResizedCrop(24), ops.RandAugment())
    clips, _ = next(iter(pipe.select("clip", "video").batch(4).loader()))
    assert (clips == clips[:, :1]).all()
    assert not (clips == clips[:1]).all()


@pytest.mark.parametrize(
    "turn", [(0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0), (-1, 0, 0, 1), (1, 0, 0, -1)], ids=str
)
def test_rotation_and_mirroring_are_ffmpegs(turn, tmp_path):
    path = encode(tmp_path / "a.mp4", "-c:v libx264 -pix_fmt yuv444p", frames=2)
    content = bytearray(path.read_bytes())
    a, b, c, d = (entry << 16 for entry in turn)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)
    pixels = stoker.read_video(path, color="stored")
    assert pixels.transpose(0, 3, 1, 2).tobytes() == ffmpeg("-i {} -f rawvideo -", path)
    info = stoker.video_info(path)
    assert pixels.shape == (2, info.height, info.width, 3)
    assert not np.array_equal(pixels, stoker.read_video(path, color="stored", exif=False))


def test_grey_and_deep_output(tmp_path):
    path = encode(tmp_path / "a.mp4", "-c:v libx264 -pix_fmt yuv420p10le", frames=2)
    rgb = Reference(path).rgb([0, 1])
    assert np.abs(stoker.read_video(path, depth=16) - 257 * rgb).max() <= 0.51
    grey = stoker.read_video(path, color="gray")
    assert np.abs(grey[..., 0] - rgb @ [0.299, 0.587, 0.114]).max() <= 1.5


@pytest.mark.parametrize(
    "options",
    ["-c:v libx264rgb", "-c:v png", "-c:v rawvideo -pix_fmt bgr24", "-c:v png -pix_fmt gray"],
)
def test_files_that_store_rgb_or_grey(options, tmp_path):
    path = encode(tmp_path / "a.avi", options, frames=3)
    assert stoker.read_video(path).tobytes() == ffmpeg("-i {} -pix_fmt rgb24 -f rawvideo -", path)


def test_read_video_takes_bytes_and_any_order(folder, frames_of):
    content = (folder / "run/a.mp4").read_bytes()
    assert np.array_equal(stoker.read_video(content, [-1, 3, 3, 0]), frames_of[0][[47, 3, 3, 0]])
    assert stoker.read_video(content, []).shape == (0, 64, 96, 3)
    with pytest.raises(stoker.ArgumentError, match="no frame 48; the video has 48"):
        stoker.read_video(content, [48])
    with pytest.raises(stoker.ArgumentTypeError, match=r"range\(8\)"):
        stoker.read_video(content, 8)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"stride": 2, "fps": 5}, "only one"),
        ({"stride": 2, "sampling": "spread"}, "no use for stride"),
        ({"step": 2}, "step= is for"),
        ({"clips": 2, "sampling": "windows"}, "clips= is for"),
        ({"step": 1.5, "sampling": "windows"}, "counts frames"),
        ({"start": -1}, "are seconds"),
        ({"color": "rgba"}, "'rgb', 'gray' or 'stored'"),
    ],
)
def test_choices_that_make_no_sense(folder, choice, message):
    with pytest.raises(stoker.ArgumentError, match=message):
        stoker.videos(folder, 4, **choice)
