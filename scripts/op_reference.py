"""Writes docs/ops.md and its pictures from the ops' declarations: python scripts/op_reference.py"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import stoker
from stoker import _core, ops

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "ops.md"
PICTURES = ROOT / "docs" / "images" / "ops"
HEIGHT, WIDTH, GAP, DRAWS = 96, 128, 6, 4

# By the folder of src/op that holds an op.
SECTIONS = {
    "geometry": "Geometry",
    "color": "Colour",
    "policy": "Composition and policies",
    "multi": "Mixing",
    "format": "Types, layout and labels",
    "annotation": "Boxes",
    "array": "Arrays",
    "compat": "From Keras and TensorFlow",
}

INTRODUCTION = """\
# Op reference

<!-- Made by scripts/op_reference.py from the ops' declarations in src/op. Edit those. -->

Every op is a class of `stoker.ops`, for [`Pipeline.map`](pipelines.md).
[Augmentation](augmentation.md) says how they combine and how closely they follow other libraries.
In the formulas `H` and `W` are the input's height and width, `U(a, b)` is a uniform draw, and
`white` is [the value of full brightness](augmentation.md#types-and-white). An op that has the
argument `p` is applied with that chance.

Each picture shows the input and then one result, or several draws picked to differ. The
photographs are those of scikit-image: Eileen Collins, by NASA, in the public domain, and a cup of
coffee, by Rachel Michetti, under CC0.
"""

# The arguments in each op's picture.
EXAMPLES = {
    "Affine": "angle=20, scale=0.8, shear_x=10",
    "AutoAugment": "",
    "AutoContrast": "",
    "CLAHE": "4, tile_grid_size=4",
    "CenterCrop": "64",
    "ChannelShift": "60",
    "ColorJitter": "0.4, 0.4, 0.6, 0.1",
    "Convolution": "[[-2, -1, 0], [-1, 1, 1], [0, 1, 2]]",
    "CutMix": "num_classes=2",
    "CutMixOrMixUp": "num_classes=2",
    "Cutout": "40, fill=128",
    "DistortedBoxCrop": "96",
    "ElasticTransform": "alpha=100, sigma=5",
    "Equalize": "",
    "FixedCrop": "8, 30, 56, 72",
    "Gamma": "(0.3, 2.5)",
    "GaussianBlur": "sigma=(0.5, 3)",
    "GaussianNoise": "sigma=(0.03, 0.25)",
    "Grayscale": "",
    "GridDistortion": "4, distort_limit=0.6",
    "HSVJitter": "0.05",
    "HorizontalFlip": "p=1",
    "Invert": "",
    "KerasAugment": "rotation_range=25, zoom_range=0.2",
    "Letterbox": "96",
    "MedianBlur": "5",
    "MixUp": "4, num_classes=2",
    "Mosaic": "96, scale=(0.5, 1)",
    "MultiCrop": "96, 48, local_views=2",
    "Normalize": "0.25, 0.5",
    "OneOf": "[Invert(), Grayscale(), Posterize(1)]",
    "Pad": "12, padding_mode='reflect'",
    "Posterize": "2",
    "QuarterTurns": "",
    "RandAugment": "2, 7, dialect='tensorflow'",
    "RandomAffine": "25, 0.1, (0.7, 1.2), 15, border='reflect'",
    "RandomCrop": "80, padding=16",
    "RandomErasing": "value='random', p=1",
    "RandomGrayscale": "p=0.5",
    "RandomPerspective": "p=1",
    "RandomResizedCrop": "96",
    "Rescale": "1 / 510, 0.25",
    "Resize": "(96, 64)",
    "ResizeWithPad": "96",
    "Rotate": "45",
    "ScaleAndCenterCrop": "110, 96",
    "ScaleJitter": "96, (0.3, 1.2)",
    "Sequential": "[VerticalFlip(p=1), Invert()], p=0.5",
    "Sharpness": "4",
    "SimCLR": "96",
    "SmartResize": "(96, 64)",
    "Solarize": "",
    "SolarizeAdd": "90",
    "SomeOf": "2, [VerticalFlip(p=1), Grayscale(), Cutout(40)]",
    "TimmAugment": '"rand-m9-mstd0.5-inc1"',
    "TrivialAugment": "",
    "VerticalFlip": "p=1",
    "Views": "[RandomResizedCrop(96), RandomResizedCrop(48, (0.05, 0.2))]",
    "WarpMatrix": "[[1.5, 0.4, -50], [0, 1.5, -24]], border='wrap'",
    "WeakRandAugment": "2, 2",
}
NEED_A_DULL_PHOTO = ("AutoContrast", "Equalize")

Pixels = NDArray[Any]


def folders() -> dict[str, str]:
    return {
        name: source.parent.name
        for source in (ROOT / "src" / "op").rglob("*.cpp")
        for name in re.findall(r"^STOKER_OP\((\w+)\)", source.read_text("utf-8"), re.MULTILINE)
    }


def argument_row(parameter: dict[str, Any]) -> str:
    default = "required" if parameter["required"] else f"`{short(parameter['default'])}`"
    cells = [f"`{parameter['name']}`", default, parameter["doc"], parameter["allowed"]]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def short(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(short, value))})"
    return f"{value:.4g}" if isinstance(value, float) else repr(value)


def entry(op: dict[str, Any]) -> str:
    name = op["name"]
    parts = [f"### {name}", op["doc"]]
    if op["parameters"]:
        header = ["| Argument | Default | Meaning | Allowed |", "|-|-|-|-|"]
        parts.append("\n".join([*header, *map(argument_row, op["parameters"])]))
    parts += [f"`{name}.{preset['name']}()`: {preset['doc']}" for preset in op["presets"]]
    if name in EXAMPLES:
        parts += [f"`{name}({EXAMPLES[name]})`:", f"![{name}](images/ops/{name}.jpg)"]
    return "\n\n".join(parts)


def page() -> str:
    folder_of = folders()
    by_title: dict[str, list[dict[str, Any]]] = {title: [] for title in SECTIONS.values()}
    for op in _core.describe_ops():
        by_title.setdefault(SECTIONS.get(folder_of[op["name"]], "Others"), []).append(op)
    contents = ["| Kind | Ops |", "|-|-|"]
    sections = []
    for title, members in by_title.items():
        links = (f"[{op['name']}](#{op['name'].lower()})" for op in members)
        contents.append(f"| {title} | {', '.join(links)} |")
        sections += [f"## {title}", *map(entry, members)]
    return "\n\n".join([INTRODUCTION.rstrip(), "\n".join(contents), *sections]) + "\n"


@cache
def photos() -> tuple[Pixels, Pixels]:
    from skimage import data

    fit = ops.SmartResize((HEIGHT, WIDTH))
    return fit(data.astronaut()[:384]), fit(data.coffee())


def most_varied(draws: list[Pixels]) -> list[Pixels]:
    """Each is the one least like those picked before it."""
    shrunk = (as_picture(draw).convert("RGB").resize((WIDTH // 4, HEIGHT // 4)) for draw in draws)
    small = np.stack([np.asarray(each, float) for each in shrunk])
    distances = np.abs(small[:, None] - small[None]).mean(axis=(2, 3, 4))
    picked = [0]
    while len(picked) < DRAWS and (nearest := distances[picked].min(axis=0)).any():
        picked.append(int(nearest.argmax()))
    return [draws[index] for index in picked]


def results(name: str, photo: Pixels) -> list[Pixels]:
    op = eval(f"{name}({EXAMPLES[name]})", dict(vars(ops)))
    level = next(each["level"] for each in _core.describe_ops() if each["name"] == name)
    if level != "batch" and name not in ("Views", "SimCLR", "MultiCrop", "Mosaic"):
        return most_varied([op(photo, seed) for seed in range(4 * DRAWS)])
    # A group's first half pairs with its second.
    images = np.stack([photo] * DRAWS + [photos()[1]] * DRAWS)
    pipe = stoker.arrays(image=images, label=np.arange(len(images)) // DRAWS).map(op)
    with pipe.batch(len(images)).loader() as loader:
        views = next(iter(loader))[:-1]
    return [view[row] for row in range(DRAWS // len(views)) for view in views]


def as_picture(pixels: Pixels) -> Image.Image:
    if pixels.dtype != np.uint8:
        white = 1 if pixels.max() < 2 else 255
        pixels = (pixels * (255 / white)).clip(0, 255).round().astype(np.uint8)
    return Image.fromarray(pixels.squeeze())


def picture(name: str) -> Image.Image:
    photo = photos()[0] // 3 + 70 if name in NEED_A_DULL_PHOTO else photos()[0]
    parts = [as_picture(pixels) for pixels in [photo, *results(name, photo)]]
    lefts = np.cumsum([0, *(part.width + GAP for part in parts)]).tolist()
    strip = Image.new("RGB", (lefts[-1] - GAP, max(part.height for part in parts)), "white")
    for part, left in zip(parts, lefts, strict=False):
        strip.paste(part, (left, (strip.height - part.height) // 2))
    return strip


def main() -> None:
    PICTURES.mkdir(parents=True, exist_ok=True)
    for name in EXAMPLES:
        picture(name).save(PICTURES / f"{name}.jpg", quality=75, optimize=True)
    PAGE.write_text(page(), encoding="utf-8")


if __name__ == "__main__":
    main()
