"""What `stoker pack` writes reads back with the same fields, kinds, shapes and types."""

import json
import math
import tarfile

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import _core, ops
from stoker._io.shards import encode_record
from stoker._tools.pack import Packer

FORMATS = pytest.mark.parametrize("format", ["tfrecord", "tar"])


def packed(pipe, folder, format, **options):
    Packer(pipe, format, 20_000, **options).pack(folder / "out", 1, True)
    return stoker.open(folder / "out")


def contents(pipe, *fields):
    samples = pipe.select(*fields) if fields else pipe
    return sorted([describe(value) for value in sample] for sample in samples)


def describe(value):
    if isinstance(value, (str, bytes)):
        return type(value).__name__, value
    array = np.asarray(value)
    return array.dtype.name, array.shape, array.tobytes()


def declared(pipe, names):
    properties = ("kind", "is_guess", "classes", "ragged", "padding", "per_object", "ignore")
    properties += ("mirrored", "converted_boxes")
    return {name: [getattr(pipe._field(name), each) for each in properties] for name in names}


def assert_round_trip(source, folder, format):
    shards, names = packed(source, folder, format), list(source.fields)
    assert declared(shards, names) == declared(source, names)
    assert shards._info.columns() == source._info.columns()
    assert contents(shards, *names) == contents(source, *names)
    return shards


def picture(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (30, 40, 3), np.uint8)).save(path)


@pytest.fixture
def people(tmp_path):
    images, things = [], []
    for number in range(5):
        picture(tmp_path / f"{number}.jpg", number)
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 40, "height": 30})
        things += [
            {
                "image_id": number,
                "category_id": 1,
                "bbox": [9 * i, 5, 4, 8 + number],
                "segmentation": [[1, 1, 9, 1, 9, 9]],
                "keypoints": [9 * i + 1, 6, 2, 9 * i + 3, 9, 1],
            }
            for i in range(number)
        ]
    categories = [{"id": 1, "name": "person", "keypoints": ["left_eye", "right_eye"]}]
    content = {"images": images, "annotations": things, "categories": categories}
    (tmp_path / "a.json").write_text(json.dumps(content))
    return lambda **options: stoker.coco(tmp_path / "a.json", tmp_path, **options)


@FORMATS
def test_boxes_and_keypoints_still_move_with_the_image(people, tmp_path, format):
    source = people()
    shards = packed(source, tmp_path, format)
    assert shards.classes == source.classes
    assert contents(shards) == contents(source)
    work = [ops.HorizontalFlip(1.0), ops.CenterCrop(20)]
    fields = ("image", "boxes", "labels", "keypoints", "area", "image_id")
    assert contents(shards.map(work), *fields) == contents(source.map(work), *fields)
    assert next(iter(shards.batch(5))).labels.min() == -1


@FORMATS
def test_a_mask_for_each_object(people, tmp_path, format):
    source = people(masks=True)
    shards = assert_round_trip(source, tmp_path, format)
    assert contents(shards.map(ops.CenterCrop(20))) == contents(source.map(ops.CenterCrop(20)))


@FORMATS
@pytest.mark.parametrize("work", [[], [ops.Resize(12)]])
def test_clips(tmp_path, format, work):
    for number in range(24):
        picture(tmp_path / f"videos/{'ab'[number // 12]}/take/{number}.png", number)
    source = stoker.clips(tmp_path / "videos", 3)
    source = source.map(work) if work else source
    shards = packed(source, tmp_path, format)
    assert (shards.fields["clip"], shards.classes) == ("clip", ["a", "b"])
    assert contents(shards) == contents(source)


@FORMATS
def test_arrays_keep_their_shapes_and_types(tmp_path, format):
    random = np.random.default_rng(0)
    source = stoker.arrays(
        image=random.integers(0, 256, (70, 6, 5, 3), np.uint8),
        mask=random.integers(0, 9, (70, 6, 5), np.uint8),
        label=random.random((70, 3), np.float32),
        Grid=random.integers(-9, 9, (70, 2, 3), np.int16),
        steps=[random.random((n % 4, 2), np.float32) for n in range(70)],
        name=[f"näme {n}" for n in range(70)],
    )
    assert contents(packed(source, tmp_path, format)) == contents(source)


DTYPES = ["bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"]
DTYPES += ["float16", ml_dtypes.bfloat16, "float32", "float64", "complex64", "complex128"]
# Names that a tar member cannot have as they are, or that readers take for something else.
NAMES = [
    "x",
    "X",
    "x.y",
    "x/y",
    "x_y",
    "jpg",
    "cls",
    "npy",
    "key",
    "__key__",
    "é;*",
    "image/encoded",
]
COUNT = 70  # more than the samples from which pack settles each field's form


def any_bits(random, shape, dtype):
    """Every value of the type can come, NaNs of any payload among them."""
    if dtype == "bool":
        return random.random(shape) < 0.5
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer(random.bytes(size), dtype).reshape(shape)


def random_field(random, kind, dtype):
    def extents(count, least=1):
        return tuple(random.integers(least, 5, count).tolist())

    if kind == "text":
        return ["".join(random.choice(list("a é\n猫"), n % 5)) for n in range(COUNT)]
    if kind == "bytes":
        starts = [b"", b"\x93NUMPY", b"\x1f\x8b\x08", b"\0"]
        return [starts[n % 4] + random.bytes(n % 3) for n in range(COUNT)]
    shapes = {
        "image": [(5, 6), (5, 6, 1), (5, 6, 2), (5, 6, 3), (5, 6, 4), (5, 6, 9), (3, 5, 6)],
        "clip": [(1, 5, 6, 3), (3, 5, 6, 1), (2, 5, 6, 4), (2, 5, 6, 5)],
        "mask": [(5, 6), (5, 6, 1), (1, 5, 6), (2, 5, 6)],
        "boxes": [(2, 4)],
        "keypoints": [(2, 3, 3)],
        "label": [(), (), (3,)],
        "array": [extents(rank) for rank in range(5)],
    }[kind]
    shape = shapes[random.integers(len(shapes))]
    if kind not in ("array", "boxes", "label") or not shape or random.random() < 0.5:
        return any_bits(random, (COUNT, *shape), dtype)
    # Some lists vary in every axis, and some only in one late or early sample.
    axes = len(shape) if kind == "array" else 1
    odd = range(COUNT) if random.random() < 0.5 else [random.integers(COUNT)]
    rows = [extents(axes, 0) + shape[axes:] if n in odd else shape for n in range(COUNT)]
    return [any_bits(random, row, dtype) for row in rows]


@FORMATS
@pytest.mark.parametrize("seed", range(2 * len(DTYPES)))
def test_packing_and_reading_back_is_the_identity(tmp_path, format, seed):
    random = np.random.default_rng(seed)
    kinds = ["image", "clip", "mask", "boxes", "keypoints", "label", "array", "text", "bytes"]
    others = iter(random.permutation(NAMES).tolist())
    kinds = {kind if random.random() < 0.5 else next(others): kind for kind in kinds}
    fields = {}
    for number, (name, kind) in enumerate(kinds.items()):
        dtype = DTYPES[(seed + number) % len(DTYPES)]
        if kind in ("image", "clip", "mask") and seed >= len(DTYPES):
            dtype = random.choice(["uint8", "uint16"])
        fields[name] = random_field(random, kind, dtype)
    assert_round_trip(stoker.arrays(**fields, kinds=kinds), tmp_path, format)


@FORMATS
def test_late_samples_need_not_be_like_the_first(tmp_path, format):
    class Changing:
        def __len__(self):
            return 300

        def __getitem__(self, n):
            if n % 100 != 99:
                return {"image": np.full((2, 3, 3), n % 256, np.uint8), "label": n, "x": [n, 1]}
            return {"image": np.full((2, 3, 1), n, np.float32), "label": n + 0.5, "x": [[0.1]]}

    for seed in range(3):
        source = stoker.from_dataset(Changing())
        shards = packed(source, tmp_path, format, seed=seed)
        assert contents(shards) == contents(source)
        assert contents(shards.filter(label=[3, 99.5])) == contents(source.filter([3, 99]))


def write_varied_images(folder, bits=16):
    random = np.random.default_rng(0)
    (folder / "a").mkdir(parents=True)
    exif = Image.Exif()
    exif[274] = 6
    colors = random.integers(0, 256, (6, 8, 4), np.uint8)
    Image.fromarray(colors[..., :3]).save(folder / "a/turned.jpg", exif=exif)
    Image.fromarray(colors).save(folder / "a/alpha.png")
    Image.fromarray(colors[..., :3]).quantize(9).save(folder / "a/palette.gif")
    Image.fromarray(random.integers(0, 2**bits, (6, 8), np.uint16)).save(folder / "a/deep.png")


@FORMATS
@pytest.mark.parametrize("work", [[], [ops.VerticalFlip(1.0)]])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exif": False},
        {"color": "rgba"},
        {"color": "gray", "depth": 16},
        {"color": "rgba", "depth": 16, "bits": 12},
        {"color": "stored"},
        {"bits": 12},
        {"background": (9, 200, 30)},
    ],
)
def test_images_come_back_as_they_were_decoded(tmp_path, format, work, options):
    write_varied_images(tmp_path / "images", options.get("bits", 16))
    source = stoker.image_folder(tmp_path / "images", **options)
    assert_round_trip(source.map(work) if work else source, tmp_path, format)


def test_a_readers_own_options_overrule_the_packed_ones(tmp_path):
    write_varied_images(tmp_path / "images")
    packed(
        stoker.image_folder(tmp_path / "images", color="gray", background=9, exif=False),
        tmp_path,
        "tar",
    )
    expected = stoker.image_folder(tmp_path / "images", color="rgba", exif=False)
    shards = stoker.tar_shards(tmp_path / "out", "jpg;png;gif", color="rgba")
    assert contents(shards) == contents(expected)
    assert contents(stoker.Pipeline.from_json(shards.to_json())) == contents(expected)


@FORMATS
def test_a_mask_that_had_to_be_resized_costs_its_image_nothing(tmp_path, format):
    (tmp_path / "masks").mkdir()
    for number, size in enumerate([(30, 40), (15, 20)]):
        picture(tmp_path / f"images/{number}.jpg", number)
        labels = np.random.default_rng(number).integers(0, 5, size, np.uint8)
        Image.fromarray(labels).save(tmp_path / f"masks/{number}.png")
    assert_round_trip(stoker.image_pairs(tmp_path / "images", tmp_path / "masks"), tmp_path, format)
    shards = b"".join(path.read_bytes() for path in tmp_path.glob(f"out/*.{format}"))
    assert all(path.read_bytes() in shards for path in tmp_path.glob("images/*"))


@FORMATS
def test_what_ops_made_and_select_chose(people, tmp_path, format):
    work = [ops.Resize(12), ops.Normalize.imagenet(), ops.ChannelsFirst(), ops.ConvertBoxes("xywh")]
    assert_round_trip(people().map(work).select("labels", "image"), tmp_path, format)


@FORMATS
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_planar_images_and_class_names_still_work(tmp_path, format, dtype):
    images = (np.random.default_rng(0).random((4, 3, 6, 8)) * 255).astype(dtype)
    source = stoker.arrays(image=images, label=np.array([1, -1, 0, 1], np.int8), classes=["7", "1"])
    shards = assert_round_trip(source, tmp_path, format)
    for step in (lambda p: p.map(ops.CenterCrop(4)), lambda p: p.filter(label="7")):
        assert contents(step(shards)) == contents(step(source))


def test_jpegs_are_made_only_where_loss_was_asked_for(tmp_path):
    picture(tmp_path / "images/a.jpg", 0)
    picture(tmp_path / "images/b.png", 1)
    source = stoker.image_folder(tmp_path / "images").map(ops.Resize(12))

    def endings(**options):
        packed(source, tmp_path, "tar", **options)
        with tarfile.open(next(tmp_path.glob("out/*.tar"))) as archive:
            return sorted(name.partition(".")[2] for name in archive.getnames())

    assert endings() == endings(quality=100, keeps_jpeg=True) == ["png", "png"]
    assert endings(keeps_jpeg=True) == ["jpg", "png"]
    assert endings(quality=80) == ["jpg", "jpg"]


def test_folders_packed_with_other_fields_are_not_read_as_one(tmp_path):
    for name, shape in (("a", (4, 2, 3)), ("b", (4, 3, 2))):
        packed(stoker.arrays(x=np.zeros(shape, np.int16)), tmp_path / name, "tfrecord")
    with pytest.raises(stoker.ArgumentError, match=r"other classes or fields.*stoker\.concat"):
        stoker.tfrecords(tmp_path / "*/out/*.tfrecord")


def test_packed_records_can_be_read_raw(tmp_path):
    packed(stoker.arrays(label=np.array([7])), tmp_path, "tfrecord")
    ((record,),) = stoker.tfrecords(tmp_path / "out", raw=True)
    assert record == encode_record({"label": 7})[12:-4]


def test_each_sample_is_read_once(tmp_path, monkeypatch):
    positions, read = [], _core.read_as_stored

    def counted(core, position):
        positions.append(position)
        return read(core, position)

    monkeypatch.setattr(_core, "read_as_stored", counted)
    packed(stoker.arrays(x=np.arange(100)), tmp_path, "tfrecord")
    assert sorted(positions) == list(range(100))


def test_a_pipeline_that_repeats_says_what_to_give(tmp_path):
    with pytest.raises(stoker.ArgumentError, match=r"Give it as it was before repeat\(\)"):
        packed(stoker.synthetic(4).repeat(), tmp_path, "tar")
