"""Each example is a request to a store that takes 10 ms to answer. The cure reads a local copy."""

import time

import numpy as np
import torch
from common import options, scratch
from torch.utils.data import DataLoader, Dataset
from torch_common import convnet, train

path = scratch() / "example.npy"
np.save(path, np.ones((3, 32, 32), np.float32))


def download():
    time.sleep(0.01)
    return np.load(path)


class Remote(Dataset):
    def __len__(self):
        return 320

    def __getitem__(self, index):
        return torch.from_numpy(np.load(path) if options.cure else download()), index % 10


train(convnet(48), DataLoader(Remote(), 16, num_workers=2, persistent_workers=True))
