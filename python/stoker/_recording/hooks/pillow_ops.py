"""The parts of ImageEnhance, ImageOps and ImageFilter that look at pixels."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from stoker._recording.hooks.pillow import RecordedCore, core_of, derived, is_recorded, new_image
from stoker._recording.patches import Patch, hooks_on
from stoker._recording.recording import Recording, finite, finites, require

_LARGEST_BOX_RADIUS = 100

# For each enhancer, its step, and whether its result keeps the image's `info`.
_ENHANCERS: dict[str, tuple[Callable[[Recording, float], Recording], bool]] = {
    "Brightness": (lambda image, factor: image.then("brightness", factor), False),
    "Contrast": (lambda image, factor: image.then("contrast", factor), False),
    "Color": (lambda image, factor: image.blend_with_gray("pillow", factor), True),
    "Sharpness": (lambda image, factor: image.then("sharpen", factor, "pillow"), True),
}


def _enhancer_patches(kind: Any) -> list[Patch]:
    """Pillow's enhancers work out the image to blend with as soon as they are made."""
    change, keeps_info = _ENHANCERS[kind.__name__]

    def enhanced(image: Image.Image, core: RecordedCore, factor: float) -> Image.Image:
        return derived(image if keeps_info else Image.Image(), core, change(core.recording, factor))

    def start(enhancer: Any, image: Any) -> None:
        require(type(enhancer) is kind)
        core = core_of(image).copy()
        enhancer.image, enhancer.degenerate = image, enhanced(image, core, 0.0)
        vars(enhancer.degenerate)["_made_from"] = (image, is_recorded(image), core)

    def enhance(enhancer: Any, factor: float) -> Any:
        image, was_recorded, core = enhancer.degenerate._made_from
        # An image that has been made real since may have been edited.
        require(enhancer.image is image and is_recorded(image) == was_recorded)
        require(is_recorded(enhancer.degenerate) and isinstance(factor, (int, float)))
        return enhanced(image, core, finite(factor))

    return hooks_on(kind, "PIL", __init__=start, enhance=enhance)


def _autocontrast(image: Any) -> Image.Image:
    core = core_of(image)
    return derived(image, core, core.recording.then("autocontrast", 0.0))


def _equalize(image: Any) -> Image.Image:
    core = core_of(image)
    return derived(image, core, core.recording.then("equalize", 0.0))


def _by_table(original: Callable[..., Image.Image]) -> Callable[..., Image.Image]:
    """Pillow would build the table in Python at each call."""

    @functools.lru_cache(maxsize=1024, typed=True)
    def table_for(mode: str, *args: Any) -> bytes:
        levels = Image.frombytes("L", (256, 1), bytes(range(256))).convert(mode)
        return np.asarray(original(levels, *args), np.float32).T.tobytes()

    def hook(image: Any, *args: Any) -> Image.Image:
        require(is_recorded(image))
        core = core_of(image)
        return derived(image, core, core.recording.look_up(table_for(image.mode, *args)))

    return hook


def _expand(image: Any, border: Any = 0, fill: Any = 0) -> Image.Image:
    require(is_recorded(image) and "transparency" not in image.info)
    core = core_of(image)
    color = Image.new(image.mode, (1, 1), ImageOps._color(fill, image.mode)).getpixel((0, 0))
    margins = ImageOps._border(border)
    require(all(isinstance(margin, int) for margin in margins))
    return new_image(core.recording.pad(margins, "constant", color), core.session)


def _blurred(recording: Recording, radius: Any, is_gaussian: bool) -> Recording:
    across, down = finites(radius if isinstance(radius, (tuple, list)) else (radius, radius))
    for length, is_vertical in ((across, False), (down, True)):
        require(0 <= length <= _LARGEST_BOX_RADIUS / 2)
        if length > 0:
            name = "pillow_gaussian_blur" if is_gaussian else "box_blur"
            recording = recording.then(name, length, is_vertical)
    return recording


def _convolved(
    recording: Recording, size: Any, scale: float, offset: float, weights: Any
) -> Recording:
    require(tuple(size) in ((3, 3), (5, 5)) and finite(scale) != 0)
    kernel = np.reshape(finites(weights), size)[::-1] / scale  # its first row is the lowest
    return recording.convolve(kernel, "nearest", offset, keeps_edges=True)


def _filter(image: Any, filter: Any) -> Image.Image:
    kind = filter if isinstance(filter, type) else type(filter)
    method = getattr(kind, "filter", None)
    is_gaussian = method is ImageFilter.GaussianBlur.filter
    is_blur = is_gaussian or method is ImageFilter.BoxBlur.filter
    require(is_blur or method in (ImageFilter.BuiltinFilter.filter, ImageFilter.RankFilter.filter))
    filter = filter() if filter is kind else filter
    core = core_of(image)
    if is_blur:
        recording = _blurred(core.recording, filter.radius, is_gaussian)
    elif method is ImageFilter.BuiltinFilter.filter:
        recording = _convolved(core.recording, *filter.filterargs)
    else:
        require(filter.rank == filter.size**2 // 2)
        recording = core.recording.median(filter.size)
    return derived(image, core, recording)


def patches() -> list[Patch]:
    enhancers = [getattr(ImageEnhance, name) for name in _ENHANCERS]
    tables = {
        name: _by_table(getattr(ImageOps, name)) for name in ("invert", "posterize", "solarize")
    }
    return [
        *hooks_on(ImageOps, "PIL", **tables),
        *(patch for kind in enhancers for patch in _enhancer_patches(kind)),
        *hooks_on(ImageOps, "PIL", autocontrast=_autocontrast, equalize=_equalize, expand=_expand),
        *hooks_on(Image.Image, "PIL", filter=_filter),
    ]
