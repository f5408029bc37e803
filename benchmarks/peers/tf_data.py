"""tf.data with the fused decode-and-crop op."""

from collections.abc import Iterator

import tensorflow as tf

from benchmarks.peers.job import (
    AREAS,
    MEAN_255,
    RATIOS,
    SHORTER_SIDE,
    SIDE,
    STD_255,
    Job,
    checked_size,
)


def window(shape: tf.Tensor, training: bool) -> tf.Tensor:
    """(top, left, height, width)"""
    if training:
        corner, size, _ = tf.image.sample_distorted_bounding_box(
            shape,
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=RATIOS,
            area_range=AREAS,
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        return tf.concat([corner[:2], size[:2]], 0)
    side = tf.reduce_min(shape[:2]) * SIDE // SHORTER_SIDE
    return tf.concat([(shape[:2] - side) // 2, [side, side]], 0)


def batches(job: Job, antialias: bool) -> Iterator[int]:
    paths, labels = zip(*job.files(), strict=True)
    all_jpeg = all(path.endswith(".jpg") for path in paths)

    def crop_jpeg(content: tf.Tensor) -> tf.Tensor:
        crop = window(tf.io.extract_jpeg_shape(content), job.training)
        return tf.io.decode_and_crop_jpeg(content, crop, 3, dct_method="INTEGER_ACCURATE")

    def crop_other(content: tf.Tensor) -> tf.Tensor:
        image = tf.io.decode_image(content, 3, expand_animations=False)
        top, left, height, width = tf.unstack(window(tf.shape(image), job.training), 4)
        return image[top : top + height, left : left + width]

    def load(path: tf.Tensor, label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        content = tf.io.read_file(path)
        if all_jpeg:
            image = crop_jpeg(content)
        else:
            is_jpeg = tf.io.is_jpeg(content)
            image = tf.cond(is_jpeg, lambda: crop_jpeg(content), lambda: crop_other(content))
        image = tf.image.resize(image, (SIDE, SIDE), antialias=antialias)
        if job.training:
            image = tf.image.random_flip_left_right(image)
        # Broadcasting whole rows is several times quicker than broadcasting three channels.
        rows = (tf.reshape(image, (SIDE, -1)) - MEAN_255 * SIDE) / (STD_255 * SIDE)
        return tf.reshape(rows, (SIDE, SIDE, 3)), label

    tf.config.threading.set_intra_op_parallelism_threads(1)
    options = tf.data.Options()
    options.threading.private_threadpool_size = job.threads
    options.threading.max_intra_op_parallelism = 1
    dataset = tf.data.Dataset.from_tensor_slices((list(paths), list(labels)))
    if job.training:
        dataset = dataset.shuffle(len(paths))
    dataset = dataset.repeat().map(load, num_parallel_calls=tf.data.AUTOTUNE)
    for images, _ in dataset.batch(job.batch_size).prefetch(2).with_options(options):
        yield checked_size(images)
