import sys

import numpy as np
import pytest
from PIL import Image

from stoker._cli import main


@pytest.fixture(scope="session")
def pets(tmp_path_factory):
    """Three classes of four textured JPEG files."""
    root = tmp_path_factory.mktemp("pets")
    rng = np.random.default_rng(0)
    for name in ("cat", "Émeu", "犬"):
        (root / name).mkdir()
        for number in range(4):
            coarse = Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8))
            coarse.resize((160, 120)).save(root / name / f"{number}.jpg")
    return root


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line, and gives what it printed. A failure raises SystemExit."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["stoker", *map(str, arguments)])
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
        return capsys.readouterr().out

    return run
