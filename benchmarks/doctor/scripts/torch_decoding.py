"""Large JPEGs are decoded for a tiny input. The cure stores them small."""

import numpy as np
import torch
from common import options, photos
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torch_common import convnet, train


class Photos(Dataset):
    paths = sorted(photos(240, 48 if options.cure else 900).glob("*/*.jpg"))

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        image = Image.open(self.paths[index]).resize((32, 32), Image.Resampling.NEAREST)
        return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255, index % 10


train(convnet(64), DataLoader(Photos(), batch_size=8))
