import os
import random
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Property tests try the same examples in every run, and do not judge how long they take.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def seeded():
    """Whatever takes its seed from a global generator does not depend on the tests before it."""
    random.seed(0)
    np.random.seed(0)


@pytest.fixture(scope="session")
def data():
    """The folder of public test files."""
    folder = os.environ.get("STOKER_TEST_DATA")
    if not folder:
        pytest.skip("set STOKER_TEST_DATA to the folder of public test files")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STOKER_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
