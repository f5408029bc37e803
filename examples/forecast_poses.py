"""Forecasts poses with a small recurrent model that has one input for each body part.

    pip install keras jax
    KERAS_BACKEND=jax python examples/forecast_poses.py walk.bvh

It is tested on the middle fifth of a BVH motion capture, and trains on the rest.
"""

import argparse
from pathlib import Path
from typing import Any

import keras
import numpy as np

import stoker
from stoker import ops

LENGTH, HORIZON = 6, 2
DILATION = 4  # 120 frames a second become 30
JOINTS = {
    "arm": ("shoulder", "arm", "hand", "finger", "thumb"),
    "leg": ("hipjoint", "leg", "foot", "toe"),
}


def part_of(joint: str) -> str:
    for limb, words in JOINTS.items():
        if any(word in joint for word in words):
            return f"{'left' if joint.startswith('l') else 'right'}_{limb}"
    return "torso"


def read_skeleton(path: Path) -> tuple[list[int], dict[str, list[int]], int]:
    """The file's columns of angles, which of those each body part has, and the number of frames."""
    angles: list[int] = []
    parts: dict[str, list[int]] = {}
    column = 0
    for word, *rest in filter(None, map(str.split, path.read_text().lower().splitlines())):
        if word in ("root", "joint"):
            part = parts.setdefault(part_of(rest[0]), [])
        elif word == "channels":
            for channel in rest[1:]:
                if column >= 6 and channel.endswith("rotation"):  # not where the body is or faces
                    part.append(len(angles))
                    angles.append(column)
                column += 1
        elif word == "frames:":
            return angles, parts, int(rest[0])
    raise SystemExit(f"{path} is not a BVH file.")


def make_model(parts: dict[str, list[int]]) -> Any:
    """For each part, a network that says how far each angle will go on at its present speed."""
    inputs = {name: keras.Input((LENGTH, len(own)), name=name) for name, own in parts.items()}
    forecasts = []
    for name, part in inputs.items():
        # One capture has too few poses to learn from, but its speeds carry over to new ones.
        speeds = part[:, 1:] - part[:, :-1]
        state = keras.layers.GRU(16, unroll=True)(speeds)
        carried = keras.layers.Dense(HORIZON * len(parts[name]), kernel_initializer="zeros")(state)
        carried = keras.layers.Reshape((HORIZON, len(parts[name])))(carried)
        forecasts.append(part[:, -1:] + carried * speeds[:, -1:])
    joined = keras.layers.Concatenate()(forecasts)
    in_order = keras.ops.take(joined, np.argsort(np.concatenate(list(parts.values()))), axis=2)
    model = keras.Model(inputs, in_order)
    model.compile(keras.optimizers.Adam(1e-2), "mean_absolute_error")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("motion", type=Path)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args()

    angles, parts, frames = read_skeleton(options.motion)
    poses = stoker.windows(
        options.motion, LENGTH, dilation=DILATION, horizon=HORIZON, columns=angles
    )
    begin, end, span = frames * 2 // 5, frames * 3 // 5, (LENGTH + HORIZON) * DILATION
    # Converted captures begin with a T-pose, which is not part of the motion.
    train = poses.filter(lambda start: 0 < start <= begin - span or start >= end)
    test = poses.filter(lambda start: begin <= start <= end - span)
    mean, std = train.statistics()
    scale = ops.Standardize(mean, std.mean(), fields=["window", "target"])

    def loader(pipe: stoker.Pipeline, *noise: ops.Op) -> stoker.Loader:
        pipe = pipe.map(scale, *noise, ops.GatherColumns(parts)).batch(32)
        return pipe.select(inputs={name: name for name in parts}, targets="target").loader("keras")

    keras.utils.set_random_seed(0)
    model = make_model(parts)
    before = model.evaluate(loader(test), verbose=0)
    noise = ops.AddNoise([0.001, 0.002, 0.004], steps=[0, 100, 200])
    model.fit(loader(train.shuffle(), noise), epochs=options.epochs, verbose=2)
    after = model.evaluate(loader(test), verbose=0)
    print(f"error before, holding the last pose: {before * std.mean():.3f} degrees")
    print(f"error after: {after * std.mean():.3f} degrees")


if __name__ == "__main__":
    main()
