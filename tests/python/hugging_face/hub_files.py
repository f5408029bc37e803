"""Small data sets, and what stoker and `datasets` read from them."""

import functools
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

CLASSES = ["zebra", "ant", "no"]
FILE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


@functools.cache
def noise(number, side=12, mode="RGB", high=256):
    """A PNG file that differs for each number, and that does not compress."""
    shape = (side, side + 4, 3) if mode == "RGB" else (side, side + 4)
    pixels = np.random.default_rng(number).integers(0, high, shape, np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=0)
    return file.getvalue()


def pixels_of(content):
    return np.asarray(Image.open(io.BytesIO(content)))


def embedded(contents):
    return pa.array([{"bytes": each, "path": None} for each in contents], FILE)


def labelled_table(numbers, side=12, classes=CLASSES, **more):
    features = {"image": {"_type": "Image"}, "label": {"names": classes, "_type": "ClassLabel"}}
    columns = {
        "image": embedded(noise(number, side) for number in numbers),
        "label": [number % 3 for number in numbers],
        **more,
    }
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def save(table, path, **options):
    """By default as `datasets` does today, with plain and uncompressed pages."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".arrow":
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, options.get("row_group_size"))
    else:
        pq.write_table(table, path, **{"compression": "none", "use_dictionary": False} | options)
    return path


def save_shards(folder, split, numbers, count=2, ending="parquet", side=12, **options):
    for shard, own in enumerate(np.array_split(numbers, count)):
        name = f"{split}-{shard:05}-of-{count:05}.{ending}"
        save(labelled_table(own.tolist(), side), folder / name, **options)


def column(pipe, name, **options):
    with pipe.select(name).loader(**options) as loader:
        return [sample[0] for sample in loader]


def assert_holds(pipe, numbers, side=12):
    samples = list(pipe.select("image", "label"))
    assert [int(sample.label) for sample in samples] == [number % 3 for number in numbers]
    for sample, number in zip(samples, numbers, strict=True):
        np.testing.assert_array_equal(sample.image, pixels_of(noise(number, side)))


def assert_reads_like(pipe, dataset, **columns):
    """Each keyword is a field, and names its column in the data set."""
    assert len(pipe) == len(dataset)
    for sample, row in zip(pipe.select(*columns), dataset, strict=True):
        for value, name in zip(sample, columns.values(), strict=True):
            np.testing.assert_array_equal(value, np.asarray(row[name]), err_msg=name)
