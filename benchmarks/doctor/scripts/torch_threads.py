"""PyTorch has far more threads than there are cores. The cure gives it one for each."""

import os

import torch
from common import options
from torch.utils.data import DataLoader
from torch_common import convnet, images, train

torch.set_num_threads(len(os.sched_getaffinity(0)) * (1 if options.cure else 8))
train(convnet(32), DataLoader(images(640), batch_size=32))
