"""torchvision refers to one function from several modules, and from its table of v2 kernels."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from typing import Any

from stoker._recording.patches import Patch, is_libraries_own, or_else


def replace_everywhere(hooks: Mapping[Any, Callable[..., Any]]) -> list[Patch]:
    """`hooks` is keyed by the original functions."""
    replacements = {
        id(original): or_else(hook, original)
        for original, hook in hooks.items()
        if is_libraries_own(original, "torchvision")
    }
    tables = [
        vars(module)
        for name, module in list(sys.modules.items())
        if name.startswith(("torchvision.transforms", "torchvision.tv_tensors"))
    ]
    patches = []
    if kernels := sys.modules.get("torchvision.transforms.v2.functional._utils"):
        tables += kernels._KERNEL_REGISTRY.values()
        image = sys.modules["torchvision.tv_tensors"].Image
        for table in kernels._KERNEL_REGISTRY.values():
            # A tv_tensors.Image has the plain tensor's kernel inside a wrapper.
            inner = replacements.get(id(getattr(table.get(image), "__wrapped__", None)))
            if inner is not None:
                patches.append(Patch(table, image, kernels._kernel_tv_tensor_wrapper(inner)))
    return patches + [
        Patch(table, name, replacements[id(value)])
        for table in tables
        for name, value in table.items()
        if id(value) in replacements
    ]
