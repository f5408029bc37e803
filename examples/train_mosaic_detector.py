"""Trains a small detector from scratch on a YOLO or VOC folder, with Mosaic until the last epochs.

python examples/train_mosaic_detector.py blood-cells

The model marks each object's centre on a heat map and predicts its box there, as CenterNet does.
A fifth of the images is held out, and scored by mean average precision at an overlap of 0.5.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torchmetrics.detection import MeanAveragePrecision
from torchvision.ops import generalized_box_iou_loss, sigmoid_focal_loss

import stoker
from stoker import ops

STRIDE = 4
MOST_DETECTIONS = 100


def block(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Detector(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            block(3, 16, stride=2),
            block(16, 32, stride=2),
            *(block(32, 32, dilation=dilation) for dilation in (1, 2, 4)),
        )
        self.scores = nn.Conv2d(32, classes, 1)
        self.sides = nn.Conv2d(32, 4, 1)
        nn.init.constant_(self.scores.bias, -4)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits of (batch, classes, H, W), and each cell's box as (batch, H, W, 4)."""
        features = self.body(images)
        rows, columns = (torch.arange(side, device=images.device) for side in features.shape[2:])
        centres = STRIDE * (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1) + 0.5)
        reach = 2 * STRIDE * self.sides(features).permute(0, 2, 3, 1).clamp(max=5).exp()
        boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
        return self.scores(features), boxes


def loss_of(
    logits: torch.Tensor, predicted: torch.Tensor, boxes: torch.Tensor, labels: torch.Tensor
) -> torch.Tensor:
    image, slot = torch.nonzero(labels >= 0, as_tuple=True)  # a batch pads its labels with -1
    boxes, labels = boxes[image, slot], labels[image, slot]
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / (2 * STRIDE)).long().T
    heat = torch.zeros_like(logits)
    heat[image, labels, y, x] = 1
    finding = sigmoid_focal_loss(logits, heat, alpha=0.75, reduction="sum")
    fitting = generalized_box_iou_loss(predicted[image, y, x], boxes, reduction="sum")
    return (finding + fitting) / max(len(boxes), 1)


@torch.no_grad()
def score(model: Detector, pipe: stoker.Pipeline, device: str) -> float:
    model.eval()
    metric = MeanAveragePrecision(iou_thresholds=[0.5])
    for images, boxes, labels in pipe.loader("torch", device):
        for logits, predicted, own_boxes, own in zip(*model(images), boxes, labels, strict=True):
            is_peak = logits == functional.max_pool2d(logits, 3, 1, 1)
            scores, places = (logits.sigmoid() * is_peak).flatten().topk(MOST_DETECTIONS)
            found, y, x = torch.unravel_index(places, logits.shape)
            metric.update(
                [{"boxes": predicted[y, x], "scores": scores, "labels": found}],
                [{"boxes": own_boxes[own >= 0], "labels": own[own >= 0]}],
            )
    return float(metric.compute()["map_50"])


def train(folder: Path, epochs: int, size: int, batch_size: int) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    source = stoker.open(folder).select("image", "boxes", "labels")
    training, held_out = source.split([0.8, 0.2], seed=0)
    chance = stoker.schedule({0: 1, max(1, epochs * 85 // 100): 0})
    training = training.shuffle(seed=0).map(
        ops.Mosaic(size, scale=(0.75, 1.25), translate=0.1, min_visibility=0.3, p=chance),
        ops.HSVJitter(0.015, 0.3, 0.2),
        ops.HorizontalFlip(),
        ops.Normalize.imagenet(),
    )
    held_out = held_out.map(ops.Letterbox(size), ops.Normalize.imagenet()).batch(batch_size)

    model = Detector(len(source.classes)).to(device)
    print(f"mAP on held-out images before training: {score(model, held_out, device):.3f}")
    with training.batch(batch_size).loader("torch", device) as loader:
        optimizer = torch.optim.AdamW(model.parameters())
        rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, epochs * len(loader))
        model.train()
        for epoch in range(1, epochs + 1):
            for images, boxes, labels in loader:
                loss = loss_of(*model(images), boxes, labels)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                rate.step()
            if epoch % max(1, epochs // 10) == 0:
                print(f"epoch {epoch}: loss {loss.item():.3f}")
    print(f"mAP on held-out images after training: {score(model, held_out, device):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a YOLO or VOC data set, or its zip file")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--size", type=int, default=128, help="the side of the model's input")
    parser.add_argument("--batch-size", type=int, default=6)
    train(**vars(parser.parse_args()))
