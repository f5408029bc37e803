"""Batches from TFRecord shards in which each class's examples lie in runs."""

from __future__ import annotations

import collections
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import ArgumentError, tfrecords
from stoker.keras import EagerArray
from stoker.similarity._selection import seed_or_random

_RECORDS_AT_ONCE = 256


def TFRecordDatasetSampler(
    shard_path: str | os.PathLike[str],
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
    `compression` and `async_cycle` change nothing, because compression is detected and
    files are always read ahead.

    deserialization_fn: Takes a record's bytes. If it gives TensorFlow's tensors, the result is a
        tf.data.Dataset, and otherwise an iterator of NumPy batches.
    num_repeat: Passes over the shards; -1 never ends.
    """
    if min(example_per_class, batch_size, shards_per_cycle or 1) < 1:
        raise ArgumentError("example_per_class, batch_size and shards_per_cycle must be 1 or more.")
    pattern = os.path.join(os.fsdecode(shard_path), shard_suffix)
    source = tfrecords(pattern, raw=True).select("record")
    starts = itertools.accumulate(source.records_per_file, initial=0)
    shards = [range(*ends) for ends in itertools.pairwise(starts)]
    random = np.random.default_rng(seed_or_random(seed))

    def chunks() -> Iterator[list[bytes]]:
        for _ in itertools.count() if num_repeat is None or num_repeat < 0 else range(num_repeat):
            shuffled = [shards[number] for number in random.permutation(len(shards))]
            order = interleave(shuffled, shards_per_cycle or len(shards), example_per_class)
            for batch in source.listed(order).batch(_RECORDS_AT_ONCE):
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
    """Returns the order of tf.data's `interleave`, which refills a slot one turn after it ends."""
    waiting = collections.deque(shards)
    slots: collections.deque[range | None] = collections.deque([None] * cycle_length)
    order: list[int] = []
    while slots:
        shard = slots.popleft()
        if shard is None and not waiting:
            continue
        shard = waiting.popleft() if shard is None else shard
        order += shard[:block_length]
        slots.append(shard[block_length:] if len(shard) >= block_length else None)
    return np.array(order, np.int64)


def _holds_tensors(example: Any) -> bool:
    tf = sys.modules.get("tensorflow")
    return tf is not None and any(map(tf.is_tensor, tf.nest.flatten(example)))


def _stacked(examples: Iterator[Any], batch_size: int) -> Iterator[Any]:
    while batch := list(itertools.islice(examples, batch_size)):
        yield _stack(batch)


def _stack(examples: Sequence[Any]) -> Any:
    first = examples[0]
    if isinstance(first, Mapping):
        return {key: _stack([example[key] for example in examples]) for key in first}
    if isinstance(first, tuple):
        return tuple(map(_stack, zip(*examples, strict=True)))
    return np.asarray(examples, object if isinstance(first, bytes) else None).view(EagerArray)
