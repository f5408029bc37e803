import io
import json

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


@pytest.fixture
def write_coco(tmp_path, write_images):
    """Writes a file with one 8x6 image, and returns the arguments that open it.

    `categories` maps ids to names, or to (name, supercategory). `used` lists the objects' ids.
    """
    write_images(tmp_path, "0.png")

    def category(number, name):
        names = (name,) if isinstance(name, str) else name
        return {"id": number, **dict(zip(("name", "supercategory"), names, strict=False))}

    def write(name, categories, used=None, **more):
        content = {
            "images": [{"id": 1, "file_name": "0.png", "width": 8, "height": 6}],
            "annotations": [
                {"image_id": 1, "category_id": number, "bbox": [1, 1, 4, 4]}
                for number in (categories if used is None else used)
            ],
            "categories": [category(*entry) for entry in categories.items()],
        }
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content | more))
        return tmp_path / name, tmp_path

    return write
