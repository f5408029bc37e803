import numpy as np
import pytest

import stoker
from stoker import ops


def epochs(pipe, count=2):
    with pipe.loader() as loader:
        return [[column.tobytes() for column in batch] for _ in range(count) for batch in loader]


def samples_left_when_the_files_go(pipe, folder):
    list(pipe)
    for path in folder.glob("*/*"):
        path.unlink()
    return sum(bool(sample.valid) for sample in pipe.loader(on_error="mask"))


@pytest.mark.parametrize("budget", [{"memory": "1MB"}, {"disk": 1 << 20}, {"memory": "9 KiB"}])
@pytest.mark.parametrize("prefix", [[], [ops.CenterCrop(30), ops.Cast("float32"), ops.OneHot()]])
def test_changes_no_batch(folder, budget, prefix):
    start = stoker.image_folder(folder).shuffle().map(prefix)
    rest = (ops.RandomCrop(20), ops.Invert())
    expected = epochs(start.map(rest).batch(4))
    assert epochs(start.cache(**budget).map(rest).batch(4)) == expected
    assert expected[:6] != expected[6:]


@pytest.mark.parametrize(
    ("budget", "kept"),
    [({"memory": "1GB"}, 21), ({"memory": 36_000}, 6), ({"memory": 36_000, "disk": "30kB"}, 12)],
)
def test_helps_in_proportion_to_its_budget(folder, budget, kept):
    pipe = stoker.image_folder(folder).map(ops.Resize((40, 40))).cache(**budget)
    assert samples_left_when_the_files_go(pipe, folder) == kept


def test_keeps_encoded_files_on_disk(folder):
    pipe = stoker.image_folder(folder).cache(disk="1MB")
    assert samples_left_when_the_files_go(pipe, folder) == 21


def test_unwritable_cache_folder_costs_only_time(folder, monkeypatch, caplog):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(folder / "ant/00.jpg/cache"))
    pipe = stoker.image_folder(folder).batch(4)
    assert epochs(pipe.cache(disk="1MB")) == epochs(pipe)
    assert caplog.text.count("no more samples go to disk") == 1


@pytest.mark.parametrize(
    "op", [ops.RandomCrop(8), ops.HorizontalFlip(), ops.RandAugment(), ops.SimCLR(8), np.flipud]
)
def test_random_ops_are_never_cached_by_accident(folder, op):
    pipe = stoker.image_folder(folder).map(op)
    with pytest.raises(stoker.ArgumentError, match="may be random"):
        pipe.cache(memory="1MB")
    frozen = pipe.cache(memory="1MB", freeze=True).batch(21)
    list(frozen.loader(threads=0))
    first, second = epochs(frozen)
    assert first == second


def test_budget_is_checked(folder):
    for budget in ({"memory": 0}, {"memory": "lots"}, {"disk": -1}):
        with pytest.raises(stoker.ArgumentError, match="8GB"):
            stoker.image_folder(folder).cache(**budget)
