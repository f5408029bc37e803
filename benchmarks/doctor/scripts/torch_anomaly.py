"""Autograd's anomaly detection was left on. The cure turns it off."""

import torch
from common import options
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch_common import train

torch.autograd.set_detect_anomaly(not options.cure)
blocks = [layer for _ in range(12) for layer in (nn.Linear(96, 96), nn.LayerNorm(96), nn.GELU())]
data = TensorDataset(torch.randn(1600, 96), torch.arange(1600) % 10)
train(nn.Sequential(*blocks), DataLoader(data, batch_size=32))
