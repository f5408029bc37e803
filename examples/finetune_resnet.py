"""Fine-tunes a pretrained ResNet-18 in PyTorch, fed by stoker or, to compare, by torchvision.

    pip install torch torchvision timm
    python examples/finetune_resnet.py photos

The folder holds train/ and test/, each with a sub-folder for each class.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import timm
import torch

import stoker
from stoker import ops


def stoker_loaders(options: argparse.Namespace) -> tuple[Any, Any]:
    size, normalize = options.size, ops.Normalize.imagenet()
    train = (
        stoker.image_folder(options.folder / "train")
        .shuffle(seed=options.seed)
        .map(ops.RandomResizedCrop(size), ops.HorizontalFlip(), normalize)
        .batch(options.batch_size, drop_last=True)
    )
    test = (
        stoker.image_folder(options.folder / "test", classes=train.classes)
        .map(ops.Resize(size * 8 // 7), ops.CenterCrop(size), normalize)
        .batch(options.batch_size)
    )
    return train.loader("torch", options.device), test.loader("torch", options.device)


def torchvision_loaders(options: argparse.Namespace) -> tuple[Any, Any]:
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    def folder(name: str, *steps: Any) -> Any:
        normalize = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        transform = transforms.Compose([*steps, transforms.ToTensor(), normalize])
        return datasets.ImageFolder(options.folder / name, transform)

    size = options.size
    train = folder("train", transforms.RandomResizedCrop(size), transforms.RandomHorizontalFlip())
    test = folder("test", transforms.Resize(size * 8 // 7), transforms.CenterCrop(size))
    return (
        DataLoader(train, options.batch_size, shuffle=True, drop_last=True, num_workers=2),
        DataLoader(test, options.batch_size, num_workers=2),
    )


@torch.no_grad()
def accuracy(model: Any, loader: Any, device: str) -> float:
    model.eval()
    right = sum(
        int((model(images.to(device)).argmax(1) == labels.to(device)).sum())
        for images, labels in loader
    )
    return right / len(loader.dataset)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--loader", choices=["stoker", "torchvision"], default="stoker")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--size", type=int, default=224, help="the side of the model's input")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--learning-rate", type=float, default=1e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    torch.manual_seed(options.seed)
    make_loaders = stoker_loaders if options.loader == "stoker" else torchvision_loaders
    train, test = make_loaders(options)
    classes = len(train.dataset.classes)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=classes)
    model.to(options.device)
    optimizer = torch.optim.AdamW(model.parameters(), options.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs * len(train))

    for epoch in range(options.epochs):
        model.train()
        start, total = time.perf_counter(), torch.zeros((), device=options.device)
        for images, labels in train:
            scores = model(images.to(options.device))
            loss = torch.nn.functional.cross_entropy(scores, labels.to(options.device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.detach()
        loss = total.item() / len(train)
        print(f"epoch {epoch + 1}: loss {loss:.3f}, {time.perf_counter() - start:.1f} s")
    print(f"test accuracy: {accuracy(model, test, options.device):.1%}")


if __name__ == "__main__":
    main()
