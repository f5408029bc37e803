import pytest
from PIL import Image


@pytest.fixture
def root(tmp_path):
    (tmp_path / "sub").mkdir()
    for shade, name in enumerate(["a.png", "sub/b.png", "c d.png"]):
        Image.new("L", (2, 2), shade).save(tmp_path / name)
    return tmp_path
