import numpy as np
import pytest

import stoker
from stoker import ops


def column(pipe, name, epoch=0):
    with pipe.select(name).batch(1000).loader() as loader:
        loader.set_epoch(epoch)
        return np.concatenate([batch[0] for batch in loader]).tolist()


def test_concat_matches_classes_by_name(folder, tmp_path, write_picture):
    for name in ("aardvark/a.png", "cat/b.png"):
        write_picture(tmp_path / "more" / name)
    parts = stoker.image_folder(folder).take(9), stoker.image_folder(tmp_path / "more")
    both = stoker.concat(*parts)
    assert both.classes == ["ant", "bee", "cat", "aardvark"]
    assert column(both, "label") == [0] * 7 + [1, 1, 3, 2]
    assert column(both, "path") == column(parts[0], "path") + column(parts[1], "path")
    np.testing.assert_array_equal(list(both)[-1].image, list(parts[1])[-1].image)
    assert stoker.Pipeline.from_json(both.to_json()) == both == stoker.concat(list(parts))
    assert sorted(next(iter(both.balanced(4, 1).select("label"))).label) == [0, 1, 2, 3]


def test_concat_keeps_each_parts_shuffle():
    part = stoker.synthetic(20, 1).shuffle()
    for epoch in (0, 1):
        indices = column(stoker.concat(part, part), "index", epoch)
        assert indices[20:] == [20 + index for index in column(part, "index", epoch)]


def test_mix_keeps_its_shares_in_every_batch_and_favours_no_sample():
    mixed = stoker.mix([stoker.synthetic(10, 1), stoker.synthetic(90, 1)], [3, 1])
    indices = np.array([column(mixed, "index", epoch) for epoch in range(18)])
    assert indices.shape == (18, 100)
    assert set((indices.reshape(-1, 20) < 10).sum(axis=1)) == {15}
    assert np.bincount(indices.ravel()).tolist() == [135] * 10 + [5] * 90
    assert stoker.Pipeline.from_json(mixed.to_json()) == mixed


def test_mix_reaches_every_rank_and_shuffles_its_parts_apart():
    part = stoker.synthetic(500, 1)
    mixed = stoker.mix([part, part], [7, 1])
    for rank in (0, 1):
        batches = mixed.shard(rank, 2).select("index").batch(4)
        assert 40 < sum((batch.index >= 500).sum() for batch in batches) < 85
    indices = column(stoker.mix(part, part, samples=20), "index")
    assert len({index % 500 for index in indices}) > 15


def test_what_cannot_be_joined_says_why(folder):
    pipe = stoker.image_folder(folder)
    for other, cause in [
        (pipe.map(ops.Resize(8)), "must come after"),
        (stoker.image_folder(folder, labels=False), "field 'label'"),
        (stoker.image_folder(folder, color="gray"), "how it is decoded"),
        (pipe.repeat(), "never ends"),
    ]:
        with pytest.raises(stoker.ArgumentError, match=cause):
            stoker.concat(pipe, other)
    with pytest.raises(stoker.ArgumentError, match="1 weights for 2"):
        stoker.mix(pipe, pipe, weights=[1])
