"""Lets torch's collation stack recording tensors without their values."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils.data._utils.collate import default_collate_fn_map

from stoker._recording import tensor_functions
from stoker._recording.patches import Patch, is_libraries_own, or_else
from stoker._recording.session import Session
from stoker._recording.tensors import HANDLERS, make_all_real, stack

HANDLERS.update(tensor_functions.handlers())


def _collate(batch: Any, *, collate_fn_map: Any = None) -> Any:
    return stack(batch)


def patches() -> list[Patch]:
    original = default_collate_fn_map[torch.Tensor]
    if not is_libraries_own(original, "torch"):
        return []
    return [Patch(default_collate_fn_map, torch.Tensor, or_else(_collate, original))]


def finish(session: Session) -> None:
    make_all_real(session)
