"""Turns a generator's settings into ops.

Keras applies a warp, a channel shift, flips, brightness and `standardize`, in that order. The
engine runs those stages for as long as it can match Keras. The first stage that it cannot, and all
later ones, run in one Python function, `_PythonWork`. The warp and the flips are drawn by the
engine even when SciPy applies them, so that an image's flow stays aligned with its mask's.
"""

from __future__ import annotations

import collections
import contextlib
import os
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import Pipeline, ShapeError, ops
from stoker.keras import _transforms
from stoker.keras._augmenter import EPSILON, Augmenter

# Keras calls users' code from one thread, and scripts rely on that. Each process has its own lock,
# because a fork may copy one that is held.
_USER_LOCKS: dict[int, threading.RLock] = collections.defaultdict(threading.RLock)
_MAX_ENGINE_CHANNELS = 16  # for the channel shift and `standardize`


@dataclass(frozen=True)
class Images:
    """A source with one op, which gives all its images the same size."""

    pipeline: Pipeline
    channels: int
    holds_bytes: bool  # all values are from 0 to 255


def add_work(pipeline: Pipeline, images: Images, generator: Any, data_format: str) -> Pipeline:
    """Adds augmentation and standardisation, and selects the images and their indices."""
    rest = _PythonWork(generator, channel_axis=0 if data_format == "channels_first" else -1)
    if generator is None:
        pipeline = pipeline.map(ops.Cast("float32"))
    elif _overrides(generator, "get_random_transform") or _overrides(generator, "apply_transform"):
        rest.transforms = rest.standardizes = True
    else:
        draws = generator._op_arguments()
        rest.warps = _transforms.needs_scipy(generator)
        if rest.warps or images.channels > _MAX_ENGINE_CHANNELS:
            rest.channel_shift, draws["channel_shift_range"] = draws["channel_shift_range"], 0
        if rest.warps or not _engine_can_brighten(generator, images):
            rest.brightness, draws["brightness_range"] = draws["brightness_range"], None
        pipeline = pipeline.map((ops.KerasDraws if rest.warps else ops.KerasAugment)(**draws))
        rescale = _as_one_rescale(generator, images.channels)
        rest.standardizes = rescale is None or rest.is_needed()
        if not rest.standardizes:
            pipeline = pipeline.map(rescale or ())
    if rest.is_needed():
        work = ops.Function(rest, fields=list(pipeline.fields), outputs="result")
        return pipeline.map(work).select("result", "index")
    layout = ops.ChannelsFirst() if data_format == "channels_first" else ()
    return pipeline.map(layout).select("image", "index")


def _overrides(generator: Any, method: str) -> bool:
    return getattr(getattr(generator, method), "__func__", None) is not getattr(Augmenter, method)


def _is_custom(generator: Augmenter) -> bool:
    return bool(generator.preprocessing_function) or _overrides(generator, "standardize")


def _engine_can_brighten(generator: Augmenter, images: Images) -> bool:
    """Unlike Keras, the engine neither stretches values to 0..255 nor skips an alpha channel."""
    stays_in_range = 0 <= generator.cval <= 255
    is_plain = images.holds_bytes and images.channels < 4
    return generator.dialect == "new" and is_plain and stays_in_range


def _as_one_rescale(generator: Augmenter, channels: int) -> Any:
    """Returns `standardize` as an op, or None unless it is a scale and an offset per channel."""
    samplewise = generator.samplewise_center or generator.samplewise_std_normalization
    is_linear = not (samplewise or generator.zca_whitening or _is_custom(generator))
    if not is_linear or channels > _MAX_ENGINE_CHANNELS:
        return None
    mean = generator.mean if generator.featurewise_center else 0
    std = generator.std if generator.featurewise_std_normalization else 1 - EPSILON
    if mean is None or std is None:
        return None
    terms = [np.asarray(term, float) for term in (generator.rescale or 1, mean, std)]
    per_channel = (channels, 1, 1) if generator.channel_axis == 1 else (1, 1, channels)
    if any(np.broadcast_shapes(term.shape, per_channel) != per_channel for term in terms):
        return None
    factor, centre, deviation = (term.ravel() for term in terms)
    divisor = deviation + EPSILON
    return ops.Rescale((factor / divisor).tolist(), (-centre / divisor).tolist())


@dataclass
class _PythonWork:
    generator: Any
    channel_axis: int
    transforms: bool = False
    warps: bool = False  # by the engine's draws
    channel_shift: float = 0
    brightness: list[float] | None = None
    standardizes: bool = False

    def is_needed(self) -> bool:
        changes = (self.transforms, self.warps, self.channel_shift, self.brightness)
        return any(changes) or self.standardizes

    def __call__(self, *fields: NDArray[Any], rng: np.random.Generator) -> Any:
        generator, image = self.generator, np.asarray(fields[0], np.float32)
        if self.warps:
            drawn = dict(zip(_transforms.DRAWN, fields[1], strict=True))
            image = _transforms.warp(image, drawn, generator)
            image = _transforms.flip(image, drawn)
        if self.channel_shift:
            image = _transforms.shift_channels(image, rng.uniform(-1, 1) * self.channel_shift)
        if self.brightness:
            low, high = self.brightness
            image = _transforms.brighten(image, rng.uniform(low, high), generator.dialect)
        image = np.moveaxis(image, -1, self.channel_axis)
        shape = image.shape
        if self.transforms:
            with _USER_LOCKS[os.getpid()]:
                np.random.seed(rng.integers(2**32))
                image = generator.apply_transform(image, generator.get_random_transform(shape))
        if self.standardizes:
            with _USER_LOCKS[os.getpid()] if _is_custom(generator) else contextlib.nullcontext():
                image = generator.standardize(image)
        return _with_shape(image, shape)


def _with_shape(result: Any, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Keras assigns the result into the batch, which broadcasts a single channel."""
    if result is not None:
        with contextlib.suppress(ValueError):
            return np.broadcast_to(np.asarray(result, np.float32), shape)
    got = None if result is None else f"the shape {np.shape(result)}"
    raise ShapeError(f"preprocessing must give an image of the shape {shape}; it gave {got}.")
