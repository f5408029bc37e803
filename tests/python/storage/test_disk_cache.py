import gzip
import json
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from records.shard_files import checked_numbers, write_numbered
from storage.mock_services import run_command

import stoker
from stoker import ops


def compressed_shards(folder, count, records=10, size=4000):
    """Each inflates to about `records` times `size` bytes."""
    paths = [folder / name for name in write_numbered(folder, [records] * count, size)]
    for path in paths:
        path.write_bytes(gzip.compress(path.read_bytes(), 1))
    return paths


def jpegs(folder, count=6):
    folder.mkdir()
    for number in range(count):
        noise = np.random.default_rng(number).integers(0, 256, (256, 256, 3), np.uint8)
        Image.fromarray(noise).save(folder / f"{number}.jpg", quality=90)
    return folder


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def bytes_in(folder):
    return sum(path.stat().st_size for path in files_in(folder))


def copy_made_by_opening(path, cache):
    before = set(cache.rglob("*.inflated"))
    stoker.tfrecords(path)
    return set(cache.rglob("*.inflated")) - before


def test_the_least_recently_used_entry_goes_first(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_LIMIT", "150KB")
    paths = compressed_shards(tmp_path / "data", 4)
    copies = [copy_made_by_opening(path, cache).pop() for path in paths[:3]]
    assert not copy_made_by_opening(paths[0], cache)
    assert copy_made_by_opening(paths[3], cache)
    assert [copy.exists() for copy in copies] == [True, False, True]


def test_random_use_keeps_the_limit_and_every_byte(cache, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("STOKER_CACHE_LIMIT", "0.1 MiB")
    paths = compressed_shards(tmp_path / "data", 6)
    rng, sources = random.Random(0), []
    for _ in range(60):
        action = rng.choice(["open", "open", "open", "read", "read", "clear", "damage"])
        if action == "open" or not sources:
            chosen = rng.sample(range(6), rng.choice([1, 1, 2, 5]))
            numbers = [10 * shard + record for shard in chosen for record in range(10)]
            sources.append((stoker.tfrecords([paths[shard] for shard in chosen]), numbers))
        elif action == "read":
            source, numbers = rng.choice(sources)
            assert checked_numbers(source.batch(7)) == numbers
        elif action == "clear":
            run_command(capsys, "cache", "clear")
        elif entries := sorted(files_in(cache)):
            entry = rng.choice(entries)
            damaged = rng.randbytes(entry.stat().st_size)
            entry.unlink()
            entry.write_bytes(damaged)
        assert bytes_in(cache) <= 0.1 * 2**20


def test_processes_share_one_limit(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_LIMIT", "200000")
    paths = compressed_shards(tmp_path / "data", 24)
    script = (
        "import random, sys, stoker\n"
        "for path in random.Random(sys.argv[1]).sample(sys.argv[2:], 24):\n"
        "    assert sum(1 for _ in stoker.tfrecords(path).loader(threads=0)) == 10"
    )
    children = [subprocess.Popen([sys.executable, "-c", script, seed, *paths]) for seed in "abc"]
    assert [child.wait() for child in children] == [0, 0, 0]
    assert 100_000 < bytes_in(cache) <= 200_000


def test_shards_larger_than_the_limit_are_still_read(cache, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("STOKER_CACHE_LIMIT", "1MB")
    paths = compressed_shards(tmp_path / "data", 2, size=300_000)
    assert checked_numbers(stoker.tfrecords(paths).batch(3), 300_000) == list(range(20))
    assert bytes_in(cache) <= 1e6
    assert caplog.text.count("Raise STOKER_CACHE_LIMIT") == 1


def test_a_replaced_shard_leaves_no_old_copy(cache, tmp_path):
    for records in (3, 4, 5):
        (path,) = compressed_shards(tmp_path / "data", 1, records)
        assert len(stoker.tfrecords(path).filter(label=1)) == 1
    assert sorted(path.suffix for path in cache.glob("*/*")) == [".column", ".index", ".inflated"]


def test_a_limit_of_zero_turns_the_cache_off(cache, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("STOKER_CACHE_LIMIT", "0")
    photos = jpegs(tmp_path / "photos")
    assert len(list(stoker.image_folder(photos).map(ops.RandomCrop(16)))) == 6
    shards = stoker.tfrecords(compressed_shards(tmp_path / "data", 1))
    assert checked_numbers(shards.batch(5)) == list(range(10))
    assert "Raise STOKER_CACHE_LIMIT" in run_command(capsys, "index", photos)
    assert not files_in(cache)


def test_seek_indexes_count_and_are_evicted(cache, tmp_path, monkeypatch, capsys):
    first, second = jpegs(tmp_path / "a"), jpegs(tmp_path / "b")
    run_command(capsys, "index", first)
    (old,) = cache.rglob("*.seek")
    monkeypatch.setenv("STOKER_CACHE_LIMIT", str(old.stat().st_size * 3 // 2))
    run_command(capsys, "index", second)
    (new,) = cache.rglob("*.seek")
    assert new.parent != old.parent
    assert not old.parent.exists()
    monkeypatch.setenv("STOKER_CACHE_LIMIT", "100")
    assert "STOKER_CACHE_LIMIT" in run_command(capsys, "index", first)


@pytest.mark.parametrize("way", ["clear", "--clear", "evict"])
def test_only_stokers_own_files_are_deleted(cache, tmp_path, monkeypatch, capsys, way):
    hashed = "0123456789abcdef"
    users = ["notes.txt", f"{hashed}.index", "shards/train.index", f"shards/{hashed}.tar"]
    users += ["seek-index-v1/mine.seek", f"seek-index-v1/{hashed}/notes", f"mine/{hashed}.seek"]
    users += [f"shard-index-v1/{hashed}.index.bak", f"shard-index-vx/{hashed}.index"]
    old = [f"shards/{hashed}.{ending}" for ending in ("index", "inflated", "column-1")]
    old += [f"seek-index-v1/{hashed}/{hashed}.seek", f"shard-index-v0/{hashed}.index"]
    for name in users + old:
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).write_bytes(bytes(100_000))
        os.utime(cache / name, (0, 0))
    link = cache / f"shards/{'f' * 16}.index"
    link.symlink_to(cache / "notes.txt")
    assert json.loads(run_command(capsys, "cache", "--json"))["bytes"] == 500_000
    if way == "evict":
        monkeypatch.setenv("STOKER_CACHE_LIMIT", "60k")
        stoker.tfrecords(compressed_shards(tmp_path / "data", 1))
    else:
        assert "Deleted 500.0 KB in 5 files" in run_command(capsys, "cache", way)
    assert [name for name in users + old if (cache / name).exists()] == users
    assert link.exists()


def test_the_command_shows_the_contents_and_the_limit(cache, tmp_path, capsys):
    assert "holds 0 bytes in 0 files" in run_command(capsys, "cache")
    assert not cache.exists()
    stoker.tfrecords(compressed_shards(tmp_path / "data", 2))
    report = json.loads(run_command(capsys, "cache", "--json"))
    assert report["folder"] == str(cache)
    assert report["bytes"] == sum(path.stat().st_size for path in cache.glob("*/*"))
    assert 0 < report["limit"] <= 50e9
    assert "Inflated shards: " in run_command(capsys, "cache")
    run_command(capsys, "cache", "clear")
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    ("text", "limit"),
    [("123", 123), ("2e3", 2000), ("5 kB", 5000), ("1.5GiB", 3 << 29), ("2T", 2 * 10**12)]
    + [(text, None) for text in ("lots", "-1", "5%", "1GB2", "GB", "1,5GB", "nan")],
)
def test_the_limits_spellings(cache, monkeypatch, capsys, text, limit):
    monkeypatch.setenv("STOKER_CACHE_LIMIT", text)
    printed = run_command(capsys, "cache", "--json")
    assert (f'"limit": {limit},' if limit else "STOKER_CACHE_LIMIT must be a number") in printed
