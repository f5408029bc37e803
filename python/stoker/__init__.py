"""Feed training from the files you already have, at the speed of the hardware."""

from stoker._errors import Error

__all__ = ["Error"]
