"""Connects a session to each framework that the script imports."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from . import keras_fit, pytorch, stoker_loader, tf_data

if TYPE_CHECKING:
    from ..session import Session

_HOOKS = {
    "torch": pytorch.install,
    "keras": keras_fit.install,
    "tensorflow.python.data.ops.iterator_ops": tf_data.install,
    "stoker._loader": stoker_loader.install,
}


def install(session: Session) -> None:
    for name, hook in _HOOKS.items():
        guarded = session.journal.guarded(name.partition(".")[0], functools.partial(hook, session))
        session.patches.when_imported(name, guarded)
