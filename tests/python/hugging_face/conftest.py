import os

import pytest
from records.conftest import offline  # noqa: F401
from storage.conftest import cache, web  # noqa: F401


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """The library, with its cache in a temporary folder and no way to the Hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_DATASETS_CACHE", os.fspath(tmp_path_factory.mktemp("datasets")))
        patch.setenv("HF_DATASETS_OFFLINE", "1")
        patch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "0")
        library = pytest.importorskip("datasets")
    library.disable_progress_bars()
    return library
