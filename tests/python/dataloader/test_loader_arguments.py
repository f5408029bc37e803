"""Every way to set up torch's DataLoader gives the same batches with stoker's."""

import collections
import dataclasses
import io
import pickle
import random

import datasets
import numpy as np
import pytest
import torch
from dataloader_checks import (
    MEAN,
    STD,
    Photos,
    assert_native,
    assert_same,
    compare,
    encoded,
    jpegs,
    open_rgb,
    photo,
    run,
)
from PIL import Image, ImageFile
from torch.utils import data
from torchvision import transforms as T
from torchvision.datasets import ImageFolder
from torchvision.io import decode_image
from torchvision.transforms import v2

import stoker
from stoker.torch import DataLoader

RECIPE = T.Compose(
    [T.RandomResizedCrop(24), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(MEAN, STD)]
)
Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Record:
    image: torch.Tensor
    label: int


class Drawing(Photos):
    """Its items show each of the global generators."""

    def __init__(self, count=11):
        super().__init__(RECIPE, jpegs(count))

    def __getitem__(self, index):
        return *super().__getitem__(index), random.random(), np.random.random()


class Stream(data.IterableDataset):
    def __init__(self):
        self.items = Drawing()

    def __iter__(self):
        worker = data.get_worker_info()
        indices = list(range(len(self.items)))
        own = indices[worker.id :: worker.num_workers] if worker else indices
        random.shuffle(own)
        return (self.items[index] for index in own)


def test_it_is_a_dataloader_with_torchs_attributes():
    dataset, collate = Drawing(), lambda batch: batch
    loader = DataLoader(dataset, 4, True, collate_fn=collate, num_workers=1, timeout=30)
    assert isinstance(loader, data.DataLoader)
    assert (loader.dataset, loader.collate_fn, loader.worker_init_fn) == (dataset, collate, None)
    assert (len(loader), loader.timeout, loader.prefetch_factor) == (3, 30, 2)
    with pytest.raises(ValueError, match="mutually exclusive"):
        DataLoader(dataset, shuffle=True, sampler=[0])
    with pytest.raises(TypeError, match="workers"):
        DataLoader(dataset, workers=2)


@pytest.mark.parametrize("make", [Drawing, Stream])
@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (1, False), (2, False), (3, True)])
def test_order_and_draws_are_torchs(make, workers, persistent):
    options = {"num_workers": workers, "persistent_workers": persistent, "batch_size": 3}
    account = compare(make, epochs=2, shuffle=make is Drawing, **options)
    assert_native(account)
    assert account.files == 22


def test_other_draws_would_be_noticed():
    first, second = (run(DataLoader(Drawing(), 4), seed=seed)[0] for seed in (0, 1))
    with pytest.raises(AssertionError):
        assert_same([batch[0] for batch in first], [batch[0] for batch in second], 1 / 255)


def reseed(worker):
    data.get_worker_info().dataset.transform = T.Compose([T.Resize((8, 9)), T.ToTensor()])
    np.random.seed(worker)


class Lazily(data.Sampler):
    """It draws from the global generator as it goes, so prefetching any further would show."""

    def __iter__(self):
        return (int(torch.randint(11, ())) for _ in range(20))


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"shuffle": True, "generator": torch.Generator().manual_seed(4), "drop_last": True},
        lambda: {"sampler": data.WeightedRandomSampler(range(1, 12), 9)},
        lambda: {"sampler": data.DistributedSampler(range(11), 2, 1)},
        lambda: {"sampler": Lazily(), "prefetch_factor": 1},
        lambda: {"batch_sampler": [[3], [1, 1, 4], [0, 9]], "batch_size": 1},
        lambda: {"worker_init_fn": reseed},
        pytest.param(lambda: {"pin_memory": True}, marks=pytest.mark.filterwarnings("ignore")),
        lambda: {"batch_size": None},
    ],
)
def test_torchs_options(options):
    def train(loader):
        torch.manual_seed(0)
        return [(batch, torch.rand(1)) for batch in loader]

    loaders = [
        kind(Drawing(), **{"batch_size": 2, "num_workers": 2, **options()})
        for kind in (DataLoader, data.DataLoader)
    ]
    assert_same(*map(train, loaders))
    assert_native(loaders[0]._engine.account)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_workers_that_are_not_forked(method):
    assert_native(compare(Drawing, batch_size=4, num_workers=1, multiprocessing_context=method))


def nested(image):
    views = [RECIPE(image) for _ in range(3)]
    return {"pair": Pair(*views[:2]), "more": [views[2], {"name": "x", "same": views[2]}]}


def five_crops(image):
    return torch.stack([T.ToTensor()(crop) for crop in T.FiveCrop(20)(image)])


class Holder:
    def __init__(self, items):
        self.images = torch.stack([record.image for record, _ in items])

    def __eq__(self, other):
        return type(self.images) is torch.Tensor and torch.equal(self.images, other.images)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize(
    ("transform", "collate"),
    [
        (nested, None),
        (five_crops, None),
        (T.PILToTensor(), lambda items: tuple(zip(*items, strict=True))),
        (lambda image: Record(RECIPE(image), 1), list),
        (lambda image: Record(RECIPE(image), 1), Holder),
    ],
)
def test_items_and_batches_of_any_form(transform, collate, workers):
    assert_native(
        compare(lambda: Photos(transform), batch_size=4, collate_fn=collate, num_workers=workers)
    )


@pytest.mark.parametrize("workers", [0, 1])
def test_a_collate_fn_that_needs_pixels(workers):
    def mix(items):
        images, labels = data.default_collate(items)
        return images.mul_(0.7).add_(images.roll(1, 0), alpha=0.3), labels

    compare(lambda: Photos(RECIPE), batch_size=3, collate_fn=mix, num_workers=workers)
    sometimes = T.Compose([RECIPE, T.RandomApply([lambda x: x - x.mean()])])
    compare(lambda: Photos(sometimes), batch_size=3, num_workers=workers)


def test_images_of_different_sizes_raise_torchs_error():
    with pytest.raises(RuntimeError, match="stack expects each tensor to be equal size"):
        next(iter(DataLoader(Photos(T.ToTensor()), 2)))


def test_folders_subsets_and_concatenations(tmp_path):
    for number, file in enumerate([*jpegs(), encoded(photo(7), "PNG")]):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        (tmp_path / "ab"[number % 2] / f"{number}.jpg").write_bytes(file)
    folder = ImageFolder(tmp_path, RECIPE)
    by_path = Photos(
        RECIPE, [path for path, _ in folder.samples], lambda path: Image.open(path).convert("RGB")
    )
    joined = data.ConcatDataset([data.Subset(folder, [5, 0, 3]), by_path, folder])
    assert_native(compare(lambda: joined, batch_size=4, shuffle=True, num_workers=1))


def test_a_hugging_face_image_column():
    def transform(rows):
        return {"pixel_values": [RECIPE(image.convert("RGB")) for image in rows["image"]]}

    turned = Image.Exif()
    turned[0x0112] = 6
    files = [{"bytes": file, "path": None} for file in [*jpegs(), encoded(photo(2), exif=turned)]]
    table = datasets.Dataset.from_dict({"image": files}).cast_column("image", datasets.Image())
    account = compare(lambda: table.with_transform(transform), batch_size=4, num_workers=1)
    assert_native(account)
    assert account.files == 7


def test_large_files_are_not_kept_until_the_batch_is_made():
    noise = np.random.randint(0, 256, (900, 1000, 3), np.uint8)
    files = [encoded(Image.fromarray(noise), quality=98, subsampling=0)] * 2
    kinds = []

    def transform(image):
        small = image.resize((30, 30))
        kinds.append(getattr(getattr(small._im, "recording", None), "source", None))
        return T.ToTensor()(small)

    assert_native(compare(lambda: Photos(transform, files), batch_size=2))
    assert [source.kind for source in kinds if source] == ["pixels", "pixels"]


@pytest.mark.parametrize(
    "read", [open_rgb, lambda file: decode_image(torch.tensor(list(file)).byte())]
)
def test_nor_are_large_files_that_are_only_cropped(read):
    noise = np.random.randint(0, 256, (900, 1000, 3), np.uint8)
    files = [encoded(Image.fromarray(noise), quality=98, subsampling=0)]
    recipe = v2.Compose([v2.CenterCrop(30), v2.ToImage(), v2.ToDtype(torch.float32, True)])
    kinds = []

    def transform(image):
        tensor = recipe(image)
        kinds.extend(row.source.kind for row in getattr(getattr(tensor, "_memory", 0), "rows", ()))
        return tensor

    assert_native(compare(lambda: Photos(transform, files, read), batch_size=1))
    assert kinds == ["pixels"]


def bad_files():
    whole = jpegs(1)[0]
    middle = len(whole) // 2
    return {
        "empty": b"",
        "text": b"<html>Not found</html>",
        "cut in the header": whole[:100],
        "cut in the scan": whole[:middle],
        "no end marker": whole[:-2],
        "bytes after the end": whole + b"\0" * 9,
        "zeros in the scan": whole[:middle] + bytes(300) + whole[middle + 300 :],
        "a gap in the scan": whole[:middle] + whole[middle + 900 :],
        "a stray restart": whole[:middle] + b"\xff\xd3" + whole[middle:],
        "a second header": whole[:middle] + whole,
        "a cut PNG": encoded(photo(0), "PNG")[:2000],
    }


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("loads_truncated", [False, True])
def test_a_bad_file_raises_where_pillow_would_or_gives_its_image(
    monkeypatch, workers, loads_truncated
):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", loads_truncated)

    def outcome(file):
        place = "open"
        try:
            image = Image.open(io.BytesIO(file))
            place = "convert"
            image = image.convert("RGB")
        except Exception as error:
            return place, type(error), str(error).partition("<")[0]
        return RECIPE(image)

    rng = np.random.default_rng(0)
    files = list(bad_files().values())
    for whole in jpegs() * 25:
        flipped = np.frombuffer(whole, np.uint8).copy()
        flipped[rng.integers(2, rng.choice([700, len(whole)]))] ^= 1 << rng.integers(8)
        files.append(flipped.tobytes())
    compare(
        lambda: Photos(outcome, files, bytes), batch_size=16, collate_fn=list, num_workers=workers
    )


@pytest.mark.parametrize("workers", [0, 1])
def test_an_error_reaches_the_loop_which_may_go_on(workers):
    files = jpegs(3)
    files[1] = bad_files()["cut in the scan"]
    batches = iter(DataLoader(Photos(RECIPE, files), num_workers=workers))
    assert next(batches)[1] == 0
    with pytest.raises(OSError, match="image file is truncated"):
        next(batches)
    assert next(batches)[1] == 2


def test_a_file_may_be_deleted_once_it_is_loaded(tmp_path):
    def read(file):
        path = tmp_path / "scratch.jpg"
        path.write_bytes(file)
        with Image.open(path) as image:
            image.load()
        path.unlink()
        return image.convert("RGB")

    assert_native(compare(lambda: Photos(RECIPE, read=read), batch_size=3, num_workers=1))


@pytest.mark.parametrize("workers", [0, 1])
def test_batches_that_are_kept_stay_as_they_were_and_can_be_edited(workers):
    loader = DataLoader(Photos(T.Compose([T.Resize((9, 9)), T.ToTensor()])), 2, num_workers=workers)
    first = [images for images, _ in loader]
    copies = [images.clone() for images in first]
    for images, _ in loader:
        images.zero_()
    assert_same(first, copies)


@pytest.mark.parametrize("workers", [0, 1])
def test_device_moves_every_tensor(workers):
    def collate(items):
        images, labels = data.default_collate(items)
        return {"pair": Pair(images, "name"), "record": Record(images, labels)}

    batch = next(
        iter(DataLoader(Photos(RECIPE), 2, num_workers=workers, collate_fn=collate, device="meta"))
    )
    assert [batch["pair"].first.device.type, batch["record"].label.device.type] == ["meta", "meta"]
    assert (batch["record"].image.shape, batch["pair"].second) == ((2, 3, 24, 24), "name")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_named_at_once():
    with pytest.raises(stoker.DeviceError, match='pass device="cpu"'):
        DataLoader(range(3), device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("workers", [0, 2])
def test_the_gpu_gives_the_cpus_batches(workers):
    options = {"batch_size": 4, "num_workers": workers}
    expected, _ = run(data.DataLoader(Drawing(), **options))
    on_gpu, _ = run(DataLoader(Drawing(), device="cuda", **options))
    assert all(tensor.is_cuda for batch in on_gpu for tensor in batch)
    assert_same([[tensor.cpu() for tensor in batch] for batch in on_gpu], expected)
    pinned, _ = run(DataLoader(Drawing(), pin_memory=True, **options))
    assert all(tensor.is_pinned() for batch in pinned for tensor in batch)
    assert_same(pinned, expected)


def test_a_loader_pickles():
    loader = DataLoader(Drawing(), 4)
    expected = run(loader)
    assert_same(run(pickle.loads(pickle.dumps(loader))), expected)


def test_a_subclass_keeps_its_own_device_and_a_length_is_not_needed():
    class Moving(DataLoader):
        def __init__(self, *args, **kwargs):
            self.device = "meta"
            super().__init__(*args, **kwargs)

    class Unmeasured(data.Dataset):
        def __len__(self):
            return len(self.missing)

        def __getitem__(self, index):
            return index

    loader = Moving(Unmeasured(), sampler=[3, 1])
    assert (loader.device, [batch.item() for batch in loader]) == ("meta", [3, 1])


def test_explain_names_the_native_work_and_the_line_that_needed_pixels():
    def transform(image):
        image = image.resize((70, 70))
        brightest = max(image.getextrema()[0])
        return T.ToTensor()(image), brightest

    loader = DataLoader(Photos(transform), 3, num_workers=1)
    assert "no batch yet" in loader.explain()
    list(loader)
    text = " ".join(loader.explain().split())
    line = transform.__code__.co_firstlineno + 2
    assert "6 JPEG decoding" in text
    assert "6 resize" in text
    assert (
        f"arguments.py:{line}: brightest = max(image.getextrema()[0]) (PIL's getextrema) 6 times"
        in text
    )


def test_accelerate_keeps_the_engine():
    from accelerate.data_loader import prepare_data_loader, skip_first_batches

    def prepared(kind):
        loader = kind(Drawing(), 2, num_workers=1)
        return loader, skip_first_batches(prepare_data_loader(loader, None, 2, 1), 1)

    ours, rebuilt = prepared(DataLoader)
    assert_same(run(rebuilt), run(prepared(data.DataLoader)[1]))
    assert ours._engine.account.images == 4
    assert "4 JPEG decoding" in " ".join(rebuilt.explain().split())
    assert type(iter(data.DataLoader(ours.dataset))).__module__.startswith("torch.")


def test_lightning_keeps_the_engine_when_it_replaces_the_sampler():
    from lightning.pytorch.utilities.data import _update_dataloader

    loader = DataLoader(Drawing(), 2, threads=1)
    rebuilt = _update_dataloader(loader, data.DistributedSampler(loader.dataset, 2, 0))
    assert (type(rebuilt), rebuilt.threads, len(list(rebuilt))) == (DataLoader, 1, 3)
    assert loader._engine.account.images == 6
