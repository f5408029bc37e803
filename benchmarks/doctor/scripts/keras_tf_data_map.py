"""A costly random map runs on one element at a time. The cure runs it in parallel."""

import tensorflow as tf
from common import options
from keras_common import convnet, train

PHOTO = tf.cast(tf.random.uniform((640, 640, 3), 0, 256), tf.uint8)


def load(index):
    return PHOTO, index % 10


def distort(image, label):
    return tf.image.random_jpeg_quality(image, 80, 95)[:32, :32], label


def normalize(image, label):
    return tf.cast(tf.ensure_shape(image, (32, 32, 3)), tf.float32) / 255, label


data = tf.data.Dataset.range(128).map(load)
data = data.map(distort, num_parallel_calls=tf.data.AUTOTUNE if options.cure else None)
train(convnet(width=8), data.map(normalize).batch(8).prefetch(2))
