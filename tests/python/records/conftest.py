import os

import pytest
from records.file_server import FileServer

# Or gcsfs probes each bucket over gRPC, which no emulator answers. It is read on import.
os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """Leaves the clients no credentials, proxy or metadata server to turn to."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "FSSPEC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def server(tmp_path, offline):
    pytest.importorskip("aiohttp")
    (tmp_path / "served").mkdir()
    running = FileServer(tmp_path / "served")
    yield running
    running.close()
