"""One module for each framework, imported only when asked for. Each has `open_loader`."""

from __future__ import annotations

import importlib
from typing import Any

from stoker._errors import ArgumentError
from stoker._loader.loader import Loader
from stoker._pipeline import Steps
from stoker._versions import check_version

FRAMEWORKS = ("numpy", "torch", "jax", "tensorflow", "keras")
_ALIASES = {"np": "numpy", "pytorch": "torch", "tf": "tensorflow"}


def open_loader(pipeline: Steps, framework: str, device: Any, options: dict[str, Any]) -> Loader:
    name = str(framework).lower()
    name = _ALIASES.get(name, name)
    if name not in FRAMEWORKS:
        choices = ", ".join(map(repr, FRAMEWORKS))
        raise ArgumentError(f"loader: framework must be one of {choices}; got {framework!r}.")
    if name == "numpy":
        if str(device) != "cpu":
            raise ArgumentError(
                f"loader: NumPy arrays cannot be on {device!r}; choose framework='torch' or 'jax'."
            )
        return Loader(pipeline, options)
    try:
        if name != "keras":  # It may be installed as tf_keras, so its module checks for itself.
            importlib.import_module(name)
            check_version(name)
        module = importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ArgumentError(f"loader: framework={name!r} needs `pip install {name}`.") from error
    loader: Loader = module.open_loader(pipeline, device, options)
    return loader
