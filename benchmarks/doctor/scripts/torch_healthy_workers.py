"""Nothing is planted: a transformer whose worker keeps ahead of it, validated every epoch."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch_common import train


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(1000, 128)
        layer = nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(128, 10)

    def forward(self, tokens):
        return self.head(self.encoder(self.embedding(tokens)).mean(1))


def sentences(count):
    return TensorDataset(torch.randint(1000, (count, 48)), torch.arange(count) % 10)


@torch.no_grad()
def validate():
    return sum((model(x).argmax(1) == y).sum() for x, y in DataLoader(sentences(64), 16))


model = Classifier()
loader = DataLoader(sentences(400), 16, num_workers=1, persistent_workers=True)
train(model, loader, after_epoch=validate)
