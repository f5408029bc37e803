"""Albumentations and OpenCV in a data set, against the same code in torch's DataLoader."""

import albumentations as A
import cv2
import numpy as np
import pytest
from albumentations.pytorch import ToTensorV2
from dataloader_checks import Photos, compare, encoded, jpegs, photo
from PIL import Image

from stoker._recording.hooks.albumentations_steps import _CHANGES
from stoker._recording.versions import release_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EXACT = [
    A.RandomCrop(100, 60, pad_if_needed=True, border_mode=cv2.BORDER_REFLECT_101),
    A.CenterCrop(50, 60),
    A.Crop(3, 4, 50, 60),
    A.RandomResizedCrop((64, 56)),
    A.RandomSizedCrop((40, 70), (64, 56)),
    A.Resize(150, 47),
    A.SmallestMaxSize(60),
    A.LongestMaxSize(200),
    A.Pad((1, 2, 3, 4), fill=(1, 2, 3)),
    A.PadIfNeeded(160, 160, border_mode=cv2.BORDER_WRAP),
    A.HorizontalFlip(),
    A.VerticalFlip(),
    A.Transpose(),
    A.RandomRotate90(),
    A.D4(),
    A.SquareSymmetry(),
    A.Normalize(),
    A.ToFloat(),
    A.RandomBrightnessContrast(),
    A.RandomGamma(),
    A.RandomToneCurve(per_channel=True),
    A.Solarize(),
    A.Posterize(),
    A.InvertImg(),
    A.RGBShift(),
    A.ToGray(),
    A.MedianBlur(),
    A.CoarseDropout((1, 5), fill=(9, 8, 7)),
    A.Erasing(),
]
WARPS = [
    A.Affine(scale=(0.7, 1.3), rotate=(-40, 40), shear=(-9, 9), fill=50),
    A.ShiftScaleRotate(border_mode=cv2.BORDER_REFLECT_101),
    A.Rotate(crop_border=True),
    A.Rotate(border_mode=cv2.BORDER_REPLICATE),
    A.Perspective(),
    A.Perspective(keep_size=False, border_mode=cv2.BORDER_REFLECT),
    A.ElasticTransform(alpha=120, sigma=6),
    A.GridDistortion(),
    A.OpticalDistortion(),
]
CLOSE = [
    *WARPS,
    A.HueSaturationValue(),
    A.ColorJitter(0.5, 0, 0, 0),
    A.ColorJitter(0, 0.5, 0, 0),
    A.ColorJitter(0, 0, 0.5, 0),
    A.ColorJitter(0, 0, 0, 0.4),
    A.CLAHE(),
    A.Blur(),
    A.GaussianBlur(),
    A.MotionBlur(),
    A.Sharpen(),
]


def dataset_of(transforms, **options):
    """The generators are seeded anew for each loader."""

    def make():
        compose = A.Compose(transforms, seed=3, **options)
        return Photos(lambda image: compose(image=np.array(image))["image"])

    return make


def always(transform):
    return A.Sequential([A.OneOf([transform], p=1)], p=1)


def name_of(transform):
    return type(transform).__name__


def fallbacks_in_transforms(account):
    return {site.cause for site in account.fallbacks if "PIL" not in site.cause}


@pytest.mark.parametrize("transform", EXACT + CLOSE, ids=name_of)
def test_each_transform_runs_natively(transform):
    level = None if transform in EXACT else 1
    account = compare(dataset_of([always(transform), ToTensorV2()]), level, epochs=3)
    is_native = transform not in WARPS or release_of("cv2") >= (5, 0)
    assert account.images == 18 * is_native
    assert not fallbacks_in_transforms(account)


def test_every_native_transform_is_tested():
    assert {type(transform) for transform in EXACT + CLOSE} == set(_CHANGES)


@pytest.mark.parametrize(
    "transform", [A.CLAHE(), A.Resize(40, 50), A.Normalize(0.5, 0.2), A.Blur()], ids=name_of
)
@pytest.mark.parametrize("axes", [2, 3])
def test_grey_arrays_keep_their_shape(transform, axes):
    def make():
        compose = A.Compose([always(transform)], seed=1)
        return Photos(
            lambda image: compose(image=np.array(image)[..., 0 if axes == 2 else slice(1)])
        )

    compare(make, level=1 if isinstance(transform, A.Blur) else None)


class Reversing(A.ImageOnlyTransform):
    def apply(self, img, **params):
        return A.Compose([A.HorizontalFlip(p=1)])(image=img)["image"][..., ::-1] // 2


class OwnFlip(A.HorizontalFlip):
    def apply(self, img, **params):
        return img // 3


@pytest.mark.parametrize(
    "transform",
    [
        Reversing(),
        OwnFlip(),
        A.GaussNoise(),
        A.Equalize(),
        A.RandomBrightnessContrast(brightness_by_max=False),
        A.Normalize(normalization="image"),
        A.Resize(30, 30, interpolation=cv2.INTER_CUBIC),
        A.CoarseDropout(fill="random"),
        A.Lambda(image=lambda image, **_: image + 1),
    ],
    ids=name_of,
)
def test_any_other_transform_gets_real_pixels(transform):
    transforms = [A.RandomResizedCrop((64, 64)), transform, A.VerticalFlip(), ToTensorV2()]
    account = compare(dataset_of(transforms), epochs=2)
    assert name_of(transform) in fallbacks_in_transforms(account)


@pytest.mark.parametrize("workers", [0, 2])
def test_masks_boxes_keypoints_and_second_images_follow(workers):
    def make():
        compose = A.Compose(
            [A.RandomResizedCrop((64, 64)), A.HorizontalFlip(), A.Normalize(), ToTensorV2()],
            bbox_params=A.BboxParams("coco", ["labels"]),
            keypoint_params=A.KeypointParams("xy"),
            additional_targets={"other": "image"},
            seed=5,
        )

        def transform(image):
            pixels = np.array(image)
            targets = {"bboxes": [[5, 5, 30, 40]], "labels": [7], "keypoints": [(20, 30)]}
            result = compose(image=pixels, other=255 - pixels, mask=pixels[..., 0] // 64, **targets)
            pixels[:] = 0  # which must not reach the result
            return result

        return Photos(transform)

    assert compare(make, batch_size=2, collate_fn=list, num_workers=workers).images == 12


@pytest.mark.parametrize("flags", [cv2.IMREAD_COLOR, cv2.IMREAD_UNCHANGED, cv2.IMREAD_GRAYSCALE])
def test_opencvs_decoders(tmp_path, flags):
    turned = Image.Exif()
    turned[0x0112] = 6
    whole = jpegs()
    files = [*whole, encoded(photo(1), exif=turned), whole[0][:-900], b"no image"]
    paths = [str(tmp_path / f"{number}.jpg") for number in range(len(files) + 1)]
    for path, file in zip(paths, files, strict=False):
        with open(path, "wb") as out:
            out.write(file)

    def read(path):
        pixels = cv2.imread(path, flags)
        if pixels is None:
            return "unreadable"
        cv2.circle(pixels, (20, 20), 9, 255)
        return pixels, cv2.imdecode(np.fromfile(path, np.uint8), flags)

    account = compare(lambda: Photos(lambda x: x, paths, read), collate_fn=lambda item: item)
    assert account.files == (0 if flags == cv2.IMREAD_GRAYSCALE else 12)


def test_a_release_that_is_not_verified_runs_its_own_code(monkeypatch):
    monkeypatch.setattr(A, "__version__", "2.1.0")
    account = compare(dataset_of([A.Resize(20, 20), A.Normalize(), ToTensorV2()]), batch_size=2)
    assert (account.images, account.steps["resize"]) == (0, 0)
