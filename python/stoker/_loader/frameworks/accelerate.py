"""Lets `accelerator.prepare()` take a loader, and imitates a prepared DataLoader."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch.utils.data import DataLoader

from stoker._loader.callers import is_wrapper, module_of, outside_frames, package_of
from stoker._loader.loader import Loader
from stoker._loader.trainers import Accelerate


class PreparableLoader(Loader):
    # Accelerate reads these to step after the last batch, and to drop that batch's padding.
    end_of_dataloader = False
    remainder = -1
    prefetch_factor = None  # `skip_first_batches` copies this, and its own default is invalid

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`prepare` ignores all but a DataLoader. Other code would try to rebuild a real one."""
        caller = sys._getframe(1)
        is_preparing = caller.f_code.co_name == "_prepare_one"
        return DataLoader if is_preparing and package_of(caller) == "accelerate" else type(self)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this before it wraps a DataLoader, and keeps one that says yes."""
        caller = sys._getframe(1)
        if module_of(caller) == "accelerate.accelerator":
            self._trainer = Accelerate(caller.f_locals["self"])
        return isinstance(self._trainer, Accelerate)

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        pass

    @property
    def use_stateful_dataloader(self) -> bool:
        return isinstance(self._trainer, Accelerate) and self._trainer.saves_state

    @property
    def total_batch_size(self) -> int:
        return (self.batch_size or 1) * self._find_share().world

    @property
    def batch_sampler(self) -> _BatchNumbers | None:
        """`skip_first_batches` builds a DataLoader from this, `dataset` and `collate_fn`."""
        return _BatchNumbers(self) if isinstance(self._trainer, Accelerate) else None

    @staticmethod
    def collate_fn(batches: list[Any]) -> Any:
        return batches[0]

    def _batch_by_number(self, number: int) -> Any:
        cursor = self._core.cursor_at(self.epoch, number)
        return self._hand_over(self._next_batch(cursor), self._core.after(cursor) is None)

    def _hand_over(self, batch: Any, is_last: bool) -> Any:
        trainer = self._trainer
        if not isinstance(trainer, Accelerate):
            return batch
        if trainer.gradient_state.active_dataloader is not self:
            trainer.gradient_state._remove_dataloader(self)
            trainer.gradient_state._add_dataloader(self)
        self.end_of_dataloader = is_last
        if is_last:
            samples = self._placed_info.samples or 0
            has_short_batch = samples < (self._core.size() or 0) * self.total_batch_size
            self.remainder = samples % self.total_batch_size if has_short_batch else 0
        if trainer.device is not None and trainer.device.type != "cpu":
            batch = sys.modules["accelerate.utils"].send_to_device(batch, trainer.device)
        return batch._asdict() if _is_for_hugging_face() else batch

    def _end_iteration(self) -> None:
        if isinstance(self._trainer, Accelerate):
            self._trainer.gradient_state._remove_dataloader(self)


@dataclass
class _BatchNumbers:
    loader: Loader

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[list[int]]:
        self.loader._prepare()
        yield from ([number] for number in range(len(self)))
        self.loader._end_iteration()


def _is_for_hugging_face() -> bool:
    """Its Trainer passes a batch to the model by name, so it needs a dict."""
    for frame in outside_frames():
        is_library = package_of(frame) in ("torch", "accelerate")
        if not (is_library and (is_wrapper(frame) or "data" in module_of(frame))):
            return package_of(frame) == "transformers"
    return False
