import itertools
import json

import numpy as np
import pytest

import stoker
from stoker import ops


def augmented(folder, seed=1):
    pipe = stoker.image_folder(folder).shuffle(seed=seed)
    return pipe.map(ops.RandomResizedCrop(16), ops.HorizontalFlip()).batch(4)


def contents(batches):
    return [tuple(column.tobytes() for column in batch) for batch in batches]


@pytest.mark.parametrize("delivered", range(7))
def test_resumes_after_any_batch_at_another_thread_count(folder, delivered):
    whole = augmented(folder).loader(threads=1)
    expected = contents([*whole, *whole])
    first = augmented(folder).loader(threads=4)
    batches = iter(first)
    seen = contents(itertools.islice(batches, delivered))
    second = augmented(folder).loader(threads=delivered)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    iter(second)  # frameworks make iterators that they never use
    second.set_epoch(second.epoch)
    while second.epoch < 2:
        seen += contents(second)
    assert seen == expected
    assert expected[:6] != expected[6:]


def test_set_epoch_counts_until_the_first_batch(folder):
    loader = augmented(folder).loader()
    start = contents(itertools.islice(loader, 2))
    assert contents(loader) == contents(augmented(folder).loader(epoch=1))
    assert loader.epoch == 2
    late = iter(loader)
    loader.set_epoch(0)
    assert contents([next(late)]) == start[:1]


def test_a_look_inside_the_loop_leaves_it_alone(folder):
    loader = augmented(folder).loader()
    seen = [(batch, next(iter(loader)))[0] for batch in loader]
    assert contents(seen) == contents(augmented(folder))


def test_state_of_other_data_or_another_order_is_refused(folder, tmp_path):
    state = augmented(folder).loader().state_dict()
    with pytest.raises(stoker.StateError, match="another order"):
        augmented(folder, seed=2).loader().load_state_dict(state)
    moved = folder.rename(tmp_path / "moved")
    loader = augmented(moved).loader()
    loader.load_state_dict(state)
    loader.load_state_dict({})
    for damage, cause in [({"position": -1}, "position"), ({"version": 2}, "Upgrade")]:
        with pytest.raises(stoker.StateError, match=cause):
            loader.load_state_dict({**state, **damage})
    (moved / "ant/00.jpg").unlink()
    with pytest.raises(stoker.StateError, match="of 21 samples; this source has 20"):
        augmented(moved).loader().load_state_dict(state)


def test_kept_batches_never_change(folder):
    pipe = stoker.image_folder(folder).repeat().map(ops.RandomResizedCrop(64)).batch(3).take(100)
    with pipe.loader(threads=3) as loader:
        kept = [(batch.image, batch.image.copy()) for batch in loader]
    assert all(np.array_equal(*pair) and pair[0].ctypes.data % 64 == 0 for pair in kept)


def test_stats_count_what_was_delivered(folder):
    with augmented(folder).loader(threads=2) as loader:
        list(loader)
        stats = loader.stats()
    assert (stats["threads"], stats["batches"], stats["samples"]) == (2, 6, 21)
    assert stats["stages"]["read"]["bytes"] >= sum(p.stat().st_size for p in folder.glob("*/*"))
    assert all(stats["stages"][stage]["cpu_seconds"] > 0 for stage in ("decode", "transform"))


def test_default_threads_are_shared_among_local_ranks(folder, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4096")
    assert augmented(folder).loader().stats()["threads"] == 1


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_torch_gets_the_same_values_as_nchw(folder, channels_last, dtype):
    import torch

    pipe = augmented(folder).map(ops.Cast(dtype))
    image, label = next(iter(pipe.loader("torch", channels_last=channels_last)))
    expected = next(iter(pipe)).image.astype(np.float32).transpose(0, 3, 1, 2)
    assert (image.dtype, label.dtype) == (getattr(torch, dtype), torch.int64)
    assert image.is_contiguous() != channels_last
    np.testing.assert_array_equal(image.float(), expected)


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-200]),
    "web page": lambda path: path.write_text("<!DOCTYPE html><html><title>404</title>"),
    "gone": lambda path: path.unlink(),
}


@pytest.fixture(params=DAMAGE)
def damaged(request, folder):
    """A pipeline whose sample 9 is bad."""
    pipe = stoker.image_folder(folder).map(ops.RandomResizedCrop(8)).batch(4)
    DAMAGE[request.param](folder / "bee/07.jpg")
    return pipe


def test_bad_sample_raises_with_its_name(damaged):
    batches = iter(damaged.loader())
    assert len(list(itertools.islice(batches, 2))) == 2
    with pytest.raises(stoker.Error, match=r"bee/07.jpg: .+\n.*stoker check .*on_error"):
        next(batches)
    assert len(list(batches)) == 3


def test_bad_sample_is_replaced_counted_and_logged_once(damaged, caplog):
    pipe = damaged.select("image", "label", "index")
    loader = pipe.loader(on_error="replace", threads=3)
    batches = list(loader)
    indices = np.concatenate([batch.index for batch in batches])
    assert np.flatnonzero(indices != np.arange(21)).tolist() == [9]
    assert batches[2].label[1] == indices[9] // 7
    list(loader)
    assert (loader.stats()["bad_samples"], caplog.text.count("07.jpg")) == (2, 1)
    assert contents(batches) == contents(pipe.loader(on_error="replace", threads=0))


def test_bad_sample_is_masked(damaged):
    image, _, valid = map(np.concatenate, zip(*damaged.loader(on_error="mask"), strict=True))
    assert np.flatnonzero(~valid).tolist() == [9]
    assert np.array_equal(image.any(axis=(1, 2, 3)), valid)


def test_replacing_gives_up_when_every_file_is_bad(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"")
    with pytest.raises(stoker.DecodeError, match="bad too"):
        list(stoker.image_folder(tmp_path).loader(on_error="replace"))
