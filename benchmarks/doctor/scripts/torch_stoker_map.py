"""A function in a stoker pipeline asks a slow service, on one thread. The cure adds threads."""

import time

from common import options
from torch_common import convnet, train

import stoker


def moderate(image):
    time.sleep(0.003)
    return image


pipeline = stoker.synthetic(480, 32, 10).map(moderate).map(stoker.ops.Normalize.imagenet())
threads = options.workers if options.cure else 1
train(convnet(48), pipeline.batch(16).loader(framework="torch", threads=threads))
