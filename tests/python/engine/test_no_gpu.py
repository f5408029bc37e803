import pytest

import stoker


def test_asking_for_a_gpu_that_is_not_there_says_what_to_do():
    import torch

    if torch.cuda.is_available():
        pytest.skip("this machine has a GPU")
    with pytest.raises(stoker.DeviceError, match='device="cpu"'):
        stoker.synthetic().loader("torch", "cuda")
    # The engine's own check, which C++ programs meet.
    with pytest.raises(stoker.DeviceError, match='device="cpu"'):
        stoker.synthetic().loader(cuda=0)
    with pytest.raises(stoker.ArgumentError, match="needs device='cuda'"):
        stoker.synthetic().loader(placement="gpu")
