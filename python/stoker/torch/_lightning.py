"""Lightning saves and loads a loader's state unasked, and counts the epoch's batches itself."""

from __future__ import annotations

from typing import Any

from stoker._loader.callers import module_of, outside_frames

_CALLERS = ("on_save_checkpoint", "_load_combined_loader_states")


def _calling_loop() -> Any:
    for frame in outside_frames():
        if frame.f_code.co_name in _CALLERS and module_of(frame).endswith(".loops.fit_loop"):
            return frame.f_locals["self"]
    return None


def is_lightning_calling() -> bool:
    return _calling_loop() is not None


def lightnings_place() -> tuple[int, bool]:
    """How many batches it has read ahead, and whether it will take no more from this epoch."""
    loop = _calling_loop()
    if loop is None:
        return 0, False
    unused = len(getattr(loop._data_fetcher, "batches", ()))
    return unused, bool(loop.epoch_loop.batch_progress.is_last_batch)
