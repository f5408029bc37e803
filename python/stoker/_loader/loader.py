from __future__ import annotations

import contextlib
import functools
import operator
import os
import pickle
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from typing_extensions import Self

from stoker import _core
from stoker._errors import ArgumentError, ArgumentTypeError, StateError, UsageError
from stoker._loader import callers, ranks
from stoker._loader.batch import as_dict, packer
from stoker._loader.collation import Collation
from stoker._loader.host_threads import HostThreads
from stoker._loader.hugging_face import notice_trainer
from stoker._loader.lists import as_lists
from stoker._loader.position import Cursor, Position
from stoker._loader.sampled import SampledEpoch
from stoker._loader.sharding import Share, check_share, find_share
from stoker._loader.trainers import Trainer, find_trainer
from stoker._pipeline import Steps
from stoker._pipeline.structure import find_structure
from stoker._values import whole_number

Packer = Callable[[list[Any]], Any]


class NoSuchBatchError(ArgumentError, IndexError):
    """Keras's iterators raise a ValueError, and Python's sequences an IndexError."""


class Loader:
    """Threads, buffers and a position in a pipeline. Make one with `Pipeline.loader()`.

    Each iteration is a new epoch, even if the last was left early, and an endless pipeline
    continues. A look, `next(iter(loader))`, does not count. A batch is yours to keep and change.
    """

    _open_again: functools.partial[
        Loader
    ]  # repeats the call of Pipeline.loader() in another process
    _sequence: type = list  # what a sequence inside a data set's item becomes, as in PyTorch

    def __init__(self, pipeline: Steps, options: dict[str, Any]) -> None:
        self.pipeline = pipeline
        info = pipeline._info
        self._structure = find_structure(info)
        self._unplaced, pack = self._choose_form(options)
        self._options = options
        self._position = Position(is_endless=info.samples is None)
        self._sampled = None if info.sampler is None else SampledEpoch(info.sampler)
        self._ordered = self._unplaced  # with the order of the present epoch
        if self._sampled:
            self._ordered = self._sampled.apply(self._sampled.order, self._unplaced)
        # One thread must not turn a sampler's engine to another epoch while a second uses it.
        self._turning = threading.RLock() if self._sampled else contextlib.nullcontext()
        self._trainer: Trainer | None = None
        self._loaded_state: Mapping[str, Any] | None = None
        self._has_given_state = False
        self._open(self._find_share(), ranks.count_local_ranks())
        self._names: list[str] = self._core.column_names()
        masks = options.get("on_error") == "mask"
        self._nested = (info.nesting_with_valid if masks else info.nesting) or None
        if self._structure and not info.has_selection:
            self._nested = self._structure.nesting(self._names, self._sequence)
        self._pack = pack or packer(self._names, self._nested)
        objects = self._structure.objects if self._structure else []
        self._pickled = [number for number, name in enumerate(self._names) if name in objects]
        self._is_batched = pipeline.batch_size is not None

    @property
    def classes(self) -> list[str]:
        return self.pipeline.classes

    @property
    def batch_size(self) -> int | None:
        return self.pipeline.batch_size

    @property
    def epoch(self) -> int:
        """The epoch of the last batch delivered or, if that was the epoch's last, the next."""
        return self._position.cursor[0]

    @property
    def plan(self) -> str:
        """Describes what is read, by which threads, and how each field reaches the batch."""
        return str(self._core.plan())

    def set_epoch(self, epoch: int) -> None:
        """Makes `epoch` the next iteration's. A state that was loaded from that epoch is kept."""
        epoch = whole_number(epoch, "the epoch", 0, 2**62)
        if self._loaded_state and self._loaded_state["epoch"] != epoch:
            self._loaded_state = None
        self._position.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered, as a few plain values."""
        if self._pid != os.getpid():
            self._settle_share()
        state = dict(self._core.state())
        state["epoch"], state["position"] = self._position.cursor
        if self._sampled:
            self._sampled.save(state)
        if look := self._position.look_to_save(is_first_state=not self._has_given_state):
            state["look_epoch"], state["look_position"] = look
        self._has_given_state = True
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resumes from `state` at the next iteration, at any thread count. {} changes nothing."""
        if not isinstance(state, Mapping):
            raise ArgumentTypeError(f"expected what state_dict() gave; got {state!r:.80}.")
        if not state:
            return
        if self._pid != os.getpid():
            self._settle_share()
        cursor, look = self._cursor_in(state), None
        if "look_epoch" in state:
            place = {"epoch": state["look_epoch"], "position": state.get("look_position")}
            try:
                look = self._cursor_in({**state, **place})
            except StateError as error:
                raise StateError(f"look_epoch and look_position: {error}") from None
        self._position.load(cursor, look)
        self._loaded_state = dict(state)
        if self._sampled:
            self._sampled.expect(state)

    def batch_at(self, index: int, epoch: int | None = None) -> Any:
        """Returns one batch of an epoch, by default the present one, without moving the loader.

        The batches after it are prefetched, so reading in order is as fast as iterating.
        """
        if self._pid != os.getpid() or self.pipeline._info.sharding == "automatic":
            self._settle_share()
        epoch = self.epoch if epoch is None else whole_number(epoch, "the epoch", 0, 2**62)
        self._turn_to(epoch)
        size = self._core.size()
        number = operator.index(index) + (size if index < 0 and size else 0)
        if number < 0 or (size is not None and number >= size):
            raise NoSuchBatchError(f"there is no batch {index}: an epoch has {size}.")
        return self._next_batch(self._core.cursor_at(epoch, number), moves=False)

    def stats(self) -> dict[str, Any]:
        """Totals since the start: batches, samples, waits, and each stage's time and bytes."""
        stats = dict(self._core.stats())
        return self._sampled.total_stats(stats) if self._sampled else stats

    def close(self) -> None:
        """Stops the threads. Batches that were delivered stay valid."""
        self._close()

    def __len__(self) -> int:
        notice_trainer(sys._getframe(1))
        return length_of(self._find_share().of(self._ordered))

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return self._iterate(callers.is_look(sys._getframe(1)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        if is_spawning_process():  # as Lightning's ddp_spawn does with the arguments of fit()
            return _reopen, (self._open_again, self.state_dict())
        raise UsageError(
            "a loader owns threads, so it cannot be pickled or copied. Send its pipeline and its "
            "state_dict() instead."
        )

    def __repr__(self) -> str:
        return f"<stoker.Loader of ({', '.join(self._names)}), {self._core.threads()} threads>"

    def _choose_form(self, options: dict[str, Any]) -> tuple[_core.Pipeline, Packer | None]:
        """Takes out the options that say what a batch is, which the engine does not know."""
        forms = {name: options.pop(name, None) for name in ("as_lists", "as_dict", "collate_fn")}
        self._as_dict, self._collation = bool(forms["as_dict"]), None
        if forms["collate_fn"] is None:
            if forms["as_lists"]:
                return as_lists(self.pipeline, options)
            return self.pipeline._core, None
        if forms["as_lists"] or forms["as_dict"]:
            raise ArgumentError("loader: collate_fn cannot go with as_lists or as_dict.")
        self._collation = Collation(self.pipeline, forms["collate_fn"], self._structure, options)
        return self._collation.core, self._collation.split

    def _iterate(self, is_look: bool) -> Iterator[Any]:
        self._find_share()  # A trainer may be on the stack now, but not at the first next().
        return EpochIterator(self, is_look)

    def _find_share(self) -> Share:
        if self._trainer is None or not self._trainer.is_active():
            self._trainer = find_trainer()
        return find_share(self.pipeline._info, self._trainer)

    def _prepare(self, is_look: bool = False) -> None:
        """Called when an iteration starts, by which time the ranks are known."""
        self._settle_share()
        caller = next(callers.outside_frames(), None)
        if caller is None or callers.package_of(caller) != "stoker":  # Tools read on one rank.
            self._check_share(is_look)
        if not is_look:
            self._host.refresh_processes()
        if self._sampled:
            self._prepare_sampler(self._sampled, is_look)

    def _prepare_sampler(self, sampled: SampledEpoch, is_look: bool) -> None:
        if (epoch := sampled.sampler.take_chosen_epoch()) is not None:
            self.set_epoch(epoch)
        if not is_look:
            sampled.refresh()
        start = self._position.start
        self._turn_to(start[0])
        sampled.check_resumed(start, self.pipeline._info.sharding == "fixed")
        if start[1] > 0:  # With more ranks than before, the rest may not fill a batch.
            self._core.load_state({**self._core.state(), "epoch": start[0], "position": start[1]})
            if self._core.state()["position"] == 0:
                self.set_epoch(start[0] + 1)

    def _turn_to(self, epoch: int) -> None:
        """Gives the engine a sampler's order for `epoch`. Any other order serves all epochs."""
        if self._sampled is None or not self._close.alive:
            return
        with self._turning:
            order = self._sampled.order_for(epoch)
            if order.digest != self._sampled.order.digest:
                stats, ordered = self._core.stats(), self._sampled.apply(order, self._unplaced)
                self._sampled.keep_stats(dict(stats))
                self._ordered = ordered
                self._reopen(self._share, self._local_ranks)
            self._sampled.order, self._sampled.epoch = order, epoch

    def _settle_share(self) -> None:
        share, local_ranks = self._find_share(), ranks.count_local_ranks()
        if local_ranks is not None and self._trainer:
            local_ranks = self._trainer.local_ranks or local_ranks
        is_new = (share, local_ranks, os.getpid()) != (self._share, self._local_ranks, self._pid)
        if is_new and self._close.alive:
            self._reopen(share, local_ranks)

    def _check_share(self, is_look: bool) -> None:
        check_share(self.pipeline._info, self._trainer, is_look)

    def _open(self, share: Share, local_ranks: int | None) -> None:
        options = self._options
        if share.workers > 1 and options.get("threads") is None:
            options = {**options, "threads": 0}  # threads would prefetch the other workers' batches
        placed = share.of(self._ordered)
        _core.set_local_ranks(local_ranks)
        self._core = _core.Loader(placed, options)
        self._placed_info = placed.info()
        self._share, self._local_ranks, self._pid = share, local_ranks, os.getpid()
        self._host = HostThreads(self._core.host_queue(), self._placed_info.seed)
        # Also runs at exit, before the interpreter is taken apart.
        self._close = weakref.finalize(self, _shut_down, self._core, self._host)

    def _reopen(self, share: Share, local_ranks: int | None) -> None:
        close_previous, previous = self._close, self._share
        self._open(share, local_ranks)
        close_previous()
        if share.world == previous.world:
            return
        # Whether a position is past the last batch depends on the global batch size.
        if self._loaded_state and not self._position.has_moved:
            self.load_state_dict(self._loaded_state)
        elif self._position.start[1] > 0:
            self.load_state_dict(self.state_dict())

    def _cursor_in(self, state: Mapping[str, Any]) -> Cursor:
        """The engine checks that the state is this pipeline's."""
        if self._sampled:
            return self._sampled.cursor_in(state, self._core)
        self._core.load_state(state)
        loaded = self._core.state()
        return loaded["epoch"], loaded["position"]

    def _next_batch(self, cursor: Cursor, moves: bool = True) -> Any:
        """Every batch comes through here. If `moves` is true, the position advances past it."""
        with self._turning:
            self._turn_to(cursor[0])
            columns, images = self._host.fetch(self._core, cursor)
        if moves:
            self._position.move(self._following(cursor), cursor[0])
        for number in self._pickled:  # The pickle of a masked sample is empty.
            columns[number] = [pickle.loads(each) if each else None for each in columns[number]]
        if not self._is_batched:
            columns = [column[0] if isinstance(column, list) else column for column in columns]
        if self._collation and self._collation.keeps_layout:
            images = []
        batch = self._pack(self._convert(columns, images))
        if self._collation:
            key = (self._placed_info.seed, *cursor, self._share.rank)
            return self._collation.collate(batch, key)
        return as_dict(batch) if self._as_dict else batch

    def _after(self, cursor: Cursor) -> Cursor | None:
        with self._turning:
            self._turn_to(cursor[0])
            return self._core.after(cursor)

    def _following(self, cursor: Cursor) -> Cursor:
        return self._after(cursor) or (cursor[0] + 1, 0)

    def _convert(self, columns: list[Any], images: list[int]) -> list[Any]:
        """Converts columns to tensors. `images` has the indices of those with no chosen layout."""
        return columns

    def _hand_over(self, batch: Any, cursor: Cursor, is_last: bool) -> Any:
        """Adapts an iteration's batch to the trainer that drives the loader."""
        return batch

    def _end_iteration(self) -> None:
        """Called when an iteration has run out of batches."""


class EpochIterator:
    """One iteration of a loader. It has its own cursor, so that a look cannot disturb a loop."""

    def __init__(self, loader: Loader, is_look: bool) -> None:
        self._loader = loader
        self._is_look = is_look
        self._iteration = loader._position.new_iteration()
        self._lock = threading.Lock()
        self._has_started = False
        self._cursor: Cursor | None = None
        self._epoch = 0
        self._is_for_trainer = self._is_read_ahead = False

    def __iter__(self) -> EpochIterator:
        return self

    def __next__(self) -> Any:
        with self._lock:
            # This waits for the first batch, because Lightning calls set_epoch() after iter().
            if not self._has_started:
                self._start()
            cursor = self._cursor
            own = cursor and self._skip(cursor, self._loader._share.worker)
            if cursor is None or own is None:
                self._finish()
                raise StopIteration
            # As with a DataLoader, a batch that fails is skipped, unless trying again may help.
            self._cursor = self._skip(cursor, self._loader._share.workers)
            try:
                batch = self._loader._next_batch(own, moves=False)
            except (KeyboardInterrupt, TimeoutError, UsageError):
                self._cursor = cursor
                raise
            except StopIteration as error:
                raise UsageError("a function in the pipeline raised StopIteration.") from error
            self._count(cursor)
            return self._loader._hand_over(batch, own, is_last=self._cursor is None)

    def _start(self) -> None:
        loader = self._loader
        loader._prepare(is_look=self._is_look)
        start = loader._position.begin(self._iteration, callers.for_statement())
        if self._is_look:
            start = loader._position.next_look
        self._epoch = start[0]
        loader._turn_to(self._epoch)
        self._cursor = None if loader._core.size() == 0 else start
        if trainer := find_trainer():  # A callback does not count, as it may only be looking.
            self._is_for_trainer, self._is_read_ahead = True, trainer.reads_ahead()
        self._has_started = True

    def _skip(self, start: Cursor, batches: int) -> Cursor | None:
        cursor: Cursor | None = start
        for _ in range(batches):
            cursor = cursor and self._loader._after(cursor)
        return cursor

    def _count(self, cursor: Cursor) -> None:
        position = self._loader._position
        if self._is_look:
            position.note_look(self._look_after(cursor))
            self._is_look = False  # The caller may keep the iterator after all.
        elif self._is_read_ahead:  # The trainer has fetched this batch, but not trained on it.
            position.step(self._iteration, self._epoch, cursor, is_sure=True)
        else:
            following = self._cursor or (self._epoch + 1, 0)
            position.step(self._iteration, self._epoch, following, self._is_for_trainer)

    def _finish(self) -> None:
        # A sampler's next epoch may have batches, even if this one had none.
        has_epochs = self._loader._sampled or self._loader._core.size() != 0
        if not self._iteration.is_finished and has_epochs:
            end = (self._epoch + 1, 0)
            self._loader._position.step(self._iteration, self._epoch, end, is_sure=True)
            self._loader._end_iteration()
        self._iteration.is_finished = True

    def _look_after(self, cursor: Cursor) -> Cursor:
        """As with a DataLoader, the next look gets a new full batch only if it is shuffled."""
        info = self._loader._placed_info
        following = self._cursor
        if following and info.samples is not None:
            is_short = info.samples - following[1] < following[1] - cursor[1]
            if is_short or not info.is_shuffled:
                following = None
        return following or (self._epoch + 1, 0)


def length_of(placed: _core.Pipeline) -> int:
    size = placed.info().batches
    if size is None:
        raise ArgumentTypeError("the pipeline never ends, so it has no len(); take() ends it.")
    return size


def is_spawning_process() -> bool:
    """Whether multiprocessing is pickling the arguments of a new process."""
    context = sys.modules.get("multiprocessing.context")
    return context is not None and context.get_spawning_popen() is not None


def _reopen(open_again: Callable[[], Loader], state: dict[str, Any]) -> Loader:
    loader = open_again()
    loader.load_state_dict(state)
    return loader


def _shut_down(core: _core.Loader, host: HostThreads) -> None:
    core.close()
    host.close()
