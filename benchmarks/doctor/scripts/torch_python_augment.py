"""An augmentation loops over pixels in Python. The cure does the same with one array operation."""

import numpy as np
import torch
from common import options
from torch.utils.data import DataLoader, Dataset
from torch_common import convnet, train


def solarize(image):
    if options.cure:
        return np.where(image > 0.5, 1 - image, image)
    result = image.copy()
    for index in np.ndindex(image.shape):
        if image[index] > 0.5:
            result[index] = 1 - image[index]
    return result


class Pictures(Dataset):
    pixels = np.random.default_rng(0).random((480, 3, 32, 32), dtype=np.float32)

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        return torch.from_numpy(solarize(self.pixels[index])), index % 10


train(convnet(48), DataLoader(Pictures(), batch_size=16))
