"""Learns from video files, with no labels, to tell a clip in its true order from a jumbled one.

    pip install torch
    python examples/learn_frame_order.py videos

Each clip is shown both ways, so a model that looks at single frames gets exactly half right. Every
fourth video is held out: training sees none of its frames.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import stoker
from stoker import ops

FRAMES, STRIDE, SIDE = 6, 2, 64


def make_model() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 8), (8, 16), (16, 32)]:
        convolution = nn.Conv3d(inputs, outputs, 3, stride=(1, 2, 2), padding=1)
        layers += [convolution, nn.BatchNorm3d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(32, 2))


def jumbled(clip: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    while True:
        order = torch.randperm(FRAMES, generator=generator)
        if order.diff().abs().max() > 1:  # neither forwards nor backwards
            return clip[order]


def both_ways(clips: torch.Tensor, generator: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """The changes from frame to frame as (clips, channels, time, height, width), and the labels."""
    clips = torch.cat([clips, torch.stack([jumbled(clip, generator) for clip in clips])])
    labels = torch.arange(2).repeat_interleave(len(clips) // 2)
    return clips.diff(dim=1).transpose(1, 2), labels


@torch.no_grad()
def accuracy(model: nn.Module, loader: stoker.Loader) -> float:
    model.eval()
    generator = torch.Generator().manual_seed(0)
    batches = (both_ways(clips, generator) for (clips,) in loader)
    right = torch.cat([model(changes).argmax(1) == labels for changes, labels in batches])
    return right.float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("videos", type=Path)
    parser.add_argument("--epochs", type=int, default=12)
    options = parser.parse_args()

    def clips(sampling: str) -> stoker.Pipeline:
        # One pass of the decoder gives all eight clips of a video.
        return stoker.videos(
            options.videos, FRAMES, stride=STRIDE, sampling=sampling, clips=8, labels=False
        )

    train = clips("random").filter(lambda video: video % 4 != 3).shuffle()
    train = train.map(ops.RandomResizedCrop(SIDE, scale=(0.4, 1.0)), ops.HorizontalFlip())
    test = clips("uniform").filter(lambda video: video % 4 == 3)
    test = test.map(ops.Resize(SIDE), ops.CenterCrop(SIDE))
    print(f"{len(train)} clips an epoch for training, and {len(test)} from the held-out videos")
    train_loader, test_loader = (
        pipe.map(ops.Normalize.imagenet()).select("clip").batch(12).loader("torch")
        for pipe in (train, test)
    )

    generator = torch.manual_seed(0)
    model = make_model()
    before = accuracy(model, test_loader)
    optimizer = torch.optim.AdamW(model.parameters())
    steps = options.epochs * len(train_loader)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    model.train()
    for epoch in range(options.epochs):
        losses = []
        for (batch,) in train_loader:
            changes, labels = both_ways(batch, generator)
            loss = nn.functional.cross_entropy(model(changes), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1}: loss {sum(losses) / len(losses):.3f}")
    print(f"held-out accuracy before: {before:.3f}")
    print(f"held-out accuracy after: {accuracy(model, test_loader):.3f}")


if __name__ == "__main__":
    main()
