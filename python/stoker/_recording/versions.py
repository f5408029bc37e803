"""The releases that the hooks have been tested against. docs/dataloader.md lists them."""

from __future__ import annotations

import re
import sys

# By module: its name in prose, and the first and last verified (major, minor) release.
VERIFIED = {
    "PIL": ("Pillow", (11, 0), (13, 0)),
    "albucore": ("albucore", (0, 0), (0, 0)),
    "albumentations": ("Albumentations", (2, 0), (2, 0)),
    "cv2": ("OpenCV", (4, 10), (5, 1)),
    "timm": ("timm", (1, 0), (1, 0)),
    "torch": ("PyTorch", (2, 3), (2, 16)),
    "torchvision": ("torchvision", (0, 18), (0, 29)),
}


def version_text(module: str) -> str:
    """Empty unless the module is imported."""
    return str(getattr(sys.modules.get(module), "__version__", ""))


def release_of(module: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version_text(module))[:2])


def is_verified(module: str) -> bool:
    _, first, last = VERIFIED[module]
    return first <= release_of(module) <= last


def unverified_note(module: str) -> str:
    name, first, last = VERIFIED[module]
    releases = " to ".join(dict.fromkeys(f"{major}.{minor}" for major, minor in (first, last)))
    return (
        f"{name} {version_text(module)} runs its own code, because stoker has been checked only "
        f"against {releases}."
    )
