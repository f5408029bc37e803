import itertools
import random
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pixel_checks import by_pillow, errors, photo, same_distribution

import stoker
from stoker import ops

FILL = (124, 116, 104)
PICTURE = (photo()[::3, ::3] * 0.8 + 20).astype(np.uint8)


def timms(policy, interpolation=None):
    from timm.data import auto_augment_transform, rand_augment_transform

    settings = {"img_mean": FILL}
    if interpolation:
        settings["interpolation"] = Image.Resampling[interpolation.upper()]
    make = rand_augment_transform if policy.startswith("rand") else auto_augment_transform
    return make(policy, settings)


def draws(op, count, image=PICTURE):
    pipe = stoker.arrays(image=image[None]).copies(count).map(op).batch(count)
    return next(iter(pipe)).image


def outcomes(choice, chance):
    """Each image that a chain of timm's ops can give, with its probability."""
    branches = [(Image.fromarray(PICTURE), chance)]
    for op in choice:
        made, applied = [], op.prob
        for (image, share), draw in itertools.product(branches, (0.0, 1.0)):
            with mock.patch.object(op, "prob", 1), mock.patch("random.random", return_value=draw):
                made.append((op(image), share * applied / 2))
        branches = made + [(image, share * (1 - applied)) for image, share in branches]
    return [(np.asarray(image), share) for image, share in branches if share > 0]


def every_outcome(theirs):
    choices = theirs.policy if hasattr(theirs, "policy") else [[op] for op in theirs.ops]
    weights = getattr(theirs, "choice_weights", None)
    chances = np.full(len(choices), 1 / len(choices)) if weights is None else weights
    images, shares = [], []
    for image, share in itertools.chain(*map(outcomes, choices, chances)):
        twins = [i for i, other in enumerate(images) if errors(image, other).mean() < 1]
        if twins:
            shares[twins[0]] += share
        else:
            images.append(image)
            shares.append(share)
    return np.stack(images), np.array(shares)


def gives_the_outcomes_of(op, theirs, count=4000):
    """Whether every result is one of timm's, and each comes as often as there."""
    from scipy.stats import binom

    images, shares = every_outcome(theirs)
    found = draws(op, count).reshape(count, -1)
    counts = np.zeros(len(images))
    first = {hash(image.tobytes()): image for image in found}
    times = np.unique([hash(image.tobytes()) for image in found], return_counts=True)
    for key, repeats in zip(*times, strict=True):
        distances = np.abs(images.reshape(len(images), -1).astype(np.int16) - first[key])
        nearest = distances.mean(axis=1).argmin()
        if np.quantile(distances[nearest], 0.98) > 2:
            return False
        counts[nearest] += repeats
    tails = np.minimum(binom.cdf(counts, count, shares), binom.sf(counts - 1, count, shares))
    return tails.min() > 1e-5


@pytest.mark.parametrize(
    ("policy", "other"),
    [
        ("rand-n1", "rand-n1-m9"),
        ("rand-m7-n1-p0.8-inc1", "rand-m7-n1-p0.7-inc1"),
        ("rand-n1-m14-inc1-p1", "rand-n1-m14-inc1-p1-mmax14"),
        ("rand-n1-m14-mmax13-inc1-p1", "rand-n1-m14-mmax12-inc1-p1"),
        ("rand-n1-m14-mmax15-inc0-p1", "rand-n1-m14-mmax15-inc1-p1"),
        ("rand-n1-m6-tweights", "rand-n1-m6-inc1"),
        ("rand-n1-m4-t3a", "rand-n1-m2-t3a"),
        ("rand-t3aw-n1-m8-p1", "rand-t3a-n1-m8-p1"),
        ("original", "originalr"),
        ("originalr", "original"),
        ("v0", "v0r"),
        ("v0r", "v0"),
    ],
)
def test_a_policy_gives_timms_images_as_often_as_timm(policy, other):
    # Smooth warps differ by a level, which equalising magnifies, and one of v0's shears puts a
    # whole column of nearest pixels on a tie.
    warps = "nearest" if policy.startswith("original") else "bicubic"
    theirs = timms(policy, warps)
    assert gives_the_outcomes_of(ops.TimmAugment(policy, warps, FILL), theirs)
    assert not gives_the_outcomes_of(ops.TimmAugment(other, warps, FILL), theirs)


def figures(images):
    """Blurred by noise, so that rounding a value down or to nearest does not show."""
    images = np.asarray(images, np.float32)
    parts = (images, np.abs(images - PICTURE), 2 * np.abs(np.diff(images, axis=2)))
    means = [part.mean(axis=(1, 2, 3)) for part in parts] + [images.std(axis=(1, 2, 3))]
    return np.stack(means, axis=1) + np.random.uniform(-4, 4, (len(images), 4))


@pytest.mark.parametrize(
    ("policy", "other"),
    [
        ("rand-m9-mstd0.5-inc1", "rand-m9-mstd0.5-inc1-n3"),
        ("rand-m3-mstd4-n1-p1", "rand-m3-n1-p1"),
        ("rand-m8-mstd101-inc1-p0.9", "rand-m8-inc1-p0.9"),
        ("rand-n3-p1-t3aw", "rand-n3-p1-t3a"),
        ("rand-n6-m4-tweights", "rand-n3-m4-tweights"),
        ("3a-mstd3", "3a"),
        ("3a", "rand-n1-p1-t3a"),
    ],
)
def test_noise_and_several_draws_are_distributed_as_timms(policy, other):
    theirs = timms(policy)
    expected = figures([by_pillow(theirs, PICTURE) for _ in range(1200)])
    for name, matches in ((policy, True), (other, False)):
        found = figures(draws(ops.TimmAugment(name, fill=FILL), 3000))
        assert same_distribution(found, expected) == matches


def test_a_weighted_set_draws_no_change_twice():
    # At magnitude 0 the other changes keep a flat image bright, and two inversions would too.
    bright = np.full((4, 4, 3), 250, np.uint8)
    assert draws(ops.TimmAugment("rand-m0-p1-n15-tweights"), 200, bright).max() < 128


def test_the_blur_is_pillows_to_the_bit():
    from PIL import ImageFilter

    for magnitude in (1, 4, 10):
        blur = ImageFilter.GaussianBlur(0.1 + 0.19 * magnitude)
        expected = np.asarray(Image.fromarray(PICTURE).filter(blur))
        found = draws(ops.TimmAugment(f"rand-n1-p1-m{magnitude}-t3a"), 20)
        assert any(np.array_equal(image, expected) for image in found)


def test_random_interpolation_is_bilinear_or_bicubic_at_even_odds():
    def cropping(interpolation):
        return draws(ops.RandomResizedCrop(40, interpolation=interpolation), 1000)

    found = cropping("random")
    bilinear, bicubic = (
        (found == cropping(n)).all(axis=(1, 2, 3)) for n in ("bilinear", "bicubic")
    )
    assert (bilinear != bicubic).all()
    assert 450 < bilinear.sum() < 550


def test_warps_use_both_filters_unless_one_is_named():
    def distinct(interpolation):
        found = draws(ops.TimmAugment("rand-n1-m7-p1", interpolation), 2000)
        return {image.tobytes() for image in found}

    assert distinct("bilinear") != distinct("bicubic")
    assert distinct("random") == distinct("bilinear") | distinct("bicubic")


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        ("", "must start with 'rand'"),
        ("randaugment-m9", "must start with 'rand'"),
        ("augmix-m5-w4", "no AugMix op"),
        ("rand-m9-w0", "'w0' is not one of the keys"),
        ("rand-mstdinf", "'mstdinf' is not one of the keys"),
        ("rand-m9-", "'' is not one of the keys"),
        ("rand-inc", "'inc' needs a number"),
        ("rand-m9x", "'m' needs a number"),
        ("rand-p2", "from 0 to 1"),
        ("rand-n1.5", "whole number"),
        ("rand-m9-m8", "'m' twice"),
        ("rand-theavy", "'tweights', 't3a' and 't3aw'"),
        ("rand-n16-tweights", "only 15 changes"),
        ("original-m9", r"keys of 'original' \(mstd\)"),
    ],
)
def test_a_wrong_string_is_explained(policy, reason):
    with pytest.raises(stoker.ArgumentError, match=reason):
        ops.TimmAugment(policy)


@given(
    st.sampled_from(["rand", "v0", "originalr", "3a"]),
    st.lists(
        st.from_regex(r"(m|n|p|mstd|mmax|inc|t)(\d{1,2}|0\.\d|3aw?)", fullmatch=True), max_size=3
    ),
    st.sampled_from([np.uint8, np.uint16, np.float32]),
)
def test_a_string_is_refused_or_runs(name, parts, dtype):
    try:
        op = ops.TimmAugment("-".join([name, *parts]))
    except stoker.ArgumentError:
        return
    image = (PICTURE / 255 if dtype == np.float32 else PICTURE).astype(dtype)
    result = op(image, random.getrandbits(32))
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.isfinite(result).all()
