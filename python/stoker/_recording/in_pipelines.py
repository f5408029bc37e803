"""Lets a transform in `Pipeline.map` record onto the program of the pipeline's own image."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from stoker._recording.account import Account
from stoker._recording.recorder import FOR_ALBUMENTATIONS, FOR_TORCHVISION, lone_renderer, recording
from stoker._recording.recording import Recording, Source
from stoker._recording.sample_generators import drawing_from
from stoker._recording.session import Session

_HOOKS = "stoker._recording.hooks."


class RecordedSteps(dict[str, Any]):
    """What a function gives the engine in place of an image's pixels."""


class SampleImages:
    """One call's images. The engine passes an 8-bit one as [handle, width, height, channels]."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @staticmethod
    def shape_of(value: Any) -> tuple[int, ...]:
        return (value[2], value[1], value[3]) if isinstance(value, list) else tuple(value.shape)

    def as_array(self, value: Any) -> Any:
        return self.session.pixels(_recording(value)) if isinstance(value, list) else value

    def as_pillow(self, value: Any) -> Any:
        from PIL import Image

        if isinstance(value, list) and "pillow" in self.session.hooks:
            return sys.modules[_HOOKS + "pillow"].new_image(_recording(value), self.session)
        pixels = self.as_array(value)
        return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)

    def as_tensor(self, value: Any) -> Any:
        """Of (channels, height, width)."""
        import torch

        if isinstance(value, list) and "torchvision_tensors" in self.session.hooks:
            from stoker._recording.tensors import RecordedTensor

            return RecordedTensor.of(_recording(value), self.session, is_planar=False)
        return torch.from_numpy(np.atleast_3d(self.as_array(value))).movedim(-1, -3)

    def call_compose(self, compose: Any, image: Any, targets: dict[str, Any]) -> Any:
        """Calls an Albumentations Compose, whose image may still be recording afterwards."""
        hooks = sys.modules.get(_HOOKS + "albumentations")
        is_hooked = hooks is not None and "albumentations" in self.session.hooks
        if not (hooks and is_hooked and isinstance(image, list) and hooks.is_understood(compose)):
            return compose(image=self.as_array(image), **targets)
        self.session.is_in_compose = True
        return compose(image=hooks.RecordedArray.of(_recording(image)), **targets)

    def result_of(self, result: Any, given: Any) -> Any:
        """The steps that lead from the given image to the result, or else the result's pixels."""
        found = self._recording_in(result)
        if found is not None and isinstance(given, list) and found.source.data is given[0]:
            # Later ops check the range of floats, which they can only do on real ones.
            is_unscaled = (
                found.table and found.white == 0 and np.frombuffer(found.table, "f4").min() >= 0
            )
            if not is_unscaled:
                return RecordedSteps(steps=found.steps)
        if found is not None and isinstance(result, np.ndarray):
            return self.session.pixels(found)
        if hasattr(result, "movedim") and result.ndim >= 3:
            return result.movedim(-3, -1)
        return np.asarray(result) if found is not None else result

    def _recording_in(self, result: Any) -> Recording | None:
        if isinstance(result, np.ndarray):
            return getattr(result, "recording", None)
        if "pillow" in self.session.hooks and sys.modules[_HOOKS + "pillow"].is_recorded(result):
            return result._im.recording  # type: ignore[no-any-return]
        tensors = sys.modules.get("stoker._recording.tensors")
        if tensors is not None and tensors.is_recorded(result) and result.ndim == 3:
            return tensors.recording_of(result)  # type: ignore[no-any-return]
        return None


def _recording(value: list[Any]) -> Recording:
    return Recording(Source("engine", *value))


@contextlib.contextmanager
def sample_images(seed: int, is_albumentations: bool = False) -> Iterator[SampleImages]:
    hooks = FOR_ALBUMENTATIONS if is_albumentations else FOR_TORCHVISION
    with (
        recording(lone_renderer(), Account(), hooks) as session,
        drawing_from(seed, with_torch=not is_albumentations),
    ):
        yield SampleImages(session)
