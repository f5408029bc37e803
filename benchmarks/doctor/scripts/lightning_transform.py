"""One of several torchvision transforms is costly, under Lightning. The cure leaves it out."""

import lightning
import torch
from common import Stopwatch, options, photos
from torch_common import convnet
from torchvision import datasets, transforms


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.stopwatch = convnet(48), Stopwatch()

    def training_step(self, batch, _index):
        return torch.nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def on_train_epoch_end(self):
        self.stopwatch.epoch_ended()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


steps = [transforms.RandomCrop(40), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
steps += [] if options.cure else [transforms.ElasticTransform()]
data = datasets.ImageFolder(photos(160, 48), transforms.Compose(steps))
trainer = lightning.Trainer(
    max_epochs=3, accelerator="cpu", logger=False, enable_checkpointing=False
)
trainer.fit(Classifier(), torch.utils.data.DataLoader(data, batch_size=8))
