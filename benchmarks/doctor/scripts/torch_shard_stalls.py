"""An IterableDataset waits for each shard of a remote store. The cure reads local shards."""

import time

import torch
from common import options
from torch.utils.data import DataLoader, IterableDataset
from torch_common import convnet, train


class Shards(IterableDataset):
    def next_shard(self):
        time.sleep(0 if options.cure else 0.4)
        return torch.ones(12, 32, 3, 32, 32)

    def __iter__(self):
        for _ in range(3):
            for pictures in self.next_shard():
                yield pictures, torch.arange(32) % 10


train(convnet(48), DataLoader(Shards(), batch_size=None))
