"""Promises that each source must keep, whatever it reads."""

import itertools

import numpy as np
import pytest
from stress.every_source import MAKERS, for_training, make, same
from stress.scenario import IS_FULL

pytestmark = pytest.mark.parametrize("name", MAKERS)


def test_64_threads_and_resuming_change_no_batch_and_kept_ones_stay(name, tmp_path):
    count = 400 if IS_FULL else 100
    pipe = for_training(make(name, tmp_path)(), endless=True)
    with pipe.loader(threads=1) as loader:
        copies = [[np.copy(part) for part in batch] for batch in itertools.islice(loader, count)]
    kept, state = [], {}
    for threads in (64, 3, 0, 64):
        with pipe.loader(threads=threads) as loader:
            loader.load_state_dict(state)
            kept += itertools.islice(loader, count // 4)
            state = loader.state_dict()
    assert all(same(*pair) for pair in zip(kept, copies, strict=True))
    assert not same(kept[0], kept[1])
