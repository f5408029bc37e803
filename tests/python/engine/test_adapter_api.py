"""The public names that the drop-ins are built on."""

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import ops

NUMBERS = stoker.arrays(value=np.arange(10))
IMAGE = np.random.default_rng(0).integers(0, 256, (6, 8, 4), np.uint8)


def values(pipe):
    return [int(sample.value) for sample in pipe.loader(threads=0)]


def test_listed_gives_the_samples_in_the_order_given():
    assert values(NUMBERS.listed([7, 2, 7])) == [7, 2, 7]
    assert sorted(values(NUMBERS.listed([7, 2, 7]).shuffle())) == [2, 7, 7]
    assert len(NUMBERS.listed([])) == 0


@pytest.mark.parametrize("indices", [[10], [-1], [1.5], [True], [[1]], 3])
def test_listed_refuses_other_numbers(indices):
    with pytest.raises(stoker.Error, match=r"out of range|whole numbers"):
        NUMBERS.listed(indices)


def test_each_copy_has_its_own_draws():
    assert values(NUMBERS.take(2).copies(3)) == [0, 0, 0, 1, 1, 1]
    pipe = stoker.arrays(image=IMAGE[None]).copies(2).map(ops.Rotate(90)).batch(2)
    first, second = next(iter(pipe)).image
    assert (first != second).any()


@pytest.mark.parametrize(
    "build",
    [
        lambda pipe: pipe.shuffle().listed([0]),
        lambda pipe: pipe.split(0.5)[0].listed([0]),
        lambda pipe: pipe.listed(range(10)).listed([0]),
        lambda pipe: pipe.batch(2).listed([0]),
        lambda pipe: pipe.batch(2).copies(2),
        lambda pipe: pipe.listed([2, 1]).filter(lambda value: value > 0),
        lambda pipe: pipe.copies(2).weighted(np.ones(10)),
    ],
)
def test_no_step_silently_undoes_an_order(build):
    with pytest.raises(stoker.ArgumentError, match=r"listed\(\)|copies\(\)"):
        build(NUMBERS)


def test_batch_at_equals_iteration_and_does_not_move_the_loader():
    pipe = NUMBERS.shuffle(seed=1).batch(4)
    reference, loader = pipe.loader(), pipe.loader()
    epochs = [[batch.value.tolist() for batch in reference] for _ in range(2)]
    assert [loader.batch_at(index).value.tolist() for index in (-1, 1, 0)] == epochs[0][::-1]
    assert loader.batch_at(1, epoch=1).value.tolist() == epochs[1][1]
    assert [batch.value.tolist() for batch in loader] == epochs[0]
    with pytest.raises(IndexError, match="no batch 3"):
        loader.batch_at(3)


def test_image_files_are_read_in_the_order_given(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    Image.fromarray(IMAGE[..., 0]).save(tmp_path / "b.png")
    pipe = stoker.image_files([tmp_path / "b.png", "a.png"], root=tmp_path)
    grey, colour = (sample.image for sample in pipe)
    np.testing.assert_array_equal(grey, IMAGE[..., [0, 0, 0]])
    np.testing.assert_array_equal(colour, IMAGE[..., :3])
    assert pipe.records_per_file == []
    with pytest.raises(stoker.ArgumentTypeError, match="list of paths"):
        stoker.image_files("a.png")
