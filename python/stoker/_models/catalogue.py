"""The models of `keras.applications` that the benchmark trains."""

from __future__ import annotations

from typing import NamedTuple

from stoker._errors import ArgumentError


class Application(NamedTuple):
    name: str  # in keras.applications
    side: int  # of its square input


_SIDES = {"InceptionV3": 299, "Xception": 299, "InceptionResNetV2": 299, "NASNetLarge": 331}
_NAMES = (
    *("VGG16", "VGG19", "InceptionV3", "Xception", "ResNet50", "InceptionResNetV2", "MobileNet"),
    *("DenseNet121", "DenseNet169", "DenseNet201", "NASNetLarge", "NASNetMobile"),
)
APPLICATIONS = {name.lower(): Application(name, _SIDES.get(name, 224)) for name in _NAMES}


def find_application(name: str) -> Application:
    if name.lower() not in APPLICATIONS:
        raise ArgumentError(f"there is no model {name!r}. Choose from: {', '.join(APPLICATIONS)}.")
    return APPLICATIONS[name.lower()]
