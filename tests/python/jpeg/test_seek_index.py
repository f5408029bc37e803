"""The seek index as users meet it: through loaders, the cache folder and `stoker index`."""

import io
import json
import os
import resource
import signal
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import ops

COUNT = 12


def jpeg(seed, **options):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (24, 40, 3), dtype=np.uint8)
    file = io.BytesIO()
    options = {"quality": 92, "subsampling": seed % 3, "optimize": seed % 2 == 0} | options
    Image.fromarray(pixels).resize((203, 117), Image.BICUBIC).save(file, "JPEG", **options)
    return file.getvalue()


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    (folder / "a").mkdir(parents=True)
    for seed in range(COUNT):
        options = {"progressive": True, "quality": 98} if seed % 4 == 3 else {}
        (folder / "a" / f"{seed:02}.jpg").write_bytes(jpeg(seed, **options))
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def packs(cache):
    return [path for path in cache.glob("seek-index-*/*/*") if path.is_file()]


def epoch(photos, **options):
    """One epoch of random crops, and the index's counters."""
    pipe = stoker.image_folder(photos).shuffle(seed=1).map(ops.RandomResizedCrop(32)).batch(COUNT)
    with pipe.loader(threads=2, **options) as loader:
        (batch,) = loader
        return batch.image, loader.stats().get("seek_index")


def start_index(*arguments, **options):
    command = [sys.executable, "-m", "stoker", "index", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def test_crops_through_the_index_are_slices_of_pillows_image(photos, cache):
    whole = np.stack([np.asarray(Image.open(path)) for path in sorted(photos.glob("a/*"))])
    pipe = stoker.image_folder(photos).map(ops.CenterCrop(51)).batch(COUNT)
    for _ in range(2):
        with pipe.loader() as loader:
            (batch,) = loader
        assert np.array_equal(batch.image, whole[:, 33:84, 76:127])
    assert not np.array_equal(batch.image, whole[:, 33:84, 77:128])


def test_a_batch_is_the_same_with_no_index_a_fresh_one_and_one_from_disk(photos, cache):
    plain, counters = epoch(photos, seek_index=False)
    assert counters is None
    assert not packs(cache)
    fresh, counters = epoch(photos)
    assert counters["misses"] >= COUNT
    for memory in (0, 1 << 20):
        stored, counters = epoch(photos, seek_index_memory=memory)
        assert counters["misses"] == 0
        assert counters["hits"] >= COUNT
        assert np.array_equal(stored, plain)
    assert np.array_equal(fresh, plain)


def test_members_of_a_tar_get_an_index_too(photos, cache, tmp_path):
    with tarfile.open(tmp_path / "shard.tar", "w") as shard:
        for path in sorted(photos.glob("a/*")):
            shard.add(path, path.name)
    pipe = stoker.tar_shards(tmp_path / "shard.tar").map(ops.CenterCrop(51)).select("image")
    whole = np.stack([np.asarray(Image.open(path)) for path in sorted(photos.glob("a/*"))])
    for is_first in (True, False):
        with pipe.batch(COUNT).loader() as loader:
            (batch,) = loader
            assert (loader.stats()["seek_index"]["misses"] > 0) == is_first
        assert np.array_equal(np.reshape(batch, (COUNT, 51, 51, 3)), whole[:, 33:84, 76:127])


def test_a_file_replaced_by_one_of_the_same_name_size_and_date(photos, cache):
    path = photos / "a" / "00.jpg"
    size = max(len(jpeg(0)), len(jpeg(60)))
    path.write_bytes(jpeg(0).ljust(size, b"\0"))
    before, _ = epoch(photos)
    stat = path.stat()
    path.write_bytes(jpeg(60).ljust(size, b"\0"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after, _ = epoch(photos)
    assert np.array_equal(after, epoch(photos, seek_index=False)[0])
    assert not np.array_equal(after, before)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda pack: pack[: len(pack) // 2],
        lambda pack: pack[:-30] + bytes(30),
        lambda pack: pack[:7] + b"\x63" + pack[8:],
        lambda pack: b"",
    ],
    ids=["cut", "zeroed", "another version", "empty"],
)
def test_a_spoilt_index_costs_only_time(photos, cache, spoil):
    expected, _ = epoch(photos)
    for pack in packs(cache):
        pack.write_bytes(spoil(pack.read_bytes()))
    images, counters = epoch(photos)
    assert counters["misses"] > 0
    assert np.array_equal(images, expected)
    assert epoch(photos)[1]["misses"] == 0


def test_a_read_only_cache_is_used_as_far_as_it_goes(photos, cache):
    epoch(photos)
    (photos / "a" / "00.jpg").write_bytes(jpeg(60))
    folder = packs(cache)[0].parent
    folder.chmod(0o555)
    try:
        if os.access(folder, os.W_OK):
            pytest.skip("this user may write anywhere")
        images, counters = epoch(photos)
    finally:
        folder.chmod(0o755)
    assert counters["hits"] >= COUNT - 1
    assert len(packs(cache)) == 1
    assert np.array_equal(images, epoch(photos, seek_index=False)[0])


def test_a_full_disk_leaves_no_part_of_an_index(photos, cache):
    expected, _ = epoch(photos, seek_index=False)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        images, _ = epoch(photos)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert np.array_equal(images, expected)
    assert not packs(cache)


def test_two_commands_index_one_source_at_once(photos, cache):
    Image.new("CMYK", (64, 64)).save(photos / "a" / "cmyk.jpg")
    Image.new("RGB", (8, 8)).save(photos / "a" / "tiny.jpg")
    as_json, as_text = start_index(photos, "--json"), start_index(photos)
    figures = json.loads(as_json.communicate()[0])
    text = as_text.communicate()[0]
    assert (as_json.returncode, as_text.returncode) == (0, 0)
    assert (figures["indexed"], figures["too_small"], figures["other"]) == (COUNT, 1, 1)
    assert 0 < figures["index_bytes"] <= 0.04 * figures["file_bytes"]
    assert f"Indexed {COUNT} JPEGs" in text
    assert "Not indexed: 1 image " in text

    (photos / "a" / "cmyk.jpg").unlink()
    (photos / "a" / "tiny.jpg").unlink()
    images, counters = epoch(photos)
    assert counters["misses"] == 0
    assert np.array_equal(images, epoch(photos, seek_index=False)[0])


def test_parts_of_a_source_can_be_indexed_apart(photos, cache):
    source = stoker.image_folder(photos)._core
    assert stoker._core.index_source(source, 1, 5)["built"] == COUNT - 5
    assert stoker._core.index_source(source, 1, 0, 7)["built"] == 5
    with pytest.raises(stoker.Error, match="not among"):
        stoker._core.index_source(source, 1, 0, COUNT + 1)


def test_the_command_says_when_it_cannot_write(photos, cache):
    cache.write_text("a file where the folder should be")
    command = start_index(photos)
    message = command.communicate()[1]
    assert command.returncode == 1
    assert str(cache) in message
    assert "STOKER_CACHE_DIR" in message
    assert "Traceback" not in message
