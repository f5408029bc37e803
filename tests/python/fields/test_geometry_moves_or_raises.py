"""Whatever has the image's geometry moves with it, or the op raises an error that names kinds=."""

import io
import tarfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import stoker
from stoker import ops
from stoker._tools.pack import Packer

HEIGHT, WIDTH = 12, 20
IMAGE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
DTYPES = [
    "bool",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "uint32",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
]

# By shape, the axis of the rows.
RASTERS = {
    (HEIGHT, WIDTH): 0,
    (1, HEIGHT, WIDTH): 1,
    (5, HEIGHT, WIDTH): 1,
    (HEIGHT, WIDTH, 1): 0,
    (HEIGHT, WIDTH, 2): 0,
    (HEIGHT, WIDTH, 3): 0,
}
MASK_NAMES = ["mask", "masks", "label", "seg", "target"]
ANY_NAME = st.from_regex("z[a-z]{1,6}", fullmatch=True)
NAMES = st.sampled_from([*MASK_NAMES, "depth", "gt_seg", "y", "flow", "image2"]) | ANY_NAME

# Each with what it does to an array whose rows are on the given axis.
MOVES = [
    (ops.HorizontalFlip(1), lambda a, axis: np.flip(a, axis + 1)),
    (ops.OneOf(ops.VerticalFlip(1)), np.flip),
    (ops.QuarterTurns(1), lambda a, axis: np.rot90(a, 1, (axis, axis + 1))),
    (
        ops.FixedCrop(2, 3, 7, 9),
        lambda a, axis: a.take(range(2, 9), axis).take(range(3, 12), axis + 1),
    ),
]


def saved(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def from_arrays(name, values, folder, **kinds):
    return stoker.arrays(image=IMAGE[None], **{name: values[None]}, **kinds)


def from_dicts(name, values, folder, **kinds):
    return stoker.from_dataset([{"image": IMAGE, name: values}], **kinds)


def from_function(name, values, folder, **kinds):
    add = ops.Function(lambda image: values, outputs=name, **kinds)
    return stoker.arrays(image=IMAGE[None]).map(add)


def from_tar(name, values, folder, **kinds):
    members = {
        "0.png": saved(lambda file: Image.fromarray(IMAGE).save(file, "PNG")),
        f"0.{name}.npy": saved(lambda file: np.save(file, values)),
    }
    with tarfile.open(folder / "0.tar", "w") as archive:
        for member, content in members.items():
            header = tarfile.TarInfo(member)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return stoker.tar_shards(folder / "0.tar", features={name: f"{name}.npy"}, **kinds)


def from_packed(name, values, folder, **kinds):
    packer = Packer(from_arrays(name, values, folder, **kinds), "tfrecord", 1 << 20)
    packer.pack(folder / "packed", threads=1, overwrite=False)
    return stoker.tfrecords(folder / "packed")


def from_cached_concat(name, values, folder, **kinds):
    parts = [source(name, values, folder, **kinds) for source in (from_arrays, from_dicts)]
    return stoker.concat(parts).cache(freeze=True)


SOURCES = [from_arrays, from_dicts, from_function, from_tar, from_packed, from_cached_concat]


def last_value(pipe, name, *work):
    return list(pipe.map(*work).select(name).loader(threads=0))[-1][0]


def moved_unless_refused(source, name, values, folder, op):
    try:
        return last_value(source(name, values, folder), name, op)
    except stoker.Error as error:
        if "kinds=" not in str(error):
            raise
    return None


@pytest.mark.parametrize("source", SOURCES)
@settings(max_examples=40)
@given(NAMES, st.sampled_from(DTYPES), st.sampled_from(list(RASTERS)), st.sampled_from(MOVES))
def test_a_raster_moves_or_raises(tmp_path_factory, source, name, dtype, shape, move):
    values = (
        np.random.default_rng(1).integers(0, 2 if dtype == "bool" else 100, shape).astype(dtype)
    )
    op, expected = move[0], move[1](values, RASTERS[shape])
    moved = moved_unless_refused(source, name, values, tmp_path_factory.mktemp("raster"), op)
    if moved is None:
        declared = source(name, values, tmp_path_factory.mktemp("raster"), kinds={name: "mask"})
        moved = last_value(declared, name, op)
    if moved.shape != expected.shape:  # it was taken for an image, which has its channels last
        expected = np.moveaxis(expected, 0, -1)
    np.testing.assert_array_equal(moved, expected)


@pytest.mark.parametrize("source", SOURCES)
@settings(max_examples=15)
@given(
    ANY_NAME | st.sampled_from(["boxes", "bboxes", "bbox", "label", "target"]),
    st.sampled_from(DTYPES[3:]),
    st.integers(1, 4),
)
def test_boxes_move_or_raise(tmp_path_factory, source, name, dtype, count):
    boxes = np.tile([1, 2, 5, 6], (count, 1)).astype(dtype)
    folder = tmp_path_factory.mktemp("boxes")
    moved = moved_unless_refused(source, name, boxes, folder, ops.HorizontalFlip(1))
    if moved is not None or name == "boxes":
        assert moved.tolist() == [[15, 2, 19, 6]] * count


@pytest.mark.parametrize("source", [from_arrays, from_dicts])
@pytest.mark.parametrize("name", MASK_NAMES)
@pytest.mark.parametrize("shape", [(HEIGHT, WIDTH), (1, HEIGHT, WIDTH), (HEIGHT, WIDTH, 1)])
def test_what_is_named_as_a_mask_moves_and_keeps_its_values(source, name, shape):
    for dtype in ("float32", "uint8"):
        mask = np.random.default_rng(1).integers(0, 9, shape).astype(dtype)
        work = ops.HorizontalFlip(1), ops.Normalize(0.5, 0.5)
        moved = last_value(source(name, mask, None), name, work)
        np.testing.assert_array_equal(moved, np.flip(mask, RASTERS[shape] + 1), strict=True)


@pytest.mark.parametrize("dtype", ["int16", "uint32", "int32", "int64", "float64", "float16"])
def test_a_mask_of_any_type_stays_exact(dtype):
    largest = np.iinfo(dtype).max if "int" in dtype else 1 / 3
    mask = np.full((HEIGHT, WIDTH), largest, dtype)
    mask[:, 10:] = 5
    pipe = from_arrays("mask", mask, None).annotations(ignore=77)
    moved = last_value(pipe, "mask", ops.Resize(24), ops.Pad(2), ops.Rotate((10, 10)))
    np.testing.assert_array_equal(
        np.unique(moved), np.unique(np.array([largest, 5, 77], dtype)), strict=True
    )


def test_a_tuple_of_boxes_is_not_left_behind():
    item = (IMAGE, np.array([[0.0, 0, 4, 4]]), np.array([1]))
    with pytest.raises(stoker.ShapeError, match="kinds="):
        list(stoker.from_dataset([item]).map(ops.HorizontalFlip()))


def test_a_guess_does_not_matter_once_it_is_settled_or_left_out():
    depth = np.ones((HEIGHT, WIDTH), np.float32)
    flip = ops.FixedCrop(0, 0, 4, 4)
    assert last_value(from_arrays("depth", depth, None), "image", flip).shape == (4, 4, 3)
    plain = from_arrays("depth", depth, None, kinds={"depth": "array"})
    assert last_value(plain, "depth", flip).shape == (HEIGHT, WIDTH)


@pytest.mark.parametrize("name", ["cls", "classes", "category_id", "labels"])
def test_a_box_takes_its_class_along(name):
    boxes = np.array([[0, 0, 2, 2], [8, 4, 12, 8]], np.float32)
    pipe = stoker.from_dataset([{"image": IMAGE, "boxes": boxes, name: np.array([1, 2])}])
    assert last_value(pipe, name, ops.CenterCrop(8)).tolist() == [2]


def test_boxes_in_fractions_are_not_taken_for_pixels():
    pipe = from_arrays("boxes", np.array([[0.1, 0.2, 0.5, 0.6]]), None)
    with pytest.raises(stoker.ShapeError, match="rel_xyxy"):
        last_value(pipe, "boxes", ops.HorizontalFlip())


def flat_images(count=8):
    return np.arange(count, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((16, 24, 3), np.uint8)


@pytest.mark.parametrize("layout", [ops.ChannelsFirst(), ops.ChannelsLast()])
@pytest.mark.parametrize("shape", [(16, 24), (1, 16, 24), (16, 24, 1)])
def test_cutmix_pastes_the_mask_too(layout, shape):
    images = flat_images()
    pipe = stoker.arrays(image=images, mask=images[..., 0].astype(np.int64).reshape(-1, *shape))
    (batch,) = pipe.map(layout, ops.CutMix()).batch(8)
    red = batch.image[:, 0] if layout == ops.ChannelsFirst() else batch.image[..., 0]
    assert (red != images[..., 0]).any()
    np.testing.assert_array_equal(batch.mask.reshape(red.shape), red)


@pytest.mark.parametrize(
    ("op", "name", "values"),
    [
        (ops.MixUp(num_classes=8), "mask", np.zeros((8, 16, 24), np.uint8)),
        (ops.CutMix(num_classes=8), "boxes", np.zeros((8, 1, 4), np.float32)),
        (ops.CutMix(num_classes=8), "depth", np.zeros((8, 16, 24), np.float32)),
    ],
)
def test_what_cannot_be_mixed_is_refused(op, name, values):
    pipe = stoker.arrays(image=flat_images(), label=np.arange(8), **{name: values}).map(op).batch(8)
    with pytest.raises(stoker.Error, match=f"'{name}'"):
        list(pipe)
    assert next(iter(pipe.select("image", "label"))).label.shape == (8, 8)


@pytest.mark.parametrize("source", [from_arrays, from_dicts, from_tar])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("annot", [[1.0, 2, 5, 6, 3], [0, 0, 0, 0, 0]]),
        ("found", [[1.0, 2, 5, 6, 0.9, 3]]),
        ("labels", [[3, 0.5, 0.5, 0.2, 0.1]]),
        ("pose", [[4.0, 5, 2], [0, 0, 0], [7, 3, 1]]),
        ("target", [1.0, 2, 5, 6]),
        ("mask", np.ones(HEIGHT * WIDTH, np.uint8)),
    ],
)
def test_other_layouts_of_geometry_are_not_left_behind(tmp_path, source, name, values):
    with pytest.raises(stoker.ShapeError, match="kinds="):
        last_value(source(name, np.array(values), tmp_path), name, ops.HorizontalFlip(1))


@pytest.mark.parametrize("source", [from_arrays, from_dicts])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", [1, 2, 5, 6]),
        ("label", [0.0, 0, 1, 1]),
        ("target", [0.1, 0.2, 0.7, 0.9]),
        ("steps", np.eye(5)),
        ("cloud", [[4.0, 5, 7], [3, 3, -1]]),
        ("image_embedding", np.arange(16.0).reshape(2, 8)),
        ("img_feats", np.arange(16.0).reshape(2, 8)),
    ],
)
def test_other_numbers_stay_as_they_are(source, name, values):
    work = ops.HorizontalFlip(1), ops.Resize(6), ops.Normalize(0.5, 0.5)
    kept = last_value(source(name, np.array(values), None), name, work)
    np.testing.assert_array_equal(kept, values)


def test_what_describes_the_whole_image_keeps_its_rows():
    boxes = np.array([[0, 0, 2, 2], [8, 4, 12, 8]], np.float32)
    pipe = stoker.from_dataset([{"image": IMAGE, "boxes": boxes, "orig_size": [HEIGHT, WIDTH]}])
    assert last_value(pipe, "orig_size", ops.CenterCrop(8)).tolist() == [HEIGHT, WIDTH]
