"""A model with an LSTM for each part of a body, whose columns it gathers from a pose."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def gather_columns(poses, columns):
    return torch.stack([poses[:, :, column] for column in columns], dim=2)


def gather_at_once(poses, columns):
    return poses.index_select(2, torch.tensor(columns, device=poses.device))


class Skeleton(nn.Module):
    def __init__(self, parts, columns, gather):
        super().__init__()
        self.gather = gather
        self.groups = [list(range(part, parts * columns, parts)) for part in range(parts)]
        self.scale = nn.Parameter(torch.ones(parts * columns))
        self.parts = nn.ModuleList(nn.LSTM(columns, 16, batch_first=True) for _ in range(parts))
        self.head = nn.Linear(16 * parts, 10)

    def forward(self, poses):
        poses = poses * self.scale
        states = []
        for lstm, columns in zip(self.parts, self.groups, strict=True):
            states.append(lstm(self.gather(poses, columns))[0][:, -1])
        return self.head(torch.cat(states, dim=1))


def poses(count, frames, columns, batch_size):
    data = TensorDataset(torch.randn(count, frames, columns), torch.arange(count) % 10)
    return DataLoader(data, batch_size)
