"""A class-balanced sampler searches all labels for every batch. The cure indexes them once."""

import random

import torch
from common import options
from torch.utils.data import DataLoader, Dataset, Sampler
from torch_common import convnet, train

LABELS = [index % 10 for index in range(250_000)]


class Balanced(Sampler):
    def __init__(self):
        self.by_class = {label: self.members(label) for label in range(10)}
        self.random = random.Random(0)

    def members(self, label):
        return [index for index, other in enumerate(LABELS) if other == label]

    def __iter__(self):
        for _ in range(30):
            batch = []
            for label in self.random.sample(range(10), 4):
                members = self.by_class[label] if options.cure else self.members(label)
                batch += self.random.sample(members, 4)
            yield batch


class Pictures(Dataset):
    def __getitem__(self, index):
        return torch.full((3, 32, 32), index * 1e-6), LABELS[index]


loader = DataLoader(Pictures(), batch_sampler=Balanced(), num_workers=1, persistent_workers=True)
train(convnet(48), loader)
