import pytest
from records.conftest import offline  # noqa: F401
from storage.mock_services import MockServer


@pytest.fixture
def web(offline):  # noqa: F811
    """A server that plays a web site, S3, Google Cloud Storage or the Hugging Face Hub."""
    pytest.importorskip("aiohttp")
    server = MockServer()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def cache(offline, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.delenv("STOKER_CACHE_LIMIT", raising=False)
    return tmp_path / "cache"
