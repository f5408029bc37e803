"""The functions of torchvision that take a Pillow image through NumPy, or make one."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import _functional_pil, functional

from stoker._recording.hooks.pillow import converted, core_of, derived, is_recorded, new_image
from stoker._recording.hooks.torchvision_aliases import replace_everywhere
from stoker._recording.hooks.torchvision_tensors import padded
from stoker._recording.patches import Patch, is_libraries_own
from stoker._recording.recording import Recording, require
from stoker._recording.session import current
from stoker._recording.tables import map_values
from stoker._recording.tensors import RecordedTensor, recording_of


def _to_fractions(levels: Any) -> Any:
    return levels.to(torch.get_default_dtype()).div(255)


def _to_levels(fractions: Any) -> Any:
    return torch.from_numpy((fractions.numpy() * 255).astype(np.uint8))


def _to_tensor(pic: Any) -> RecordedTensor:
    session = current()
    require(session.records_tensors)
    if type(pic) is np.ndarray:
        require(pic.dtype == np.uint8 and min(pic.strides, default=0) >= 0)
        recording = Recording.of_pixels(pic.copy())
        session.resume()
    else:
        recording = core_of(pic, least_pixels=0).recording
    return RecordedTensor.of(map_values(session.compact(recording), _to_fractions)[0], session)


def _pil_to_tensor(pic: Any) -> RecordedTensor:
    session = current()
    require(session.records_tensors)
    recording = session.compact(core_of(pic, least_pixels=0).recording)
    return RecordedTensor.of(recording, session, is_planar=False)


def _to_pil_image(pic: Any, mode: str | None = None) -> Any:
    recording = recording_of(pic)
    require(mode in (None, "RGB" if recording.channels == 3 else "L"))
    if recording.dtype != "uint8":
        require(recording.white == 1)
        recording = map_values(recording, _to_levels)[0]
    return new_image(recording, pic._memory.session)


def _resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = functional.InterpolationMode.BILINEAR,
    antialias: Any = True,
) -> Any:
    """It only spares the layers of checks that lead to Pillow's crop and resize."""
    require(is_recorded(img) and antialias is not False and isinstance(size, (tuple, list)))
    require({int}.issuperset(map(type, (top, left, height, width, *size))))
    require(0 <= left <= img.width - width and 0 <= top <= img.height - height)
    require(interpolation in functional.pil_modes_mapping and len(size) == 2)
    core = core_of(img)
    cropped = derived(img, core, core.recording.crop((left, top, width, height)))
    return cropped.resize((size[1], size[0]), functional.pil_modes_mapping[interpolation])


def _hflip(img: Any) -> Any:
    require(is_recorded(img))
    core = core_of(img)
    return derived(img, core, core.recording.orient(flip_x=True))


def _adjust_hue(img: Any, hue_factor: float) -> Any:
    require(-0.5 <= hue_factor <= 0.5 and getattr(img, "mode", None) == "RGB")
    core = core_of(img)
    hues = (np.arange(256) + int(hue_factor * 255)) % 256
    return new_image(core.recording.look_up_hsv("pillow_hsv", hues), core.session)


def _to_grayscale(img: Any, num_output_channels: int) -> Any:
    require(operator.index(num_output_channels) == 3 and is_recorded(img))
    core = core_of(img)
    return new_image(converted(converted(core.recording, "L"), "RGB"), core.session)


def _pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    require(padding_mode != "constant" and is_recorded(img))  # which is ImageOps.expand
    require(fill is None or isinstance(fill, (int, float, tuple, list)))
    core = core_of(img)
    return new_image(padded(core.recording, padding, 0, padding_mode), core.session)


def patches() -> list[Patch]:
    shortcuts: dict[Any, Any] = {functional.resized_crop: _resized_crop, functional.hflip: _hflip}
    skipped = (functional.crop, functional.resize, _functional_pil.resize)
    is_plain = all(is_libraries_own(function, "torchvision") for function in skipped) and all(
        is_libraries_own(method, "PIL") for method in (Image.Image.crop, Image.Image.transpose)
    )
    return replace_everywhere(
        {
            functional.to_tensor: _to_tensor,
            functional.pil_to_tensor: _pil_to_tensor,
            **(shortcuts if is_plain else {}),
            functional.to_pil_image: _to_pil_image,
            _functional_pil.adjust_hue: _adjust_hue,
            _functional_pil.to_grayscale: _to_grayscale,
            _functional_pil.pad: _pad,
        }
    )
