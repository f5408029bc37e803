"""Files and arguments that Keras takes without remark."""

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker.keras import ImageDataGenerator

IMAGES = np.arange(10 * 4 * 4 * 3, dtype=np.uint8).reshape(10, 4, 4, 3)


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("color_mode", ["rgb", "rgba", "grayscale"])
def test_every_kind_of_picture_is_kerass(originals, tmp_path, color_mode):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (14, 20, 4), np.uint8))
    (folder := tmp_path / "a b").mkdir()
    for mode in ("RGBA", "LA"):
        noise.convert(mode).save(folder / f"{mode}.png")
    opaque = noise.convert("RGB")
    for name, mode in (("cmyk.jpg", "CMYK"), ("grey.JPEG", "L"), ("[1].png", "1"), (".p.bmp", "P")):
        opaque.convert(mode).save(folder / name)
    opaque.convert("P").save(folder / "keyed.png", transparency=3)
    opaque.save(folder / "a-png.jpg", "PNG")
    opaque.resize((1, 1)).save(folder / "tiny.png")
    ours, theirs = (
        kind().flow_from_directory(str(tmp_path), (12, 10), color_mode, shuffle=False)
        for kind in (ImageDataGenerator, originals["new"])
    )
    assert ours.filenames == theirs.filenames
    np.testing.assert_array_equal(ours[0][0], theirs[0][0])


def test_index_generator_runs_through_the_epochs_as_next_does():
    by_index, by_next = (ImageDataGenerator().flow(IMAGES, range(10), 4, seed=1) for _ in range(2))
    for _ in range(7):
        assert next(by_index.index_generator).tolist() == next(by_next)[1].tolist()


def test_save_format_matters_only_when_saving(tmp_path):
    assert len(ImageDataGenerator().flow(IMAGES, save_format=None)) == 1
    with pytest.raises(stoker.ArgumentError, match="save_format"):
        ImageDataGenerator().flow(IMAGES, save_to_dir=tmp_path, save_format="docx")


@pytest.mark.parametrize(
    "wrong", [{"classes": [0, 1]}, {"classes": ["dog", "dog"]}, {"batch_size": None}], ids=str
)
def test_a_wrong_argument_of_a_flow_is_named(folder, wrong):
    with pytest.raises(stoker.Error, match=next(iter(wrong))):
        ImageDataGenerator().flow_from_directory(folder, **wrong)


def test_images_that_keras_does_not_list_are_counted(folder, caplog):
    ImageDataGenerator().flow_from_directory(folder)
    assert "3 images, such as Cat/d.gif, are left out" in caplog.text
