"""The part of `stoker doctor --prove` that runs inside the script's processes.

It applies a remedy, seeds the random generators, records the losses, and keeps a copy of each file
that the script is about to destroy.
"""

from __future__ import annotations

import json
import os
import random
from collections.abc import Callable
from typing import NamedTuple

from ..placement import launcher_rank
from .backups import Backups
from .changes import Change, apply
from .losses import Losses
from .wrapping import on_import

ENVIRONMENT_VARIABLE = "STOKER_DOCTOR_TRIAL"


class Trial(NamedTuple):
    folder: str
    change: Change
    seed: int


def _seed_generators(seed: int) -> None:
    """Makes a script that sets no seed repeatable. One that does overrides this."""
    random.seed(seed)
    on_import("numpy.random", lambda module: module.seed(seed))
    on_import("torch", lambda module: module.manual_seed(seed))
    on_import("tensorflow", lambda module: module.random.set_seed(seed))


def start_from_environment(
    has_training_begun: Callable[[], bool],
) -> list[Callable[[object], None]]:
    """Returns the listeners that want the results of JAX's training functions."""
    trial = Trial(*json.loads(os.environ[ENVIRONMENT_VARIABLE]))
    if not os.path.isdir(trial.folder):  # a process that has outlived the doctor
        return []
    number = launcher_rank(os.environ) or 0
    Backups(trial.folder, has_training_begun).install()
    losses = Losses(trial.folder, number)
    losses.install()
    _seed_generators(1000 * trial.seed + number)
    apply(trial.change)
    return [losses.add_result]
