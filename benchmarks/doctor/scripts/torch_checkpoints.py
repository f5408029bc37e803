"""A large checkpoint is compressed after every short epoch. The cure saves only at the end."""

import gzip

import torch
from common import options, scratch
from torch.utils.data import DataLoader
from torch_common import convnet, images, train

model, memory_bank, path = convnet(48), torch.randn(3_000_000), scratch() / "model.pt.gz"


def save_checkpoint():
    with gzip.open(path, "wb") as file:
        torch.save({"model": model.state_dict(), "bank": memory_bank}, file)


loader = DataLoader(images(384), batch_size=32)
train(model, loader, epochs=5, after_epoch=None if options.cure else save_checkpoint)
