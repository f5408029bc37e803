import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import stoker
from stoker import ops

SIZES = [(16, 16), (12, 20), (24, 8)]
# Each image's (height, width), its bucket, and how many there are.
SHAPES = [((40, 44), 0, 11), ((30, 60), 1, 7), ((90, 33), 2, 3)]
BUCKET_OF = [bucket for _, bucket, count in SHAPES for _ in range(count)]


@pytest.fixture
def folder(tmp_path):
    shapes = [shape for shape, _, count in SHAPES for _ in range(count)]
    for number, (height, width) in enumerate(shapes):
        Image.new("RGB", (width, height), (number,) * 3).save(tmp_path / f"{number:02}.png")
    return tmp_path


def indices(loader):
    """Also checks that each batch has the size of all its images' bucket."""
    found = []
    for batch in loader:
        assert {SIZES[BUCKET_OF[i]] for i in batch.index} == {batch.image.shape[1:3]}
        assert batch.image[:, 0, 0, 0].tolist() == batch.index.tolist()
        found.append(batch.index.tolist())
    return found


def bucketed(folder, size=4, **options):
    pipe = stoker.image_folder(folder).aspect_buckets(size, sizes=SIZES, **options)
    return pipe.select("image", "index", "valid")


def test_every_sample_comes_once_in_batches_of_one_size(folder):
    pipe = bucketed(folder)
    with pipe.loader() as loader:
        epochs = [indices(loader) for _ in range(4)]
    for epoch in epochs:
        assert sorted(itertools.chain(*epoch)) == list(range(21))
        assert sorted(map(len, epoch)) == [3, 3, 3, 4, 4, 4]
    assert len(pipe) == 6
    assert len({str(epoch) for epoch in epochs}) == 4
    assert indices(pipe.loader(threads=0)) == epochs[0] != indices(bucketed(folder, seed=1))


def test_drop_last_leaves_out_other_samples_in_each_epoch(folder):
    with bucketed(folder, drop_last=True).loader() as loader:
        epochs = [indices(loader) for _ in range(12)]
    assert all(list(map(len, epoch)) == [4, 4, 4] for epoch in epochs)
    assert {i for epoch in epochs for batch in epoch for i in batch} == set(range(18))


@settings(max_examples=40)
@given(st.lists(st.integers(0, 2), min_size=1, max_size=40), st.integers(1, 6), st.integers(1, 5))
def test_ranks_share_each_epoch_with_equally_many_batches(buckets, size, world):
    ratios = [SIZES[bucket][1] / SIZES[bucket][0] for bucket in buckets]
    source = stoker.arrays(image=np.zeros((len(buckets), 4, 4, 3), np.uint8))
    pipe = source.aspect_buckets(size, sizes=SIZES, by=ratios).select("image", "index", "valid")
    ranks = [list(pipe.shard(rank, world).loader(threads=0, epoch=3)) for rank in range(world)]
    assert {len(rank) for rank in ranks} == {len(pipe.shard(0, world))}
    batches = list(itertools.chain(*ranks))
    assert sorted(i for b in batches for i in b.index[b.valid]) == list(range(len(buckets)))
    assert all(SIZES[buckets[i]] == b.image.shape[1:3] for b in batches for i in b.index)


def test_it_resumes_on_another_number_of_ranks(folder):
    pipe = bucketed(folder)
    with pipe.loader() as loader:
        indices(itertools.islice(iter(loader), 2))
        state = loader.state_dict()
    for rank in range(2):
        with pipe.shard(rank, 2).loader() as loader:
            loader.load_state_dict(state)
            assert indices(loader) == indices(pipe.loader())[2 + rank :: 2]


def test_repeat_and_take_keep_the_batches_whole(folder):
    pipe = bucketed(folder)
    with pipe.loader() as loader:
        epochs = [indices(loader) for _ in range(3)]
    stream = list(itertools.chain(*epochs))
    assert indices(pipe.repeat(3)) == stream
    assert indices(pipe.repeat().take(15)) == stream[:15]
    assert indices(pipe.repeat().shard(1, 4).take(4)) == stream[1:16:4]
    assert indices(pipe.take(4).repeat(2)) == epochs[0][:4] + epochs[1][:4]


def test_it_is_saved_and_follows_a_split(folder):
    part, _ = stoker.image_folder(folder).split(15)
    pipe = part.aspect_buckets(4, sizes=SIZES).select("image", "index")
    expected = indices(pipe.loader())
    assert sum(map(len, expected)) == 15
    assert indices(stoker.Pipeline.from_json(pipe.to_json())) == expected
    assert indices(pickle.loads(pickle.dumps(pipe))) == expected


def test_the_default_sizes_are_the_usual_ones_of_sdxl():
    ratios = np.geomspace(0.1, 10, 60)
    source = stoker.arrays(image=np.zeros((60, 2, 2, 1), np.uint8))
    pipe = source.aspect_buckets(60, by=ratios, interpolation="nearest")
    found = {batch.image.shape[1:3] for batch in pipe}
    longer = [1024, 1088, 1152, 1216, 1344, 1472, 1600, 1792, 2048]
    wide = set(zip(range(1024, 511, -64), longer, strict=True))
    assert found == wide | {size[::-1] for size in wide}


def test_the_shape_after_exif_rotation_counts(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (90, 30)).save(tmp_path / "turned.jpg", exif=exif)
    pipe = stoker.image_folder(tmp_path).aspect_buckets(1, sizes=SIZES)
    image, original = next(iter(pipe.select("image", "image_original_size")))
    assert (image.shape[1:3], original.tolist()) == ((24, 8), [[90, 30]])


def test_bad_files_follow_on_error_and_never_mix_sizes(folder):
    (folder / "02.png").write_bytes(b"not an image")
    for number in (12, 18, 19, 20):  # one of a bucket, and all of another
        path = folder / f"{number}.png"
        path.write_bytes(path.read_bytes()[:-30])
    pipe = bucketed(folder)
    with pytest.raises(stoker.DecodeError, match=r"\d\d\.png"):
        list(pipe)
    with pipe.loader(on_error="replace") as loader:
        found = list(itertools.chain(*indices(loader)))
    assert len(found) == 21
    assert set(found) == set(range(18)) - {2, 12}


@pytest.mark.parametrize("shape", [(50, 131), (140, 60)])
@pytest.mark.parametrize("flips_first", [False, True])
def test_the_crop_position_finds_the_image_in_the_resized_and_mirrored_original(shape, flips_first):
    coarse = Image.fromarray(np.random.randint(0, 256, (14, 14, 3), np.uint8))
    picture = coarse.resize(shape[::-1], Image.Resampling.BICUBIC)
    source = stoker.arrays(image=np.tile(picture, (40, 1, 1, 1)), mask=np.ones((40, *shape), "u1"))
    flips = [ops.HorizontalFlip(), ops.VerticalFlip(p=0)]
    pipe = source.map(*flips) if flips_first else source
    pipe = pipe.aspect_buckets(40, sizes=[(32, 32)])
    pipe = pipe if flips_first else pipe.map(*flips)
    fields = ("image", "image_crop_top_left", "image_flipped", "mask")
    images, corners, flipped, masks = next(iter(pipe.select(*fields)))
    covering = [round(side * 32 / min(shape)) for side in shape]
    resized = np.asarray(picture.resize(covering[::-1], Image.Resampling.BICUBIC)).astype(int)
    for image, (top, left), is_flipped in zip(images, corners, flipped, strict=True):
        whole = resized[:, ::-1] if is_flipped else resized
        assert np.abs(whole[top : top + 32, left : left + 32] - image).max() <= 2
    assert 0 < flipped.sum() < 40
    assert len(np.unique(corners, axis=0)) > 15
    assert masks.shape == (40, 32, 32)


def test_a_centre_crop_may_be_cached_and_keeps_its_position(folder):
    source = stoker.image_folder(folder).filter(range(11, 18))
    pipe = source.aspect_buckets(7, sizes=SIZES, crop="center").cache(memory="1MB")
    with pipe.select("image_crop_top_left", "image_original_size", "image").loader() as loader:
        for _ in range(2):
            ((corners, originals, _),) = loader
            assert (corners.tolist(), originals.tolist()) == ([[0, 2]] * 7, [[30, 60]] * 7)
    with pytest.raises(stoker.ArgumentError, match="may be random"):
        source.aspect_buckets(7, sizes=SIZES).cache(memory="1MB")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda pipe: pipe.batch(2).aspect_buckets(2), "remove the batch"),
        (lambda pipe: pipe.repeat().aspect_buckets(2), "each sample once"),
        (lambda pipe: pipe.map(ops.Resize((8, 8))).aspect_buckets(2), "before map"),
        (lambda pipe: pipe.aspect_buckets(2).shuffle(), "break up the batches"),
        (lambda pipe: pipe.aspect_buckets(2).batch(2, drop_last=True), "to aspect_buckets"),
        (lambda pipe: pipe.aspect_buckets(50, drop_last=True), "no bucket fills"),
        (lambda pipe: pipe.aspect_buckets(2, 32), "more than the resolution"),
        (lambda pipe: pipe.aspect_buckets(2, sizes=(512, 768)), r"must be \(height, width\)"),
        (lambda pipe: pipe.aspect_buckets(2, sizes=[(8, 8), (9, 9)]), "one aspect ratio"),
        (lambda pipe: pipe.aspect_buckets(2, sizes=[]), "1 to 4,096 sizes"),
        (lambda pipe: pipe.aspect_buckets(2, by=np.zeros(21)), "above 0"),
    ],
)
def test_mistakes_are_explained(folder, make, reason):
    with pytest.raises(stoker.ArgumentError, match=reason):
        make(stoker.image_folder(folder))


def test_a_tensorflow_dataset_takes_every_size(folder):
    pipe = bucketed(folder, size=1).select("image")
    with pipe.loader(framework="tensorflow") as loader:
        shapes = {tuple(batch[0].shape) for batch in loader.as_dataset()}
    assert shapes == {(1, *size, 3) for size in SIZES}
