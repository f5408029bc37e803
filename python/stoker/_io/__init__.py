"""Reading files: the lowest layer of the package."""

from stoker import _core
from stoker._io.pillow import open_image

_core.set_image_codec(open_image)
