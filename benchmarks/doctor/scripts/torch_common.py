"""A small image model and a plain training loop."""

import torch
from common import Stopwatch, epochs_for
from torch import nn

torch.manual_seed(0)
torch.set_num_threads(1)


def convnet(width=16):
    return nn.Sequential(
        nn.Conv2d(3, width, 3, stride=2),
        nn.ReLU(),
        nn.Conv2d(width, 2 * width, 3),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(2 * width, 10),
    )


def images(count):
    return torch.utils.data.TensorDataset(torch.randn(count, 3, 32, 32), torch.arange(count) % 10)


def train(model, loader, epochs=3, after_step=None, after_epoch=None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    stopwatch = Stopwatch()
    for _ in range(epochs_for(epochs)):
        for inputs, labels in loader:
            loss = nn.functional.cross_entropy(model(inputs), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if after_step:
                after_step()
        if after_epoch:
            after_epoch()
        stopwatch.epoch_ended()
    print(f"final loss: {loss.item()!r}")
