import json
import pickle

import numpy as np
import pytest

import stoker
from stoker import ops


def recipe(folder, seed=3):
    return (
        stoker.image_folder(folder)
        .shuffle(seed=seed)
        .map(ops.RandomResizedCrop(16), ops.HorizontalFlip(), ops.Normalize.imagenet())
        .batch(4)
    )


def indices(pipe):
    return [sample.index.tolist() for sample in pipe.select("index")]


def test_is_a_value(folder):
    pipe = recipe(folder)
    assert pipe == recipe(folder)
    assert pipe != recipe(folder, seed=4)
    assert len({pipe, recipe(folder)}) == 1
    assert "RandomResizedCrop(size=[16, 16])" in repr(pipe)
    pipe.take(1)
    assert len(pipe) == 6
    for copy in (pickle.loads(pickle.dumps(pipe)), stoker.Pipeline.from_json(pipe.to_json())):
        assert copy == pipe
        np.testing.assert_array_equal(next(iter(copy)).image, next(iter(pipe.loader())).image)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_json_files_as_editors_save_them(folder, tmp_path, encoding):
    path = tmp_path / "pipeline.json"
    path.write_text(recipe(folder).to_json(), encoding=encoding, newline="\r\n")
    assert stoker.Pipeline.from_json(path) == recipe(folder)


def test_bad_json_is_explained(folder, tmp_path):
    description = json.loads(recipe(folder).to_json())
    path = tmp_path / "bad.json"
    for text, cause in [
        ("{", "not valid JSON"),
        ("[" * 100_000, "nested more than 64"),
        ("[]", "not a stoker-pipeline"),
        (json.dumps({**description, "version": 99}), "version 99"),
        (json.dumps({**description, "steps": [{"step": "shufle"}]}), "Did you mean 'shuffle'"),
    ]:
        path.write_text(text)
        with pytest.raises(stoker.Error, match=f"bad.json: .*{cause}"):
            stoker.Pipeline.from_json(path)


def test_take_repeat_and_last_batches():
    pipe = stoker.synthetic(5, 2)
    assert indices(pipe.take(3).repeat(2)) == [0, 1, 2, 0, 1, 2]
    assert indices(pipe.batch(2)) == [[0, 1], [2, 3], [4]]
    assert indices(pipe.batch(2, drop_last=True)) == [[0, 1], [2, 3]]
    assert indices(pipe.repeat().batch(3).take(2)) == [[0, 1, 2], [3, 4, 0]]
    *_, last = pipe.select("index", "valid").batch(3, pad_last=True)
    assert (last.index.tolist(), last.valid.tolist()) == ([3, 4, 0], [True, True, False])
    with pytest.raises(TypeError, match="never ends"):
        len(pipe.repeat())


def test_ranks_share_out_the_global_batch_pixel_for_pixel(folder):
    pipe = stoker.image_folder(folder).shuffle().map(ops.RandomResizedCrop(8))
    ranks = [pipe.select("image", "valid").shard(rank, 3).batch(2) for rank in range(3)]
    for whole, *parts in zip(pipe.batch(6), *ranks, strict=True):
        np.testing.assert_array_equal(
            whole.image, np.concatenate([part.image[part.valid] for part in parts])
        )


def test_nested_selection(folder):
    pipe = stoker.image_folder(folder).batch(2)
    batch = next(iter(pipe.select(inputs={"a": "image", "b": "index"}, targets=["label", "index"])))
    assert batch._fields == ("inputs", "targets")
    assert batch.inputs["a"].shape == (2, 40, 48, 3)
    assert [part.tolist() for part in batch.targets] == [[0, 0], [0, 1]]
    assert pickle.loads(pickle.dumps(batch)).inputs["b"].tolist() == [0, 1]


def test_images_of_different_sizes_are_explained_or_padded(tmp_path, write_picture):
    write_picture(tmp_path / "a.png", size=(3, 5))
    write_picture(tmp_path / "b.png", size=(4, 2))
    pipe = stoker.image_folder(tmp_path)
    with pytest.raises(stoker.ShapeError, match=r"(?s)\.png.*\.png.*ops.Resize"):
        list(pipe.batch(2))
    (batch,) = pipe.select("image", "image_shape", "image_mask").batch(2, ragged="image")
    expected = np.zeros((2, 4, 5, 3), np.uint8)
    expected[0, :3], expected[1, :, :2] = (sample.image for sample in pipe)
    np.testing.assert_array_equal(batch.image, expected)
    assert batch.image_shape.tolist() == [[3, 5, 3], [4, 2, 3]]
    assert batch.image_mask.sum(axis=1).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda pipe: pipe.batch(0), "batch: size must be .* from 1"),
        (lambda pipe: pipe.batch(2).batch(2), "already makes batches of 2"),
        (lambda pipe: pipe.select("lable"), "Did you mean 'label'"),
        (lambda pipe: pipe.shard(2, 2), "rank must be from 0 to 1"),
        (lambda pipe: pipe.repeat().shuffle(), "before repeat"),
        (lambda pipe: pipe.map(ops.HorizontalFlip), r"HorizontalFlip\(...\)"),
        (lambda pipe: pipe.map("flip"), "ops and functions"),
        (lambda pipe: pipe.map(abs).to_json(), "Use pickle"),
        (lambda pipe: pipe.loader(framework="mxnet"), "one of 'numpy'"),
        (lambda pipe: pipe.loader(on_error="skip"), "one of 'raise', 'replace', 'mask'"),
        (lambda pipe: pipe.loader(thread=2), "Did you mean 'threads'"),
        (lambda pipe: pickle.dumps(pipe.loader()), "state_dict"),
    ],
)
def test_mistakes_fail_early_and_say_why(mistake, message):
    with pytest.raises(stoker.Error, match=message):
        mistake(stoker.synthetic(4, 2))


def test_filter_takes_zeros_and_ones_as_flags():
    pipe = stoker.synthetic(4, 1)
    assert indices(pipe.filter(np.array([0, 0, 1, 1]))) == [2, 3]
    assert indices(pipe.filter([0, 1])) == [0, 1]
