"""Trains a small model under Trainer and Accelerate, on however many ranks there are."""

import json
import sys
from pathlib import Path

import accelerate
import numpy as np
import torch
import transformers
from launching import join_torch_group

import stoker
from stoker import ops

TRAIN = stoker.synthetic(38, size=12, classes=3).map(
    ops.RandomResizedCrop(8), ops.Normalize.imagenet()
)
TEST = stoker.synthetic(14, size=8, classes=3).map(ops.Normalize.imagenet())


class Classifier(torch.nn.Module):
    """Its dropout makes a resumed run differ if anything draws from PyTorch's generator."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.linear, self.seen = torch.nn.Linear(192, 3), []

    def forward(self, pixel_values, labels=None):
        if self.training:
            self.seen.append(pixel_values.sum((1, 2, 3)).tolist())
        logits = self.linear(torch.dropout(pixel_values.flatten(1), 0.2, self.training))
        return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}


def new_model():
    model = Classifier()
    return model, model.seen


def weights_of(model):
    return torch.cat([each.detach().flatten() for each in model.parameters()]).tolist()


def arguments_in(folder, **options):
    defaults = {"num_train_epochs": 2, "save_steps": 1, "gradient_accumulation_steps": 2}
    defaults.update(per_device_train_batch_size=4, per_device_eval_batch_size=5, learning_rate=0.01)
    quiet = {"use_cpu": True, "disable_tqdm": True, "report_to": []}
    return transformers.TrainingArguments(str(folder), **quiet, **defaults | options)


def stack(examples):
    """As in the image classification example of Transformers."""
    labels = torch.tensor([example["label"] for example in examples])
    return {
        "pixel_values": torch.stack([each["pixel_values"] for each in examples]),
        "labels": labels,
    }


class OwnLoaders(transformers.Trainer):
    def get_train_dataloader(self):
        return TRAIN.shuffle(1).batch(4).loader("torch")

    def get_eval_dataloader(self, eval_dataset=None):
        return TEST.batch(3).loader("torch")

    def get_test_dataloader(self, test_dataset):
        return test_dataset.batch(3).loader("torch")


class OwnSampler(transformers.Trainer):
    def _get_train_sampler(self, dataset=None):
        return torch.utils.data.WeightedRandomSampler(range(1, 39), len(self.train_dataset))


def trainer_for(way, model, folder):
    if way == "override":
        return OwnLoaders(model, arguments_in(folder), compute_metrics=count_labels)
    train, test, options = TRAIN, TEST, {}
    if way == "loader":
        train, test = TRAIN.shuffle(1).shard().batch(4).loader("torch"), TEST.batch(3).loader()
    elif way == "endless":
        train, options = TRAIN.shuffle(1).repeat(), {"max_steps": 6}
    return (OwnSampler if way == "sampler" else transformers.Trainer)(
        model,
        arguments_in(folder, eval_strategy="epoch", **options),
        data_collator=stack if way == "collator" else None,
        train_dataset=train,
        eval_dataset=test,
        compute_metrics=count_labels,
    )


def count_labels(prediction):
    return {"count": len(prediction.label_ids)}


def wait():
    if torch.distributed.is_initialized():
        torch.distributed.barrier()


def under_trainer(way, folder, checkpoints):
    model, seen = new_model()
    trainer = trainer_for(way, model, folder / way)
    trainer.train()
    wait()
    results = {"seen": seen, "weights": weights_of(model), "resumed": []}
    results["metrics"] = trainer.evaluate()
    results["logits"] = trainer.predict(TEST.take(13)).predictions.tolist()  # padded on 2 ranks
    ((image, label),) = TEST.batch(14).loader("torch")
    direct = model.eval()(pixel_values=image, labels=label)
    results["direct"] = {"loss": direct["loss"].item(), "logits": direct["logits"][:13].tolist()}
    for step in checkpoints:
        model, seen = new_model()
        trainer_for(way, model, folder / "resumed").train(str(folder / way / f"checkpoint-{step}"))
        wait()
        results["resumed"].append({"seen": seen, "weights": weights_of(model)})
    return results


def under_accelerate(way, folder, checkpoint=None):
    """As in Accelerate's checkpointing example, or with a stateful loader, which needs no skip."""
    config = accelerate.DataLoaderConfiguration(use_stateful_dataloader=way == "stateful")
    accelerator = accelerate.Accelerator(
        cpu=True, dataloader_config=config, gradient_accumulation_steps=2
    )
    model, seen = new_model()
    train = TRAIN.shuffle(1)
    if way == "sampler":
        rank = accelerator.num_processes, accelerator.process_index
        train = TRAIN.sampled(torch.utils.data.DistributedSampler(range(38), *rank))
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    model, optimizer, loader = accelerator.prepare(model, optimizer, train.batch(4).loader("torch"))
    step = checkpoint or 0
    if checkpoint:
        accelerator.load_state(folder / f"{way}-{checkpoint}")
    for _ in range(step // len(loader), 3):
        skipped = 0 if way == "stateful" else step % len(loader)
        for batch in accelerator.skip_first_batches(loader, skipped) if skipped else loader:
            with accelerator.accumulate(model):
                accelerator.backward(
                    model(pixel_values=batch["image"], labels=batch["label"])["loss"]
                )
                optimizer.step()
                optimizer.zero_grad()
            step += 1
            if accelerator.sync_gradients and not checkpoint:
                accelerator.save_state(folder / f"{way}-{step}")
    wait()
    return {"seen": seen, "weights": weights_of(model)}


def gathered():
    accelerator = accelerate.Accelerator(cpu=True)
    numbers = stoker.arrays(x=np.arange(13))
    results = []
    for pipe in (numbers.batch(3), numbers.sampled([[0, 1], [2, 3], [4, 5]])):
        loader = accelerator.prepare(pipe.loader("torch"))
        results.append([x for b in loader for x in accelerator.gather_for_metrics(b)["x"].tolist()])
    return results


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    rank, _ = join_torch_group(sys.argv[2])
    if sys.argv[3] == "trainer":
        results = {way: under_trainer(way, folder, (3, 4)) for way in sys.argv[4:]}
    else:
        results = {"gathered": gathered()}
        for way in sys.argv[4:]:
            results[way] = under_accelerate(way, folder)
            results[way]["resumed"] = [under_accelerate(way, folder, step) for step in (5, 7)]
    (folder / f"{rank}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()
