"""Takes over torch's DataLoader in each Python process under `stoker run`.

It imports nothing large, since a script may set OMP_NUM_THREADS before it imports NumPy.
"""

import importlib.machinery
import importlib.util
import os
import sys
import warnings
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_MODULE = "torch.utils.data.dataloader"


def _take_over(module: Any) -> None:
    original = module.DataLoader._get_iterator

    def get_iterator(loader: Any) -> Any:
        try:
            from stoker.torch._takeover import iterator_of
        except ImportError as error:
            warnings.warn(
                f"stoker run: {sys.executable} cannot import stoker: {error}", stacklevel=3
            )
            return original(loader)
        return iterator_of(loader, original)

    module.DataLoader._get_iterator = get_iterator


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != _MODULE:
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_take_over(module: Any) -> None:
            execute(module)
            _take_over(module)

        spec.loader.exec_module = execute_and_take_over
        return spec


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
sys.meta_path.insert(0, _Finder())
_shadowed = importlib.machinery.PathFinder.find_spec("sitecustomize")
if _shadowed and _shadowed.loader:
    sys.modules["sitecustomize"] = importlib.util.module_from_spec(_shadowed)
    _shadowed.loader.exec_module(sys.modules["sitecustomize"])
