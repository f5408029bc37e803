"""A costly random map runs on one element at a time. The cure runs it in parallel."""

import tensorflow as tf
from common import options
from keras_common import convnet, train


def load(index):
    return tf.ones((160, 160, 3)), index % 10


def distort(image, label):
    image = tf.image.resize(image + tf.random.uniform(()), (320, 320), "lanczos5")
    return tf.image.resize(image, (32, 32), "lanczos5", antialias=True), label


def normalize(image, label):
    return image - 1.5, label


data = tf.data.Dataset.range(320).map(load)
data = data.map(distort, num_parallel_calls=tf.data.AUTOTUNE if options.cure else None)
train(convnet(width=8), data.map(normalize).batch(16).prefetch(2))
