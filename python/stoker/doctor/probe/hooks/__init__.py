"""Connects a session to each framework that the script imports."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from .keras_fit import hook_keras
from .pytorch import hook_pytorch
from .stoker_loader import hook_stoker
from .tf_data import hook_tf_data

if TYPE_CHECKING:
    from ..session import Session

_HOOKS = {
    "torch": hook_pytorch,
    "keras": hook_keras,
    "tensorflow.python.data.ops.iterator_ops": hook_tf_data,
    "stoker._loader": hook_stoker,
}


def install_hooks(session: Session) -> None:
    for name, hook in _HOOKS.items():
        guarded = session.journal.guarded(name.partition(".")[0], functools.partial(hook, session))
        session.patches.when_imported(name, guarded)
