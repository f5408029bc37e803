"""torchvision's and timm's transforms on recording images, against the same code on real ones."""

import copy
import random

import numpy as np
import pytest
import timm.data
import torch
import torchvision
from dataloader_checks import (
    MEAN,
    STD,
    Photos,
    assert_native,
    assert_same,
    compare,
    jpegs,
    open_rgb,
    run,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms import v2

from stoker.torch import DataLoader

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::UserWarning", "ignore::FutureWarning"
)

EVERYWHERE = {
    "Resize": lambda t: t.Resize(50),
    "Resize bicubic": lambda t: t.Resize((170, 40), Mode.BICUBIC),
    "Resize plainly": lambda t: t.Resize((60, 70), antialias=False),
    "CenterCrop": lambda t: t.CenterCrop(64),
    "RandomCrop": lambda t: t.RandomCrop(70, padding=4),
    "RandomResizedCrop": lambda t: t.RandomResizedCrop(56),
    "RandomHorizontalFlip": lambda t: t.RandomHorizontalFlip(),
    "RandomVerticalFlip": lambda t: t.RandomVerticalFlip(),
    **{
        f"Pad {mode}": lambda t, mode=mode: t.Pad([1, 2, 3, 4], padding_mode=mode)
        for mode in ("constant", "edge", "reflect", "symmetric")
    },
    "brightness": lambda t: t.ColorJitter(brightness=0.8),
    "contrast": lambda t: t.ColorJitter(contrast=0.8),
    "saturation": lambda t: t.ColorJitter(saturation=0.8),
    "hue": lambda t: t.ColorJitter(hue=0.4),
    "RandomGrayscale": lambda t: t.RandomGrayscale(0.8),
    "GaussianBlur": lambda t: t.GaussianBlur((5, 9), (0.1, 3)),
    "RandomInvert": lambda t: t.RandomInvert(),
    "RandomRotation": lambda t: t.RandomRotation(40),
    "RandomRotation expanded": lambda t: t.RandomRotation(80, Mode.BILINEAR, True, fill=None),
    "RandomAffine": lambda t: t.RandomAffine(20, (0.1, 0.2), (0.8, 1.2), 10, Mode.BILINEAR, 1),
    "RandomPerspective": lambda t: t.RandomPerspective(p=1),
    "RandomPerspective nearest": lambda t: t.RandomPerspective(0.9, 1, Mode.NEAREST, 1),
}
ON_BYTES = {
    "Grayscale": lambda t: t.Grayscale(),
    "RandomSolarize": lambda t: t.RandomSolarize(120),
    "RandomPosterize": lambda t: t.RandomPosterize(3),
    "RandomAutocontrast": lambda t: t.RandomAutocontrast(1),
    "RandomEqualize": lambda t: t.RandomEqualize(1),
    "RandomAdjustSharpness": lambda t: t.RandomAdjustSharpness(1.7, 1),
    "ColorJitter": lambda t: t.ColorJitter(0.4, 0.4, 0.4, 0.1),
    "RandAugment": lambda t: t.RandAugment(3),
    "TrivialAugmentWide": lambda t: t.TrivialAugmentWide(),
}
ON_PILLOW = {
    "Resize nearest": lambda t: t.Resize(50, Mode.NEAREST),
    "CenterCrop larger": lambda t: t.CenterCrop(120),
    "RandomAffine on grey": lambda t: t.RandomAffine(20, None, (0.8, 1.2), 10, Mode.BILINEAR, 77),
    "AutoAugment": lambda t: t.AutoAugment(interpolation=Mode.BILINEAR),
}
ALL = EVERYWHERE | ON_BYTES | ON_PILLOW
INTERPOLATING = ("GaussianBlur", "RandomRotation expanded", "RandomAffine", "RandomPerspective")
APIS = pytest.mark.parametrize("api", [v1, v2], ids=["v1", "v2"])


def to_floats(api):
    if api is v1:
        return v1.ToTensor()
    return v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])


@APIS
@pytest.mark.parametrize("name", ALL)
def test_on_pillow_images_to_the_bit(api, name):
    transform = api.Compose([ALL[name](api), to_floats(api), api.Normalize([0.4], [0.3])])
    level = 1 / 255 / 0.3 if name == "GaussianBlur" else None  # which is done on a tensor
    assert_native(compare(lambda: Photos(transform), level, epochs=4))


@APIS
@pytest.mark.parametrize("name", EVERYWHERE | ON_BYTES)
def test_on_tensors_of_bytes(api, name):
    transform = api.Compose([v1.PILToTensor() if api is v1 else v2.ToImage(), ALL[name](api)])
    is_rounded = name in INTERPOLATING or (api is v1 and "Resize" in name)
    assert_native(compare(lambda: Photos(transform), 1 if is_rounded else None, epochs=4))


@pytest.mark.parametrize("start", [lambda image: image, v2.ToImage(), to_floats(v2)])
def test_permuting_channels(start):
    transform = v2.Compose([start, v2.RandomChannelPermutation(), to_floats(v2)])
    assert_native(compare(lambda: Photos(transform), epochs=3))


def test_nearest_warps_are_left_to_torch_where_it_rounds_in_an_unknown_way(monkeypatch):
    monkeypatch.setattr("stoker._recording.hooks.torchvision_warps._fuses_products", lambda: None)
    account = compare(lambda: Photos(v2.Compose([v2.ToImage(), v2.RandomRotation(30)])))
    assert (account.fallbacks.total(), account.steps["torch_warp"]) == (6, 0)


def test_a_processor_that_fuses_the_grids_products_is_recognised(monkeypatch):
    from stoker._recording.hooks import torchvision_warps

    def product(points, matrix):
        first = points[..., :1] * matrix[:, 0]
        return (points[..., 1:2].double() * matrix[:, 1] + first).float() + matrix[:, 2]

    monkeypatch.setattr(torch.Tensor, "bmm", product)
    assert torchvision_warps._fuses_products.__wrapped__() is True


@APIS
@pytest.mark.parametrize("name", EVERYWHERE)
def test_on_tensors_of_floats(api, name):
    transform = api.Compose([to_floats(api), ALL[name](api), api.Normalize(MEAN, (1, 1, 1))])
    assert_native(compare(lambda: Photos(transform), 0.1 / 255, epochs=2))


@APIS
@pytest.mark.parametrize("value", [0, (0.1, 0.2, 0.3), "random"])
@pytest.mark.parametrize("inplace", [False, True])
def test_erasing(api, value, inplace):
    erase = api.RandomErasing(0.8, value=value, inplace=inplace)
    transform = api.Compose([to_floats(api), api.Normalize(MEAN, STD, inplace), erase])
    assert_native(compare(lambda: Photos(transform), epochs=2))


def test_an_error_of_half_a_pixel_or_of_one_level_would_be_noticed():
    def batches(transform):
        return run(DataLoader(Photos(v1.Compose([transform, v1.PILToTensor()])), None))

    right = batches(lambda image: image.resize((50, 50)))
    shifted = batches(lambda image: image.resize((50, 50), box=(0.5, 0, *image.size)))
    brighter = batches(lambda image: image.resize((50, 50)).point(lambda value: value + 1))
    for wrong in (shifted, brighter):
        with pytest.raises(AssertionError):
            assert_same(wrong, right, level=1)


@pytest.mark.parametrize("policy", ["rand-m9-mstd0.5-inc1", "rand-m7-n4", "original", "3a", None])
@pytest.mark.parametrize("interpolation", ["random", "bicubic"])
def test_timms_recipes_to_the_bit(policy, interpolation):
    transform = timm.data.create_transform(
        64,
        is_training=True,
        auto_augment=policy,
        interpolation=interpolation,
        re_prob=0.5,
        re_mode="pixel",
    )
    assert_native(compare(lambda: Photos(transform), epochs=8, batch_size=3))


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("workers", [0, 1])
def test_timms_own_collation(is_training, workers):
    transform = timm.data.create_transform(64, is_training=is_training, use_prefetcher=True)
    options = {"batch_size": 4, "num_workers": workers, "collate_fn": timm.data.loader.fast_collate}
    assert_native(compare(lambda: Photos(transform), **options))


@pytest.mark.parametrize("start", [lambda image: image, v2.ToImage()], ids=["pillow", "tensor"])
def test_boxes_and_masks_move_with_the_image(start):
    dtypes = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
    transform = v2.Compose(
        [
            v2.RandomZoomOut(
                {tv_tensors.Image: (9, 8, 7), Image.Image: (1, 2, 3), "others": 0}, (1, 1.5)
            ),
            v2.RandomIoUCrop(),
            v2.RandomHorizontalFlip(),
            v2.RandomRotation(10),
            v2.Resize((60, 70)),
            v2.SanitizeBoundingBoxes(),
            v2.ToImage(),
            v2.ToDtype(dtypes, scale=True),
        ]
    )

    def with_targets(image):
        size = (image.height, image.width)
        boxes = torch.tensor([[5, 5, 40, 50], [30, 20, 80, 70.0]])
        target = {
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size),
            "masks": tv_tensors.Mask(torch.randint(0, 2, (2, *size), dtype=torch.uint8)),
            "labels": torch.tensor([1, 2]),
        }
        return transform(start(image), target)

    for workers in (0, 1):
        options = {"batch_size": 3, "num_workers": workers, "collate_fn": list}
        assert_native(compare(lambda: Photos(with_targets), **options))


@pytest.mark.parametrize("mode", ["UNCHANGED", "GRAY", "RGB"])
def test_torchvisions_decoders(tmp_path, mode):
    paths = [tmp_path / f"{number}.jpg" for number in range(6)]
    for path, file in zip(paths, jpegs()[::-1], strict=True):
        path.write_bytes(file)
    resize = v2.RandomResizedCrop(32)
    account = compare(
        lambda: Photos(
            resize,
            paths,
            lambda path: torchvision.io.read_image(str(path), torchvision.io.ImageReadMode[mode]),
        )
    )
    assert account.files == {"UNCHANGED": 6, "GRAY": 1, "RGB": 6}[mode]


def edited_through_a_view(x):
    part = x[:, 5:20, 5:20]
    part.zero_()
    return x, part


def edited_under_a_view(x):
    part, copied = x[:, 5:20, 5:20], x.clone()
    x.mul_(2)
    x[:, 10:30, 10:12] = 0.5
    return part, copied


def edited_through_numpy(x):
    x.numpy()[0] = 0
    return x


def through_the_dispatcher(x):
    with torch._C.DisableTorchFunctionSubclass():
        x.add_(torch.ops.aten.mul.Tensor(x, x))
    return x


ON_A_TENSOR = [
    edited_through_a_view,
    edited_under_a_view,
    edited_through_numpy,
    through_the_dispatcher,
    copy.deepcopy,
    torch.tensor,
    np.array,
    lambda x: x * 2 - 1,
    lambda x: (1 - x).pow(2).clamp_(0.1, 0.8).half(),
    lambda x: (x - torch.tensor(MEAN)[:, None, None]) / torch.tensor(STD).view(3, 1, 1),
    lambda x: (x * 255).long(),
    lambda x: x.to(torch.bfloat16),
    lambda x: x + torch.randn_like(x),
    lambda x: x * torch.linspace(0, 1, x.shape[-1]),
    lambda x: x.sub_(x.mean()).unsqueeze_(0),
    lambda x: torch.cat([x, x.flip(0)]).permute(1, 2, 0),
    lambda x: torch.stack([x[..., :30, :30], torch.flip(x, [2])[..., -30:, -30:]]),
    lambda x: (x.shape, x.dtype, len(x), x.is_contiguous(), x.stride(), x.type(), repr(x)),
    lambda x: (type(x) == torch.Tensor, isinstance(x, torch.Tensor), torch.is_tensor(x)),  # noqa: E721
    lambda x: torch.as_tensor(x, dtype=torch.float64),
    lambda x: tv_tensors.wrap(x.sum(0, keepdim=True), like=tv_tensors.Image(x.clone())),
    lambda x: tv_tensors.Mask(x),
    lambda x: tv_tensors.Image(x).float() + tv_tensors.Image(x).clone(),
    lambda x: v1.ToPILImage()(x),
    lambda x: v2.RandomRotation(30)(v2.ToImage()(x)),
    lambda x: v2.ColorJitter(contrast=0.5)(x * 3 - 1),
]


@pytest.mark.parametrize("workers", [0, 1])
def test_any_code_on_a_tensor_gives_what_it_would(workers):
    def transform(image):
        return [function(v1.ToTensor()(image)) for function in ON_A_TENSOR]

    compare(lambda: Photos(transform, jpegs(2)), num_workers=workers)


def test_a_test_of_type_by_identity_is_noticed():
    def exact_type(x):
        return x + 1 if type(x) is torch.Tensor else x

    transform = v1.Compose([v1.Resize(20), v1.ToTensor(), exact_type])
    account = compare(lambda: Photos(transform), epochs=2)
    assert "tests a type with `is`" in " ".join(account.notes)


def scribble(image):
    ImageDraw.Draw(image).line((0, 0, random.randrange(50), 40), fill="yellow", width=3)
    return image


def through_numpy(image):
    return Image.fromarray(np.roll(np.asarray(image), np.random.randint(9), axis=0))


def fail_sometimes(image):
    if random.random() < 0.3:
        raise KeyError("unlucky")
    return image


def darken_in_place(x):
    x[random.randrange(len(x))] *= 0.5
    return x


def _is_exact_on_any_size(name):
    return name not in ("GaussianBlur", "Grayscale", "Pad reflect", "Pad symmetric")


@settings(max_examples=60)
@given(
    api=st.sampled_from([v1, v2]),
    before=st.lists(
        st.sampled_from(
            [*filter(_is_exact_on_any_size, ALL), scribble, through_numpy, fail_sometimes]
        ),
        max_size=6,
    ),
    after=st.lists(
        st.sampled_from(
            [
                v1.Normalize(MEAN, STD, inplace=True),
                v2.Normalize(MEAN, STD),
                v2.RandomHorizontalFlip(),
                v1.CenterCrop(30),
                darken_in_place,
                fail_sometimes,
                lambda x: x.mul_(3),
                lambda x: x + torch.rand(1),
            ]
        ),
        max_size=4,
    ),
    erases=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_random_chains_give_the_same_items_and_errors(api, before, after, erases, seed):
    steps = [ALL[step](api) if isinstance(step, str) else step for step in before]
    chain = v1.Compose(
        [*steps, to_floats(api), *after, *[api.RandomErasing(value="random")] * erases]
    )

    def outcome(file):
        try:
            return chain(open_rgb(file))
        except (KeyError, ValueError) as error:
            return repr(error)

    compare(lambda: Photos(outcome, read=bytes), seed=seed, batch_size=3, collate_fn=list)


@pytest.mark.parametrize(
    ("module", "version"), [(torchvision, "0.99.0"), (Image, "99.0.0"), (torch, "3.5.0")]
)
def test_a_release_that_is_not_verified_runs_its_own_code(monkeypatch, module, version):
    monkeypatch.setattr(__import__(module.__name__.partition(".")[0]), "__version__", version)
    transform = v1.Compose([v1.RandomResizedCrop(32), v1.ToTensor()])
    account = compare(lambda: Photos(transform), batch_size=2)
    assert account.images == 0
    assert any(f"{version} runs its own code" in note for note in account.notes)


def test_a_users_own_replacement_of_a_function_still_runs(monkeypatch):
    compare(lambda: Photos(v1.ToTensor()))
    monkeypatch.setattr(v1.functional, "to_tensor", lambda image: torch.ones(2))
    [(item, _), *_] = DataLoader(Photos(v1.ToTensor()), None)
    assert item.tolist() == [1, 1]
