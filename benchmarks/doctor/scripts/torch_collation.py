"""The batch is put together through Python lists. The cure stacks the tensors."""

import torch
from common import options
from torch.utils.data import DataLoader
from torch_common import convnet, images, train


def merge(examples):
    pictures, labels = zip(*examples, strict=True)
    if options.cure:
        return torch.stack(pictures), torch.stack(labels)
    return torch.tensor([picture.tolist() for picture in pictures]), torch.stack(labels)


train(convnet(16), DataLoader(images(2560), batch_size=64, collate_fn=merge))
