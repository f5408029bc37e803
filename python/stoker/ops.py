"""The ops for `Pipeline.map`. Each class is made from its declaration in the engine."""

import difflib
from typing import NoReturn

from stoker._pipeline import op as _op
from stoker._pipeline.function import Function
from stoker._pipeline.op import Op

globals().update(_op.CLASSES)

__all__ = ["Function", "Op"]
__all__ += list(_op.CLASSES)

# Ops that other libraries call by quite different names.
_ELSEWHERE = {
    "Compose": "Sequential([...])",
    "LabelSmoothing": "OneHot(smoothing=0.1)",
    "Lambda": "Function(f)",
    "RandomApply": "Sequential([...], p=0.5)",
    "RandomChoice": "OneOf([...])",
    "RandomRotation": "Rotate(degrees)",
    "ToTensor": "Cast('float32', scale=True), or Normalize alone",
}


def __getattr__(name: str) -> NoReturn:
    alike = difflib.get_close_matches(name.removeprefix("Random"), __all__, n=1)
    advice = _ELSEWHERE.get(name) or next(iter(alike), None)
    raise AttributeError(f"stoker.ops has no {name}." + (f" Try {advice}." if advice else ""))
