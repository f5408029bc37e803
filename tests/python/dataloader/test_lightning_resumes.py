"""Lightning saves and loads the loader's state unasked, so that must never do harm."""

import lightning
import pytest
import torch

from stoker.torch import DataLoader

pytestmark = pytest.mark.filterwarnings("ignore")

QUIET = {
    "logger": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "accelerator": "cpu",
}


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
        self.seen = {}

    def training_step(self, batch, _):
        self.seen.setdefault(self.current_epoch, []).extend(batch.tolist())
        return self.layer.weight.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Numbers(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(range(10))


def fit_twice(folder, first, second, stop, every=None, **options):
    """The samples of each epoch, before the checkpoint and after it."""
    saving = lightning.pytorch.callbacks.ModelCheckpoint(folder, every_n_train_steps=every)
    before, after = Model(), Model()
    lightning.Trainer(callbacks=[saving], **stop, **QUIET, **options).fit(before, first)
    trainer = lightning.Trainer(enable_checkpointing=False, max_epochs=2, **QUIET, **options)
    trainer.fit(after, second, ckpt_path=saving.best_model_path)
    return before.seen, after.seen


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("steps", [4, 9])
def test_the_rest_of_the_epoch_follows(tmp_path, is_stream, steps, workers):
    options = {"dataset": Numbers()} if is_stream else {"dataset": range(10), "shuffle": True}
    loaders = [DataLoader(**options, num_workers=workers) for _ in range(2)]
    before, after = fit_twice(tmp_path, *loaders, {"max_steps": steps}, every=steps)
    assert sorted(before[0] + after[0]) == sorted(after[1]) == list(range(10))


@pytest.mark.parametrize("dataset", [range(10), Numbers()])
@pytest.mark.parametrize("limit", [8, 10])
@pytest.mark.parametrize("is_by_steps", [False, True])
def test_an_epoch_that_lightning_has_ended_is_over(tmp_path, dataset, limit, is_by_steps):
    def resumed(kind):
        every = limit if is_by_steps else None
        folder = tmp_path / kind.__module__
        loaders = kind(dataset), kind(dataset)
        return fit_twice(folder, *loaders, {"max_epochs": 1}, every, limit_train_batches=limit)

    assert resumed(DataLoader) == resumed(torch.utils.data.DataLoader)


def test_another_batch_size_resumes_as_with_torchs_loader(tmp_path):
    def resumed(kind):
        loaders = kind(range(10), 1), kind(range(10), 2)
        return fit_twice(tmp_path / kind.__module__, *loaders, {"max_steps": 4}, every=4)

    assert resumed(DataLoader) == resumed(torch.utils.data.DataLoader)
