import os

import pytest
import torch

from stoker._recording import payoff

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"


@pytest.fixture(autouse=True)
def never_resting(request, monkeypatch):
    """The tests' images are too small to gain, and torch's code would be compared with itself."""
    if "resting" not in request.fixturenames:
        monkeypatch.setattr(payoff, "HOOKING_A_BATCH", -float("inf"))
        monkeypatch.setattr("stoker._recording.hooks.albumentations._WORTHWHILE_PIXELS", 1)


@pytest.fixture
def resting():
    """Leaves the loader to judge whether the hooks pay."""


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, torch's threads spend far longer waiting for each other than working."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
