"""Workers that are slow to start are started for every short epoch. The cure keeps them."""

import time

from common import options
from torch.utils.data import DataLoader
from torch_common import convnet, images, train


def connect(_worker):
    time.sleep(0.4)


loader = DataLoader(
    images(256), 32, num_workers=1, worker_init_fn=connect, persistent_workers=options.cure
)
train(convnet(48), loader, epochs=6)
