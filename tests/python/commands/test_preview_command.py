import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import _lettering, ops

SIDE = 112


@pytest.fixture
def cropped(pets):
    return stoker.image_folder(pets).map(ops.CenterCrop(SIDE))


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


@pytest.mark.parametrize(("name", "drawn"), [("cat", "CAT"), ("Émeu", "EMEU"), ("犬", "CLASS 0")])
def test_captions_are_drawn_under_the_pictures(pets, name, drawn):
    pipe = stoker.image_folder(pets, classes=[name]).map(ops.CenterCrop(SIDE))
    dark = pipe.preview(1).pixels[SIDE:, :, 0] < 128
    ink = _lettering.ink_of(drawn, SIDE, zoom=1)
    assert (dark[dark.any(axis=1), : ink.shape[1]] == ink).all()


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


def test_the_command_needs_no_pillow(pets, tmp_path):
    script = "import sys; sys.modules['PIL'] = None; from stoker._cli import main; main()"
    output = tmp_path / "new" / "grid.png"
    arguments = ["preview", pets, "--count", "4", "-o", output]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert Image.open(output).width // 224 == 2


def test_the_command_does_not_overwrite_a_photo_with_a_png(command, pets):
    with pytest.raises(SystemExit, match=r"must end in \.png"):
        command("preview", pets, "-o", pets / "cat" / "0.jpg")
    assert Image.open(pets / "cat" / "0.jpg").format == "JPEG"
