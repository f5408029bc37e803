"""Writes _core.pyi and ops.pyi beside the compiled module, whose path is the argument."""

from __future__ import annotations

import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from nanobind.stubgen import StubGen

OPS_HEADER = """\
from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from stoker._pipeline.function import Function as Function
from stoker._pipeline.op import Op as Op
from stoker._pipeline.schedule import Schedule

Work = Op | Function | Callable[..., Any]
"""


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("_core", path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def annotation_of(parameter: dict[str, Any]) -> str:
    declared: str = parameter["annotation"]
    declared = re.sub(r"\bOp\b", "Work", declared)
    return re.sub(r"\b(int|float)\b", r"\1 | Schedule", declared)


def op_stub(op: dict[str, Any]) -> str:
    parameters = "".join(
        f", {p['name']}: {annotation_of(p)}{'' if p['required'] else ' = ...'}"
        for p in op["parameters"]
    )
    lines = [
        f"class {op['name']}(Op):",
        f"    {op['doc']!r}",
        f"    def __init__(self{parameters}) -> None: ...",
    ]
    for preset in op["presets"]:
        lines.append("    @classmethod")
        lines.append(f"    def {preset['name']}(cls, **changes: Any) -> {op['name']}: ...")
    return "\n".join(lines) + "\n"


def main(path: Path) -> None:
    core = load(path)
    generator = StubGen(core)
    generator.put(core)
    path.with_name("_core.pyi").write_text(generator.get(), encoding="utf-8")
    stubs = [OPS_HEADER, *map(op_stub, core.describe_ops())]
    path.with_name("ops.pyi").write_text("\n".join(stubs), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
