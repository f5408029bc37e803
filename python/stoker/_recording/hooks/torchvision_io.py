"""torchvision's decoders. Its operators are hooked, since scripts import the functions by name."""

from __future__ import annotations

from typing import Any

import torch
from torchvision.io import ImageReadMode

from stoker import _core
from stoker._recording.patches import Patch, or_else
from stoker._recording.recording import Recording, Source, UnsupportedError, require
from stoker._recording.session import current
from stoker._recording.tensors import RecordedTensor


def _decode(file: Any, mode: int, apply_exif_orientation: bool = False) -> RecordedTensor:
    session = current()
    require(session.records_tensors and type(file) is torch.Tensor and file.is_cpu)
    require(file.dtype == torch.uint8 and file.ndim == 1)
    data = file.numpy().tobytes()  # a copy, since the tensor may be edited
    header = _core.inspect_jpeg(data)
    if header is None:
        raise UnsupportedError
    width, height, channels, orientation = header
    require(orientation == 1 or not apply_exif_orientation)
    if mode == ImageReadMode.RGB.value:
        channels = 3
    else:
        require(
            mode == ImageReadMode.UNCHANGED.value
            or (mode, channels) == (ImageReadMode.GRAY.value, 1)
        )
    session.resume()
    session.account.files += 1
    recording = Recording(Source("file", data, width, height, channels))
    return RecordedTensor.of(recording, session, is_planar=False)


def patches() -> list[Patch]:
    operators = torch.ops.image
    return [
        Patch(operators, name, or_else(_decode, getattr(operators, name)))
        for name in ("decode_image", "decode_jpeg")
        if hasattr(operators, name)
    ]
