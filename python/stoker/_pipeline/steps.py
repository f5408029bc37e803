"""The methods of Pipeline that add a step."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from typing_extensions import Self

from stoker._errors import ArgumentTypeError
from stoker._pipeline.fields import FieldList
from stoker._pipeline.function import Function, bind_functions
from stoker._pipeline.op import Op
from stoker._pipeline.sampling import SamplingSteps
from stoker._pipeline.serialization import Serialization
from stoker._values import byte_count

Work: TypeAlias = Op | Function | Callable[..., Any]
Fields: TypeAlias = str | Sequence[str] | Mapping[str, str]

_DEFAULT_CACHE = "2GB"


class Steps(SamplingSteps, Serialization):
    def shuffle(
        self,
        seed: int | None = None,
        *,
        lanes: int | None = None,
        block: int | Literal["shard"] | None = None,
    ) -> Self:
        """Shuffles all the samples anew in each epoch. The seed also seeds the ops.

        With no seed it keeps the pipeline's, which starts as 0.

        Remote shards get a block shuffle, which reads from `lanes` places at once and takes `block`
        consecutive samples from each. Passing either one gives any source that shuffle.
        """
        return self._then("shuffle", seed=seed, lanes=lanes, block=block)

    def seed(self, seed: int) -> Self:
        """Seeds the ops' random draws, and leaves the order as it is."""
        return self._then("seed", seed=seed)

    def shard(self, rank: int | None = None, world: int | None = None) -> Self:
        """Keeps this rank's slice of every global batch.

        With no arguments, the rank is found when iteration starts: from PyTorch, JAX and Ray Train,
        and then the variables of torchrun, MPI, SLURM and TF_CONFIG. A process that trains alone
        gets everything, and a DataLoader's workers divide their rank's share.
        """
        return self._then("shard", rank=rank, world=world)

    def take(self, n: int) -> Self:
        """Keeps each epoch's first `n` samples or, after `batch()`, batches."""
        return self._then("take", count=n)

    def repeat(self, times: int | None = None) -> Self:
        """Makes one epoch of `times` passes, each with its own shuffle. None never ends."""
        return self._then("repeat", times=times)

    def cache(
        self,
        memory: float | str | None = None,
        disk: float | str | None = None,
        *,
        freeze: bool = False,
    ) -> Self:
        """Caches the samples: the results of the ops so far, or else the files.

        All ranks on a machine and all later runs share one copy in the disk cache, and changed
        data is noticed. Formats that are slow to decode, such as PNG, are kept as pixels.

        Args:
            memory, disk: Budgets, in bytes or like "8GB", which the shared copy may fill together.
                With neither, it takes up to 2GB. Samples that do not fit are recomputed.
            freeze: Allows ops that may be random, and Python functions. Their first result is
                reused, but only by this process, which keeps it in memory and then on disk.
        """
        if memory is None and disk is None:
            memory = _DEFAULT_CACHE
        budgets = {"memory": memory or 0, "disk": disk or 0}
        sizes = {name: byte_count(size, f"cache: {name}") for name, size in budgets.items()}
        return self._then("cache", **sizes, freeze=freeze)

    def map(self, *ops: Work | Sequence[Work]) -> Self:
        """Adds ops, or your own functions as `ops.Function` describes."""
        pipeline = self
        for op in ops:
            if isinstance(op, (list, tuple)):
                pipeline = pipeline.map(*op)
            else:
                pipeline = pipeline._then("map", ops=[pipeline._describe(op)])
        return pipeline

    def _describe(self, op: Any) -> Any:
        if isinstance(op, Op):
            return bind_functions(op._description, FieldList.of(self._info))
        if isinstance(op, type) and issubclass(op, Op):
            raise ArgumentTypeError(f"map takes an op, not its class: write {op.__name__}(...).")
        if isinstance(owner := getattr(op, "__self__", None), type) and issubclass(owner, Op):
            raise ArgumentTypeError(f"map takes an op: write {owner.__name__}.{op.__name__}().")
        function = op if isinstance(op, Function) else Function(op)
        return function._describe(FieldList.of(self._info), on_batches=self.batch_size is not None)

    def select(
        self,
        *fields: str | Sequence[str],
        inputs: Fields | None = None,
        targets: Fields | None = None,
        weights: Fields | None = None,
    ) -> Self:
        """Chooses what a batch holds: named fields, or nested inputs, targets and weights.

        Beside the samples' own fields there are `index`, `path` and `valid`, and for a padded
        field `NAME_count`, `NAME_shape` and `NAME_mask`. What the ops drew for an image is in
        `NAME_original_size`, `NAME_crop`, `NAME_crop_top_left`, `NAME_flipped` and `NAME_matrix`.
        """
        names = fields[0] if len(fields) == 1 and not isinstance(fields[0], str) else fields
        return self._then("select", fields=names, inputs=inputs, targets=targets, weights=weights)

    def batch(
        self,
        size: int,
        drop_last: bool = False,
        *,
        pad_last: bool = False,
        ragged: str | Sequence[str] = (),
    ) -> Self:
        """Groups the samples into batches of `size` for each rank.

        A short last batch is kept, left out with `drop_last`, or filled with `pad_last`, which
        the field `valid` then marks. Fields named in `ragged` may differ in shape, and are padded.
        """
        return self._then("batch", size=size, drop_last=drop_last, pad_last=pad_last, ragged=ragged)

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Steps) and self._core.equals(other._core)

    def __hash__(self) -> int:
        return hash((self._info.source_size, self._info.batches))
