"""Pillow's own methods on recording images, against Pillow, to the bit."""

import copy
import io
import pickle
import threading

import numpy as np
import pytest
import torch
from dataloader_checks import Photos, assert_native, compare, encoded, jpegs, open_rgb, photo
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps, ImageStat
from torchvision.transforms import functional as F

from stoker.torch import DataLoader

FILTERS = [Image.NEAREST, Image.BOX, Image.BILINEAR, Image.HAMMING, Image.BICUBIC, Image.LANCZOS]
WARPS = [Image.NEAREST, Image.BILINEAR, Image.BICUBIC]
MATRIX = (0.9, 0.21, -3.3, -0.17, 1.05, 7.7)


def resized_at_random(resample):
    return lambda image: image.resize(tuple(np.random.randint(1, 200, 2).tolist()), resample)


def shrunk_in_place(image):
    image.thumbnail((70, 60), reducing_gap=None)
    return image


NATIVE = {
    "copy": copy.copy,
    "crop": lambda image: image.crop((3.4, 5.5, 60.5, 71)),
    "crop beyond": lambda image: image.crop((-9, 20, 170, 160)),
    "grey": ImageOps.grayscale,
    "grey and back": lambda image: image.convert("L").convert("RGB"),
    "grey, resized and back": lambda image: image.convert("L").resize((40, 50)).convert("RGB"),
    **{f"transpose {n}": lambda image, n=n: image.transpose(n).resize((33, 47)) for n in range(7)},
    **{f"resize {n}": resized_at_random(n) for n in FILTERS},
    **{
        f"rotate {n}": lambda image, n=n: image.rotate(
            np.random.uniform(-90, 90), n, expand=n == 2, fillcolor="red"
        )
        for n in WARPS
    },
    **{
        f"affine {n}": lambda image, n=n: image.transform((80, 70), Image.AFFINE, MATRIX, n)
        for n in WARPS
    },
    **{
        f"shear {n}": lambda image, n=n: image.transform(
            image.size, Image.AFFINE, (1, 0.3, 0, 0, 1, 0), n
        )
        for n in WARPS
    },
    **{
        f"shift {n}": lambda image, n=n: image.transform(
            image.size, Image.AFFINE, (1, 0, 0, 0, 1, -7.3), n
        )
        for n in WARPS
    },
    **{
        f"perspective {n}": lambda image, n=n: image.transform(
            (80, 70), Image.PERSPECTIVE, (*MATRIX, 1e-3, -2e-3), n
        )
        for n in WARPS
    },
    "extent": lambda image: image.transform(
        (50, 40), Image.EXTENT, (3, 4, 70.5, 66), Image.BICUBIC
    ),
    "thumbnail": shrunk_in_place,
    "contain": lambda image: ImageOps.contain(image, (50, 50)),
    "expand": lambda image: ImageOps.expand(image, (1, 2, 3, 4), "teal"),
    "point": lambda image: image.point(lambda value: value // 2 + 7),
    "invert": ImageOps.invert,
    "solarize": lambda image: ImageOps.solarize(image, 100),
    "posterize": lambda image: ImageOps.posterize(image, 3),
    "autocontrast": lambda image: ImageOps.autocontrast(image.crop((0, 0, 30, 30))),
    "equalize": lambda image: ImageOps.equalize(image),
    "exif_transpose": ImageOps.exif_transpose,
    **{
        name: lambda image, name=name: getattr(ImageEnhance, name)(image).enhance(
            np.random.uniform(0, 2)
        )
        for name in ("Brightness", "Color", "Contrast", "Sharpness")
    },
    "gaussian blur": lambda image: image.filter(
        ImageFilter.GaussianBlur(np.random.uniform(0.1, 5))
    ),
    "box blur": lambda image: image.filter(ImageFilter.BoxBlur((1.5, 0))),
    "median": lambda image: image.filter(ImageFilter.MedianFilter(5)),
}


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("name", NATIVE)
def test_method_runs_natively_and_exactly(name, mode):
    def transform(image):
        return F.pil_to_tensor(NATIVE[name](image.convert(mode)))

    assert_native(compare(lambda: Photos(transform), epochs=3))


@pytest.mark.parametrize("name", NATIVE)
def test_a_returned_image_is_a_real_one_with_its_info(name):
    files = [encoded(photo(0), dpi=(72, 72), comment=b"kept")]
    compare(lambda: Photos(NATIVE[name], files))


@pytest.mark.parametrize(
    "kernel", ["BLUR", "CONTOUR", "DETAIL", "EMBOSS", "SHARPEN", "SMOOTH_MORE"]
)
def test_built_in_kernels(kernel):
    dataset = Photos(lambda image: F.pil_to_tensor(image.filter(getattr(ImageFilter, kernel))))
    assert_native(compare(lambda: dataset, level=1))


def drawn_on(image):
    earlier = image.copy()
    ImageDraw.Draw(image).ellipse((5, 5, 40, 50), fill="red")
    return earlier.resize((20, 20)), image.resize((20, 20))


def edited_through_load(image):
    pixels = image.load()
    before = image.crop((0, 0, 5, 5))
    pixels[1, 2] = pixels[30, 30]
    return before, image.crop((0, 0, 5, 5))


def pasted(image):
    canvas = Image.new("RGB", (100, 100), "grey")
    canvas.paste(image.resize((60, 40)), (10, 20))
    image.paste((1, 2, 3), (0, 0, 9, 9))
    return canvas, image


def enhanced_after_an_edit(image):
    enhancer = ImageEnhance.Contrast(image)
    image.paste((255, 255, 255), (0, 0, 50, 50))
    return enhancer.enhance(0.5)


def on_another_thread(image):
    results = []
    thread = threading.Thread(
        target=lambda: results.extend([image.resize((9, 9)), np.array(image)])
    )
    thread.start()
    thread.join()
    return results


def closed(image):
    image.close()
    with pytest.raises(ValueError, match="closed image"):
        image.resize((9, 9))
    return 0


NEEDING_PIXELS = [
    drawn_on,
    edited_through_load,
    pasted,
    enhanced_after_an_edit,
    on_another_thread,
    closed,
    np.array,
    copy.deepcopy,
    lambda image: pickle.loads(pickle.dumps(image)),
    lambda image: (np.asarray(image).copy(), image.resize((30, 30)), image.tobytes("raw", "BGR")),
    lambda image: (type(image).__name__, image == image.copy(), image.getpixel((3, 4))),
    lambda image: (ImageStat.Stat(image).mean, image.getbbox(), image.histogram()),
    lambda image: Image.merge("RGB", image.split()[::-1]).resize((70, 70)),
    lambda image: Image.blend(image, ImageOps.mirror(image), 0.3),
    lambda image: [image.convert(mode) for mode in ("HSV", "RGBA", "1", "P", "F")],
    lambda image: ImageOps.fit(image, (40, 30)),
    lambda image: ImageOps.autocontrast(image, cutoff=5),
    lambda image: image.resize((20, 20), reducing_gap=1.0),
    lambda image: image.filter(ImageFilter.MaxFilter(3)),
    lambda image: image.transform((80, 80), Image.AFFINE, (0.5, 0, 0.25, 0, 2, 0)),
    lambda image: encoded(image.rotate(30), "PNG"),
    lambda image: [np.array(image.crop((n, n, 50, 50))) for n in range(4)],
]


@pytest.mark.parametrize("transform", NEEDING_PIXELS)
def test_code_that_needs_pixels_gets_the_right_ones(transform):
    compare(lambda: Photos(transform))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda image: image.resize((0, 5)),
        lambda image: image.resize((5.5, 5)),
        lambda image: image.resize((5, 5), 77),
        lambda image: image.crop((9, 0, 3, 5)),
        lambda image: image.convert("XYZ"),
        lambda image: image.transpose(9),
        lambda image: image.point([1, 2, 3]),
        lambda image: image.transform((5, 5), Image.AFFINE, (1, 2)),
        lambda image: image.filter(ImageFilter.MedianFilter),
        lambda image: ImageEnhance.Color(image).enhance("much"),
    ],
)
def test_a_mistake_raises_what_pillow_raises_where_it_does(mistake):
    def outcome(image):
        try:
            return mistake(image)
        except Exception as error:
            return repr(error)

    compare(lambda: Photos(outcome, jpegs(1)))


def test_other_formats_and_modes_keep_pillows_decoding_and_are_resized_natively():
    image = photo(1)
    files = [encoded(image.convert(mode), "PNG") for mode in ("RGB", "RGBA", "P", "L")]
    files += [
        encoded(image, "WEBP"),
        encoded(image.convert("CMYK")),
    ]
    account = compare(lambda: Photos(lambda image: F.to_tensor(image.resize((40, 30))), files))
    assert_native(account)
    assert (account.steps["resize"], account.other_files) == (len(files), 1)


def test_progressive_files_are_decoded_natively():
    files = [encoded(photo(i), progressive=True, subsampling=i) for i in range(3)]
    account = compare(lambda: Photos(lambda image: F.to_tensor(image.resize((40, 30))), files))
    assert_native(account)
    assert (account.files, account.other_files) == (len(files), 0)


def test_a_file_is_not_turned_upright_or_decoded_small_unless_the_code_says_so(data):
    files = [path.read_bytes() for path in sorted((data / "exif-orientation").glob("*.jpg"))]
    for turn in (lambda image: image, ImageOps.exif_transpose):
        dataset = Photos(lambda image, turn=turn: F.to_tensor(turn(image).resize((32, 24))), files)
        compare(lambda dataset=dataset: dataset)

    def drafted(file):
        image = Image.open(io.BytesIO(file))
        image.draft("RGB", (100, 100))
        return image.convert("RGB")

    compare(lambda: Photos(F.to_tensor, files[:1], drafted))


def test_every_public_jpeg_gives_pillows_pixels_or_error(data):
    def outcome(path):
        try:
            return F.pil_to_tensor(Image.open(path).convert("RGB"))
        except Exception as error:
            return repr(error)

    paths = sorted([*data.glob("jpegsuite/*/*.jpg"), *data.glob("jpeg-sampling/*.jpg")])
    account = compare(lambda: Photos(lambda x: x, paths, outcome), batch_size=50, collate_fn=list)
    assert account.files > 20


def test_the_hue_of_every_colour_turns_as_pillows_does():
    colors = np.random.randint(0, 256, (700, 700, 3), np.uint8)
    image = Image.fromarray(colors)
    dataset = Photos(lambda hue: F.pil_to_tensor(F.adjust_hue(image, hue)), [0, 0.13, -0.4], float)
    assert_native(compare(lambda: dataset))


def test_pillow_is_untouched_outside_the_data_sets_call():
    def snapshot():
        owners = (
            Image,
            Image.Image,
            ImageOps,
            ImageEnhance,
            type(Image.open(io.BytesIO(jpegs(1)[0]))),
        )
        return [dict(vars(owner)) for owner in owners]

    def read_elsewhere(file):
        found = []
        thread = threading.Thread(target=lambda: found.append(open_rgb(file)))
        thread.start()
        thread.join()
        return type(found[0]._im).__name__

    Image.init()
    before = snapshot()
    for core, _ in DataLoader(Photos(str, read=read_elsewhere), batch_size=None):
        assert core == "ImagingCore"
        assert snapshot() == before


def test_what_a_data_set_keeps_is_real_afterwards():
    kept = []

    def keeping(image):
        small = image.resize((20, 20))
        kept.append((small, F.to_tensor(small)))
        return kept[-1][1]

    batches = [batch for batch, _ in DataLoader(Photos(keeping), 3)]
    for (image, tensor), row in zip(kept, torch.cat(batches), strict=True):
        assert type(tensor) is torch.Tensor
        assert torch.equal(tensor, row)
        assert torch.equal(F.to_tensor(image), row)
