"""The twelve models."""

from __future__ import annotations

from typing import NamedTuple

from stoker._errors import ArgumentError


class Application(NamedTuple):
    name: str  # in keras.applications
    side: int


APPLICATIONS = {
    application.name.lower(): application
    for application in (
        Application("VGG16", 224),
        Application("VGG19", 224),
        Application("InceptionV3", 299),
        Application("Xception", 299),
        Application("ResNet50", 224),
        Application("InceptionResNetV2", 299),
        Application("MobileNet", 224),
        Application("DenseNet121", 224),
        Application("DenseNet169", 224),
        Application("DenseNet201", 224),
        Application("NASNetLarge", 331),
        Application("NASNetMobile", 224),
    )
}


def find_application(name: str) -> Application:
    if name.lower() not in APPLICATIONS:
        raise ArgumentError(f"there is no model {name!r}. Choose from: {', '.join(APPLICATIONS)}.")
    return APPLICATIONS[name.lower()]
