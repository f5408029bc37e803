"""Items of any structure in from_dataset, and collate_fn."""

import collections
import dataclasses
import io
import pickle
import random

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker import ops

torch = pytest.importorskip("torch")

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Note:
    weight: float
    text: str

    def __post_init__(self):
        assert isinstance(self.text, str)


def pixels(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape or (6, 8, 3), np.uint8)


def first(pipe, framework="torch", **options):
    return next(iter(pipe.loader(framework, **options)))


def random_item_maker(rng, depth=0):
    """Returns a function from a number to an item, whose structure is the same for all."""
    leaves = [
        lambda i: torch.full((3,), float(i)),
        lambda i: np.full((2, 5), i, np.int32),
        lambda i: torch.from_numpy(pixels(i, 3, 6, 8)) / 255,
        lambda i: f"text {i}",
    ]
    if depth == 3 or (depth and rng.random() < 0.4):
        return rng.choice(leaves)
    kind = rng.choice([tuple, list, dict, collections.OrderedDict, Pair])
    parts = [
        random_item_maker(rng, depth + 1) for _ in range(2 if kind is Pair else rng.randint(1, 3))
    ]
    if kind is Pair:
        return lambda i: Pair(*(part(i) for part in parts))
    if kind in (tuple, list):
        return lambda i: kind(part(i) for part in parts)
    named = dict(zip(rng.sample("abcdef", len(parts)), parts, strict=True))
    named |= {"n": lambda i: i, "r": lambda i: i / 4, "odd": lambda i: i % 2 == 1}
    return lambda i: kind({key: part(i) for key, part in named.items()})


def assert_same(ours, theirs):
    if isinstance(theirs, tuple) and isinstance(ours, list) and isinstance(theirs[0], str):
        theirs = list(theirs)  # PyTorch gives text as a tuple or a list, by where it stands
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(theirs, (tuple, list)):
        for a, b in zip(ours, theirs, strict=True):
            assert_same(a, b)
    else:
        assert getattr(ours, "dtype", None) == getattr(theirs, "dtype", None)
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("seed", range(60))
def test_any_structure_is_collated_as_pytorch_does(seed):
    make = random_item_maker(random.Random(seed))
    items = [make(i) for i in range(3)]
    pipe = stoker.from_dataset(items).batch(3)
    batch, expected = first(pipe), torch.utils.data.default_collate(items)
    if isinstance(expected, dict):
        assert_same(dict(batch), dict(expected))
    else:
        assert_same(list(batch), list(expected))
    assert_same(first(pipe, collate_fn=list), items)


def test_dataclasses_none_and_lists_of_numbers():
    @dataclasses.dataclass
    class Item:
        ids: list
        note: Note
        absent: None = None

    items = [Item([i, i + 1], Note(i / 2, str(i))) for i in range(2)]
    pipe = stoker.from_dataset(items).batch(2)
    ids, note, absent = batch = first(pipe)
    assert ids.tolist() == [[0, 1], [1, 2]]
    assert (type(note), note.weight.tolist(), note.text) == (Note, [0, 0.5], ["0", "1"])
    assert absent is None
    assert batch.to("meta")["note"].weight.is_meta
    assert first(pipe, collate_fn=list) == items


def test_nested_annotations_move_with_the_image():
    def item(i):
        target = {"boxes": np.float32([[1, 1, 3, 4]] * (i + 1)), "labels": np.arange(i + 1)}
        return Image.fromarray(pixels(i)), target | {"mask": pixels(i, 6, 8)}

    source = stoker.from_dataset([item(0), item(1)])
    pipe = source.map(ops.HorizontalFlip(p=1)).batch(2, ragged=["boxes", "labels"])
    image, target = batch = first(pipe, "numpy")
    assert list(batch.keys()) == ["image", "target"]
    assert (image[1] == pixels(1)[:, ::-1]).all()
    assert (target["mask"][1] == pixels(1, 6, 8)[:, ::-1]).all()
    assert target["boxes"][1].tolist() == [[5, 1, 7, 4]] * 2
    assert list(first(pipe.select("labels", "index")).keys()) == ["labels", "index"]
    assert list(first(pipe, on_error="mask").keys()) == ["image", "target", "valid"]

    images, targets = first(pipe, collate_fn=lambda items: tuple(zip(*items, strict=True)))
    assert images[0].shape == (3, 6, 8)
    assert [each["boxes"].tolist() for each in targets] == [[[5, 1, 7, 4]], [[5, 1, 7, 4]] * 2]


@pytest.mark.parametrize(
    "form", [Image.fromarray, np.asarray, lambda a: torch.from_numpy(a).permute(2, 0, 1) / 1]
)
def test_every_view_is_an_image(form):
    items = [([form(pixels(i)), form(pixels(i + 9))], i) for i in range(2)]
    source = stoker.from_dataset(items)
    assert source.fields == {"image": "image", "image_2": "image", "label": "label"}
    (one, two), _ = first(source.map(ops.HorizontalFlip(p=1)).batch(2), "numpy")
    assert (one[1] == pixels(1)[:, ::-1]).all()
    assert (two[1] == pixels(10)[:, ::-1]).all()


def test_an_unnamed_mask_in_a_pair_is_not_taken_for_an_image():
    items = [((Image.fromarray(pixels(0)), Image.fromarray(pixels(1, 6, 8))), 0)]
    with pytest.raises(stoker.Error, match="kinds="):
        first(stoker.from_dataset(items).map(ops.HorizontalFlip(p=1)))
    stated = stoker.from_dataset(items, kinds={"data_2": "mask"})
    (_, mask), _ = first(stated.map(ops.HorizontalFlip(p=1)), "numpy")
    assert (mask == pixels(1, 6, 8)[:, ::-1]).all()


def test_values_that_cannot_be_stacked_are_objects():
    items = [(pixels(i), [{"id": n} for n in range(i + 1)]) for i in range(3)]
    with pytest.raises(stoker.ShapeError, match=r"item 1: .*kinds=\{'target': 'object'\}"):
        stoker.from_dataset(items)
    pipe = stoker.from_dataset(items, kinds={"target": "object"}).batch(3)
    assert first(pipe).target == [target for _, target in items]
    assert first(pipe, collate_fn=list)[2][1] == items[2][1]
    with pytest.raises(stoker.ShapeError, match=r"kinds=\{'tags': 'object'\}"):
        stoker.from_dataset([{"tags": {1, 2}}])


def test_empty_lists_and_whole_numbers_take_the_type_of_the_others():
    items = [
        {"ids": [], "spans": [[0.5, 2]], "score": 0.5},
        {"ids": [3, 4], "spans": [], "score": 1},
        {"ids": [], "spans": [[1, 2]], "score": 0},
    ]
    source = stoker.from_dataset(items)
    assert first(source.batch(3), collate_fn=list) == items
    ids, spans, _ = first(source.batch(3, ragged=["ids", "spans"]))
    assert (ids.dtype, spans.dtype, spans.shape) == (torch.int64, torch.float64, (3, 1, 2))


def test_a_list_of_arrays_can_be_stacked():
    items = [([np.zeros(2), np.ones(2)], 0)]
    assert len(first(stoker.from_dataset(items)).data) == 2
    assert first(stoker.from_dataset(items, kinds={"data": "array"})).data.shape == (2, 2)


def test_the_structure_survives_pickles_joins_and_worker_processes():
    items = [(Pair(np.full(2, i), {"label": i}), -i) for i in range(2)]
    source = stoker.from_dataset(items, processes=True)
    for pipe in (pickle.loads(pickle.dumps(source)), stoker.concat(source, source)):
        pair, label = first(pipe.batch(2), threads=1)
        assert (pair.right["label"].tolist(), label.tolist()) == ([0, 1], [0, -1])


@pytest.mark.slow
def test_tensorflow_and_keras_get_tuples():
    pytest.importorskip("tensorflow")
    pipe = stoker.from_dataset([((np.ones(2), np.ones(3)), {"y": i}) for i in range(4)]).batch(2)
    (_, wide), target = next(iter(pipe.loader("tensorflow").as_dataset()))
    assert (wide.shape, target["y"].numpy().tolist()) == ((2, 3), [0, 1])
    assert type(pipe.loader("keras")[0][0]) is tuple


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_collate_fn_gets_images_of_any_size_as_the_data_set_gave_them(framework):
    for form in (Image.fromarray, np.asarray, lambda a: np.moveaxis(np.atleast_3d(a), 2, 0)):
        for channels in ((3,), ()):
            items = [{"image": form(pixels(i, 6 + i, 8, *channels))} for i in range(3)]
            given = first(stoker.from_dataset(items).batch(3), framework, collate_fn=list)
            assert_same(
                [np.asarray(g["image"]) for g in given], [np.asarray(i["image"]) for i in items]
            )
            assert isinstance(given[0]["image"], type(items[0]["image"]))


def test_collate_fn_gets_files_decoded():
    files = [io.BytesIO(), io.BytesIO()]
    for number, file in enumerate(files):
        Image.fromarray(pixels(number, 6 + number, 8, 3)).save(file, "PNG")
    pipe = stoker.from_dataset([(file.getvalue(), 0) for file in files]).batch(2)
    for number, (image, _) in enumerate(first(pipe, collate_fn=list)):
        assert np.array_equal(image.permute(1, 2, 0), pixels(number, 6 + number, 8, 3))


def test_collate_fn_gets_dicts_from_other_sources():
    pipe = stoker.synthetic(5, size=8, classes=3).map(ops.RandomCrop(4)).batch(3)
    for mixed in (pipe, pipe.map(ops.MixUp())):
        batch = first(mixed)
        assert_same(first(mixed, collate_fn=torch.utils.data.default_collate), dict(batch))
    assert type(first(pipe, collate_fn=list)[0]["label"]) is int
    assert list(pipe.loader(collate_fn=len)) == [3, 2]
    with pytest.raises(stoker.ArgumentError, match=r"needs batch\(\)"):
        stoker.synthetic(5).loader(collate_fn=list)


def test_a_collate_fn_that_draws_repeats_after_resuming():
    def draw(items):
        return random.random(), torch.rand(1).item()

    pipe = stoker.arrays(x=np.arange(8)).batch(2)
    before = random.getstate()
    loader = pipe.loader(collate_fn=draw)
    whole = [*loader, *loader]
    assert len(set(whole)) == 8
    assert random.getstate() == before
    assert [loader.batch_at(i, epoch=1) for i in (3, 2)] == [whole[7], whole[6]]
