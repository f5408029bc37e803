"""Each op alone, in each library. Run with a library's name, it times the ops named on its input.

All get the same 8-bit photographs, use one thread and give a result in memory of its own.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

TURN_SECONDS = 0.03
SIDE = 224
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
# These start from a photograph of 500x375, and the rest from one of 224x224.
FROM_LARGE = ("Resize", "ResizeWithPad", "CenterCrop", "RandomResizedCrop")

# Applies an op to all the images once.
Round = Callable[[], object]


def stoker_ops() -> dict[str, Any]:
    from stoker import ops

    return {
        "Resize, antialiased": ops.Resize((SIDE, SIDE)),
        "Resize, antialiased bicubic": ops.Resize((SIDE, SIDE), "bicubic"),
        "Resize, plain bilinear": ops.Resize((SIDE, SIDE), antialias=False),
        "Resize, nearest": ops.Resize((SIDE, SIDE), "nearest"),
        "ResizeWithPad, plain bilinear": ops.ResizeWithPad(SIDE, antialias=False),
        "RandomResizedCrop, antialiased": ops.RandomResizedCrop(SIDE),
        "RandomResizedCrop, plain bilinear": ops.RandomResizedCrop(SIDE, antialias=False),
        "CenterCrop": ops.CenterCrop(SIDE),
        "RandomCrop, padded": ops.RandomCrop(SIDE, 16),
        "Pad": ops.Pad(16, padding_mode="reflect"),
        "HorizontalFlip": ops.HorizontalFlip(p=1),
        "VerticalFlip": ops.VerticalFlip(p=1),
        "QuarterTurns": ops.QuarterTurns(1),
        "Rotate, nearest": ops.Rotate(30, "nearest"),
        "Rotate, bilinear": ops.Rotate(30),
        "RandomAffine": ops.RandomAffine(20, 0.1, (0.8, 1.2), 10),
        "RandomPerspective": ops.RandomPerspective(0.3, p=1),
        "Normalize": ops.Normalize.imagenet(),
        "ColorJitter": ops.ColorJitter(0.4, 0.4, 0.4, 0.1),
        "ColorJitter, brightness": ops.ColorJitter(0.4),
        "Grayscale": ops.Grayscale(3),
        "ChannelShift": ops.ChannelShift(20),
        "Gamma": ops.Gamma((0.8, 1.2)),
        "Invert": ops.Invert(),
        "Solarize": ops.Solarize(128),
        "Posterize": ops.Posterize(4),
        "Equalize": ops.Equalize(),
        "AutoContrast": ops.AutoContrast(),
        "Sharpness": ops.Sharpness(1.5),
        "GaussianBlur": ops.GaussianBlur(7, (1, 2)),
        "GaussianNoise": ops.GaussianNoise(),
        "Cutout": ops.Cutout(56),
        "RandomErasing": ops.RandomErasing(p=1),
    }


def opencv_ops() -> dict[str, Any]:
    import albumentations as a
    import cv2

    cv2.setNumThreads(0)
    fit = [a.LongestMaxSize(SIDE), a.PadIfNeeded(SIDE, SIDE)]
    pad_and_crop = [a.Pad(16), a.RandomCrop(SIDE, SIDE)]
    side = (56, 56)
    return {
        "Resize, antialiased": a.Resize(SIDE, SIDE, cv2.INTER_AREA),
        "Resize, plain bilinear": a.Resize(SIDE, SIDE),
        "Resize, nearest": a.Resize(SIDE, SIDE, cv2.INTER_NEAREST),
        "ResizeWithPad, plain bilinear": a.Sequential(fit, p=1),
        "RandomResizedCrop, antialiased": a.RandomResizedCrop(
            (SIDE, SIDE), interpolation=cv2.INTER_AREA
        ),
        "RandomResizedCrop, plain bilinear": a.RandomResizedCrop((SIDE, SIDE)),
        "CenterCrop": a.CenterCrop(SIDE, SIDE),
        "RandomCrop, padded": a.Sequential(pad_and_crop, p=1),
        "Pad": a.Pad(16, border_mode=cv2.BORDER_REFLECT_101),
        "HorizontalFlip": a.HorizontalFlip(p=1),
        "VerticalFlip": a.VerticalFlip(p=1),
        "QuarterTurns": lambda image: {"image": cv2.rotate(image, cv2.ROTATE_90_COUNTERCLOCKWISE)},
        "Rotate, nearest": a.Rotate(30, cv2.INTER_NEAREST, p=1),
        "Rotate, bilinear": a.Rotate(30, p=1),
        "RandomAffine": a.Affine((0.8, 1.2), (-0.1, 0.1), None, (-20, 20), (-10, 10), p=1),
        "RandomPerspective": a.Perspective(p=1),
        "Normalize": a.Normalize(*IMAGENET),
        "ColorJitter": a.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1),
        "ColorJitter, brightness": a.RandomBrightnessContrast(0.4, 0, p=1),
        "Grayscale": a.ToGray(p=1),
        "ChannelShift": a.RGBShift(p=1),
        "Gamma": a.RandomGamma(p=1),
        "Invert": a.InvertImg(p=1),
        "Solarize": a.Solarize(p=1),
        "Posterize": a.Posterize(4, p=1),
        "Equalize": a.Equalize(p=1),
        "AutoContrast": a.AutoContrast(p=1),
        "Sharpness": a.Sharpen(p=1),
        "GaussianBlur": a.GaussianBlur((7, 7), (1, 2), p=1),
        "GaussianNoise": a.GaussNoise((0.1, 0.1), p=1),
        "Cutout": a.CoarseDropout((1, 1), side, side, p=1),
        "RandomErasing": a.Erasing(p=1),
    }


def torchvision_ops() -> dict[str, Any]:
    import torch
    from torchvision.transforms import v2

    torch.set_num_threads(1)
    mode, f = v2.InterpolationMode, v2.functional
    to_float = v2.ToDtype(torch.float32, scale=True)
    return {
        "Resize, antialiased": v2.Resize((SIDE, SIDE)),
        "Resize, antialiased bicubic": v2.Resize((SIDE, SIDE), mode.BICUBIC),
        "Resize, plain bilinear": v2.Resize((SIDE, SIDE), antialias=False),
        "Resize, nearest": v2.Resize((SIDE, SIDE), mode.NEAREST_EXACT),
        "RandomResizedCrop, antialiased": v2.RandomResizedCrop(SIDE),
        "RandomResizedCrop, plain bilinear": v2.RandomResizedCrop(SIDE, antialias=False),
        "CenterCrop": v2.CenterCrop(SIDE),
        "RandomCrop, padded": v2.RandomCrop(SIDE, 16),
        "Pad": v2.Pad(16, padding_mode="reflect"),
        "HorizontalFlip": f.horizontal_flip,
        "VerticalFlip": f.vertical_flip,
        "QuarterTurns": lambda image: image.rot90(1, (1, 2)),
        "Rotate, nearest": v2.RandomRotation(30),
        "Rotate, bilinear": v2.RandomRotation(30, mode.BILINEAR),
        "RandomAffine": v2.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), 10, mode.BILINEAR),
        "RandomPerspective": v2.RandomPerspective(0.3, p=1),
        "Normalize": v2.Compose([to_float, v2.Normalize(*IMAGENET, inplace=True)]),
        "ColorJitter": v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        "ColorJitter, brightness": v2.ColorJitter(0.4),
        "Grayscale": v2.Grayscale(3),
        "Gamma": lambda image: f.adjust_gamma(image, 1.2),
        "Invert": f.invert,
        "Solarize": lambda image: f.solarize(image, 128),
        "Posterize": lambda image: f.posterize(image, 4),
        "Equalize": f.equalize,
        "AutoContrast": f.autocontrast,
        "Sharpness": lambda image: f.adjust_sharpness(image, 1.5),
        "GaussianBlur": v2.GaussianBlur(7, (1, 2)),
        "GaussianNoise": v2.GaussianNoise(),
        "RandomErasing": v2.RandomErasing(p=1),
    }


def stoker_ways(op: Any, images: Any) -> Iterator[Round]:
    import stoker

    batches = iter(
        stoker.arrays(image=images).map(op).repeat().batch(len(images)).loader(threads=0)
    )
    yield lambda: next(batches)


def opencv_ways(op: Any, images: Any) -> Iterator[Round]:
    yield lambda: [np.ascontiguousarray(op(image=x)["image"]) for x in images]


def torchvision_ways(op: Any, images: Any) -> Iterator[Round]:
    """Some of its ops are quicker on planes, and some on interleaved pixels."""
    import torch

    def dense(result: Any) -> Any:
        return result if result.permute(1, 2, 0).is_contiguous() else result.contiguous()

    interleaved = torch.from_numpy(images).permute(0, 3, 1, 2)
    for tensors in (list(interleaved), list(interleaved.contiguous())):
        yield lambda tensors=tensors: [dense(op(x)) for x in tensors]


LIBRARIES = {
    "stoker": (stoker_ops, stoker_ways),
    "OpenCV": (opencv_ops, opencv_ways),
    "torchvision": (torchvision_ops, torchvision_ways),
}


def microseconds(one_round: Round, images: int) -> float:
    one_round()
    rounds, start = 0, time.process_time()
    while (seconds := time.process_time() - start) < TURN_SECONDS:
        one_round()
        rounds += 1
    return 1e6 * seconds / (rounds * images)


def main(library: str, path: str) -> None:
    make_ops, ways = LIBRARIES[library]
    known, photos = make_ops(), dict(np.load(path))
    for line in sys.stdin:
        name = line.strip()
        images = photos["large" if name.split(",")[0] in FROM_LARGE else "small"]
        times = (
            [microseconds(way, len(images)) for way in ways(known[name], images)]
            if name in known
            else []
        )
        print(min(times, default=float("inf")), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
