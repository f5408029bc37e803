"""Learns an embedding of photographs from balanced batches, with a supervised contrastive loss.

    pip install torch
    python examples/learn_embedding.py photos

The folder holds train/ and test/, each with a sub-folder for each class.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import stoker
from stoker import ops

SIZE = 48
TEMPERATURE = 0.1


def make_model() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in [(3, 16), (16, 32), (32, 64)]:
        layers += [nn.Conv2d(before, after, 3, stride=2), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 32))


def contrastive_loss(points: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Needs another example of each one's class in the batch, which balanced() guarantees."""
    points = nn.functional.normalize(points)
    itself = torch.eye(len(points), dtype=torch.bool)
    likeness = (points @ points.T / TEMPERATURE).masked_fill(itself, -torch.inf)
    return -likeness.log_softmax(1)[(labels == labels[:, None]) & ~itself].mean()


@torch.no_grad()
def embed(model: nn.Module, photos: stoker.Pipeline) -> tuple[torch.Tensor, torch.Tensor]:
    pipe = photos.map(ops.SmartResize(SIZE), ops.Normalize.imagenet()).batch(64)
    with pipe.loader(framework="torch") as loader:
        points, labels = zip(*[(model(image), label) for image, label in loader], strict=True)
    return nn.functional.normalize(torch.cat(points)), torch.cat(labels)


def recall(model: nn.Module, known: stoker.Pipeline, unseen: stoker.Pipeline) -> float:
    """How often the known photograph nearest to an unseen one is of its class."""
    model.eval()
    (points, labels), (queries, truth) = embed(model, known), embed(model, unseen)
    return (labels[(queries @ points.T).argmax(1)] == truth).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args()

    train = stoker.image_folder(options.folder / "train")
    test = stoker.image_folder(options.folder / "test", classes=train.classes)
    batches = train.balanced(min(8, len(train.classes)), 4, steps=options.steps).map(
        ops.RandomResizedCrop(SIZE, scale=(0.3, 1)), ops.HorizontalFlip(), ops.Normalize.imagenet()
    )

    torch.manual_seed(0)
    model = make_model()
    print(f"recall@1 before: {recall(model, train, test):.1%}")
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=options.steps)
    model.train()
    with batches.loader(framework="torch") as loader:
        for image, label in loader:
            optimizer.zero_grad()
            contrastive_loss(model(image), label).backward()
            optimizer.step()
            schedule.step()
    print(f"recall@1 after: {recall(model, train, test):.1%}")


if __name__ == "__main__":
    main()
