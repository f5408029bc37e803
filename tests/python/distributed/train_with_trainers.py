"""One rank's runs under a framework that shards loaders. It writes the samples that each saw."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from launching import join_torch_group

import stoker

NUMBERS = stoker.arrays(x=np.arange(24)).shuffle(seed=1)
PIPELINES = {"plain": NUMBERS.batch(4), "sharded": NUMBERS.shard().batch(4)}


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, pipeline):
        self.loader = pipeline.loader("torch")

    def __iter__(self):
        return (batch.x for batch in self.loader)


def under_lightning(loaders, folder):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

        def training_step(self, batch):
            self.seen.append(batch.x.tolist())
            return self.weight * 0

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    def fit(loader, **options):
        model = Model()
        options.update(accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, barebones=True)
        lightning.Trainer(**options).fit(model, loader)
        return model.seen

    next(iter(loaders["plain"]))  # a look before there is a trainer
    results = {name: fit(loader) for name, loader in loaders.items()}
    try:
        fit(PIPELINES["plain"].loader("torch"), use_distributed_sampler=False)
    except stoker.UsageError as error:
        results["refusal"] = str(error)
    return results


def under_accelerate(loaders, folder):
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    results = {}
    for name, loader in loaders.items():
        prepared = accelerator.prepare(accelerator.prepare(loader))
        assert len(prepared) == 3
        results[name] = [batch.x.tolist() for _ in range(2) for batch in prepared]
        stream = accelerator.prepare(torch.utils.data.DataLoader(Stream(PIPELINES[name]), 2))
        results[f"{name} stream"] = [x for rows in stream for x in rows.flatten().tolist()]

    odd = stoker.arrays(x=np.arange(13)).batch(4)
    results["alone"] = [x for batch in odd.loader("torch") for x in batch.x.tolist()]
    test = accelerator.prepare(odd.loader("torch"))
    results["gathered"] = [x for b in test for x in accelerator.gather_for_metrics(b.x).tolist()]
    results["skipped"] = [b.x.tolist() for b in accelerator.skip_first_batches(test, 1)]
    accelerator.save_state(folder / "state")
    return results


def under_transformers(loaders, folder):
    import transformers

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

        def forward(self, x):
            self.seen.append(x.tolist())
            return {"loss": self.weight.sum() * 0}

    def train(loader, output, checkpoint=None):
        class Trainer(transformers.Trainer):
            def get_train_dataloader(self):
                return loader

        options = {"num_train_epochs": 2, "save_steps": 4, "use_cpu": True, "disable_tqdm": True}
        model = Model()
        arguments = transformers.TrainingArguments(str(folder / output), report_to=[], **options)
        Trainer(model, arguments).train(checkpoint)
        torch.distributed.barrier()
        return model.seen

    results = {name: train(loader, name) for name, loader in loaders.items()}
    checkpoint = str(folder / "plain" / "checkpoint-4")
    results["resumed"] = train(PIPELINES["plain"].loader("torch"), "resumed", checkpoint)
    return results


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    loaders = {name: pipeline.loader("torch") for name, pipeline in PIPELINES.items()}
    rank, _ = join_torch_group(sys.argv[2])
    results = globals()[f"under_{sys.argv[3]}"](loaders, folder)
    (folder / f"{rank}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()
