"""The step `sampled`, and what a loader does for it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from typing_extensions import Self

from stoker import _core
from stoker._errors import ArgumentTypeError, StateError
from stoker._loader.position import Cursor
from stoker._loader.ranks import find_rank
from stoker._loader.samplers import EpochOrder, RepeatableSampler
from stoker._pipeline import Steps

_ORDER_IN_STATE = "sampler"  # in place of the engine's fingerprint, which is of one epoch
_TOTALS = ("batches", "samples", "bad_samples", "wait_seconds")


class SampledSteps(Steps):
    def sampled(
        self, sampler: Iterable[Any], seed: int | None = None, *, ragged: str | Sequence[str] = ()
    ) -> Self:
        """Takes each epoch's order from a sampler or a batch sampler, such as PyTorch's.

        The loader calls the sampler's `set_epoch`, if it has one. One that gives a single rank's
        share, as a DistributedSampler does, is not sharded again.

        Args:
            sampler: Gives indices into this pipeline's samples, which may repeat. If it gives
                lists of indices, each is a batch, and `batch()` is not needed.
            seed: Seeds the global generators while the sampler runs, and also the ops. By default
                the pipeline's, which starts as 0.
            ragged: Fields that may differ in shape within a batch, and are padded.

        Example:
            sampler = torch.utils.data.WeightedRandomSampler(weights, num_samples=10_000)
            pipe = stoker.image_folder("photos/train").sampled(sampler).batch(64)
        """
        if not isinstance(sampler, Iterable) or isinstance(sampler, (str, bytes, Mapping, Steps)):
            raise ArgumentTypeError(f"sampled takes a sampler or a list; got {sampler!r:.80}.")
        if isinstance(sampler, Iterator) and iter(sampler) is sampler:
            raise ArgumentTypeError(
                "sampled: an iterator would be used up after one epoch. Pass a list or a sampler."
            )
        pipeline = self if seed is None else self.seed(seed)
        if ragged:
            pipeline = pipeline._then("ragged", fields=ragged)
        if type(sampler) is getattr(sys.modules.get("torch.utils.data"), "BatchSampler", None):
            # The engine's own batches are the same, and give every rank as many rows.
            batches: Any = sampler
            return pipeline.sampled(batches.sampler).batch(batches.batch_size, batches.drop_last)
        repeatable = RepeatableSampler(sampler, pipeline._info.seed)
        return pipeline._then(
            "sampled",
            sampler=repeatable,
            random=repeatable.is_random,
            is_sharded=repeatable.world > 1,
        )


class SampledEpoch:
    """The epoch of a sampler that a loader's engine is open for, as it holds only one at a time."""

    def __init__(self, sampler: RepeatableSampler) -> None:
        self.sampler = sampler
        self.order = sampler.order_of(0)
        self.epoch: int | None = 0
        self._unchecked: Mapping[str, Any] | None = None  # a state from the middle of an epoch
        self._earlier_stats: dict[str, Any] | None = None

    def apply(self, order: EpochOrder, pipeline: _core.Pipeline) -> _core.Pipeline:
        return pipeline.then("epoch_order", {**order.arguments(), "rank": self.sampler.rank})

    def refresh(self) -> None:
        self.sampler.refresh()
        self.epoch = None

    def order_for(self, epoch: int) -> EpochOrder:
        return self.order if epoch == self.epoch else self.sampler.order_of(epoch)

    def save(self, state: dict[str, Any]) -> None:
        state["order"] = _ORDER_IN_STATE
        if state["position"] == 0:
            return
        if self._unchecked and self._unchecked["epoch"] == state["epoch"]:
            state.update({k: v for k, v in self._unchecked.items() if k.startswith("sampler_")})
            return
        state["sampler_digest"] = self.order_for(state["epoch"]).digest
        state["sampler_rank"], state["sampler_world"] = self._share()

    def cursor_in(self, state: Mapping[str, Any], core: _core.Loader) -> Cursor:
        """The order is checked when iteration starts, as the sampler may be set up after this."""
        order = core.state()["order"] if state.get("order") == _ORDER_IN_STATE else None
        position = state.get("position")
        is_valid = isinstance(position, int) and position >= 0  # the engine refuses any other
        core.load_state({**state, "order": order, "position": 0 if is_valid else position})
        return state["epoch"], state["position"]

    def expect(self, state: Mapping[str, Any]) -> None:
        self._unchecked = dict(state) if state["position"] else None

    def check_resumed(self, start: Cursor, is_sharded_by_hand: bool) -> None:
        """Raises unless the sampler has given the order that the loaded state was saved in."""
        state = self._unchecked
        if state and (state["epoch"], state["position"]) == start:
            rank, world = self._share()
            is_per_rank = self.sampler.world > 1 or is_sharded_by_hand
            if self.sampler.world > 1 and state.get("sampler_world") != world:
                cause = f"it was saved on {state.get('sampler_world')} ranks, and there are {world}"
            elif is_per_rank and state.get("sampler_rank") != rank:
                cause = ""  # Another rank saved it, with an order of its own.
            elif state.get("sampler_digest") != self.order.digest:
                cause = "it was set up or seeded differently, or it draws from an unseeded source"
            else:
                cause = ""
            if cause:
                raise StateError(
                    f"the sampler does not give the order that the state was saved in: {cause}. To "
                    f"start a new epoch instead, call set_epoch({state['epoch'] + 1})."
                )
        self._unchecked = None

    def keep_stats(self, stats: dict[str, Any]) -> None:
        self._earlier_stats = self.total_stats(stats)

    def total_stats(self, stats: dict[str, Any]) -> dict[str, Any]:
        if earlier := self._earlier_stats:
            stats.update({name: stats[name] + earlier[name] for name in _TOTALS})
            for name, stage in earlier["stages"].items():
                now = stats["stages"].get(name, {})
                stats["stages"][name] = {key: now.get(key, 0) + stage[key] for key in stage}
        return stats

    def _share(self) -> tuple[int, int]:
        sampler = self.sampler
        return (sampler.rank, sampler.world) if sampler.world > 1 else find_rank() or (0, 1)
