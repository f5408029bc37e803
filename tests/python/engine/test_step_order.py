"""Steps mean what they read as, or raise an error that says how to reorder them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stoker
from stoker import ops

PIPE = stoker.arrays(
    image=np.zeros((12, 8, 8, 3), np.uint8),
    label=np.arange(12) % 4,
    boxes=np.tile([1, 1, 4, 4], (12, 1, 1)),
)
RELABELLED = PIPE.map(lambda label: 3 - label)
FLIPPED = PIPE.map(ops.HorizontalFlip())


def indices(pipe):
    return [each.index.tolist() for each in pipe.select("index").loader()]


@pytest.mark.parametrize(
    "build",
    [
        lambda: RELABELLED.filter(label=0),
        lambda: RELABELLED.filter(lambda label: label == 0),
        lambda: RELABELLED.weighted(),
        lambda: RELABELLED.balanced(2, 2),
        lambda: RELABELLED.split(0.5, stratify=True),
        lambda: PIPE.map(ops.Resize(4)).filter(lambda image_shape: image_shape[0] > 4),
        lambda: PIPE.batch(4).shuffle(),
        lambda: PIPE.batch(4).split(0.5),
        lambda: PIPE.batch(4).filter(label=0),
        lambda: PIPE.shard(0, 2).shuffle(),
        lambda: PIPE.shard().take(3),
        lambda: PIPE.batch(2).take(2).shard(0, 2),
        lambda: PIPE.select("image").map(ops.Function(np.mean, outputs="mean")),
        lambda: FLIPPED.annotations(per_object=[]),
        lambda: FLIPPED.map(ops.ConvertBoxes("xyxy", source="xywh")),
    ],
)
def test_a_misleading_order_is_refused(build):
    with pytest.raises(stoker.ArgumentError, match=r"(?i)put .* (before|after) "):
        build()


def test_ops_that_leave_the_label_alone_may_come_first():
    assert indices(FLIPPED.map(ops.OneHot(4)).filter(label=1)) == [1, 5, 9]


def test_an_op_on_batches_needs_them():
    with pytest.raises(stoker.ArgumentError, match=r"needs batch\(\)"):
        PIPE.map(ops.MixUp(num_classes=4)).loader()


@given(st.integers(1, 12), st.integers(1, 3), st.booleans(), st.integers(1, 20))
def test_repeat_after_batch_repeats_the_batches(size, world, drop_last, count):
    drop_last &= size * world <= 12
    for rank in range(world):
        batched = PIPE.shard(rank, world).batch(size, drop_last).select("index", "valid")
        once, thrice, cut = (
            [each.index[each.valid].tolist() for each in pipe.loader()]
            for pipe in (batched, batched.repeat(3), batched.repeat().take(count))
        )
        assert thrice == once * 3
        assert cut == (once * count)[:count]
        assert len(batched.repeat(3)) == len(thrice)


def test_shuffle_keeps_the_seed():
    assert indices(PIPE.seed(7).shuffle()) == indices(PIPE.shuffle(7)) != indices(PIPE.shuffle())


def test_mixed_pipelines_have_orders_of_their_own():
    part = stoker.arrays(x=np.arange(50)).shuffle()

    def orders(**options):
        drawn = np.array(indices(stoker.mix(part, part, **options)))
        return drawn[drawn < 50][:40], drawn[drawn >= 50][:40] - 50

    first, second = orders()
    assert np.mean(first == second) < 0.2
    assert np.mean(first == orders(seed=1)[0]) < 0.2


def test_an_unlabelled_sample_is_in_no_class():
    pipe = stoker.arrays(label=np.array([0, 1, -1, -1, 0, 1]), classes=["cat", "dog"])
    for drawn in (
        pipe.weighted(samples=200),
        pipe.weighted({"cat": 1, "dog": 2}, 200),
        pipe.balanced(2, 1, 50),
    ):
        assert set(np.ravel([each.label for each in drawn])) == {0, 1}
    (batch,) = pipe.map(ops.OneHot(smoothing=0.1)).batch(6)
    np.testing.assert_allclose(batch.label.sum(1), [1, 1, 0, 0, 1, 1])
    signs = stoker.arrays(label=np.array([-1, 1, 1, 1]))
    assert {int(each.label) for each in signs.weighted(samples=50)} == {-1, 1}


def test_filter_finds_a_class_among_several_labels():
    pipe = stoker.arrays(
        labels=[np.array([1, 1]), np.array([0]), np.array([0, 1])], classes=["ant", "é"]
    )
    assert indices(pipe.filter(labels="e\u0301")) == [0, 2]


def test_masked_samples_are_marked_whatever_is_selected(folder):
    (folder / "ant" / "00.jpg").write_text("<html>")
    pipe = stoker.image_folder(folder).batch(2)
    flat = next(iter(pipe.select("image", "path").loader(on_error="mask")))
    assert flat.valid.tolist() == [False, True]
    nested = next(iter(pipe.select(inputs="image", targets="label").loader(on_error="mask")))
    assert nested.weights.tolist() == [False, True]


@pytest.mark.parametrize("change", ["add", "relabel"])
def test_a_saved_pipeline_notices_changed_files(folder, write_picture, change):
    saved = stoker.image_folder(folder).split(0.5)[1].to_json()
    if change == "add":
        write_picture(folder / "ant" / "new.jpg")
    else:
        (folder / "ant" / "00.jpg").rename(folder / "bee" / "00.jpg")
    with pytest.raises(stoker.StateError, match="allow_changed_data"):
        stoker.Pipeline.from_json(saved)
    assert len(stoker.Pipeline.from_json(saved, allow_changed_data=True)) in (10, 11)
