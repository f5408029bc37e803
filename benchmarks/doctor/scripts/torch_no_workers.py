"""Three equal steps of preparation run on the training thread. The cure adds workers."""

import numpy as np
import torch
from common import options
from torch.utils.data import DataLoader, Dataset
from torch_common import convnet, train


def denoise(signal):
    return np.sort(signal)


def compress(signal):
    return np.sort(np.cos(signal * 1e3))


def rank(signal):
    return np.sort(np.sin(signal * 1e3))


class Recordings(Dataset):
    signal = np.random.default_rng(0).random(150_000, dtype=np.float32)

    def __len__(self):
        return 640

    def __getitem__(self, index):
        features = rank(compress(denoise(self.signal)))
        return torch.from_numpy(features[:3072].reshape(3, 32, 32).copy()), index % 10


workers = options.workers if options.cure else 0
train(convnet(8), DataLoader(Recordings(), 16, num_workers=workers, persistent_workers=workers > 0))
