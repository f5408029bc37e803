"""Arguments that several of the drop-ins take, with Keras's defaults."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import numpy as np

from stoker import ArgumentError, ArgumentTypeError

T = TypeVar("T")
AnyPath = str | os.PathLike[str]
Background = int | Sequence[int] | str | None


def path_text(path: AnyPath) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise ArgumentTypeError(f"expected a path; got {path!r:.80}.")
    return os.path.expanduser(os.fsdecode(path))


def one_of(name: str, value: T, choices: Collection[Any]) -> T:
    if value not in list(choices):
        raise ArgumentError(
            f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}."
        )
    return value


def _keras_setting(setting: str, default: str) -> str:
    keras = sys.modules.get("keras") or sys.modules.get("tf_keras")
    return str(getattr(keras.backend, setting)()) if keras else default


def data_format_or_default(data_format: str | None) -> str:
    chosen = data_format or _keras_setting("image_data_format", "channels_last")
    return one_of("data_format", chosen, ("channels_last", "channels_first"))


def dtype_or_default(dtype: Any) -> Any:
    return _keras_setting("floatx", "float32") if dtype is None else dtype


def check_validation_split(share: float | None) -> None:
    if share and not 0 < share < 1:
        raise ArgumentError(f"validation_split must be above 0 and below 1; got {share!r}.")


def seed_or_random(seed: int | None) -> int:
    """The default comes from NumPy's global generator, which keras.utils.set_random_seed seeds."""
    return int(np.random.randint(1_000_000) if seed is None else seed)


def log(message: str) -> None:
    keras = sys.modules.get("keras") or sys.modules.get("tf_keras")
    if not keras or keras.utils.is_interactive_logging_enabled():
        print(message, flush=True)
