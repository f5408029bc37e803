"""Lets `pickle.loads` find what earlier releases stored under the names of private modules."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from stoker import _pipeline
from stoker._api import Pipeline

# Each module or package that has moved, and its present name. Never remove a row.
_MOVED = {
    "_annotated": "_sources.annotated",
    "_arrays": "_sources.arrays",
    "_batch": "_loader.batch",
    "_bench": "_tools.bench",
    "_dataset": "_sources.dataset",
    "_doctor": "doctor",
    "_frameworks": "_loader.frameworks",
    "_frameworks._keras_protocol": "_loader.frameworks.keras_protocol",
    "_function": "_pipeline.function",
    "_images": "_sources.images",
    "_joining": "_sources.joining",
    "_models.logger": "doctor.benchmark_log",
    "_op": "_pipeline.op",
    "_preview": "_tools.preview",
    "_shards": "_sources.shards",
    "_statistics": "_tools.statistics",
    "_table": "_sources.table",
}


def _present_name(name: str) -> str | None:
    for old in sorted(_MOVED, key=len, reverse=True):
        if f"{name}.".startswith(f"stoker.{old}."):
            return name.replace(old, _MOVED[old], 1)
    return None


class _Importer:
    """Imports an old name as a module that forwards to the present one."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (present := _present_name(name)) is None:
            return None
        return ModuleSpec(name, self, loader_state=present, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        names = vars(importlib.import_module(spec.loader_state)).items()
        vars(module).update((name, value) for name, value in names if not name.startswith("__"))
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass


def install() -> None:
    sys.meta_path.append(_Importer())
    vars(_pipeline).update(Pipeline=Pipeline, _from_description=Pipeline.from_json)
