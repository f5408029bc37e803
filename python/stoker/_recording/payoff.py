"""Estimates what recording saves, so that a data set that it would slow runs as written.

The figures are rough microseconds of one core. A clock would be more accurate, but then the load of
the machine would decide which code runs, and so the last bit of some pixels.
"""

from __future__ import annotations

from stoker._recording.recording import Recording

# Below this many pixels, handing an image to the engine costs more than the engine saves.
WORTHWHILE_PIXELS = 64 * 64

HOOKING_A_BATCH = 250.0
RENDERING_ALONE = 60.0  # an image that Python needs before its batch is made
SWAPPING_A_TENSOR = 120.0  # for a real one, before its batch is made

_CREDIT = 20_000.0  # the most that good batches can leave for poor ones to use up
_LONGEST_REST = 256  # batches

# The libraries do these about as quickly as the engine.
_CHEAP_STEPS = {"crop", "pad", "orient", "fill", "paste", "lookup"}


def saving(recording: Recording, goes_into_batch: bool) -> float:
    source = recording.source
    given = source.width * source.height * source.channels
    made = recording.width * recording.height * recording.channels
    saved = 20 + 0.0007 * given if source.kind == "file" else -0.0002 * given
    for name, *arguments in recording.steps:
        if name not in _CHEAP_STEPS:
            is_resampling = name.endswith("_warp") or (
                name == "resize" and "opencv" not in arguments
            )
            saved += 10 + (0.003 if is_resampling else 0.001) * max(given, made)
    if goes_into_batch:
        return saved + (0.0003 * made if recording.dtype == "uint8" else 5 + 0.002 * made)
    return saved - RENDERING_ALONE


class Payoff:
    """Rests the hooks while they cost more than they save, for intervals that grow."""

    def __init__(self) -> None:
        self._balance = 0.0
        self._last_rest = 0
        self._rest = 0

    def is_resting(self) -> bool:
        """Call it once for each batch."""
        if self._rest == 0:
            return False
        self._rest -= 1
        return True

    def note(self, saved: float) -> None:
        """Of a batch that had the hooks."""
        balance = self._balance + saved - HOOKING_A_BATCH
        self._balance = min(max(balance, 0.0), _CREDIT)
        rest = min(max(4 * self._last_rest, 4), _LONGEST_REST)
        self._rest = self._last_rest = rest if balance < 0 else 0
