from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from stoker._errors import ArgumentTypeError
from stoker._loader.label_checks import refuse_ignoring_every_object
from stoker._loader.loadable import Delivery
from stoker._pipeline.base import PipelineBase
from stoker._pipeline.fields import FieldList
from stoker._pipeline.function import Function, bind_functions
from stoker._pipeline.op import Op
from stoker._pipeline.sampling import SamplingSteps
from stoker._pipeline.serialization import Serialization
from stoker._sizes import byte_count
from stoker._tools.statistics import ArraySteps

if TYPE_CHECKING:
    from stoker._tools.bench import Speed
    from stoker._tools.preview import Preview

Work: TypeAlias = Op | Function | Callable[..., Any]
Fields: TypeAlias = str | Sequence[str] | Mapping[str, str]

_DEFAULT_CACHE = "2GB"


class Pipeline(SamplingSteps, ArraySteps, Delivery, Serialization, PipelineBase):
    """A source, an order, and the work on each sample.

    It is an immutable value: every method gives a new pipeline. Start with a source, such as
    `stoker.image_folder`, and end with `loader()`.
    """

    def shuffle(
        self,
        seed: int | None = None,
        *,
        lanes: int | None = None,
        block: int | Literal["shard"] | None = None,
    ) -> Pipeline:
        """Another order of all the samples in each epoch. The seed also seeds the ops.

        With no seed it keeps the pipeline's, which starts as 0.

        Remote shards get a block shuffle, which `lanes` and `block` tune or ask for elsewhere:
        each batch draws on `lanes` places, and `block` consecutive samples come from each.
        """
        return self._then("shuffle", seed=seed, lanes=lanes, block=block)

    def seed(self, seed: int) -> Pipeline:
        """Seeds the ops' random draws, and leaves the order as it is."""
        return self._then("seed", seed=seed)

    def take(self, n: int) -> Pipeline:
        """Each epoch's first `n` samples or, after `batch()`, batches."""
        return self._then("take", count=n)

    def repeat(self, times: int | None = None) -> Pipeline:
        """Several passes as one epoch, each with its own shuffle; by default without end."""
        return self._then("repeat", times=times)

    def cache(
        self,
        memory: float | str | None = None,
        disk: float | str | None = None,
        *,
        freeze: bool = False,
    ) -> Pipeline:
        """Keeps samples as they are here, encoded or after the ops so far, for later epochs.

        memory, disk: Budgets, in bytes or like "8GB". Samples beyond both are made again each time.
            With neither, it takes up to 2GB of memory.
        freeze: Allows ops that may be random, and Python functions; their first result stays.
        """
        if memory is None and disk is None:
            memory = _DEFAULT_CACHE
        budgets = {"memory": memory or 0, "disk": disk or 0}
        sizes = {name: byte_count(size, f"cache: {name}") for name, size in budgets.items()}
        return self._then("cache", **sizes, freeze=freeze)

    def annotations(
        self,
        *,
        ignore: int | None = None,
        flip_pairs: Sequence[Sequence[int]] | None = None,
        per_object: str | Sequence[str] | None = None,
    ) -> Pipeline:
        """Says how masks, boxes and keypoints follow their image. Put it before `map()`.

        ignore: What a mask gets where an op or a batch pads its image, in place of 0.
        flip_pairs: The keypoints that swap when the image is mirrored, as in `[(1, 2), (3, 4)]`.
        per_object: The fields with a row for each box, which is dropped with the box. By default
            labels, class_labels, masks, keypoints, area, iscrowd and difficult.
        """
        pipeline = self._then(
            "annotations", ignore=ignore, flip_pairs=flip_pairs, per_object=per_object
        )
        if ignore is not None:
            refuse_ignoring_every_object(pipeline, ignore)
        return pipeline

    def map(self, *ops: Work | Sequence[Work]) -> Pipeline:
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
    ) -> Pipeline:
        """Chooses what a batch holds: named fields, or nested inputs, targets and weights.

        Beside the samples' own fields there are `index`, `path` and `valid`, and for a padded
        field `NAME_count`, `NAME_shape` and `NAME_mask`. What the ops drew for an image is in
        `NAME_original_size`, `NAME_crop`, `NAME_flipped` and `NAME_matrix`.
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
    ) -> Pipeline:
        """Batches of `size` samples for each rank.

        A short last batch is kept, left out with `drop_last`, or filled with `pad_last`, which
        the field `valid` then marks. Fields named in `ragged` may differ in shape, and are padded.
        """
        return self._then("batch", size=size, drop_last=drop_last, pad_last=pad_last, ragged=ragged)

    def preview(
        self, count: int = 16, *, columns: int | None = None, epoch: int = 0, **options: Any
    ) -> Preview:
        """A grid of the pictures that training will see, to show in a notebook or save."""
        from stoker._tools.preview import preview

        return preview(self, count, columns=columns, epoch=epoch, **options)

    def bench(self, seconds: float = 5.0, **options: Any) -> Speed:
        """Measures the pipeline's speed, its memory and each stage's share."""
        from stoker._tools.bench import bench

        return bench(self, seconds, **options)

    def to_ray(self, epoch: int = 0, **options: Any) -> Any:
        """One epoch as a lazy `ray.data.Dataset`, with a row for each sample.

        options: Of the loaders that Ray's workers run, such as on_error.
        """
        from stoker._tools.ray.dataset import to_dataset

        return to_dataset(self, epoch, options)

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self._core.equals(other._core)

    def __hash__(self) -> int:
        return hash((self._info.source_size, self._info.batches))
