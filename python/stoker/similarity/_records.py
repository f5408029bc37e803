"""Batches from TFRecord shards in which each class's examples lie in runs."""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core, tfrecords
from stoker._errors import ArgumentError
from stoker._values import AnyPath, comes_from, path_text
from stoker.keras._dataset import as_eager
from stoker.keras._settings import seed_or_random

_RECORDS_AT_ONCE = 256


def TFRecordDatasetSampler(
    shard_path: AnyPath,
    deserialization_fn: Callable[[Any], Any],
    example_per_class: int = 2,
    batch_size: int = 32,
    shards_per_cycle: int | None = None,
    compression: str | None = None,
    parallelism: int = -1,
    async_cycle: bool = False,
    prefetch_size: int | None = None,
    shard_suffix: str = "*.tfrec",
    num_repeat: int = -1,
    *,
    seed: int | None = None,
) -> Any:
    """Takes `example_per_class` records from each of the shuffled shards in turn.

    No label is read: each shard must hold runs of a class, each a multiple of that many records.
    `compression` and `async_cycle` change nothing, as files are told by content and read ahead.

    deserialization_fn: Takes a record's bytes. If it gives TensorFlow's tensors, the result is a
        tf.data.Dataset, and otherwise an iterator of NumPy batches.
    num_repeat: Passes over the shards; -1 never ends.
    """
    if min(example_per_class, batch_size, shards_per_cycle or 1) < 1:
        raise ArgumentError("example_per_class, batch_size and shards_per_cycle must be 1 or more.")
    source = tfrecords(os.path.join(path_text(shard_path), shard_suffix), raw=True).select("record")
    shards = [range(*ends) for ends in itertools.pairwise([0, *_core.shard_ends(source._core)])]
    random = np.random.default_rng(seed_or_random(seed))

    def chunks() -> Iterator[list[bytes]]:
        for _ in itertools.count() if num_repeat is None or num_repeat < 0 else range(num_repeat):
            shuffled = [shards[number] for number in random.permutation(len(shards))]
            order = interleave(shuffled, shards_per_cycle or len(shards), example_per_class)
            for batch in source._then("listed", samples=order).batch(_RECORDS_AT_ONCE):
                yield batch.record

    if not _holds_tensors(deserialization_fn(next(iter(source)).record)):
        records = itertools.chain.from_iterable(chunks())
        return _stacked(map(deserialization_fn, records), batch_size)

    import tensorflow as tf

    dataset = tf.data.Dataset.from_generator(
        chunks, output_signature=tf.TensorSpec([None], tf.string)
    )
    examples = dataset.unbatch().map(deserialization_fn, num_parallel_calls=parallelism)
    return examples.batch(batch_size).prefetch(prefetch_size or 10)


def interleave(shards: Sequence[range], cycle_length: int, block_length: int) -> NDArray[np.int64]:
    """tf.data's order, in which a shard's place is refilled a turn after its end is found."""
    waiting = collections.deque(shards)
    places: collections.deque[range | None] = collections.deque([None] * cycle_length)
    order: list[int] = []
    while places:
        shard = places.popleft()
        if shard is None and not waiting:
            continue
        shard = waiting.popleft() if shard is None else shard
        order += shard[:block_length]
        places.append(shard[block_length:] if len(shard) >= block_length else None)
    return np.array(order, np.int64)


def _holds_tensors(example: Any) -> bool:
    if isinstance(example, (Mapping, tuple, list)):
        return any(
            map(_holds_tensors, example.values() if isinstance(example, Mapping) else example)
        )
    return comes_from(example, "tensorflow")


def _stacked(examples: Iterator[Any], batch_size: int) -> Iterator[Any]:
    while batch := list(itertools.islice(examples, batch_size)):
        yield _stack(batch)


def _stack(examples: Sequence[Any]) -> Any:
    first = examples[0]
    if isinstance(first, Mapping):
        return {key: _stack([example[key] for example in examples]) for key in first}
    if isinstance(first, tuple):
        return tuple(map(_stack, zip(*examples, strict=True)))
    return as_eager(np.asarray(examples, object if isinstance(first, bytes) else None))
