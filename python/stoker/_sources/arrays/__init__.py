"""Sources over arrays, which the engine reads where they lie."""

from stoker import _core
from stoker._sources.arrays.files import open_array_file
from stoker._sources.arrays.source import arrays
from stoker._sources.arrays.windows import windows

__all__ = ["arrays", "windows"]

_core.set_array_file_opener(open_array_file)
