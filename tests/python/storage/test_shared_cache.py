"""One cache() for all of a machine's processes, and for later runs."""

import fcntl
import json
import os
import random
import select
import stat
import subprocess
import sys
import time
import zlib

import numpy as np
import pytest
from PIL import Image
from records.shard_files import png, write
from storage.mock_services import labelled_tar, run_command

import stoker
from stoker import ops
from stoker._io.shards import encode_record, write_manifest

COUNT, SIDE = 24, 32
PIXEL_BYTES = COUNT * SIDE * SIDE * 3

# Prints a digest of each sample, and how many bytes of files it decoded.
PROGRAM = """
import json, resource, sys, zlib
import stoker
folder, rank, world, largest_file = sys.argv[1], *map(int, sys.argv[2:])
resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
cached = stoker.image_folder(folder).map(stoker.ops.Resize((32, 32))).cache()
loader = cached.shuffle().shard(rank, world).select("index", "image").batch(2).loader(threads=2)
print(flush=True)
sys.stdin.readline()
seen = {int(i): zlib.crc32(x.tobytes()) for _ in "abc" for b in loader for i, x in zip(*b)}
print(json.dumps([seen, loader.stats()["stages"]["decode"]["bytes"]]))
"""


def noise(seed, shape=(40, 48, 3), dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, np.iinfo(dtype).max, shape, dtype)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def settle():
    """Lets the files become old enough for their times to be trusted."""
    time.sleep(0.05)


@pytest.fixture
def photos(tmp_path, cache):
    for number in range(COUNT):
        save(tmp_path / f"train/{'ab'[number % 2]}/{number:02}.bmp", noise(number))
    settle()
    return tmp_path / "train"


def small(folder, side=SIDE, **options):
    return stoker.image_folder(folder, **options).map(ops.Resize((side, side)))


def epoch(pipe, **options):
    with pipe.loader(**options) as loader:
        return [[np.asarray(field).tolist() for field in sample] for sample in loader]


def stage_bytes(pipe, stage):
    with pipe.loader(threads=0) as loader:
        list(loader)
        return loader.stats()["stages"][stage]["bytes"]


def files_decoded(pipe, folder):
    return stage_bytes(pipe, "decode") / next(folder.glob("*/*")).stat().st_size


def sample_files(cache):
    return list(cache.glob("samples-v*/*"))


def cache_bytes(cache):
    return sum(path.stat().st_size for path in cache.rglob("*") if path.is_file())


def start(folder, rank=0, world=1, largest_file=-1):
    command = [sys.executable, "-c", PROGRAM, *map(str, (folder, rank, world, largest_file))]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def run_together(*processes):
    """Returns the digests of all, the bytes that they decoded, and what they logged."""
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    outputs = [process.communicate() for process in processes]
    results = [json.loads(printed) for printed, _ in outputs]
    seen = {pair for digests, _ in results for pair in digests.items()}
    return seen, sum(decoded for _, decoded in results), "".join(log for _, log in outputs)


def true_digests(folder):
    return {(str(i), zlib.crc32(sample[0].tobytes())) for i, sample in enumerate(small(folder))}


@pytest.mark.parametrize("world", [3, 1], ids=["ranks", "racing copies"])
def test_processes_keep_one_copy_and_the_next_run_is_warm(photos, cache, world):
    seen, decoded, _ = run_together(*(start(photos, rank % world, world) for rank in range(3)))
    assert seen == true_digests(photos)
    assert decoded > 0
    assert PIXEL_BYTES < cache_bytes(cache) < 1.25 * PIXEL_BYTES
    assert run_together(start(photos)) == (seen, 0, "")


def test_a_killed_process_leaves_a_usable_cache(photos, cache):
    with start(photos) as process:
        process.stdout.readline()
        print(file=process.stdin, flush=True)
        while not cache_bytes(cache) and not select.select([process.stdout], [], [], 0)[0]:
            pass
        process.kill()
    assert epoch(small(photos).cache()) == epoch(small(photos))
    assert files_decoded(small(photos).cache(), photos) == 0


def test_a_forked_child_fills_its_parents_cache(photos):
    pipe = small(photos).cache()
    next(iter(pipe.loader(threads=0)))
    if (child := os.fork()) == 0:
        try:
            list(pipe.loader(threads=0))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert files_decoded(pipe, photos) == 0


def test_a_full_disk_costs_only_time(photos):
    seen, _, log = run_together(start(photos, largest_file=PIXEL_BYTES // 2))
    assert seen == true_digests(photos)
    assert log.count("no more samples go to disk") == 1
    assert 0 < files_decoded(small(photos).cache(), photos) < COUNT


def test_a_stalled_writer_holds_nobody_up(photos, cache, caplog):
    cache.mkdir()
    with open(cache / "stoker-cache.size", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pipe = small(photos).cache()
        assert epoch(pipe) == epoch(small(photos))
        assert files_decoded(pipe, photos) == 0  # They are in this process's memory.
    assert "keeps the cache locked" in caplog.text


def test_damage_is_never_served_and_is_repaired(photos, cache):
    expected, draws = epoch(small(photos)), random.Random(0)
    epoch(small(photos).cache())
    (path,) = sample_files(cache)
    for _ in range(60):
        with path.open("r+b") as file:
            place = draws.choice([0, 2000, path.stat().st_size])
            file.seek(draws.randint(0, place))
            if draws.random() < 0.2:
                file.truncate()
            else:
                file.write(draws.choice([draws.randbytes, bytes])(draws.choice([1, 8, 5000])))
        assert epoch(small(photos).cache(), threads=0) == expected
    for _ in range(2):  # A repair may overwrite a neighbour, if the header was damaged too.
        epoch(small(photos).cache(), threads=0)
    assert files_decoded(small(photos).cache(), photos) == 0


def test_the_file_is_private_and_another_users_is_not_trusted(photos, cache, caplog):
    epoch(small(photos).cache())
    (path,) = sample_files(cache)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    os.chown(path, 12345, -1) if os.geteuid() == 0 else path.chmod(0o666)
    assert files_decoded(small(photos).cache(), photos) == COUNT
    assert "other users have access" in caplog.text


@pytest.mark.parametrize("has_ops", [True, False])
@pytest.mark.parametrize("is_same_run", [True, False])
def test_a_file_changed_behind_its_size_and_time_is_noticed(photos, has_ops, is_same_run):
    open_source = small if has_ops else stoker.image_folder
    pipe, path = open_source(photos).cache(), photos / "a/04.bmp"
    before, status = epoch(pipe), path.stat()
    for seed in range(100, 104):  # Some of these fall within one tick of the file's clock.
        save(path, noise(seed))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        after = epoch(pipe if is_same_run else open_source(photos).cache(), threads=0)
        assert after == epoch(open_source(photos)) != before


def test_only_changed_files_are_decoded_again(photos):
    epoch(small(photos).cache())
    for path in photos.glob("*/*"):
        path.touch()
    save(photos / "a/04.bmp", noise(99))
    assert files_decoded(small(photos).cache(), photos) == 1


def test_a_full_cache_of_files_that_all_grew_starts_again(photos):
    def kept():
        return stage_bytes(stoker.image_folder(photos).cache(200_000), "read")

    kept()
    for number, path in enumerate(photos.glob("*/*")):
        Image.fromarray(noise(number, (48, 48, 3))).quantize(4).save(path, "PNG")
    for _ in range(3):
        kept()
    assert kept() // COUNT == pytest.approx(48 * 48 * 3, abs=16)  # Its pixels, and its label.


def test_changed_labels_are_noticed(photos, tmp_path):
    def table(labels):
        rows = (f"{path},{label}\n" for path, label in zip(paths, labels, strict=False))
        (tmp_path / "t.csv").write_text("image,label\n" + "".join(rows))
        return stoker.table(tmp_path / "t.csv")

    def tar(labels):
        (tmp_path / "x.tar").write_bytes(labelled_tar(labels))
        return stoker.tar_shards(tmp_path / "x.tar")

    paths = sorted(photos.glob("a/*"))
    for open_source in (table, tar):
        for last in ([0, 1], [1, 0]):
            labels = [0, 1] * 5 + last
            assert [label for _, label in epoch(open_source(labels).cache())] == labels


def test_labels_that_a_sibling_folder_renumbers_are_noticed(photos):
    save(photos.parent / "val/b/0.png", noise(0))
    settle()
    assert epoch(small(photos.parent / "val").cache())[0][1] == 1
    save(photos / "aa/0.png", noise(0))
    assert epoch(small(photos.parent / "val").cache())[0][1] == 2


def test_a_joined_parts_corrected_class_names_are_noticed(photos, tmp_path):
    (tmp_path / "shards").mkdir()
    (tmp_path / "shards/x.tar").write_bytes(labelled_tar([0, 1]))
    settle()
    for classes, labels in ((["a", "b"], [0, 1]), (["b", "a"], [1, 0])):
        write_manifest(tmp_path / "shards", ["x.tar"], "tar", classes)
        pipe = stoker.concat([stoker.image_folder(photos), stoker.tar_shards(tmp_path / "shards")])
        assert [label for _, label in epoch(pipe.cache())[COUNT:]] == labels


def test_reordered_names_of_a_joined_parts_second_label_are_noticed(tmp_path, cache):
    label = {"classLabel": {"numClasses": "2"}}
    described = {"featuresDict": {"features": {"label": label, "mood": label}}}
    info = {"name": "pets", "splits": [{"name": "train", "shardLengths": ["2"]}]}
    parts = [tmp_path / "first", tmp_path / "second"]
    for part in parts:
        part.mkdir()
        (part / "features.json").write_text(json.dumps(described))
        (part / "dataset_info.json").write_text(json.dumps(info))
        (part / "label.labels.txt").write_text("cat\ndog\n")
        (part / "mood.labels.txt").write_text("calm\nwild\n")
        records = [encode_record({"label": 0, "mood": mood}) for mood in (0, 1)]
        write(part / "pets-train.tfrecord-00000-of-00001", records)
    settle()
    for names, moods in (("calm\nwild\n", [0, 1, 0, 1]), ("wild\ncalm\n", [0, 1, 1, 0])):
        (parts[1] / "mood.labels.txt").write_text(names)
        joined = stoker.concat([stoker.tfrecords(part) for part in parts])
        for pipe in (joined, joined.cache()):
            assert [sample.mood for sample in pipe.select("label", "mood")] == moods


def test_changed_boxes_are_noticed(photos, tmp_path):
    for left in (1, 2):
        annotations = {
            "images": [{"id": 1, "file_name": "a/00.bmp", "width": 48, "height": 40}],
            "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [left, 1, 9, 9]}],
            "categories": [{"id": 1, "name": "a"}],
        }
        (tmp_path / "a.json").write_text(json.dumps(annotations))
        pipe = stoker.coco(tmp_path / "a.json", photos).cache().select("image", "boxes")
        assert epoch(pipe)[0][1] == [[left, 1, left + 9, 10]]


def test_changed_arrays_are_noticed(cache):
    images = noise(0, (300, 8, 8, 3))
    for value in (1, 2):
        images[211, 5] = value
        pipe = stoker.arrays({"image": images}).map(ops.Resize(4))
        assert epoch(pipe.cache()) == epoch(pipe)


def test_other_ops_and_options_have_other_entries(photos):
    pipes = [
        small(photos),
        small(photos, 16),
        small(photos, color="gray"),
        small(photos, classes=["b", "a"]),
        small(photos).map(ops.Invert()),
        stoker.image_folder(photos).map(ops.Resize((SIDE, SIDE), interpolation="nearest")),
    ]
    for pipe in pipes:
        assert epoch(pipe.cache()) == epoch(pipe)


def test_an_earlier_cache_between_the_ops_has_other_entries(tmp_path, cache):
    save(tmp_path / "large/a/0.jpg", noise(0, (200, 200, 3)))
    settle()
    cropped = stoker.image_folder(tmp_path / "large").map(ops.CenterCrop(180))
    pipes = [start.map(ops.Resize(16)) for start in (cropped, cropped.cache())]
    expected = [epoch(pipe) for pipe in pipes]
    assert expected[0] != expected[1]  # Only the first is decoded at a reduced size.
    assert [epoch(pipe.cache()) for pipe in pipes] == expected


def test_the_order_and_the_later_ops_do_not_matter(photos):
    epoch(stoker.image_folder(photos).shuffle(1).map(ops.Resize((SIDE, SIDE))).cache("1MB"))
    assert files_decoded(small(photos).cache().map(np.flipud), photos) == 0


def test_functions_and_frozen_draws_stay_in_their_run(photos, cache):
    def fill(image):
        return np.full_like(image, value)

    for value in (1, 2):
        pipe = small(photos).map(fill).cache(disk="1MB", freeze=True)
        assert np.unique([image for image, _ in epoch(pipe)]).tolist() == [value]
        drawn = small(photos).map(ops.RandomCrop(8))
        assert epoch(drawn.cache(freeze=True).seed(value), threads=0) == epoch(drawn.seed(value))
    assert not sample_files(cache)


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


@pytest.mark.parametrize(
    "options", [{}, {"color": "rgba"}, {"color": "gray", "depth": 16}, {"background": "white"}]
)
def test_slow_formats_are_kept_decoded_and_change_no_pixel(tmp_path, cache, options):
    for number, kind in enumerate(["png", "webp", "tiff", "png", "webp", "gif"]):
        pixels = noise(number, (70, 90, 3 + number % 2))
        save(tmp_path / f"p/{number}.{kind}", pixels, exif=turned(number + 3))
    source = stoker.image_folder(tmp_path / "p", **options)
    decoded_bytes = sum(sample[0].nbytes for sample in source)
    for work in ([ops.RandomResizedCrop(20), ops.HorizontalFlip()], [ops.RandomCrop(9)], []):
        assert epoch(source.cache().map(work)) == epoch(source.map(work))
        assert stage_bytes(source.cache(), "read") == pytest.approx(decoded_bytes, abs=len(source))


def test_joined_pipelines_keep_their_caches(photos):
    source = stoker.image_folder(photos)
    for pipe in (stoker.concat([source.cache(), source]), stoker.concat([source, source]).cache()):
        assert epoch(pipe) == epoch(pipe) == epoch(source) * 2


def test_a_mask_that_its_source_turns_and_resizes(tmp_path, cache):
    save(tmp_path / "images/0.jpg", noise(0), exif=turned(6))
    save(tmp_path / "masks/0.png", noise(1, (20, 24)) % 5)
    source = stoker.image_pairs(tmp_path / "images", tmp_path / "masks")
    for _ in range(2):
        assert epoch(source.cache()) == epoch(source)
    assert sample_files(cache)


def test_a_bad_file_stays_a_bad_sample(tmp_path, cache):
    save(tmp_path / "p/0.png", noise(0))
    (tmp_path / "p/1.png").write_bytes((tmp_path / "p/0.png").read_bytes()[:3000])
    for _ in range(2):
        with pytest.raises(stoker.DecodeError, match=r"1\.png"):
            epoch(stoker.image_folder(tmp_path / "p").cache())


@pytest.mark.parametrize("protocol", ["http", "s3"])
def test_remote_files_are_fetched_again_only_when_changed(web, cache, protocol):
    def images_and_fetches():
        source = stoker.image_folder(f"{root}/p", storage_options=options)
        web.requests.clear()
        images = epoch(source.cache(), threads=0)
        return images, sum(way == "GET" and ".png" in target for way, target, _ in web.requests)

    root, options = web.play(protocol)
    web.files = {f"p/{number:02}.png": png(number) for number in range(20)}
    images, fetches = images_and_fetches()
    assert fetches == 20
    assert images_and_fetches() == (images, 0)
    web.files["p/01.png"], web.files["p/19.png"] = png(19), png(1)
    images[1], images[19] = images[19], images[1]
    assert images_and_fetches() == (images, 2)


def test_remote_files_with_no_version_are_compared_in_each_run(web, cache):
    web.headers_of = lambda content: {}
    for labels in ([0, 1], [1, 0]):
        web.files["x.tar"] = labelled_tar(labels)
        pipe = stoker.tar_shards(f"{web.url}/x.tar").cache()
        assert [label for _, label in epoch(pipe, threads=0)] == labels
        web.requests.clear()
        assert [label for _, label in epoch(pipe, threads=0)] == labels
        assert not web.requests


def test_it_stays_within_the_disk_caches_limit(photos, cache, monkeypatch, caplog):
    monkeypatch.setenv("STOKER_CACHE_LIMIT", str(limit := int(1.5 * PIXEL_BYTES)))
    first = small(photos).cache(disk="1GB")
    epoch(first)
    second = small(photos).map(ops.Invert())
    assert epoch(second.cache(disk="1GB")) == epoch(second)
    assert cache_bytes(cache) <= limit
    assert "STOKER_CACHE_LIMIT" in caplog.text
    assert files_decoded(first, photos) == 0  # A cache that is in use is not evicted.
    del first
    epoch(second.cache(disk="1GB"))
    assert files_decoded(second.cache(disk="1GB"), photos) == 0
    assert cache_bytes(cache) <= limit


def test_with_the_disk_cache_off_it_is_in_memory(photos, cache, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_LIMIT", "0")
    pipe = small(photos).cache()
    assert [files_decoded(pipe, photos) for _ in range(2)] == [COUNT, 0]
    assert not cache.exists()


def test_the_command_shows_and_clears_it_during_a_run(photos, cache, capsys):
    pipe = small(photos).cache()
    expected = epoch(pipe)
    assert "Samples of cache(): " in run_command(capsys, "cache")
    run_command(capsys, "cache", "clear")
    assert cache_bytes(cache) == 0
    assert [files_decoded(pipe, photos) for _ in range(2)] == [COUNT, 0]
    assert epoch(pipe) == expected
    assert cache_bytes(cache) > PIXEL_BYTES
