from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stoker._errors import ArgumentError
from stoker._loader import Loader

if TYPE_CHECKING:
    from stoker._pipeline import Pipeline


def open_loader(pipeline: Pipeline, device: Any, options: dict[str, Any]) -> Loader:
    if str(device) != "cpu":
        raise ArgumentError(
            f"loader: NumPy arrays cannot be on {device!r}; choose framework='torch' or 'jax'."
        )
    return Loader(pipeline, options)
