"""Nothing is planted: a convolutional model on tensors in memory."""

from torch.utils.data import DataLoader
from torch_common import convnet, images, train

train(convnet(48), DataLoader(images(1280), batch_size=32, shuffle=True))
