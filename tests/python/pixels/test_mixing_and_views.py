import numpy as np
import pytest
from PIL import Image
from pixel_checks import noise, photo, same_distribution

import stoker
from stoker import ops


def everything(pipe, **options):
    with pipe.loader(**options) as loader:
        return [np.concatenate(column) for column in zip(*loader, strict=True)]


def numbered(count, dtype=np.uint8):
    """Sample i has the label i, and its image is the one value 10 i."""
    values = (np.arange(count) * 10).astype(dtype)
    return stoker.arrays(
        image=np.tile(values[:, None, None, None], (1, 12, 20, 3)), label=np.arange(count)
    )


@pytest.mark.parametrize("name", ["MixUp", "CutMix", "CutMixOrMixUp"])
@pytest.mark.parametrize(
    "before", [ops.ChannelsLast(), ops.ChannelsFirst(), ops.Cast(), ops.Cast("float16")]
)
def test_labels_say_how_much_of_each_image_there_is(name, before):
    mix = getattr(ops, name)(num_classes=19)
    images, labels = everything(numbered(19).map(before, mix).batch(8))
    assert labels.dtype == np.float32
    assert np.allclose(labels.sum(axis=1), 1)
    means = images.mean(axis=(1, 2, 3), dtype=np.float64)
    assert np.allclose(means, labels @ np.arange(19) * 10, atol=0.51 * (name != "CutMix") + 1e-3)
    partners = [*range(7, -1, -1), *range(15, 7, -1), 18, 17, 16]
    others = labels * (1 - np.eye(19))
    assert (others > 0).sum() > 10
    assert np.array_equal(others.sum(axis=1), others[range(19), partners])
    channels = images if before == ops.ChannelsFirst() else images.transpose(0, 3, 1, 2)
    assert (channels == channels[:, :1]).all()


def test_mixing_does_not_depend_on_ranks_or_threads():
    pipe = numbered(24).shuffle(seed=3).map(ops.CutMixOrMixUp(num_classes=24, group_size=4))
    whole = everything(pipe.batch(24), threads=0)
    parts = [everything(pipe.shard(rank, 3).batch(8), threads=2) for rank in range(3)]
    for field in range(2):
        assert np.array_equal(np.concatenate([part[field] for part in parts]), whole[field])


def own_shares(mix):
    count = 4000
    pipe = stoker.arrays(image=np.zeros((count, 12, 20, 1), np.uint8), label=np.arange(count) % 2)
    return everything(pipe.map(mix).batch(200))[1][::2, 0]


@pytest.mark.parametrize("alpha", [0.2, 1, 4])
def test_mixups_share_is_beta_distributed(alpha):
    expected = np.random.default_rng(0).beta(alpha, alpha, 4000).round(5)
    for value, matches in ((alpha, True), (alpha * 2, False)):
        found = own_shares(ops.MixUp(value, 2, group_size=2)).astype(float).round(5)
        assert same_distribution(found, expected) == matches


def test_cutmixs_share_is_torchvisions():
    import torch
    from torchvision.transforms import v2

    torch.manual_seed(0)
    theirs = v2.CutMix(num_classes=2)
    batch = (torch.zeros(2, 1, 12, 20), torch.tensor([0, 1]))
    expected = np.round([theirs(*batch)[1][0, 0].item() for _ in range(1500)], 4)
    for alpha, matches in ((1, True), (0.5, False)):
        found = own_shares(ops.CutMix(alpha, 2, group_size=2)).astype(float).round(4)
        assert same_distribution(found, expected) == matches


def test_smoothing_is_timms_and_p_leaves_pairs_alone():
    import torch
    from timm.data.mixup import mixup_target

    expected = mixup_target(torch.arange(5), 5, smoothing=0.1).numpy()
    for steps in (
        [ops.OneHot(5, 0.1)],
        [ops.MixUp(num_classes=5, smoothing=0.1, p=0)],
        [ops.OneHot(5), ops.CutMix(smoothing=0.1, p=0)],
    ):
        assert np.allclose(everything(numbered(5).map(*steps).batch(5))[1], expected)
    assert (own_shares(ops.MixUp(1, 2, p=0.25, group_size=2)) < 1).mean() == pytest.approx(
        0.25, abs=0.04
    )


def test_a_masked_sample_is_not_mixed_into_a_good_one(tmp_path):
    for number, name in enumerate("abcd"):
        (tmp_path / name).mkdir()
        Image.fromarray(np.full((8, 8, 3), 50 + number, np.uint8)).save(tmp_path / name / "1.png")
    (tmp_path / "a" / "1.png").write_bytes(b"<html>")
    pipe = stoker.image_folder(tmp_path).map(ops.MixUp(100)).batch(4)
    images, labels, valid = everything(pipe, on_error="mask")
    assert valid.tolist() == [False, True, True, True]
    assert (images[3] == 53).all()
    assert labels[3].tolist() == [0, 0, 0, 1]
    assert 0.3 < labels[1, 1] < 0.7


def test_labels_that_are_no_class_are_named():
    for op in (ops.OneHot(3), ops.MixUp(num_classes=3)):
        with pytest.raises(stoker.Error, match=r"labels must be whole numbers from 0 to 2; got 3"):
            everything(numbered(4).map(op).batch(4))
    with pytest.raises(stoker.Error, match="pass num_classes"):
        everything(numbered(4).map(ops.CutMix()).batch(4))


@pytest.fixture
def folder(tmp_path):
    for number in range(4):
        Image.fromarray(np.roll(photo(), 9 * number, axis=0)).save(tmp_path / f"{number}.jpg")
    return stoker.image_folder(tmp_path)


def test_views_share_one_decoding_and_what_came_before(folder):
    views = [ops.FixedCrop(3, 5, 20, 30), ops.Sequential([ops.Invert(), ops.Resize((9, 9))])]
    flipped = folder.map(ops.HorizontalFlip())
    pipe = flipped.map(ops.Views(views), ops.Cast()).select("image", "image_2").batch(4)
    for found, view in zip(everything(pipe), views, strict=True):
        assert np.array_equal(found, everything(flipped.map(view, ops.Cast()).batch(4))[0])

    def decoded_bytes(pipe):
        with pipe.loader(threads=0) as loader:
            list(loader)
            return loader.stats()["stages"]["decode"]["bytes"]

    labelled = numbered(2).map(ops.Views([ops.Invert()] * 3)).batch(2)
    with labelled.loader() as loader:
        assert next(iter(loader))._fields == ("image", "image_2", "image_3", "label")
    assert decoded_bytes(pipe) == decoded_bytes(folder.batch(4)) > 0


def test_simclrs_views_are_independent_and_follow_its_recipe():
    image = noise(6, 6).repeat(5, axis=0).repeat(5, axis=1)
    source = stoker.arrays(image=np.tile(image, (1500, 1, 1, 1)))
    first, second = everything(source.map(ops.SimCLR(30)).batch(100))
    recipe = [
        ops.RandomResizedCrop(30),
        ops.HorizontalFlip(),
        ops.ColorJitter(0.8, 0.8, 0.8, 0.2, p=0.8),
        ops.RandomGrayscale(0.2),
        ops.GaussianBlur(3, p=0.5),
    ]

    def figures(views):
        views = views.astype(float)
        parts = (views, np.ptp(views, axis=3, keepdims=True), np.diff(views, 2, axis=2) ** 2)
        return np.stack([part.mean(axis=(1, 2, 3)) for part in parts], axis=1)

    assert abs(np.corrcoef(figures(first)[:, 0], figures(second)[:, 0])[0, 1]) < 0.08
    for steps, matches in ((recipe, True), (recipe[:-1], False)):
        (expected,) = everything(source.map(*steps).batch(100))
        assert same_distribution(figures(second), figures(expected)) == matches
