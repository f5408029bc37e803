from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from stoker import _core, _frameworks
from stoker._errors import ArgumentTypeError, Error, unreadable
from stoker._function import Function
from stoker._op import Op
from stoker._pipeline_base import PipelineBase
from stoker._ranks import find_rank
from stoker._sampling import SamplingSteps
from stoker._showing import show_pipeline
from stoker._sizes import byte_count
from stoker._statistics import ArraySteps

if TYPE_CHECKING:
    from stoker._bench import Speed
    from stoker._loader import Loader
    from stoker._preview import Preview

Work: TypeAlias = Op | Function | Callable[..., Any]
Fields: TypeAlias = str | Sequence[str] | Mapping[str, str]

_DEFAULT_CACHE = "2GB"


class Pipeline(SamplingSteps, ArraySteps, PipelineBase):
    """A source, an order, and the work on each sample.

    It is an immutable value: every method gives a new pipeline. Start with a source, such as
    `stoker.image_folder`, and end with `loader()`.
    """

    def shuffle(
        self,
        seed: int = 0,
        *,
        lanes: int | None = None,
        block: int | Literal["shard"] | None = None,
    ) -> Pipeline:
        """Another order of all the samples in each epoch. The seed also seeds the ops.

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

    def shard(self, rank: int | None = None, world: int | None = None) -> Pipeline:
        """This rank's slice of every global batch.

        With no arguments it asks PyTorch, JAX and Ray Train, and then the variables of torchrun,
        MPI, SLURM and TF_CONFIG; a process that trains alone gets everything.
        """
        if rank is None and world is None:
            rank, world = find_rank()
        elif rank is None or world is None:
            raise ArgumentTypeError("shard takes both rank and world, or neither.")
        return self._then("shard", rank=rank, world=world)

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
        return self._then(
            "annotations", ignore=ignore, flip_pairs=flip_pairs, per_object=per_object
        )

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
            return op
        if isinstance(op, type) and issubclass(op, Op):
            raise ArgumentTypeError(f"map takes an op, not its class: write {op.__name__}(...).")
        if isinstance(owner := getattr(op, "__self__", None), type) and issubclass(owner, Op):
            raise ArgumentTypeError(f"map takes an op: write {owner.__name__}.{op.__name__}().")
        function = op if isinstance(op, Function) else Function(op)
        return function._describe(self.fields, on_batches=self.batch_size is not None)

    def select(
        self,
        *fields: str | Sequence[str],
        inputs: Fields | None = None,
        targets: Fields | None = None,
        weights: Fields | None = None,
    ) -> Pipeline:
        """Chooses what a batch holds: named fields, or nested inputs, targets and weights.

        Beside the samples' own fields there are `index`, `path` and `valid`, and for a padded
        field `NAME_count`, `NAME_shape` and `NAME_mask`.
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

    def loader(
        self,
        framework: str = "numpy",
        device: Any = "cpu",
        threads: int | None = None,
        on_error: Literal["raise", "replace", "mask"] = "raise",
        **options: Any,
    ) -> Loader:
        """Threads and buffers that deliver this pipeline's batches.

        framework: "numpy", "torch", "jax", "tensorflow" or "keras".
        device: "cpu", "cuda" or "cuda:N"; also a JAX mesh or sharding, or a tf.distribute strategy.
        threads: By default this rank's share of the CPUs; 0 works on the calling thread.
        on_error: A bad sample raises, is replaced by another, or is zeroed and marked in `valid`.
        options: prefetch, read_ahead, seek_index, placement, as_lists, and channels_last (torch).
        """
        options.update(threads=threads, on_error=on_error)
        return _frameworks.open_loader(
            self, framework, "cpu" if device is None else device, options
        )

    def preview(
        self, count: int = 16, *, columns: int | None = None, epoch: int = 0, **options: Any
    ) -> Preview:
        """A grid of the pictures that training will see, to show in a notebook or save."""
        from stoker._preview import preview

        return preview(self, count, columns=columns, epoch=epoch, **options)

    def bench(self, seconds: float = 5.0, **options: Any) -> Speed:
        """Measures the pipeline's speed, its memory and each stage's share."""
        from stoker._bench import bench

        return bench(self, seconds, **options)

    def to_ray(self, epoch: int = 0, **options: Any) -> Any:
        """One epoch as a lazy `ray.data.Dataset`, with a row for each sample.

        options: Of the loaders that Ray's workers run, such as on_error.
        """
        from stoker._ray.dataset import to_dataset

        return to_dataset(self, epoch, options)

    def to_json(self) -> str:
        """The pipeline as text that every later release reads. Functions need pickle instead."""
        return self._core.to_json()

    @staticmethod
    def from_json(json: str | bytes | os.PathLike[str] | Mapping[str, Any]) -> Pipeline:
        """Opens the source and rebuilds the steps, from `to_json`'s text, its dict or its file."""
        if isinstance(json, Mapping):
            return _from_description(json)
        if isinstance(json, os.PathLike) or (isinstance(json, str) and json.endswith(".json")):
            return _from_file(Path(json))
        if isinstance(json, bytes):
            is_utf16 = json[:2] in (b"\xff\xfe", b"\xfe\xff")  # as Windows PowerShell saves text
            json = json.decode("utf-16" if is_utf16 else "utf-8", errors="replace")
        if not isinstance(json, str):
            raise ArgumentTypeError(f"from_json takes text or a path; got {json!r:.80}.")
        return _from_description(_core.parse_json(json))

    def __len__(self) -> int:
        """What a loader gives in an epoch: samples or, after `batch()`, batches."""
        size = self._core.size()
        if size is None:
            raise ArgumentTypeError("the pipeline never ends, so it has no len(); take() ends it.")
        return size

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        """Epoch 0, as NumPy arrays. Training needs `loader()`, which moves on to the next."""
        with self.loader() as loader:
            yield from loader

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self._core.equals(other._core)

    def __hash__(self) -> int:
        return hash((self._core.source_size(), self._core.size()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_description, (self._core.description(),)

    def __repr__(self) -> str:
        return show_pipeline(self._core.description())


def _from_description(description: Any) -> Pipeline:
    return Pipeline(_core.Pipeline.from_description(description))


def _from_file(path: Path) -> Pipeline:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None
    try:
        return Pipeline.from_json(content)
    except Error as error:
        raise type(error)(f"{path}: {error}") from None
