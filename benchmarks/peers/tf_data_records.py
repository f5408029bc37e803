"""tf.data on TFRecord shards, with the model garden's RandAugment written in TensorFlow's ops."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import tensorflow as tf

from benchmarks.peers.job import SIDE
from benchmarks.peers.tf_data import window

Change = Callable[[tf.Tensor], tf.Tensor]
STRENGTH = 0.5


def to_bytes(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.clip_by_value(values, 0, 255), tf.uint8)


def warp(matrix: Callable[[float], list[float]]) -> Change:
    def change(image: tf.Tensor) -> tf.Tensor:
        both = tf.constant([[*matrix(sign * STRENGTH), 0, 0] for sign in (-1, 1)], tf.float32)
        return tf.raw_ops.ImageProjectiveTransformV3(
            images=image[None],
            transforms=tf.gather(both, tf.random.uniform([1], 0, 2, tf.int32)),
            output_shape=(SIDE, SIDE),
            fill_value=128.0,
            interpolation="NEAREST",
        )[0]

    return change


def rotation(strength: float) -> list[float]:
    cos, sin = math.cos(math.radians(30 * strength)), math.sin(math.radians(30 * strength))
    centre = (SIDE - 1) / 2
    return [cos, -sin, centre * (1 - cos + sin), sin, cos, centre * (1 - sin - cos)]


def auto_contrast(image: tf.Tensor) -> tf.Tensor:
    # Rows first: reducing straight to three channels is several times slower.
    low = tf.cast(tf.reduce_min(tf.reduce_min(image, 0), 0), tf.float32)
    high = tf.cast(tf.reduce_max(tf.reduce_max(image, 0), 0), tf.float32)
    scale = tf.where(high > low, 255 / (high - low), 1.0)
    shift = tf.where(high > low, low, 0.0)
    rows = tf.cast(tf.reshape(image, (SIDE, -1)), tf.float32)
    stretched = (rows - tf.tile(shift, [SIDE])) * tf.tile(scale, [SIDE])
    return tf.reshape(to_bytes(stretched), (SIDE, SIDE, 3))


def equalize(image: tf.Tensor) -> tf.Tensor:
    def channel(values: tf.Tensor) -> tf.Tensor:
        counts = tf.math.bincount(values, minlength=256, maxlength=256)
        step = (SIDE * SIDE - counts[tf.reduce_max(values)]) // 255
        table = (tf.cumsum(counts, exclusive=True) + step // 2) // tf.maximum(step, 1)
        return tf.gather(to_bytes(tf.where(step > 0, table, tf.range(256))), values)

    return tf.stack([channel(c) for c in tf.unstack(tf.cast(image, tf.int32), 3, -1)], -1)


def cutout(image: tf.Tensor) -> tf.Tensor:
    half = int(40 * STRENGTH)
    distance = tf.range(SIDE) - tf.random.uniform([2, 1], 0, SIDE, tf.int32)
    inside = (distance >= -half) & (distance < half)
    hole = inside[0][:, None] & tf.repeat(inside[1], 3)
    return tf.where(tf.reshape(hole, (SIDE, SIDE, 3)), tf.constant(128, tf.uint8), image)


CHANGES: list[Change] = [
    tf.identity,
    auto_contrast,
    equalize,
    cutout,
    tf.bitwise.invert,
    lambda image: tf.bitwise.bitwise_and(image, 256 - (256 >> int(4 * STRENGTH))),
    lambda image: tf.where(image < int(256 * STRENGTH), image, tf.bitwise.invert(image)),
    lambda image: tf.where(image < 128, image + int(110 * STRENGTH), image),
    # At this strength the factor of colour, contrast, brightness and sharpness is exactly 1.
    *[tf.identity] * 4,
    warp(rotation),
    warp(lambda strength: [1, 0.3 * strength, 0, 0, 1, 0]),
    warp(lambda strength: [1, 0, 0, 0.3 * strength, 1, 0]),
    warp(lambda strength: [1, 0, 100 * strength, 0, 1, 0]),
    warp(lambda strength: [1, 0, 0, 0, 1, 100 * strength]),
]


def on_threads(dataset: tf.data.Dataset, threads: int) -> tf.data.Dataset:
    options = tf.data.Options()
    options.threading.private_threadpool_size = threads
    options.threading.max_intra_op_parallelism = 1
    return dataset.prefetch(2).with_options(options)


def training_batches(shard: Path, threads: int, classes: int, antialias: bool) -> Iterator[int]:
    forms = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def load(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        example = tf.io.parse_single_example(record, forms)
        crop = window(tf.io.extract_jpeg_shape(example["image"]), training=True)
        image = tf.io.decode_and_crop_jpeg(example["image"], crop, 3, dct_method="INTEGER_ACCURATE")
        image = tf.cast(tf.image.resize(image, (SIDE, SIDE), antialias=antialias), tf.uint8)
        for _ in range(2):
            branches = [lambda change=change, image=image: change(image) for change in CHANGES]
            image = tf.switch_case(tf.random.uniform([], 0, len(CHANGES), tf.int32), branches)
            image = tf.ensure_shape(image, (SIDE, SIDE, 3))
        return image, tf.one_hot(example["label"], classes)

    tf.config.threading.set_intra_op_parallelism_threads(1)
    dataset = tf.data.TFRecordDataset(str(shard)).repeat().shuffle(512)
    dataset = dataset.map(load, num_parallel_calls=tf.data.AUTOTUNE).batch(128)
    for images, _ in on_threads(dataset, threads):
        yield len(images)


def parsed_labels(shard: Path, batch_size: int, buffer_size: int | None) -> Iterator[int]:
    forms = {"label": tf.io.FixedLenFeature([], tf.int64)}
    tf.config.threading.set_intra_op_parallelism_threads(1)
    dataset = tf.data.TFRecordDataset(str(shard), buffer_size=buffer_size).repeat()
    dataset = dataset.batch(batch_size).map(lambda records: tf.io.parse_example(records, forms))
    for batch in on_threads(dataset, 1):
        yield len(batch["label"])


def buffer_order(shards: int, in_shard: int, cycle: int, buffer: int, count: int) -> list[int]:
    """The first records of shuffled shards that are interleaved and pass through a buffer."""
    dataset = tf.data.Dataset.range(shards).shuffle(shards, seed=0)
    dataset = dataset.interleave(
        lambda shard: tf.data.Dataset.range(shard * in_shard, (shard + 1) * in_shard), cycle
    )
    return next(iter(dataset.shuffle(buffer, seed=0).batch(count))).numpy().tolist()


if __name__ == "__main__":
    print(json.dumps(buffer_order(*map(int, sys.argv[1:]))))
