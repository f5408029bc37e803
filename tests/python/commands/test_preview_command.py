import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import stoker
from stoker import ops

SIDE = 112


@pytest.fixture
def cropped(pets):
    return stoker.image_folder(pets).map(ops.CenterCrop(SIDE))


def trimmed(flags):
    rows, columns = np.nonzero(flags)
    return flags[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def ink_of(text):
    page = Image.new("L", (200, 20), "white")
    ImageDraw.Draw(page).text((0, 0), text, "black", ImageFont.load_default(10))
    return trimmed(np.asarray(page) < 128)


def first_picture(pipe, **options):
    return pipe.preview(1, **options).pixels[:SIDE, :SIDE].astype(int)


@pytest.mark.parametrize(
    "work",
    [
        [],
        [ops.Normalize.imagenet()],
        [ops.Normalize.imagenet(dtype="float16"), ops.ChannelsFirst()],
        [ops.Rescale(1 / 127.5, -1)],
        [ops.Rescale(1 / 255), ops.Normalize(0.5, 0.25)],
        [ops.Cast("float32")],
        [ops.Cast("uint16", scale=True)],
    ],
    ids=str,
)
def test_pictures_are_the_loader_s_with_the_scaling_undone(cropped, work):
    expected = next(iter(cropped)).image
    drawn = first_picture(cropped.map(work).batch(2))
    assert np.abs(drawn - expected).max() <= 1
    assert np.abs(drawn - expected[:, ::-1]).max() > 1


def test_grey_pictures_are_grey(pets):
    pipe = stoker.image_folder(pets, color="gray").map(ops.CenterCrop(SIDE))
    assert (first_picture(pipe) == next(iter(pipe)).image).all()


def test_each_epoch_has_its_own_draws(pets):
    pipe = stoker.image_folder(pets).map(ops.RandomResizedCrop(SIDE))
    assert (first_picture(pipe, epoch=1) == first_picture(pipe, epoch=1)).all()
    assert (first_picture(pipe, epoch=1) != first_picture(pipe)).any()


@pytest.mark.parametrize("work", [[], [ops.OneHot()], [ops.OneHot(smoothing=0.1)]], ids=str)
def test_captions_name_the_classes_across_batches(cropped, work):
    assert (
        cropped.map(work).batch(5).preview(99).captions == ["cat"] * 4 + ["Émeu"] * 4 + ["犬"] * 4
    )


def test_without_labels_the_caption_is_the_index(pets):
    assert stoker.image_folder(pets / "cat").preview().captions == ["0", "1", "2", "3"]


@pytest.mark.parametrize(("name", "drawn"), [("cat", "cat"), ("Émeu", "Emeu"), ("犬", "class 0")])
def test_captions_are_drawn_under_the_pictures(pets, name, drawn):
    pipe = stoker.image_folder(pets, classes=[name]).map(ops.CenterCrop(SIDE))
    dark = pipe.preview(1).pixels[SIDE:, :, 0] < 128
    assert np.array_equal(trimmed(dark), ink_of(drawn))


def test_a_long_caption_is_cut_short():
    pipe = stoker.arrays(image=np.zeros((1, SIDE, SIDE, 3), np.uint8), label=["W" * 500])
    dark = pipe.preview(1).pixels[SIDE:, :, 0] < 128
    assert any(np.array_equal(trimmed(dark), ink_of("W" * n + "..")) for n in range(8, 14))


def test_an_op_on_one_field_is_undone_for_that_field_alone():
    image, depth = np.random.default_rng(0).integers(0, 256, (2, 1, SIDE, SIDE, 3), np.uint8)
    pipe = stoker.arrays(image=image, depth=depth, kinds={"depth": "image"}).map(
        ops.Normalize.imagenet(fields="image"), ops.Normalize(0.5, 0.5, fields="depth")
    )
    pixels = pipe.preview(1).pixels[:SIDE].astype(int)
    assert np.abs(pixels[:, :SIDE] - image[0]).max() <= 1
    assert np.abs(pixels[:, -SIDE:] - depth[0]).max() <= 1


def test_tiny_and_huge_pictures_are_brought_to_a_size_one_can_see(pets):
    source = stoker.image_folder(pets)
    assert source.map(ops.Resize((8, 8))).preview(1).pixels.shape[1] == 96
    assert source.map(ops.Resize((30, 2000))).preview(1).pixels.shape[1] == 512
    assert source.map(ops.Resize((900, 1))).preview(1).captions == ["cat"]


def test_a_notebook_gets_a_png(cropped):
    picture = cropped.preview(6, columns=3)
    assert (np.asarray(Image.open(io.BytesIO(picture._repr_png_()))) == picture.pixels).all()
    assert picture.pixels.shape[1] // SIDE == 3


@pytest.mark.parametrize("options", [{"count": 0}, {"count": 10**6}, {"columns": 0}], ids=str)
def test_sizes_are_checked(cropped, options):
    with pytest.raises(ValueError, match="from 1 to 1024"):
        cropped.preview(**options)


def test_the_command_makes_the_folder_of_its_output(command, pets, tmp_path):
    output = tmp_path / "new" / "grid.png"
    command("preview", pets, "--count", "4", "-o", output)
    assert Image.open(output).width // 224 == 2


def test_the_command_does_not_overwrite_a_photo_with_a_png(command, pets):
    with pytest.raises(SystemExit, match=r"must end in \.png"):
        command("preview", pets, "-o", pets / "cat" / "0.jpg")
    assert Image.open(pets / "cat" / "0.jpg").format == "JPEG"


def test_numpy_numbers_and_another_framework_change_nothing(cropped):
    picture = cropped.preview(np.int64(2), columns=np.int8(1), framework="torch")
    assert np.array_equal(picture.pixels, cropped.preview(2, columns=1).pixels)


def test_an_epoch_out_of_range_is_explained(command, pets):
    with pytest.raises(SystemExit, match="the epoch must be from 0"):
        command("preview", pets, "--epoch", 10**30)


def drawn_over_black(pipe, height, width):
    """The left, top, right and bottom of what is not black in the first picture."""
    rows, columns = np.nonzero(pipe.preview(1).pixels[:height, :width].any(axis=2))
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("batches", [False, True])
@pytest.mark.parametrize(
    ("field", "work"),
    [
        ("boxes", []),
        ("boxes", [ops.ChannelsFirst(), ops.ConvertBoxes("rel_cxcywh")]),
        ("masks", []),
        ("keypoints", []),
    ],
    ids=str,
)
def test_objects_are_drawn_where_the_ops_put_them(field, work, batches):
    masks = np.zeros((2, 1, 40, 48), np.uint8)
    masks[..., 10:30, 4:20] = 1
    fields = {
        "boxes": np.tile([4, 10, 20, 30], (2, 1, 1)),
        "masks": masks,
        "keypoints": np.tile([[5, 11, 2], [19, 29, 1], [40, 2, 0]], (2, 1, 1, 1)),
    }
    black = np.zeros((2, 40, 48, 3), np.uint8)
    pipe = stoker.arrays(image=black, **{field: fields[field]})
    pipe = pipe.map(ops.HorizontalFlip(p=1), work)
    found = drawn_over_black(pipe.batch(2) if batches else pipe, 80, 96)  # at twice the size
    assert found == pytest.approx([56, 20, 88, 60], abs=field == "keypoints")


def test_boxes_are_named_and_pictures_may_differ_in_size():
    pipe = stoker.arrays(
        image=[np.zeros((100, 100, 3), np.uint8), np.zeros((50, 120, 3), np.uint8)],
        boxes=[np.array([[0, 0, 90, 90]]), np.zeros((0, 4), int)],
        labels=[np.array([1]), np.zeros(0, int)],
        classes=["nothing", "cat"],
    )
    red = pipe.batch(2).preview(2).pixels[:12, :16, 0]
    assert np.array_equal(trimmed(red < 128), ink_of("cat"))


def test_boxes_whose_labels_are_no_class_numbers_are_drawn_all_the_same():
    black, boxes = np.zeros((1, 96, 96, 3), np.uint8), np.array([[[8, 9, 70, 80]]])
    for labels in (["a"], np.array([[np.nan]])):
        pipe = stoker.arrays(image=black, boxes=boxes, labels=labels)
        assert drawn_over_black(pipe, 96, 96) == [8, 9, 70, 80]


def test_the_first_three_of_many_bands_are_shown():
    bands = np.random.default_rng(0).integers(0, 256, (1, SIDE, SIDE, 13), np.uint8)
    pipe = stoker.arrays(image=bands, kinds={"image": "image"})
    np.testing.assert_array_equal(first_picture(pipe), bands[0, ..., :3])
