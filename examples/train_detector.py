"""Trains a small torchvision Mask R-CNN from scratch, for a few steps, on a COCO-format data set.

python examples/train_detector.py instances.json images
"""

from __future__ import annotations

import argparse
from pathlib import Path

import torch
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

import stoker
from stoker import ops


def train(annotations: Path, images: Path, steps: int, size: int) -> list[float]:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    pipe = (
        stoker.coco(annotations, images, masks=True, contiguous=True, keep_crowds=False)
        .map(
            ops.Resize(size, max_size=2 * size),
            ops.RandomAffine(scale=(0.8, 1.25), translate=(0.1, 0.1)),
            ops.HorizontalFlip(),
            ops.DropSmallBoxes(2),
            ops.Rescale(1 / 255),  # the model normalises its own input
        )
        .bucketed(2, by="aspect_ratio", boundaries=[1])
    )
    model = MaskRCNN(
        resnet_fpn_backbone(
            backbone_name="resnet18",
            weights=None,
            norm_layer=torch.nn.BatchNorm2d,
            trainable_layers=5,
        ),
        num_classes=len(pipe.classes),
        min_size=size,
        max_size=2 * size,
        box_batch_size_per_image=32,
    ).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.002, momentum=0.9)

    losses = []
    with pipe.repeat().take(steps).loader("torch", device, as_lists=True) as loader:
        for step, (pictures, targets) in enumerate(loader, start=1):
            loss = sum(model(pictures, targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            print(f"step {step}: loss {losses[-1]:.3f}")
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="a COCO JSON file")
    parser.add_argument("images", type=Path, help="the folder that its file names start from")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--size", type=int, default=160, help="of the images' shorter side")
    train(**vars(parser.parse_args()))
