"""No conversion loses an image's content silently: it is kept, or the error says how to keep it."""

import io
import pickle

import numpy as np
import pytest
import tifffile
from image_files import (
    HEIGHT,
    WIDTH,
    assert_equals_pillow,
    assert_reads_as,
    noise,
    picture,
    png,
    png_chunk,
    read,
    saved,
    tiff,
)
from PIL import Image

import stoker
from stoker import ops
from stoker._tools.preview.rgb import as_rgb_bytes
from stoker._tools.recipes import apply_recipe


def data_of(bits, *channels):
    values = noise(*channels, top=2**bits, dtype=np.uint16)
    values[0, 0] = 2**bits - 1
    return values


def scaled(values, bits):
    return np.floor(values / (2**bits - 1) * 65535 + 0.5).astype(np.uint16)


def folder_of(tmp_path, file, **options):
    (tmp_path / "0.png").write_bytes(file)
    return stoker.image_folder(tmp_path, **options)


def first_image(pipe):
    return next(iter(pipe.loader())).image


WORD_FILES = {
    "png": lambda values: png(values, 16, 0 if values.ndim == 2 else 2),
    "tiff": tiff,
    "signed tiff": lambda values: tiff(
        values.astype(np.int16), photometric="rgb" if values.ndim == 3 else None
    ),
    "pnm": lambda values: (
        f"P{3 + values.ndim} {WIDTH} {HEIGHT} 65535\n".encode() + values.astype(">u2").tobytes()
    ),
}


@pytest.mark.parametrize("kind", WORD_FILES)
@pytest.mark.parametrize("bits", [8, 10, 12])
@pytest.mark.parametrize(("color", "channels"), [("gray", ()), ("rgb", (3,))])
def test_few_bits_in_16_need_their_depth(kind, bits, color, channels):
    values = data_of(bits, *channels)
    file = WORD_FILES[kind](values)
    with pytest.raises(stoker.DecodeError, match=r"bits=.*depth=16"):
        read(file, color)
    assert_reads_as(file, values, color, depth=16)
    assert_reads_as(file, scaled(values, bits), color, depth=16, bits=bits)
    assert_reads_as(file, scaled(values, bits) >> 8, color, bits=bits)
    assert_reads_as(file, values >> 8, color, bits=16)
    with pytest.raises(stoker.DecodeError, match=f"bits={bits - 1} ends at"):
        read(file, color, bits=bits - 1)


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_a_declared_depth_is_used(bits):
    values = data_of(bits)
    significant = png_chunk(b"sBIT", bytes([bits]))
    for file in (
        png(values, 16, 0, before=significant),
        png(scaled(values, bits), 16, 0, before=significant),  # as the standard asks
        tiff(values, extratags=[(281, "H", 1, 2**bits - 1)]),  # MaxSampleValue
        tiff(values, description=f'<OME><Pixels SignificantBits="{bits}"/></OME>', metadata=None),
    ):
        assert_reads_as(file, scaled(values, bits) >> 8, "gray")


def test_8_bit_files_and_black_ones_ignore_the_depth_rules():
    assert_reads_as(saved(picture("RGB"), "PNG"), noise(3), bits=12)
    assert_reads_as(png(np.zeros((4, 4), np.uint16), 16, 0), np.zeros((4, 4)), "gray")


def drawing(ink):
    pixels = np.full((HEIGHT, WIDTH, 4), ink, np.uint8)
    pixels[..., 3] = noise()
    return Image.fromarray(pixels)


def palette_drawing():
    image = Image.frombytes("P", (WIDTH, HEIGHT), noise(top=2).tobytes())
    image.putpalette(bytes(6))
    return image


DRAWINGS = {
    "black ink": saved(drawing(0), "PNG"),
    "white ink": saved(drawing(255), "PNG"),
    "grey and alpha": saved(drawing(0).convert("LA"), "PNG"),
    "tiff": saved(drawing(0), "TIFF"),
    "webp": saved(drawing(0), "WEBP", lossless=True),
    "lossy webp": saved(drawing(0), "WEBP"),
    "palette": saved(palette_drawing(), "PNG", transparency=0),
    "gif": saved(palette_drawing(), "GIF", transparency=0, optimize=False),
}


@pytest.mark.parametrize("kind", DRAWINGS)
def test_a_drawing_in_alpha_needs_a_background(kind):
    file = DRAWINGS[kind]
    for color in ("rgb", "gray"):
        with pytest.raises(stoker.DecodeError, match="background="):
            read(file, color)
    assert_equals_pillow(file, ["rgba"])
    ink = Image.open(io.BytesIO(file)).convert("RGBA")
    for background, rgb in [("white", (255,) * 3), (99, (99,) * 3), ((9, 80, 200), (9, 80, 200))]:
        paper = Image.new("RGB", ink.size, rgb)
        paper.paste(ink, mask=ink)
        assert_reads_as(file, paper, background=background)
        assert_reads_as(file, paper.convert("L"), "gray", background=background)


def test_a_pillow_drawing_is_not_blanked_on_its_way_in():
    with pytest.raises(stoker.DecodeError, match="background="):
        first_image(stoker.from_dataset([drawing(0).convert("LA")]))
    with pytest.raises(stoker.DecodeError, match="background="):
        list(stoker.from_dataset([picture("RGB"), drawing(0)]))
    cutout = picture("LA")
    np.testing.assert_array_equal(first_image(stoker.from_dataset([cutout])), cutout.convert("RGB"))


@pytest.mark.parametrize("alpha", [0, 128, 255])
def test_a_plain_colour_with_even_alpha_is_no_drawing(alpha):
    assert_equals_pillow(saved(Image.new("RGBA", (9, 9), (1, 2, 3, alpha)), "PNG"))


def test_a_verdict_is_the_same_for_every_crop(tmp_path):
    """The centre is flat and dark, and only the last pixel shows that the image is fine."""
    deep = data_of(12)
    deep[-1, -1] = 60_000
    cutout = np.array(drawing(0))
    cutout[-1, -1, 0] = 1
    for file in (png(deep, 16, 0), png(cutout, 8, 6)):
        crop = first_image(folder_of(tmp_path, file).map(ops.CenterCrop(5)))
        np.testing.assert_array_equal(crop, read(file)[15:20, 20:25])


def test_a_flat_crop_of_a_mask_whose_palette_has_one_colour_is_read(tmp_path):
    values = np.zeros((HEIGHT, WIDTH, 2), np.uint8)
    values[0] = 3, 200
    mask, stream = Image.frombytes("PA", (WIDTH, HEIGHT), values.tobytes()), io.BytesIO()
    mask.putpalette(bytes(768))
    mask.save(stream, "TIFF")
    file = stream.getvalue()
    crop = first_image(folder_of(tmp_path, file, color="index").map(ops.CenterCrop(5)))
    np.testing.assert_array_equal(crop, read(file, "index")[15:20, 20:25])


def bands_file(values, layout="contig", **options):
    stored = values if layout == "contig" else np.moveaxis(values, 2, 0)
    return tiff(stored, **{"photometric": "minisblack", **options}, planarconfig=layout)


@pytest.mark.parametrize("layout", ["contig", "separate"])
@pytest.mark.parametrize("bands", [2, 4, 6, 13, 40])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float32", "float64"])
def test_extra_bands_are_kept_or_refused(layout, bands, dtype):
    values = noise(bands, dtype=dtype) - (0 if dtype.startswith("u") else 99)
    file = bands_file(values, layout, tile=(16, 16))
    with pytest.raises(stoker.DecodeError, match='color="stored"'):
        read(file)
    assert_reads_as(file, values, "stored")
    assert read(file, "stored").dtype == {"int16": "float32"}.get(dtype, dtype)


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("CYX", {}),
        ("YXC", {}),
        ("CYX", {"metadata": {"axes": "CYX"}}),
        ("ZCYX", {"imagej": True, "metadata": {"axes": "ZCYX"}}),
        ("CZYX", {"ome": True, "metadata": {"axes": "CZYX"}}),
        ("TCYX", {"ome": True, "metadata": {"axes": "TCYX"}}),
    ],
)
def test_bands_that_are_stored_as_pages(tmp_path, axes, options):
    values = stored = data_of(16, 6)
    if axes != "YXC":
        stored = np.moveaxis(values, 2, 0)
    if len(axes) == 4:
        stored = np.stack([stored, stored // 2], axis=1 - axes.index("C"))
    file = tiff(stored, **options)
    with pytest.raises(stoker.DecodeError, match=r'6 bands.*color="stored"'):
        read(file)
    assert_reads_as(file, values, "stored")
    crop = first_image(folder_of(tmp_path, file, color="stored").map(ops.CenterCrop(5)))
    np.testing.assert_array_equal(crop, values[15:20, 20:25])


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}])
def test_frames_that_are_stored_as_pages_give_the_first(options):
    file = tiff(np.moveaxis(noise(6), 2, 0), metadata={"axes": "TYX"}, **options)
    assert_reads_as(file, noise(6)[..., 0], "gray")


def test_a_raw_file_does_not_pass_for_its_thumbnail():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(noise(3)[:8, :8], subfiletype=1, subifds=1)
        writer.write(data_of(12), photometric="cfa")
    with pytest.raises(stoker.DecodeError, match="camera's raw file"):
        read(file.getvalue())


def test_a_fourth_band_is_dropped_only_if_it_is_padding():
    values = noise(4)
    options = {"photometric": "rgb", "extrasamples": ["unspecified"]}
    for color in ("rgb", "rgba", "gray"):
        with pytest.raises(stoker.DecodeError, match='color="stored"'):
            read(bands_file(values, **options), color)
    values[..., 3] = 255
    assert_equals_pillow(bands_file(values, **options))


@pytest.mark.parametrize("odd", [-0.01, 1.01, -9999, np.nan, np.inf])
def test_floats_beyond_0_to_1_are_kept_or_refused(odd):
    values = noise(dtype=np.float32) / 255
    values[20, 20] = odd
    with pytest.raises(stoker.DecodeError, match='color="stored"'):
        read(tiff(values))
    assert_reads_as(tiff(values), values, "stored")


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
        *[("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[("WEBP", "RGB"), ("WEBP", "RGBA"), ("BMP", "P"), ("BMP", "RGB"), ("GIF", "P")],
        *[("PPM", "L"), ("PPM", "RGB"), ("TIFF", "CMYK"), ("TIFF", "P")],
    ],
)
def test_stored_gives_the_channels_that_pillow_opens(kind, mode):
    file = saved(picture(mode), kind)
    assert_reads_as(file, np.array(Image.open(io.BytesIO(file))), "stored")


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32"])
def test_stored_bands_go_through_ops_and_batches(tmp_path, dtype):
    values = noise(13, top=9999, dtype=dtype)
    pipe = folder_of(tmp_path, bands_file(values), color="stored")
    pipe = pipe.map(ops.CenterCrop(5), ops.HorizontalFlip(1.0)).batch(1)
    np.testing.assert_array_equal(first_image(pipe)[0], values[15:20, 20:25][:, ::-1])


@pytest.mark.parametrize("bands", [5, 20])
def test_a_square_stack_keeps_its_axes_however_many_bands_it_has(bands):
    values = np.arange(12 * 12 * bands, dtype=np.int16).reshape(12, 12, bands)
    for stored in values, values.transpose(2, 0, 1):
        assert_reads_as(tiff(stored), values, "stored")


@pytest.mark.parametrize("dtype", ["int16", "int32", "uint32", "float64"])
def test_signed_and_wide_bands_are_normalised_and_previewed(tmp_path, dtype):
    values = (noise(5, top=3000, dtype=np.int64) - (dtype != "uint32") * 500).astype(dtype)
    source = folder_of(tmp_path, bands_file(values), color="stored")
    mean, std = values.mean((0, 1)), values.std((0, 1))
    pipe = source.map(ops.HorizontalFlip(1.0), ops.Normalize(mean.tolist(), std.tolist()))
    np.testing.assert_allclose(first_image(pipe), (values[:, ::-1] - mean) / std, atol=1e-5)
    (batch,) = next(iter(apply_recipe(source, "imagenet-eval")))
    assert as_rgb_bytes(batch[0], "image", []).max() > 200


def test_the_options_are_saved_with_a_pipeline(tmp_path):
    values = np.dstack([data_of(12), data_of(16)])
    pipe = folder_of(tmp_path, png(values, 16, 4), bits=12, background="white")
    expected = read(png(values, 16, 4), bits=12, background=255)
    for copy in (pipe, stoker.Pipeline.from_json(pipe.to_json()), pickle.loads(pickle.dumps(pipe))):
        np.testing.assert_array_equal(first_image(copy), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"bits": 0},
        {"bits": 12, "color": "stored"},
        {"background": "blue"},
        {"background": 256},
        {"background": (1, 2)},
        {"background": 0, "color": "rgba"},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(stoker.Error, match=next(iter(options))):
        stoker.read_image(DRAWINGS["black ink"], **options)
