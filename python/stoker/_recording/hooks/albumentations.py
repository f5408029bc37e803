"""Albumentations' transforms record while they run inside a Compose.

Each transform draws its parameters as it always does, and moves masks, boxes and keypoints itself.
Only its work on the image is replaced. The array that stands for the image never leaves the
Compose, and is made real before any transform that albumentations_steps.py does not list.
"""

from __future__ import annotations

import sys
from typing import Any

import albumentations
import numpy as np
from albumentations.core.transforms_interface import BasicTransform

from stoker._recording.hooks.albumentations_steps import change_of
from stoker._recording.patches import Patch, is_libraries_own
from stoker._recording.recording import REFUSALS, Recording, UnsupportedError, require
from stoker._recording.session import Session, threads

_CONTAINERS = {
    getattr(albumentations, name)
    for name in (
        "Compose",
        "ReplayCompose",
        "OneOf",
        "OneOrOther",
        "SomeOf",
        "Sequential",
        "RandomOrder",
    )
    if hasattr(albumentations, name)
}
_ONE_VALUE = bytes(4)
_WORTHWHILE_PIXELS = 128 * 128  # OpenCV is quicker than Pillow, so an image must be larger to gain

_compose = albumentations.Compose.__call__
_call = BasicTransform.__call__
_apply_with_params = BasicTransform.apply_with_params


class RecordedArray(np.ndarray):
    """It has the image's shape and dtype, and none of its values."""

    recording: Recording

    @classmethod
    def of(cls, recording: Recording, axes: int = 3) -> RecordedArray:
        shape = (recording.height, recording.width, recording.channels)[:axes]
        array = cls(shape, recording.dtype, _ONE_VALUE, strides=(0,) * axes)
        array.recording = recording
        return array


def real_array(session: Session, value: Any) -> Any:
    if type(value) is not RecordedArray:
        return value
    return session.pixels(value.recording).reshape(value.shape)


def _made_real(session: Session, data: dict[str, Any]) -> dict[str, Any]:
    return {key: real_array(session, value) for key, value in data.items()}


def is_understood(transform: Any) -> bool:
    """Whether all code that would see the image first passes through `_call_transform`."""
    if type(transform) in _CONTAINERS:
        return all(map(is_understood, transform.transforms))
    return isinstance(transform, BasicTransform) and type(transform).__call__ in (
        _call,
        _call_transform,
    )


def _call_compose(compose: Any, /, *args: Any, **data: Any) -> Any:
    session = threads.session
    if session is None or session.is_in_compose or not is_understood(compose):
        return _compose(compose, *args, **data)
    session.is_in_compose = True
    try:
        return _made_real(session, _compose(compose, *args, **data))
    finally:
        session.is_in_compose = False


def _is_to_tensor(transform: Any) -> bool:
    module = sys.modules.get("albumentations.pytorch.transforms")
    return type(transform) is getattr(module, "ToTensorV2", None)


def _will_apply(transform: Any, data: dict[str, Any]) -> bool:
    """Looks at the transform's next draw, and puts it back."""
    if transform.replay_mode or type(transform).should_apply is not BasicTransform.should_apply:
        return True
    state = transform.py_random.getstate()
    applies = transform.should_apply(force_apply=data.get("force_apply", False))
    transform.py_random.setstate(state)
    return bool(applies)


def _call_transform(transform: Any, /, *args: Any, **data: Any) -> Any:
    session = threads.session
    if (
        session is None
        or not session.is_in_compose
        or change_of(transform)
        or _is_to_tensor(transform)
    ):
        return _call(transform, *args, **data)
    # Its own code may call other transforms, whose results must then be real too.
    session.is_in_compose = False
    try:
        if RecordedArray in map(type, data.values()) and _will_apply(transform, data):
            session.fall_back(type(transform).__name__)
            data = _made_real(session, data)
        return _call(transform, *args, **data)
    finally:
        session.is_in_compose = True


def _as_tensor(session: Session, recording: Recording) -> Any:
    require(session.records_tensors)
    from stoker._recording.tensors import RecordedTensor

    # The source may be the user's own array, which they are free to edit afterwards.
    if recording.source.kind == "pixels":
        recording = session.settled(recording)
    return RecordedTensor.of(recording, session, is_planar=False)


def _applied(session: Session, transform: Any, image: Any, params: dict[str, Any]) -> Any:
    if type(image) is RecordedArray:
        recording = image.recording
    else:
        require(type(image) is np.ndarray and not _is_to_tensor(transform))
        require(image.size >= 3 * _WORTHWHILE_PIXELS)
        recording = Recording.of_pixels(image)
        session.resume()
    if _is_to_tensor(transform):
        return _as_tensor(session, recording)
    change = change_of(transform)
    if change is None:
        raise UnsupportedError
    return RecordedArray.of(change(transform, recording, params), image.ndim)


def _apply(transform: Any, params: dict[str, Any], /, *args: Any, **data: Any) -> Any:
    session = threads.session
    if session is None or not session.is_in_compose:
        return _apply_with_params(transform, params, *args, **data)
    done = {}
    for key, value in data.items():
        if transform._key2func.get(key) == transform.apply:
            try:
                done[key] = _applied(session, transform, value, params)
            except REFUSALS:
                if type(value) is RecordedArray:
                    session.fall_back(type(transform).__name__)
                    data[key] = real_array(session, value)
    rest = {key: None if key in done else value for key, value in data.items()}
    return _apply_with_params(transform, params, *args, **rest) | done


def patches() -> list[Patch]:
    originals = (_compose, _call, _apply_with_params)
    if not all(is_libraries_own(function, "albumentations") for function in originals):
        return []
    return [
        Patch(albumentations.Compose, "__call__", _call_compose),
        Patch(BasicTransform, "__call__", _call_transform),
        Patch(BasicTransform, "apply_with_params", _apply),
    ]
