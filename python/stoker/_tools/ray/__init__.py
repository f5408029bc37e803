"""Work on a Ray cluster. Ray is an extra, imported only when it is asked for."""

from __future__ import annotations

import importlib
from typing import Any

from stoker._errors import ArgumentError


def import_ray(module: str = "ray") -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ArgumentError(f"this needs Ray: pip install 'ray[data]' ({error}).") from error
