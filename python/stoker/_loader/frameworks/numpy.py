from __future__ import annotations

from typing import Any

from stoker._errors import ArgumentError
from stoker._loader.loader import Loader
from stoker._pipeline import Steps


def open_loader(pipeline: Steps, device: Any, options: dict[str, Any]) -> Loader:
    if str(device) != "cpu":
        raise ArgumentError(
            f"loader: NumPy arrays cannot be on {device!r}; choose framework='torch' or 'jax'."
        )
    return Loader(pipeline, options)
