"""A Lightning model that notes its batches. As a script it is train_with_torch.py's twin."""

import os
import signal
import sys
from pathlib import Path

import lightning
import torch
from launching import append_line, gather_rows, join_torch_group, photos, rows_of
from lightning.pytorch.callbacks import ModelCheckpoint


class Model(lightning.LightningModule):
    def __init__(self, log, last_step=None):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.log_file, self.last_step = log, last_step

    def train_dataloader(self):
        return photos().shard().batch(8 // self.trainer.world_size).loader("torch")

    def val_dataloader(self):
        return photos().take(8).shard().batch(2).loader("torch")

    def training_step(self, batch):
        if (self.global_rank, self.global_step) == (1, self.last_step):
            os.kill(os.getpid(), signal.SIGKILL)
        rows = gather_rows(batch) if self.trainer.world_size > 1 else rows_of(batch)
        if self.global_rank == 0:
            append_line(self.log_file, rows)
        return self.weight * batch.image.float().mean()

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


def fit(model, folder, resume_from, when, epochs=2, **options):
    saver = ModelCheckpoint(folder, "{step:03}", save_top_k=-1, **when)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        accelerator="cpu", max_epochs=epochs, callbacks=[saver], **quiet, **options
    )
    trainer.fit(model, ckpt_path=resume_from)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    _, world = join_torch_group(sys.argv[2])
    model = Model(folder / "steps.jsonl", int(sys.argv[3]))
    latest = max(folder.glob("*.ckpt"), default=None)
    fit(model, folder, latest, {"every_n_train_steps": 1}, strategy="ddp", devices=world)
