"""Lets `accelerator.prepare()` take a loader, and imitates a prepared DataLoader."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
from torch.utils.data import DataLoader

from stoker._loader.callers import is_wrapper, module_of, outside_frames, package_of
from stoker._loader.hugging_face import LossGatherer, ModelInputs, trainer_in
from stoker._loader.loader import Loader
from stoker._loader.position import Cursor
from stoker._loader.trainers import Accelerate


class PreparableLoader(Loader):
    # Accelerate reads these to step after the last batch, and to drop that batch's padding.
    end_of_dataloader = False
    remainder = -1
    prefetch_factor = None  # `skip_first_batches` copies this, and its own default is invalid

    _model_inputs: ModelInputs | None = None  # of a loader that was made for Trainer's data set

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
        """Makes `save_state` and `load_state` include the loader. One rank writes the file."""
        if not isinstance(self._trainer, Accelerate):
            return False
        is_saving = sys._getframe(1).f_code.co_name == "save_accelerator_state"
        return self._trainer.writes_checkpoints or not is_saving

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resumes from `state` at the next iteration, at any thread count. {} changes nothing."""
        is_restoring = module_of(sys._getframe(1)) == "accelerate.checkpointing"
        if is_restoring and isinstance(self._trainer, Accelerate) and not self._trainer.resumes:
            # The script skips the trained batches itself, as it would those of a DataLoader.
            self.set_epoch(state.get("epoch", self.epoch))
        else:
            super().load_state_dict(state)

    @property
    def total_batch_size(self) -> int:
        return (self.batch_size or 1) * self._find_share().world

    @property
    def total_dataset_length(self) -> int | None:
        return self.pipeline.num_samples

    @property
    def batch_sampler(self) -> _BatchNumbers | None:
        """`skip_first_batches` builds a DataLoader from this, `dataset` and `collate_fn`."""
        is_skipping = sys._getframe(1).f_code.co_name == "skip_first_batches"
        return _BatchNumbers(self) if is_skipping or isinstance(self._trainer, Accelerate) else None

    @property
    def generator(self) -> torch.Generator:
        """That DataLoader would draw a seed from the global one, and so change later dropout."""
        return torch.Generator()

    @staticmethod
    def collate_fn(batches: list[Any]) -> Any:
        return batches[0]

    def _serve(self, accelerator: Any, inputs: ModelInputs) -> None:
        self._trainer, self._model_inputs = Accelerate(accelerator), inputs

    def _batch_from(self, cursor: Cursor) -> Any:
        return self._hand_over(self._next_batch(cursor), cursor, self._after(cursor) is None)

    def _hand_over(self, batch: Any, cursor: Cursor, is_last: bool) -> Any:
        trainer = self._trainer
        if not isinstance(trainer, Accelerate):
            return batch
        if trainer.gradient_state.active_dataloader is not self:
            self._end_iteration()
            trainer.gradient_state._add_dataloader(self)
        self.end_of_dataloader = is_last
        if is_last:
            self.remainder = self._real_rows(cursor, trainer)
        batch = self._for_hugging_face(batch)
        if trainer.device is not None and trainer.device.type != "cpu":
            batch = sys.modules["accelerate.utils"].send_to_device(batch, trainer.device)
        return batch

    def _real_rows(self, last: Cursor, trainer: Accelerate) -> int:
        """The rows over all ranks that are not padding, or 0 to keep all that are gathered."""
        if self._share.world != trainer.rank()[1]:  # Each rank has an epoch of its own.
            return 0
        rows = (self._placed_info.samples or 0) - last[1]
        return rows if rows < self.total_batch_size or self._has_uneven_batches else 0

    @property
    def _has_uneven_batches(self) -> bool:
        return self._sampled is not None and self._sampled.sampler.has_batches

    def _for_hugging_face(self, batch: Any) -> Any:
        """Its Trainer passes a batch to the model by name, so it needs a dict."""
        frame = _consumer()
        trainer = trainer_in(frame)
        is_evaluating = trainer and frame and frame.f_code.co_name == "evaluation_loop"
        can_gather_rows = self._share.world == 1 or not self._has_uneven_batches
        if is_evaluating and can_gather_rows and type(trainer.gather_function) is not LossGatherer:
            trainer.gather_function = LossGatherer(trainer.gather_function)
        if self._collation or not (trainer or self._model_inputs):
            return batch
        inputs = self._model_inputs or ModelInputs.of(trainer, self.pipeline, collates=False)
        return inputs(batch)

    def _end_iteration(self) -> None:
        if isinstance(self._trainer, Accelerate):
            state = self._trainer.gradient_state
            if any(each is self for each in state.dataloader_references):
                state._remove_dataloader(self)


@dataclass
class _BatchNumbers:
    """Gives each batch as a list of one cursor. An epoch starts at its first, even if resumed."""

    loader: Loader

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[list[Cursor]]:
        loader = self.loader
        loader._prepare()
        epoch = loader.epoch
        loader._turn_to(epoch)
        size = loader._core.size()
        for number in itertools.count() if size is None else range(size):
            loader._turn_to(epoch)  # a look may have turned it to another
            yield [loader._core.cursor_at(epoch, number)]
        loader._position.move((epoch + 1, 0), epoch)  # even if every batch was skipped
        loader._end_iteration()


def _consumer() -> FrameType | None:
    """The code that asks for the batch, behind any of PyTorch's and Accelerate's wrappers."""
    for frame in outside_frames():
        is_library = package_of(frame) in ("torch", "accelerate")
        if not (is_library and (is_wrapper(frame) or "data" in module_of(frame))):
            return frame
    return None
