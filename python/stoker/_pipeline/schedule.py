"""Arguments of ops that change in the course of training."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from stoker import _core
from stoker._errors import ArgumentTypeError
from stoker._pipeline._repr import show
from stoker._values import whole_number


@dataclass(frozen=True, repr=False)
class Schedule:
    """The result of `stoker.schedule`."""

    _is_op: ClassVar[bool] = True
    _description: dict[str, Any]

    def __repr__(self) -> str:
        return show(self._description)


def schedule(
    values: Mapping[int, float | Sequence[float]],
    by: Literal["epoch", "step"] = "epoch",
    interpolate: bool = False,
) -> Schedule:
    """A value that changes with time, for any numeric argument of an op, including `p`.

    Args:
        values: The value that holds from each time on. The first also holds before its time.
        by: Whether the times are epochs, or steps, which are batches counted over all epochs.
        interpolate: Whether to go from one value to the next in a straight line. An argument that
            takes whole numbers gets the nearest one.

    Example:
        ops.RandomResizedCrop(stoker.schedule({0: 128, 20: 224}))
    """
    if not isinstance(values, Mapping):
        raise ArgumentTypeError(
            f"schedule takes a dict such as {{0: 128, 20: 224}}; got {values!r:.80}."
        )
    points = sorted(
        [whole_number(time, "schedule: each time"), np.asarray(value).tolist()]
        for time, value in values.items()
    )
    description = {"schedule": points, "by": by, "interpolate": interpolate}
    _core.check_schedule(description)
    return Schedule(description)
