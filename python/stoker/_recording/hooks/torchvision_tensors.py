"""torchvision's kernels for image tensors, in both of its APIs.

Crops, flips and erasing need no hook: the tensor itself records slices, `flip` and assignments.
"""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, _functional_tensor
from torchvision.tv_tensors._torch_function_helpers import _must_return_subclass

from stoker._recording.hooks.torchvision_aliases import replace_everywhere
from stoker._recording.patches import Patch
from stoker._recording.payoff import WORTHWHILE_PIXELS
from stoker._recording.recording import Recording, finite, finites, require
from stoker._recording.session import current
from stoker._recording.tensor_functions import pointwise, replace
from stoker._recording.tensors import RecordedTensor, is_recorded, like, make_real, recording_of

_BORDERS = {"constant": "constant", "edge": "nearest", "reflect": "mirror", "symmetric": "reflect"}

Change = Callable[..., Recording]


class RecordedImage(RecordedTensor, tv_tensors.Image):  # type: ignore[misc]
    stands_for = tv_tensors.Image

    @classmethod
    def over(cls, *args: Any) -> RecordedTensor:
        tensor = super().over(*args)
        if _must_return_subclass():  # every result would have to be an Image too
            make_real([tensor])
        return tensor

    @classmethod
    def wrap(cls, tensor: Any, like: Any = None) -> Any:
        return tensor.as_subclass(tv_tensors.Image)


def _wrap(wrappee: Any, *, like: Any) -> Any:
    require(isinstance(like, RecordedImage))
    return RecordedImage.wrap(wrappee)


def recording_tensor(tensor: Any) -> RecordedTensor:
    """A real 8-bit RGB image starts a new recording. Masks have other shapes, and stay real."""
    # The second API unwraps an Image before its kernel. The first has no rule for that class.
    if type(tensor) is RecordedTensor and is_recorded(tensor):
        return tensor
    session = current()
    require(type(tensor) is torch.Tensor and tensor.dtype == torch.uint8 and tensor.is_cpu)
    require(session.records_tensors and tensor.ndim == 3 and tensor.shape[0] == 3)
    require(tensor.numel() >= 3 * WORTHWHILE_PIXELS)
    session.resume()
    pixels = tensor.permute(1, 2, 0).clone(memory_format=torch.contiguous_format).numpy()
    return RecordedTensor.of(Recording.of_pixels(pixels), session, tensor.is_contiguous())


def _kernel(change: Change, is_planar: bool | None) -> Callable[..., Any]:
    """With None, the result is laid out as the image is."""

    def hook(image: Any, *args: Any, **kwargs: Any) -> RecordedTensor:
        tensor = recording_tensor(image)
        before = recording_of(tensor)
        require(before.dtype in ("uint8", "float32"))
        recording = change(before, *args, **kwargs)
        if is_planar is None:
            return like(tensor, recording)
        session = tensor._memory.session
        return RecordedTensor.of(session.compact(recording), session, is_planar)

    return hook


def _resized(image: Recording, size: Any, mode: str, antialias: Any, in_bytes: bool) -> Recording:
    height, width = map(operator.index, size)
    require((width, height) != image.size)
    require(mode == "bilinear" or (mode == "bicubic" and antialias))
    if image.dtype == "float32":
        result = image.resize((width, height), mode, bool(antialias), "own")
        result.white = image.white if mode == "bilinear" else 0.0
        return result
    if in_bytes:
        return image.resize((width, height), mode, bool(antialias), "torch")
    floats = image.convert("float32", 255.0).resize((width, height), mode, bool(antialias), "own")
    return floats.convert("uint8", 255.0)


def _resize_v1(
    image: Recording, size: Any, interpolation: str = "bilinear", antialias: Any = True
) -> Recording:
    return _resized(image, size, interpolation, antialias, in_bytes=False)


def _resize_v2(
    image: Recording,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: Any = True,
) -> Recording:
    geometry = sys.modules["torchvision.transforms.v2.functional._geometry"]
    mode = geometry._check_interpolation(interpolation)
    shape = geometry._compute_resized_output_size((image.height, image.width), size, max_size)
    return _resized(image, shape, mode.value, antialias, _resizes_in_bytes(geometry, mode))


@functools.cache
def _resizes_in_bytes(geometry: Any, mode: InterpolationMode) -> bool:
    return bool(geometry._do_native_uint8_resize_on_cpu(mode))


def padded(
    image: Recording, padding: Any, fill: Any = None, padding_mode: str = "constant"
) -> Recording:
    given = list(padding) if isinstance(padding, (tuple, list)) else [padding]
    require(len(given) in (1, 2, 4) and padding_mode in _BORDERS)
    require(all(type(margin) is int for margin in given) and any(given))
    margins = given * (4 // len(given))
    if padding_mode != "constant":
        require(max(margins[::2]) < image.width and max(margins[1::2]) < image.height)
        require(not isinstance(fill, (tuple, list)) or len(fill) == 1)
    result = image.pad(margins, _BORDERS[padding_mode], fill or 0)
    if image.dtype != "uint8" and not all(0 <= value <= 1 for value in image.color(fill or 0)):
        result.white = 0.0
    return result


def _pad_v1(
    image: Recording, padding: Any, fill: Any = 0, padding_mode: str = "constant"
) -> Recording:
    require(fill is None or isinstance(fill, (int, float)))
    return padded(image, padding, fill, padding_mode)


def _in_color(image: Recording) -> Recording:
    """The engine's colour steps, like torchvision's, take floats to run from 0 to 1."""
    require(image.channels == 3 and image.white > 0)
    return image


def _factor(value: float) -> float:
    require(value >= 0)
    return finite(value)


def _contrast(library: str, image: Recording, contrast_factor: float) -> Recording:
    if _in_color(image).dtype == "uint8":
        return image.blend_with_gray(library, _factor(contrast_factor), from_mean=True)
    return image.then("contrast", _factor(contrast_factor))


def _saturation(library: str, image: Recording, saturation_factor: float) -> Recording:
    if _in_color(image).dtype == "uint8":
        return image.blend_with_gray(library, _factor(saturation_factor))
    return image.then("saturate", _factor(saturation_factor))


def _hue(library: str, image: Recording, hue_factor: float) -> Recording:
    require(-0.5 <= hue_factor <= 0.5)
    if _in_color(image).dtype == "uint8":
        return image.then("torch_hue", float(hue_factor), library == "torch_v2")
    return image.then("turn_hue", float(hue_factor))


def _grayscale(library: str, image: Recording, num_output_channels: int = 1) -> Recording:
    require(num_output_channels in (1, 3))
    if _in_color(image).dtype == "uint8":
        return image.blend_with_gray(library, 0, int(num_output_channels))
    require(num_output_channels == 3)
    return image.then("saturate", 0.0)


def _sharpness(library: str, image: Recording, sharpness_factor: float) -> Recording:
    require(min(image.size) > 2)
    return image.in_bytes().then("sharpen", _factor(sharpness_factor), library)


def _gaussian_blur(image: Recording, kernel_size: Any, sigma: Any = None) -> Recording:
    sides = [kernel_size] * 2 if isinstance(kernel_size, int) else list(kernel_size)
    if sigma is None:
        sigma = [side * 0.15 + 0.35 for side in sides]
    sigmas = finites(sigma if isinstance(sigma, (list, tuple)) else [sigma])
    sigmas = sigmas * 2 if len(sigmas) == 1 else sigmas

    def weights(side: int, spread: float, length: int) -> Any:
        require(side % 2 == 1 and 0 <= side // 2 < length and spread > 0)
        values = np.exp(-0.5 * (np.arange(-(side // 2), side // 2 + 1) / spread) ** 2)
        return values[values > 1e-9] / values.sum()

    across, down = (weights(*axis) for axis in zip(sides, sigmas, image.size, strict=True))
    return image.convolve((across, down))


def _by_table(original: Any) -> Callable[..., Any]:
    def hook(image: Any, *args: Any, **kwargs: Any) -> Any:
        tensor = recording_tensor(image)
        result = pointwise(original, tensor, *args, **kwargs)
        require(result is not tensor or tensor is image)
        return result

    return hook


def _normalize(original: Any) -> Callable[..., Any]:
    def hook(image: Any, mean: Any, std: Any, inplace: bool = False) -> Any:
        require(type(image) is RecordedTensor)
        recording = recording_of(image)
        if recording.table is not None:
            return pointwise(original, image, mean, std, inplace)
        means, spreads = recording.color(list(mean)), recording.color(list(std))
        require(recording.dtype == "float32" and all(spreads) and len(means) == len(spreads))
        offsets = [-centre / spread for centre, spread in zip(means, spreads, strict=True)]
        result = recording.convert("float32", 0.0, [1 / spread for spread in spreads], offsets)
        if not inplace:
            return like(image, result)
        replace(image, result)
        return image

    return hook


def _changes(library: str) -> dict[str, Change]:
    """`library` names the API's arithmetic."""
    return {
        "adjust_contrast": functools.partial(_contrast, library),
        "adjust_saturation": functools.partial(_saturation, library),
        "adjust_hue": functools.partial(_hue, library),
        "rgb_to_grayscale": functools.partial(_grayscale, library),
        "adjust_sharpness": functools.partial(_sharpness, library),
        "autocontrast": lambda image: image.in_bytes().then(f"{library}_autocontrast", 0.0),
        "equalize": lambda image: image.in_bytes().then("equalize", 0.0),
        "gaussian_blur": _gaussian_blur,
    }


_BY_TABLE = ("adjust_brightness", "adjust_gamma", "invert", "posterize", "solarize")

# Scripts call `.view()` on the results of these, so their layout in memory must be the original's.
_IS_PLANAR = {
    **dict.fromkeys(("resize", "pad", "pad_image", "adjust_hue_image"), True),
    **dict.fromkeys(("equalize", "equalize_image", "gaussian_blur", "gaussian_blur_image"), True),
    "adjust_hue": False,
}


def _hooks(module: Any, suffix: str, changes: dict[str, Change], to_dtype: str) -> dict[Any, Any]:
    def function(name: str) -> Any:
        return getattr(module, name + suffix)

    return {
        **{
            function(name): _kernel(change, _IS_PLANAR.get(name + suffix))
            for name, change in changes.items()
        },
        **{function(name): _by_table(function(name)) for name in (*_BY_TABLE, to_dtype)},
        function("normalize"): _normalize(function("normalize")),
    }


def patches() -> list[Patch]:
    first_api = _changes("torch") | {"resize": _resize_v1, "pad": _pad_v1}
    hooks = _hooks(_functional_tensor, "", first_api, "convert_image_dtype")
    if v2 := sys.modules.get("torchvision.transforms.v2.functional"):
        own: dict[str, Change] = {
            "resize": _resize_v2,
            "pad": padded,
            "permute_channels": lambda image, permutation: image.permute(permutation),
        }
        hooks |= _hooks(v2, "_image", _changes("torch_v2") | own, "to_dtype")
    return replace_everywhere({**hooks, tv_tensors.wrap: _wrap})
