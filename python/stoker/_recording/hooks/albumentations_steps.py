"""What each of Albumentations' common transforms does to an image, given its drawn parameters."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import albucore
import albumentations
import cv2
import numpy as np

from stoker._recording.recording import Recording, finite, finites, require
from stoker._recording.versions import release_of

Params = dict[str, Any]
Change = Callable[[Any, Recording, Params], Recording]

_BORDERS = {
    cv2.BORDER_CONSTANT: "constant",
    cv2.BORDER_REPLICATE: "nearest",
    cv2.BORDER_REFLECT: "reflect",
    cv2.BORDER_WRAP: "wrap",
    cv2.BORDER_REFLECT_101: "mirror",
}

# Whether to flip across, to flip down, and then to swap rows for columns.
_SYMMETRIES = {
    "e": (False, False, False),
    "r90": (True, False, True),
    "r180": (True, True, False),
    "r270": (False, True, True),
    "h": (True, False, False),
    "v": (False, True, False),
    "t": (False, False, True),
    "hvt": (True, True, True),
}
_SIDES = ("pad_left", "pad_top", "pad_right", "pad_bottom")
_LEVELS = np.arange(256, dtype=np.uint8)


def _border(transform: Any, image: Recording) -> tuple[str, list[float]]:
    require(transform.border_mode in _BORDERS)
    fill = transform.fill
    # OpenCV takes a lone number for the first channel only, and Albumentations repeats only floats.
    is_lone = not isinstance(fill, (tuple, list, float))
    require(not is_lone or fill == 0)
    require(not isinstance(fill, (tuple, list)) or len(fill) == image.channels)
    return _BORDERS[transform.border_mode], image.color(fill)


def _cropped(image: Recording, box: Any) -> Recording:
    left, top, right, bottom = box
    require(0 <= left < right <= image.width and 0 <= top < bottom <= image.height)
    return image.crop((left, top, right - left, bottom - top))


def _pad(transform: Any, image: Recording, params: Params) -> Recording:
    return image.pad([params[side] for side in _SIDES], *_border(transform, image))


def _crop(transform: Any, image: Recording, params: Params) -> Recording:
    if params.get("pad_params") is not None:
        image = _pad(transform, image, params["pad_params"])
    return _cropped(image, params["crop_coords"])


def _resized(transform: Any, image: Recording, width: int, height: int) -> Recording:
    require(transform.interpolation == cv2.INTER_LINEAR)
    require(getattr(transform, "area_for_downscale", None) is None)
    return image.in_bytes().resize((width, height), "bilinear", False, "opencv")


def _resized_crop(transform: Any, image: Recording, params: Params) -> Recording:
    return _resized(transform, _cropped(image, params["crop_coords"]), *transform.size[::-1])


def _scale(transform: Any, image: Recording, params: Params) -> Recording:
    return _resized(transform, image, *(max(1, round(n * params["scale"])) for n in image.size))


@functools.cache
def _interpolates_finely() -> bool:
    """Earlier releases round a warp's positions to a 32nd of a pixel."""
    return release_of("cv2") >= (5, 0)


def _warped(transform: Any, image: Recording, forward: Any, width: int, height: int) -> Recording:
    require(transform.interpolation == cv2.INTER_LINEAR and _interpolates_finely())
    back = np.linalg.inv(np.asarray(forward, np.float64))
    if tuple(forward[2]) == (0, 0, 1):
        back[2] = 0, 0, 1
    size = (int(width), int(height))
    step = ("warp", finites(back.ravel()), *size, "bilinear", *_border(transform, image))
    return image.in_bytes().then(*step, size=size)


def _affine_map(transform: Any, image: Recording, matrix: Any, shape: Any) -> Recording:
    if np.allclose(matrix, np.eye(3)):
        return image
    forward = np.vstack([matrix[:2], (0, 0, 1)])
    return _warped(transform, image, forward, round(shape[1]), round(shape[0]))


def _rotate(transform: Any, image: Recording, params: Params) -> Recording:
    turned = _affine_map(transform, image, params["matrix"], params["shape"])
    if not transform.crop_border:
        return turned
    return _cropped(turned, [params[edge] for edge in ("x_min", "y_min", "x_max", "y_max")])


def _perspective(transform: Any, image: Recording, params: Params) -> Recording:
    # Here Albumentations passes the fill on as it is.
    require(isinstance(transform.fill, (tuple, list)) or transform.fill == 0)
    size = (params["max_width"], params["max_height"])
    if not transform.keep_size:
        return _warped(transform, image, params["matrix"], *size)
    scaling = np.diag([image.width / size[0], image.height / size[1], 1])
    return _warped(transform, image, scaling @ params["matrix"], *image.size)


def _distort(transform: Any, image: Recording, params: Params) -> Recording:
    require(transform.interpolation == cv2.INTER_LINEAR and _interpolates_finely())
    require(isinstance(transform.fill, (tuple, list)) or transform.fill == 0)
    require(params["map_x"].shape == params["map_y"].shape == (image.height, image.width))
    offsets = np.empty((image.height, image.width, 2), np.float32)
    offsets[..., 0] = params["map_x"] - np.arange(image.width, dtype=np.float32)
    offsets[..., 1] = params["map_y"] - np.arange(image.height, dtype=np.float32)[:, None]
    return image.in_bytes().then("displace", offsets.tobytes(), *_border(transform, image))


@functools.cache
def _ramp(channels: int) -> Any:
    return np.repeat(_LEVELS[None, :, None], channels, axis=2)


def _looked_up(image: Recording, function: Callable[[Any], Any]) -> Recording:
    """Runs Albumentations' own code on an image that has each level once."""
    levels = function(_ramp(image.in_bytes().channels).copy())
    return image.look_up_array(levels.reshape(256, image.channels).T)


def _by_table(transform: Any, image: Recording, params: Params) -> Recording:
    return _looked_up(image, functools.partial(transform.apply, **params))


def _shift_channels(transform: Any, image: Recording, params: Params) -> Recording:
    require(params["noise_map"].ndim == 1)
    return _by_table(transform, image, params)


def _shift_hsv(_: Any, image: Recording, params: Params) -> Recording:
    hue, saturation, value = (params[name + "_shift"] for name in ("hue", "sat", "val"))
    if hue == saturation == value == 0:
        return image

    def shifted(amount: float) -> Any:
        return albucore.add_constant(_LEVELS[None].copy(), amount, inplace=True).ravel()

    saturations = shifted(saturation)
    saturations[0] = 0  # grey stays grey
    return image.look_up_hsv("opencv_hsv", _turned_hues(hue), saturations, shifted(value))


def _turned_hues(shift: float) -> Any:
    return np.mod(np.arange(256, dtype=np.int16) + shift, 180).astype(np.uint8)


def _color_jitter(transform: Any, image: Recording, params: Params) -> Recording:
    require(image.channels == 3)
    for number in params["order"]:
        name = ("brightness", "contrast", "saturation", "hue")[number]
        factor = params[name]
        if name == "brightness":
            image = _looked_up(image, functools.partial(transform.transforms[0], factor=factor))
        elif name == "hue" and factor != 0:
            image = image.look_up_hsv("opencv_hsv", _turned_hues(180 * factor))
        elif name != "hue" and factor != 1:
            require(factor != 0)
            image = image.blend_with_gray("opencv", factor, from_mean=name == "contrast")
    return image


def _to_gray(transform: Any, image: Recording, _: Params) -> Recording:
    require(transform.method == "weighted_average")
    require(image.channels == transform.num_output_channels == 3)
    return image.blend_with_gray("opencv", 0)


def _clahe(transform: Any, image: Recording, params: Params) -> Recording:
    across, down = map(int, transform.tile_grid_size)
    require(params["clip_limit"] > 0 and 0 < across < image.width and 0 < down < image.height)
    return image.in_bytes().then("clahe", across, down, finite(params["clip_limit"]))


def _box_blur(_: Any, image: Recording, params: Params) -> Recording:
    weights = np.full(params["kernel"], 1 / params["kernel"])
    return image.in_bytes().convolve((weights, weights))


def _sharpen(transform: Any, image: Recording, params: Params) -> Recording:
    require(transform.method == "kernel")
    return image.in_bytes().convolve(params["sharpening_matrix"])


def _drop_out(transform: Any, image: Recording, params: Params) -> Recording:
    fill = transform.fill
    require(not isinstance(fill, str))
    require(not isinstance(fill, (tuple, list)) or len(fill) == image.channels)
    color = image.color(fill)
    for left, top, right, bottom in params["holes"].tolist():
        require(0 <= left <= right <= image.width and 0 <= top <= bottom <= image.height)
        if left < right and top < bottom:
            image = image.then("fill", left, top, right - left, bottom - top, color)
    return image


def _oriented(symmetry: Callable[[Params], str]) -> Change:
    return lambda _, image, params: image.orient(*_SYMMETRIES[symmetry(params)])


_CHANGES_BY_NAMES: dict[str, Change] = {
    "RandomCrop CenterCrop Crop": _crop,
    "RandomResizedCrop RandomSizedCrop": _resized_crop,
    "Resize": lambda t, image, _: _resized(t, image, t.width, t.height),
    "SmallestMaxSize LongestMaxSize": _scale,
    "Pad PadIfNeeded": _pad,
    "HorizontalFlip": _oriented(lambda _: "h"),
    "VerticalFlip": _oriented(lambda _: "v"),
    "Transpose": _oriented(lambda _: "t"),
    "RandomRotate90": _oriented(lambda p: ("e", "r90", "r180", "r270")[p["factor"]]),
    "D4 SquareSymmetry": _oriented(lambda p: p["group_element"]),
    "Affine ShiftScaleRotate": lambda t, image, p: _affine_map(
        t, image, p["matrix"], p["output_shape"]
    ),
    "Rotate": _rotate,
    "Perspective": _perspective,
    "ElasticTransform GridDistortion OpticalDistortion": _distort,
    "Normalize ToFloat RandomBrightnessContrast RandomGamma RandomToneCurve": _by_table,
    "Solarize Posterize InvertImg": _by_table,
    "RGBShift": _shift_channels,
    "HueSaturationValue": _shift_hsv,
    "ColorJitter": _color_jitter,
    "ToGray": _to_gray,
    "CLAHE": _clahe,
    "Blur": _box_blur,
    "GaussianBlur": lambda _, image, p: image.in_bytes().convolve((p["kernel"], p["kernel"])),
    "MotionBlur": lambda _, image, p: image.in_bytes().convolve(p["kernel"]),
    "MedianBlur": lambda _, image, p: image.median(p["kernel"]),
    "Sharpen": _sharpen,
    "CoarseDropout Erasing": _drop_out,
}
_CHANGES = {
    getattr(albumentations, name): change
    for names, change in _CHANGES_BY_NAMES.items()
    for name in names.split()
    if hasattr(albumentations, name)
}


def change_of(transform: Any) -> Change | None:
    """None for a transform that is not listed, is derived from one, or measures the image."""
    measures = not getattr(transform, "brightness_by_max", True) or (
        getattr(transform, "normalization", "standard") != "standard"
    )
    return None if measures else _CHANGES.get(type(transform))
