"""Classifies source files as the user's, Python's or a package's."""

from __future__ import annotations

import functools
import glob
import os
import re
from types import CodeType

USER = ""
_PROBE = os.path.dirname(__file__)
_STOKER = os.path.dirname(os.path.dirname(_PROBE))
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
# By the file and line of the code that TensorFlow's autograph wrote: the path, function and line.
GENERATED: dict[tuple[str, int], tuple[str, str, int]] = {}
_LIBRARIES = {
    *("torch", "torchvision", "tensorflow", "keras", "jax", "flax", "optax", "transformers"),
    *("accelerate", "lightning", "pytorch_lightning", "timm", "PIL", "sklearn", "cv2"),
}
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")


@functools.cache
def _outermost_package(folder: str) -> str:
    parent = os.path.dirname(folder)
    outer = _outermost_package(parent) if parent != folder else ""
    return outer or (folder if folder and os.path.exists(f"{folder}/__init__.py") else "")


@functools.cache
def _library_folder(folder: str) -> str:
    """A library outside site-packages: a framework's checkout, or one from `pip --target`."""
    parent, name = os.path.split(package := _outermost_package(folder))
    if not package or name in _LIBRARIES:
        return package
    return package if glob.glob(f"{glob.escape(f'{parent}/{name}')}-*.dist-info") else ""


@functools.cache
def origin(path: str) -> tuple[str, str]:
    """The package (`USER` for none) and a short file name that is the same on every machine."""
    is_doctors = path.startswith(os.path.dirname(_PROBE) + os.sep)
    if is_doctors and not path.endswith("watching.py"):  # its frame marks where a fetch begins
        return "doctor", os.path.basename(path)
    if path.startswith(_STOKER + os.sep):
        return "stoker", os.path.relpath(path, os.path.dirname(_STOKER))
    if installed := _INSTALLED.match(path):
        return installed[1].partition("/")[0].removesuffix(".py"), installed[1]
    if path.startswith(_STANDARD_LIBRARY + os.sep):
        return "python", os.path.relpath(path, _STANDARD_LIBRARY)
    if path.startswith(("<frozen ", "<@", "<decorator")):
        return "python", path
    name = os.path.basename(path)
    if "/torchinductor_" in path or path.startswith("<eval_with_key>"):
        return "torch", "torch/_dynamo/generated"
    if name.startswith("__autograph_generated_file"):
        return "tensorflow", "tensorflow/autograph"
    if folder := _library_folder(os.path.dirname(path)):
        return os.path.basename(folder), os.path.relpath(path, os.path.dirname(folder))
    return USER, name


def is_generated(code: CodeType) -> bool:
    """Whether `dataclasses` wrote it. Its file is "<string>", as is that of `python -c`."""
    return code.co_filename == "<string>" and function_name(code).startswith("__create_fn__")


def function_name(code: CodeType) -> str:
    name: str = getattr(code, "co_qualname", code.co_name)  # from Python 3.11
    return name.replace(".<locals>", "")


def is_comprehension(name: str) -> bool:
    return name.endswith(("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>"))


def describe_function(function: object) -> tuple[str, str]:
    """A callable's name, and its `file:line` if the user wrote it."""
    while inner := getattr(function, "__wrapped__", None) or getattr(function, "func", None):
        function = inner
    code = getattr(function, "__code__", None)
    if code is None:
        return type(function).__name__, ""
    package, file = origin(code.co_filename)
    where = f"{file}:{code.co_firstlineno}" if package == USER else ""
    return f"{function_name(code)}()", where
