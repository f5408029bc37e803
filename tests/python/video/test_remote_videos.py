"""Counts what is fetched of remote videos."""

import re
import shutil
import threading

import pytest
from records import file_server
from records.conftest import offline, server  # noqa: F401
from storage.mock_services import MockServer, run_command
from video_data import CLASSES, FORMS, IN_RANGES, WHOLE, checked_epoch, four_videos, values  # noqa: F401
from video_files import ffmpeg

import stoker
from stoker import ops


@pytest.fixture
def videos(four_videos):  # noqa: F811
    return four_videos


@pytest.fixture
def web(server, monkeypatch):  # noqa: F811
    """The server, which also lists the files that it was asked about with HEAD."""
    server.heads = []

    def head(handler):
        server.heads.append(handler.path)
        handler.do_GET()

    monkeypatch.setattr(file_server.Handler, "do_HEAD", head)
    return server


def served(form, videos, web):
    return f"{web.url}/{FORMS[form](videos, web.folder)}"


def share_fetched(web, videos):
    """Of the videos' bytes, since the last call."""
    sent = web.bytes_sent()
    web.sent.clear()
    return sent / sum(video.stat().st_size for video in videos)


@pytest.mark.parametrize("form", IN_RANGES)
def test_only_the_clips_packets_are_fetched(form, videos, web):
    url = served(form, videos, web)
    clips = stoker.videos(url, 4).shuffle()
    first = checked_epoch(clips, videos)
    assert share_fetched(web, videos) < 0.3  # with the opening, and each file's index
    web.heads.clear()
    later = checked_epoch(clips, videos, epoch=1)
    assert sorted(later) != sorted(first)
    assert share_fetched(web, videos) < 0.06  # at most 9 frames of 240
    assert web.heads == []
    assert sorted(values(stoker.videos(url, 4), "label")) == [0, 0, 1, 1]
    assert share_fetched(web, videos) < 0.1


@pytest.mark.parametrize("form", WHOLE)
@pytest.mark.parametrize("choice", [{"clips": 5}, {"sampling": "windows", "step": 50}])
def test_a_video_that_comes_whole_is_fetched_once_for_all_its_clips(form, choice, videos, web):
    clips = stoker.videos(served(form, videos, web), 2, **choice).shuffle()
    share_fetched(web, videos)
    assert len(checked_epoch(clips, videos)) == 20
    assert share_fetched(web, videos) < 1.05


@pytest.mark.parametrize("form", ["folder", "csv", "tar", "feature", "tfrecord", "snappy parquet"])
def test_cache_keeps_the_files_and_still_draws_new_clips(form, videos, web):
    url = served(form, videos, web)
    plain = stoker.videos(url, 2)
    wanted = [checked_epoch(plain, videos, epoch=epoch) for epoch in range(3)]
    cached = plain.cache(memory="64MB")
    assert checked_epoch(cached, videos) == wanted[0]
    share_fetched(web, videos)
    assert checked_epoch(cached, videos, epoch=1) == wanted[1] != wanted[0]
    assert share_fetched(web, videos) == 0
    again = stoker.videos(url, 2).cache(memory="64MB")  # as in another process
    share_fetched(web, videos)
    assert checked_epoch(again, videos, epoch=2) == wanted[2]
    assert share_fetched(web, videos) < 0.03


def test_packed_videos_are_fetched_in_ranges(videos, web, tmp_path, capsys):
    FORMS["folder"](videos, tmp_path / "videos")
    run_command(capsys, "pack", tmp_path / "videos", web.folder / "packed")
    clips = stoker.open(f"{web.url}/packed", frames=4)
    assert clips.classes == CLASSES
    assert len(values(clips, "clip")) == 4
    assert share_fetched(web, videos) < 0.3


def test_cache_after_ops_and_concat_and_beyond_its_budget(videos, web):
    clips = stoker.videos(served("folder", videos, web), 2)
    joined = stoker.concat(clips, clips).map(ops.CenterCrop(8))
    cached = joined.cache(memory="64MB")
    wanted = values(joined, "clip", epoch=1)
    assert values(cached, "clip") != wanted
    share_fetched(web, videos)
    assert values(cached, "clip", epoch=1) == wanted
    assert share_fetched(web, videos) == 0
    assert len(checked_epoch(clips.cache(memory="1KB"), videos)) == 4
    assert 0 < share_fetched(web, videos) < 0.06


def test_cache_notices_a_replaced_file(videos, tmp_path):
    for video in videos[:2]:
        shutil.copy(video, tmp_path / "v.mp4")
        clips = stoker.videos(tmp_path, 1, sampling="uniform").cache(memory="64MB")
        assert values(clips, "clip") == [stoker.read_video(video, frames=[119]).tolist()]


def test_another_container_is_read_once_for_its_index(videos, web):
    ffmpeg("-i {} -c copy {}", videos[0], web.folder / "v.mkv")
    clips = stoker.videos(f"{web.url}/v.mkv", 4)
    values(clips, "clip")
    assert 0.9 < share_fetched(web, videos[:1]) < 1.1
    values(clips, "clip", epoch=1)
    assert share_fetched(web, videos[:1]) < 0.06


def test_windows_are_counted_with_many_requests_at_once(videos, web):
    names = [f"{number}.mp4" for number in range(16)]
    for name in names:
        (web.folder / name).symlink_to(videos[0])
    everyone, waited = threading.Barrier(len(names), timeout=20), set()

    def wait_for_the_others(name):
        if name in names and name not in waited:
            waited.add(name)
            everyone.wait()

    web.fault = wait_for_the_others
    assert len(stoker.videos(web.url + "/", 24, sampling="windows")) == 160
    assert not everyone.broken


def test_secrets_are_hidden_and_taken_again(videos, web):
    url = served("csv", videos, web).replace("://", "://me:hunter2@")
    clips = stoker.videos(url, 2, storage_options={"headers": {"X-Key": "hunter3"}})
    assert "hunter" not in repr(clips) + clips.to_json() + str(values(clips, "path"))
    copy = stoker.Pipeline.from_json(
        clips.to_json(), addresses=[url.rpartition("/")[0]], storage_options={}
    )
    assert checked_epoch(copy, videos) == checked_epoch(clips, videos)


@pytest.mark.parametrize("protocol", ["s3", "gs"])
def test_a_buckets_listing_spares_a_look_up_for_each_video(protocol, videos, offline):  # noqa: F811
    bucket = MockServer()
    root, options = bucket.play(protocol)
    names = [f"flat/{number:02}.mp4" for number in range(40)]
    bucket.files = dict.fromkeys(names, videos[0].read_bytes())
    bucket.files["list.txt"] = "\n".join(names).encode()
    try:
        for path, most in (
            ("flat", 0),
            ("list.txt", 15),
        ):  # A table's folder is listed later.
            bucket.requests.clear()
            clips = stoker.videos(f"{root}/{path}", 1, storage_options=options)
            assert len(values(clips, "clip") + values(clips, "clip", epoch=1)) == 80
            look_ups = (target for _, target, headers in bucket.requests if "Range" not in headers)
            assert len(set(re.findall(r"\d\d\.mp4", " ".join(look_ups)))) <= most
    finally:
        bucket.shutdown()
        bucket.server_close()
