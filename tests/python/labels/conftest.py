import io

import pytest
from PIL import Image
from records.conftest import offline, server  # noqa: F401


@pytest.fixture(scope="session")
def write_images():
    """Writes a small image at each of the paths below a root, and returns the root."""
    Image.new("RGB", (8, 6)).save(content := io.BytesIO(), "PNG")

    def write(root, *paths):
        for path in paths:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content.getvalue())
        return root

    return write
