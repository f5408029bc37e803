import copy
import gzip
import itertools
import pickle
import random
import subprocess
import sys

import pytest
from records.shard_files import (
    assert_numbered_images,
    checked_numbers,
    column,
    image_members,
    image_records,
    png,
    tar_bytes,
    validity,
    write,
    write_numbered,
)

import stoker
from stoker._io.remote import DEFAULT_TIMEOUT, retries
from stoker._io.shards import write_manifest

COUNTS = [100 + 3 * (shard % 4) for shard in range(16)]
ALL = list(range(sum(COUNTS)))
FEW = [40, 30, 50]


def served(server, known, format="tfrecord", counts=COUNTS, **options):
    """Remote shards whose records are known from "counts", a "manifest" or a "scan"."""
    if not any(server.folder.iterdir()):
        names = write_numbered(server.folder, counts, format=format)
        if known == "manifest":
            write_manifest(server.folder, names, format)
    pattern = f"{server.url}/part-{{000..{len(counts) - 1:03}}}.{format}"
    opener = stoker.tar_shards if format == "tar" else stoker.tfrecords
    return opener(pattern, counts=counts if known == "counts" else None, **options)


def data_bytes(server):
    return sum(path.stat().st_size for path in server.folder.glob("part-*"))


@pytest.mark.parametrize(
    ("known", "format", "shuffles"),
    [
        ("counts", "tfrecord", True),
        ("counts", "tar", True),
        ("manifest", "tfrecord", True),
        ("manifest", "tar", False),
    ],
)
def test_ranks_on_separate_machines_fetch_the_data_about_once(
    server, monkeypatch, tmp_path, known, format, shuffles
):
    numbers = []
    for rank in range(4):
        monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / f"machine-{rank}"))
        source = served(server, known, format)
        pipeline = (source.shuffle() if shuffles else source).shard(rank, 4).batch(32)
        numbers += checked_numbers(pipeline, threads=0)  # which reads nothing of the next epoch
    assert sorted(numbers) == ALL
    assert server.bytes_sent() <= 1.2 * data_bytes(server)
    assert len(server.sent) < len(ALL) / 3


@pytest.mark.parametrize("shuffles", [False, True])
def test_racing_readers_fetch_a_stream_once(server, shuffles):
    source = served(server, "counts")
    pipeline = (source.shuffle() if shuffles else source).batch(32)
    # A function of the user's keeps the loader from reading on into the next epoch.
    numbers = checked_numbers(pipeline.map(stoker.ops.Function(abs, "label")), read_ahead=1 << 20)
    assert sorted(numbers) == ALL
    assert (numbers != ALL) == shuffles
    assert server.bytes_sent() <= 1.05 * data_bytes(server)


@pytest.mark.parametrize("known", ["counts", "manifest"])
def test_training_starts_at_once_and_reading_ahead_is_capped(server, known):
    with served(server, known).shuffle().batch(8).loader(threads=1, read_ahead=200_000) as loader:
        next(iter(loader))
        assert server.bytes_sent() < data_bytes(server) / 5


@pytest.mark.parametrize("known", ["counts", "scan"])
def test_the_order_is_recorded_and_caches_do_not_change_it(server, known):
    pipeline = served(server, known, counts=FEW).shuffle(3).batch(16)
    first = checked_numbers(pipeline, threads=0)  # so that no request is still on its way
    assert sorted(first) == list(range(120)) != first
    assert ("lanes=2, block='shard'" if known == "counts" else "lanes=64") in repr(pipeline)
    server.sent.clear()
    again = stoker.Pipeline.from_json(pipeline.to_json())
    assert server.bytes_sent() < data_bytes(server) / 5
    assert checked_numbers(again) == first
    assert checked_numbers(pickle.loads(pickle.dumps(pipeline))) == first
    moved = pipeline.to_json().replace(server.url, str(server.folder))
    assert checked_numbers(stoker.Pipeline.from_json(moved)) == first


def test_a_stream_resumes_at_another_world_size(server, monkeypatch, tmp_path):
    def loaders(world):
        monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / f"world-{world}"))
        shuffled = served(server, "counts", counts=[30] * 4).shuffle().select("label")
        return [shuffled.shard(r, world).batch(24 // world).loader(threads=0) for r in range(world)]

    def global_batches(ranks):
        for parts in zip(*ranks, strict=True):
            yield [int(label) for part in parts for label in part.label]

    expected = list(global_batches(loaders(1)))
    before, after = loaders(2), loaders(3)
    found = list(itertools.islice(global_batches(before), 2))
    for loader in after:
        loader.load_state_dict(before[0].state_dict())
    assert found + list(global_batches(after)) == expected


@pytest.mark.parametrize("fault", [503, 429, "reset", "cut", "stall", "whole"])
def test_passing_faults_change_no_byte(server, monkeypatch, fault):
    monkeypatch.setattr(retries, "_FIRST_PATIENCE", 0.3)
    turns = itertools.count()
    server.fault = lambda name: fault if next(turns) % 9 == 7 or fault == "whole" else None
    source = served(server, "counts", counts=FEW)
    assert checked_numbers(source.batch(20)) == list(range(120))
    assert next(turns) > 8


@pytest.mark.parametrize("fault", [500, "reset", "cut", "stall"])
def test_a_lasting_fault_names_the_object_and_is_no_bad_sample(server, monkeypatch, fault):
    retrying = retries.Retrier.run

    def patient_with_the_rest(retrier, path, *arguments):
        """On a busy machine a sound request may take longer than the timeout too."""
        if not server.fault(path.rpartition("/")[2]):
            retrier = copy.copy(retrier)
            retrier.timeout = DEFAULT_TIMEOUT
        return retrying(retrier, path, *arguments)

    monkeypatch.setattr(retries.Retrier, "run", patient_with_the_rest)
    source = served(server, "manifest", counts=FEW, timeout=0.5)
    server.fault = lambda name: fault if name == "part-001.tfrecord" else None
    with pytest.raises(stoker.StorageTimeoutError, match=rf"{server.url}/part-001.tfrecord: gave"):
        checked_numbers(source.shuffle().batch(60), on_error="replace")


def test_refusals_are_not_retried(server):
    served(server, "counts", counts=FEW)
    with pytest.raises(stoker.NotFoundError, match=r"part-003\.tfrecord: there is no such file"):
        served(server, "counts", counts=[*FEW, 1], timeout=1000)
    server.fault = lambda name: 403
    with pytest.raises(stoker.ReadError, match=r"part-000\.tfrecord: cannot read it: HTTP 403"):
        served(server, "counts", counts=FEW, timeout=1000)
    with pytest.raises(stoker.ArgumentError, match="nonsense"):
        stoker.tfrecords("nonsense://bucket/x")


def test_wrong_counts_and_damage_in_a_stream(server):
    served(server, "counts", counts=FEW)
    with pytest.raises(stoker.ArgumentError, match=r"part-001.*29, but more records follow"):
        checked_numbers(served(server, "counts", counts=[40, 29, 50]).batch(8))
    with pytest.raises(stoker.DecodeError, match=r"part-001.*record \d+ .* 30 of its 31 records"):
        checked_numbers(served(server, "counts", counts=[40, 31, 50]).batch(8))
    last = server.folder / "part-002.tfrecord"
    last.write_bytes(last.read_bytes()[:-1])
    valid = validity(served(server, "counts", counts=FEW))
    assert valid == [True] * 119 + [False]


def test_large_records(server):
    write_numbered(server.folder, [6], size=600_000)
    source = stoker.tfrecords(f"{server.url}/part-000.tfrecord", counts=6)
    assert checked_numbers(source.batch(2), size=600_000) == list(range(6))


def test_compressed_shards_are_fetched_once(server):
    write(server.folder / "x.gz", [gzip.compress(b"".join(image_records(6)))])
    assert_numbered_images(stoker.tfrecords(f"{server.url}/x.gz?signature=a/b", counts=6), 6)
    server.sent.clear()
    assert_numbered_images(stoker.tfrecords(f"{server.url}/x.gz?signature=a/b"), 6)
    assert not server.sent


def test_scattered_tar_members_and_a_label_column(server):
    members = image_members(30)
    random.Random(0).shuffle(members)
    write(server.folder / "x.tar", [tar_bytes(members)])
    source = stoker.open(f"{server.url}/*.tar")
    labels = [int(key) for key in column(source, "key")]
    assert source._core.column("label").tolist() == labels
    assert [n for batch in source.batch(7) for n in batch.label] == labels


def test_an_image_folder_behind_index_pages(server):
    for number, name in enumerate(
        ["a cat/0.png", "dog/deep/1.PNG", "dog/.hidden.png", "dog/x.txt"]
    ):
        (server.folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (server.folder / "photos" / name).write_bytes(png(number))
    source = stoker.open(f"{server.url}/photos")
    assert source.classes == ["a cat", "dog"]
    assert_numbered_images(source, 2)


def test_ctrl_c_ends_a_stalled_scan(server):
    write_numbered(server.folder, FEW)
    asked = []
    script = "import stoker, sys; stoker.tfrecords(sys.argv[1], timeout=1000)"
    command = [sys.executable, "-c", script, server.url + "/part-00{0,1,2}.tfrecord"]

    def stall_and_interrupt(name):
        asked.append(name)
        if asked.count(name) == 2 and name.startswith("part-000"):
            child.send_signal(2)
        return "stall" if asked.count(name) > 1 else None

    server.fault = stall_and_interrupt
    child = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        assert "KeyboardInterrupt" in child.communicate(timeout=120)[1]
    finally:
        child.kill()
