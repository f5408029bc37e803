"""The folders depend on each other in the order that docs/architecture.md gives."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
API = "include/stoker"


def documented_order():
    section = (ROOT / "docs" / "architecture.md").read_text("utf-8").partition("| Folder |")[2]
    first_cells = re.findall(r"^\| (`.*?) \|", section.partition("\n\n")[0], re.MULTILINE)
    return [API, *re.findall(r"`(.*?)`", " ".join(first_cells))]


def backward_includes(order):
    found = []
    for place, folder in enumerate(order):
        for file in (ROOT / folder).rglob("*"):
            if file.suffix not in (".h", ".cpp", ".cu"):
                continue
            for top in re.findall(r'^#include "(\w+)/', file.read_text("utf-8"), re.MULTILINE):
                if (API if top == "stoker" else f"src/{top}") in order[place + 1 :]:
                    found.append(f"{file.relative_to(ROOT)} includes from {top}")
    return found


def test_every_folder_has_its_place():
    present = {f"src/{file.relative_to(ROOT).parts[1]}" for file in ROOT.glob("src/*/**/*.cpp")}
    assert set(documented_order()) == present | {API, "cuda", "bindings"}


def test_no_folder_includes_from_a_later_one():
    assert backward_includes(documented_order()) == []
    assert backward_includes(["src/op", "src/image/program"])
