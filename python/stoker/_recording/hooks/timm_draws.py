"""RandAugment's choice of ops, for which NumPy takes a twentieth of an image's time in Python."""

from __future__ import annotations

from typing import Any

from timm.data import auto_augment
from timm.data.auto_augment import RandAugment

from stoker._recording.patches import Patch, is_libraries_own

_call: Any = RandAugment.__call__


def _call_quickly(policy: Any, img: Any) -> Any:
    is_plain = type(policy.ops) is list and type(policy.num_layers) is int
    if not (is_plain and policy.ops and policy.num_layers > 0 and policy.choice_weights is None):
        return _call(policy, img)
    # The same draws as np.random.choice(ops, num_layers).
    draw = vars(auto_augment)["np"].random.randint  # which a pipeline replaces
    numbers = [draw(len(policy.ops)) for _ in range(policy.num_layers)]
    for number in numbers:
        img = policy.ops[number](img)
    return img


def patches() -> list[Patch]:
    is_own = is_libraries_own(_call, "timm")
    return [Patch(RandAugment, "__call__", _call_quickly)] if is_own else []
