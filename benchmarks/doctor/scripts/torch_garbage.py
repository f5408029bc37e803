"""The garbage collector is run after every step. The cure leaves it to Python."""

import gc

from common import options
from torch.utils.data import DataLoader
from torch_common import convnet, images, train


def free_memory():
    if not options.cure:
        gc.collect()


train(convnet(48), DataLoader(images(384), batch_size=32), after_step=free_memory)
