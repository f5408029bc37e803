import collections
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stoker
from stoker import ops

quickly = settings(max_examples=40)


def labelled(sizes, names=None):
    labels = np.random.default_rng(0).permutation(np.repeat(names or range(len(sizes)), sizes))
    return stoker.arrays(label=labels), labels


def batches(pipe, epoch=0, **options):
    with pipe.select("index").loader(**options) as loader:
        loader.set_epoch(epoch)
        return [batch.index.tolist() for batch in loader]


def members(pipe, epoch=0):
    return [index for batch in batches(pipe.batch(4096), epoch) for index in batch]


def surprise(counts, shares):
    """Chi-squared, in standard deviations from its mean."""
    expected = np.asarray(shares) / np.sum(shares) * np.sum(counts)
    freedom = expected.size - 1
    return (((counts - expected) ** 2 / expected).sum() - freedom) / np.sqrt(2 * freedom)


def assert_drawn_as(counts, shares):
    assert surprise(counts, shares) < 4
    skewed = shares * (1 + 0.2 * (np.arange(len(shares)) % 2))
    assert surprise(counts, skewed) > 4


@quickly
@given(st.lists(st.integers(1, 90), min_size=1, max_size=90), st.data())
def test_a_balanced_batch_is_distinct_classes_side_by_side(sizes, data):
    classes, examples = data.draw(st.integers(1, len(sizes))), data.draw(st.integers(1, 80))
    pipe, labels = labelled(sizes)
    found = batches(pipe.balanced(classes, examples, 3, data.draw(st.integers(0, 99))))
    assert len(found) == 3
    for blocks in np.reshape(found, (3, classes, examples)):
        assert (labels[blocks] == labels[blocks[:, :1]]).all()
        assert len(set(labels[blocks[:, 0]])) == classes
        for block in blocks:
            repeats = collections.Counter(block.tolist()).values()
            assert len(repeats) == min(examples, sizes[labels[block[0]]])
            assert max(repeats) - min(repeats) <= 1


@pytest.mark.parametrize(("count", "classes", "examples"), [(12, 8, 3), (40, 3, 2), (90, 70, 1)])
def test_classes_and_their_examples_are_drawn_uniformly(count, classes, examples):
    sizes = 3 + np.arange(count) % 7
    pipe, labels = labelled(sizes)
    drawn = np.array(batches(pipe.balanced(classes, examples, steps=6000, seed=1)))
    for column in (0, -1):  # so the place in the batch says nothing either
        counts = np.bincount(labels[drawn[:, column]])
        assert surprise(counts, np.ones(count)) < 4
        assert surprise(counts, sizes) > 4
    assert_drawn_as(np.bincount(drawn.ravel()), 1 / sizes[labels])


def test_pairs_of_classes_meet_equally_often():
    pipe, labels = labelled([2] * 9)
    drawn = labels[batches(pipe.balanced(2, 1, steps=20000))]
    pairs = np.bincount(drawn[:, 0] * 9 + drawn[:, 1], minlength=81).reshape(9, 9)
    assert_drawn_as(pairs[~np.eye(9, dtype=bool)], np.ones(72))


@pytest.mark.parametrize("names", [["b", "é", ""], [10**15, -7, 3], [0.5, 2.0, -1e30]])
def test_any_labels_serve_and_classes_can_be_chosen_and_capped(names):
    pipe, labels = labelled([9, 8, 7], names)
    drawn = np.unique(batches(pipe.balanced(2, 2, 200, classes=names[:2], max_per_class=3)))
    assert collections.Counter(labels[drawn].tolist()) == dict.fromkeys(names[:2], 3)
    later = batches(pipe.balanced(2, 2, 200, classes=names[:2], max_per_class=3), epoch=5)
    assert np.unique(later).tolist() == drawn.tolist()


def test_a_source_with_no_list_of_labels_is_read_once():
    reads = []

    class Items:
        def __len__(self):
            return 30

        def __getitem__(self, index):
            reads.append(index)
            return {"x": np.float32(index), "speaker": "abc"[index % 3]}

    pipe = stoker.from_dataset(Items())
    reads.clear()
    train, _ = pipe.split(0.8, stratify="speaker")
    sampler = train.balanced(3, 2, by="speaker")
    assert sorted(reads) == list(range(30))
    assert all(np.bincount(np.array(batch) % 3).tolist() == [2, 2, 2] for batch in batches(sampler))


SAMPLERS = {
    "balanced": lambda pipe: pipe.balanced(4, 3, seed=2),
    "steps": lambda pipe: pipe.balanced(4, 3, steps=7).batch(12),
    "repeated": lambda pipe: pipe.balanced(4, 3, steps=3).repeat(3),
    "weighted": lambda pipe: pipe.weighted(seed=2).batch(12),
    "bucketed": lambda pipe: pipe.bucketed(12, by="label", seed=2),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_samplers_ignore_threads_and_shard_and_resume(name):
    pipe = SAMPLERS[name](labelled([21] * 8)[0])
    whole = batches(pipe)
    assert batches(pipe, epoch=1) != whole
    assert batches(pipe.map(ops.OneHot(8)), threads=3) == whole
    assert batches(pickle.loads(pickle.dumps(pipe))) == whole
    ranks = [batches(pipe.shard(rank, 2)) for rank in range(2)]
    dealt = [batch for step in zip(*ranks, strict=True) for batch in step]
    assert dealt[: len(whole)] == whole
    assert {len(batch) for batch in dealt} == {12}
    with pipe.select("index").loader() as first, pipe.select("index").loader(threads=2) as second:
        running = iter(first)
        next(running)
        second.load_state_dict(first.state_dict())
        assert [batch.index.tolist() for batch in second] == whole[1:]


@pytest.mark.parametrize("steps", [None, 20])
def test_a_bad_sample_is_replaced_from_its_own_class(steps):
    good = bytes(stoker._core.encode_png(np.zeros((2, 2, 3), np.uint8)))
    files = [b"broken" if index < 5 else good for index in range(40)]
    pipe = stoker.arrays(image=files, label=np.arange(40) % 5).balanced(5, 4, steps).repeat(4)
    with pipe.select("image", "index").loader(on_error="replace") as loader:
        blocks = np.concatenate([batch.index for batch in loader]).reshape(-1, 4)
        assert loader.stats()["bad_samples"] > 0
    assert blocks.min() >= 5
    assert (blocks % 5 == blocks[:, :1] % 5).all()
    assert all(len(set(block)) == 4 for block in blocks)


def test_weights_by_sample_class_and_frequency():
    sizes = np.array([30, 3, 12])
    pipe, names = labelled(sizes, ["a", "b", "c"])
    labels = np.searchsorted(["a", "b", "c"], names)
    own = np.arange(1.0, 46.0)
    for sampler, shares in [
        (pipe.weighted(samples=60000), 1 / sizes[labels]),
        (pipe.weighted(own * 1e306, 60000), own),
        (pipe.weighted(lambda index: index + 1, 60000), own),
        (pipe.weighted({"a": 1, "b": 2, "c": 3}, 60000), labels + 1.0),
        (pipe.weighted(class_weights=[1, 2, 3], samples=60000), labels + 1.0),
        (stoker.arrays(w=own).weighted("w", 60000), own),
    ]:
        assert_drawn_as(np.bincount(members(sampler)), shares)
    assert set(members(pipe.weighted(own % 2, 5000))) == set(range(0, 45, 2))


@quickly
@given(st.lists(st.integers(0, 30), min_size=1, max_size=200), st.integers(1, 9), st.booleans())
def test_buckets_give_each_sample_once_with_its_mask(lengths, size, has_boundaries):
    pipe = stoker.arrays(tokens=[np.arange(length) + 1 for length in lengths])
    pipe = pipe.bucketed(size, boundaries=[5, 20] if has_boundaries else None, padding=-1)
    seen = []
    for tokens, mask, indices in pipe.select("tokens", "tokens_mask", "index"):
        own = np.array(lengths)[indices, None]
        np.testing.assert_array_equal(mask, np.arange(own.max()) < own)
        np.testing.assert_array_equal(tokens, np.where(mask, np.arange(own.max()) + 1, -1))
        seen += indices.tolist()
    assert sorted(seen) == list(range(len(lengths)))


def test_buckets_spare_padding_and_drop_last_keeps_them_apart():
    lengths = np.random.default_rng(0).integers(1, 200, 2003)
    pipe = stoker.arrays(length=lengths)

    def padded_share(found):
        return sum(len(batch) * lengths[batch].max() for batch in found) / lengths.sum()

    assert padded_share(batches(pipe.bucketed(16))) < 1.05
    assert padded_share(batches(pipe.shuffle().batch(16))) > 1.5
    pure = pipe.bucketed(16, "length", [50, 100], drop_last=True)
    kinds = [set(np.digitize(lengths[batch], [50, 100])) for batch in batches(pure)]
    assert {len(kind) for kind in kinds} == {1}
    assert kinds != sorted(kinds, key=min)
    assert len({i for epoch in range(6) for batch in batches(pure, epoch) for i in batch}) == 2003


@quickly
@given(st.lists(st.integers(4, 40), min_size=3, max_size=12), st.integers(0, 99), st.booleans())
def test_split_parts_are_disjoint_exact_and_lasting(sizes, seed, stratify):
    pipe, labels = labelled(sizes)
    shares = (0.5, 0.3, 0.2)
    parts = pipe.shuffle(5).split(*shares, seed=seed, stratify=stratify)
    found = [members(part) for part in parts]
    assert sorted(np.concatenate(found)) == list(range(len(labels)))
    unshuffled = pipe.split(shares, seed=seed, stratify=stratify)
    for part, indices, share, plain in zip(parts, found, shares, unshuffled, strict=True):
        assert abs(len(indices) - share * len(labels)) <= 1
        assert sorted(members(part, epoch=3)) == sorted(indices) == members(plain)
        if stratify:
            counts = np.bincount(labels[indices], minlength=len(sizes))
            assert abs(counts - len(indices) / len(labels) * np.array(sizes)).max() < 2


def test_split_stays_shuffled_and_favours_no_sample():
    pipe, _ = labelled([7, 13, 1, 9])
    train, _ = pipe.shuffle().split(0.8)
    assert members(train) != members(train, epoch=1)
    chosen = [pipe.split(6, seed=seed, stratify=True)[0]._core.indices() for seed in range(1500)]
    assert_drawn_as(np.bincount(np.concatenate(chosen)), np.ones(30))


@quickly
@given(st.lists(st.integers(1, 30), min_size=3, max_size=40), st.booleans())
def test_split_keeps_groups_whole(sizes, stratify):
    videos = np.repeat(np.arange(len(sizes)), sizes)
    pipe = stoker.arrays(label=videos % 2, video=[f"v{video}" for video in videos])
    found = [
        videos[members(p)] for p in pipe.split(0.6, 0.2, 0.2, group="video", stratify=stratify)
    ]
    assert sum(len(set(part)) for part in found) == len(sizes)
    assert all(len(part) for part in found)
    assert abs(len(found[1]) - 0.2 * len(videos)) <= max(sizes) + 1


def test_filter_and_json_over_a_folder(tmp_path):
    for number in range(12):
        (folder := tmp_path / "abc"[number % 3]).mkdir(exist_ok=True)
        picture = np.zeros((number + 1, 2, 3), np.uint8)
        (folder / f"{number:02}.png").write_bytes(bytes(stoker._core.encode_png(picture)))
    pipe = stoker.image_folder(tmp_path)
    for kept, expected in [
        (pipe.filter(label="b"), [4, 5, 6, 7]),
        (pipe.filter(lambda path: "0.png" in path, label=["a", 1]), [0, 7]),
        (pipe.filter(lambda label, index: label == 2 and index % 2), [9, 11]),
        (pipe.filter(lambda sample: sample["label"] == 0 and sample.index), [1, 2, 3]),
        (pipe.filter(lambda image_shape: image_shape[0] > 10), [7, 11]),
        (pipe.filter(np.arange(12) > 9), [10, 11]),
        (pipe.filter([8, 2]), [2, 8]),
        (pipe.filter(lambda label: False), []),
    ]:
        assert members(stoker.Pipeline.from_json(kept.to_json())) == expected
    by_folder = pipe.split(0.7, group=lambda path: path.split("/")[-2])[1].weighted(np.ones(4))
    assert (
        len({index // 4 for index in members(stoker.Pipeline.from_json(by_folder.to_json()))}) == 1
    )


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda p: p.balanced(4, 2), "4 classes, but the samples have only 3"),
        (lambda p: p.balanced(3, 2, classes=[0, 1]), "3 classes, but `classes` leaves only 2"),
        (lambda p: p.balanced(2, 2, classes=[0, 9]), "no class 9; the 3 classes"),
        (lambda p: p.balanced(2, 2, by=[0, 1, 1, 0, np.nan, 1]), "sample 4 is nan"),
        (lambda p: p.balanced(2, 2, by=np.eye(6)), "one-hot"),
        (lambda p: p.balanced(2, 2, by="name"), "balanced: the samples have no field 'name'"),
        (lambda p: p.batch(4).balanced(2, 2), r"remove the batch\(4\)"),
        (lambda p: p.balanced(2, 2).batch(5), "already makes batches of 4"),
        (lambda p: p.weighted([1, 1, np.nan, 1, 1, 1]), "sample 2 is nan"),
        (lambda p: p.weighted([1, -2, 1, 1, 1, 1]), "sample 1 is -2"),
        (lambda p: p.weighted([1, 2]), "2 values for 6 samples"),
        (lambda p: p.weighted(np.zeros(6)), "all 6 weights are 0"),
        (lambda p: p.weighted({0: 1, 1: np.nan, 2: 1}), "class 1 is nan"),
        (lambda p: p.weighted({0: 1}), "2 of the 3 classes have no weight"),
        (lambda p: p.bucketed(4, "label", [1], drop_last=True).bucketed(2), "must come before"),
        (lambda p: p.bucketed(2, "label", [2, 1]), "must rise"),
        (lambda p: p.split(0.8, 0.3), "add up to 1.1; expected 1, or the 6 samples"),
        (lambda p: p.split(7), "0 to 6; got 7"),
        (lambda p: p.split([0.25] * 4, group="label"), "3 groups cannot fill 4 parts"),
        (lambda p: p.repeat(2).split(0.5), "must come before repeat"),
        (lambda p: p.filter([1, 6]), "index 6 is out of range for 6 samples"),
        (lambda p: p.filter(lambda y: y == 1), "name the function's parameter"),
        (lambda p: p.filter(label="cat"), "never 'cat'"),
    ],
)
def test_mistakes_are_explained_with_their_numbers(step, message):
    with pytest.raises(stoker.Error, match=message):
        step(labelled([2, 2, 2])[0])
