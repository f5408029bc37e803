"""Small shards for the tests, and ways to look at what a pipeline delivers."""

import io
import tarfile

import numpy as np

import stoker
from stoker import _core
from stoker._io.shards import encode_record


def pixels(number, side=4):
    return np.random.default_rng(number).integers(0, 256, (side, side, 3), np.uint8)


def png(number, side=4):
    return _core.encode_png(pixels(number, side))


def image_records(count, first=0):
    numbers = range(first, first + count)
    return [encode_record({"image": png(number), "label": number}) for number in numbers]


def write(path, parts):
    path.write_bytes(b"".join(parts))
    return path


def tar_bytes(members, format=tarfile.USTAR_FORMAT):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=format) as archive:
        for name, content in members:
            info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


def image_members(count, first=0, folder=""):
    return [
        (f"{folder}{number:04}.{ending}", content)
        for number in range(first, first + count)
        for ending, content in (("png", png(number)), ("cls", b"%d" % number))
    ]


def payload(number, size):
    return np.random.default_rng(number).bytes(size // 2 + number * 7919 % size)


def write_numbered(folder, counts, size=4000, format="tfrecord"):
    """Shards whose samples have their number in `cls` and payload(number) in `data`."""
    folder.mkdir(exist_ok=True)
    names, first = [], 0
    for shard, count in enumerate(counts):
        numbers = range(first, first := first + count)
        names.append(f"part-{shard:03}.{format}")
        if format == "tar":
            pairs = [((f"{n}.data", payload(n, size)), (f"{n}.cls", b"%d" % n)) for n in numbers]
            parts = [tar_bytes(member for pair in pairs for member in pair)]
        else:
            parts = [encode_record({"data": payload(n, size), "cls": n}) for n in numbers]
        write(folder / names[-1], parts)
    return names


def checked_numbers(pipeline, size=4000, **options):
    """The numbers in an epoch of batches from write_numbered, whose payloads must be right."""
    numbers = []
    with pipeline.select("label", "data").loader(**{"threads": 1, **options}) as loader:
        for labels, payloads in loader:
            assert list(payloads) == [payload(int(label), size) for label in labels]
            numbers += labels.tolist()
    return numbers


def column(pipeline, name, **options):
    with pipeline.select(name).loader(threads=0, **options) as loader:
        return [value.tolist() if hasattr(value, "tolist") else value for (value,) in loader]


def validity(pipeline):
    with pipeline.select("label", "valid").loader(threads=0, on_error="mask") as loader:
        return [bool(valid) for _, valid in loader]


def assert_numbered_images(source, count):
    assert isinstance(source, stoker.Pipeline)
    assert column(source, "label") == list(range(count))
    assert column(source, "image") == [pixels(number).tolist() for number in range(count)]
