"""A language model with gradient accumulation and no DataLoader cuts its windows out of a Python
list, and estimates its loss now and then. The cure slices a tensor."""

import torch
from common import Stopwatch, epochs_for, options
from torch import nn

torch.manual_seed(0)
torch.set_num_threads(1)
text = torch.randint(100, (40_000,))
characters = text.tolist()
model = nn.Sequential(nn.Embedding(100, 128), nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 100))
optimizer = torch.optim.AdamW(model.parameters())


def windows():
    source = text if options.cure else torch.tensor(characters)
    rows = torch.stack([source[start : start + 33] for start in torch.randint(39_000, (16,))])
    return rows[:, :-1], rows[:, 1:]


def loss_of(inputs, targets):
    return nn.functional.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())


stopwatch = Stopwatch()
for _ in range(epochs_for(3)):
    for _ in range(15):
        for _ in range(4):
            inputs, targets = windows()
            loss_of(inputs, targets).backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        estimate = loss_of(*windows())
    stopwatch.epoch_ended()
