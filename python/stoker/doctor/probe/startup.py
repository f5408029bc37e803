"""Starts this process's session, hooks it into the frameworks, and restarts it after a fork."""

import atexit
import contextlib
import functools
import json
import os
from collections.abc import Callable

from .hooks.jax_loop import hook_jax
from .hooks.keras_fit import hook_keras
from .hooks.pytorch import hook_pytorch
from .hooks.stoker_loader import hook_stoker
from .hooks.tf_data import hook_tf_data
from .hooks.tf_loop import hook_tf_loop
from .session import Options, Session

ENVIRONMENT_VARIABLE = "STOKER_DOCTOR"
_HOOKS = {
    "torch": hook_pytorch,
    "jax": hook_jax,
    "tensorflow": hook_tf_loop,
    "keras": hook_keras,
    "tensorflow.python.data.ops.iterator_ops": hook_tf_data,
    "stoker._loader": hook_stoker,
}
_current: Session | None = None


def current() -> Session | None:
    return _current if _current and _current.timeline.is_open else None


def start(options: Options) -> Session:
    global _current
    _current = session = Session(options)
    for name, hook in _HOOKS.items():
        guarded = session.journal.guarded(name.partition(".")[0], functools.partial(hook, session))
        session.patches.when_imported(name, guarded)
    session.sampler.start()
    if options.stops_script:
        atexit.register(session.finish_at_exit)
    return session


def start_from_environment() -> None:
    if text := os.environ.get(ENVIRONMENT_VARIABLE):
        with contextlib.suppress(OSError):  # a process that has outlived the doctor
            listeners = _start_trial() if "STOKER_DOCTOR_TRIAL" in os.environ else []
            start(Options(*json.loads(text))).result_listeners += listeners


def _start_trial() -> list[Callable[[object], None]]:
    """Comes first, so that its patches lie under the session's and outlast them."""
    from . import trial

    return trial.start_from_environment(lambda: bool(_current and _current.timeline.steps))


def _start_again_in_child() -> None:
    if (inherited := current()) is None:
        return
    inherited.timeline.abandon()
    inherited.sampler.release()
    inherited.patches.undo()
    with contextlib.suppress(OSError):
        start(inherited.options)


os.register_at_fork(after_in_child=_start_again_in_child)
