"""Each loss is kept with its graph, and all are averaged every step. The cure keeps numbers."""

import torch
from common import Stopwatch, options
from torch import nn

torch.manual_seed(0)
torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(128, 256), nn.Tanh(), nn.Linear(256, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
history, stopwatch = [], Stopwatch()
stopwatch.epoch_ended()
for _ in range(1000):
    inputs = torch.ones(64, 128)
    optimizer.zero_grad()
    model(inputs).square().mean().backward()
    optimizer.step()
    error = model(inputs).abs().mean()
    history.append(error.item() if options.cure else error)
    average = sum(history) / len(history)
stopwatch.epoch_ended()
