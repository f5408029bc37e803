import itertools
import json
import shutil
import types

import numpy as np
import pytest

import stoker
from stoker import ops
from stoker._tools.recipes import RECIPES, apply_recipe

BATCHES = {
    "detection-mosaic": ((640, 640, 3), np.uint8, (), 16),
    "detection-copy-paste": ((1024, 1024, 3), np.uint8, (), 16),
    "detection-eval": ((640, 640, 3), np.uint8, (), 16),
    "imagenet-train": ((224, 224, 3), np.float32, (), 64),
    "imagenet-eval": ((224, 224, 3), np.float32, (), 64),
    "keras-affine": ((299, 299, 3), np.float32, (3,), 32),
    "records-randaugment": ((224, 224, 3), np.uint8, (3,), 128),
    "timm-recipe": ((224, 224, 3), np.float32, (3,), 64),
}


@pytest.fixture
def small(pets):
    return stoker.image_folder(pets).map(ops.CenterCrop(32)).batch(4)


@pytest.mark.parametrize("name", BATCHES)
def test_recipe_gives_its_batches(pets, name):
    shape, dtype, label_shape, size = BATCHES[name]
    pipe = apply_recipe(stoker.image_folder(pets), name)
    image, label = next(iter(pipe))
    assert (image.shape, image.dtype, label.shape) == ((12, *shape), dtype, (12, *label_shape))
    assert pipe.batch_size == size


def test_the_multi_crop_recipe_gives_ten_views(pets):
    *views, label = next(iter(apply_recipe(stoker.image_folder(pets), "multi-crop")))
    assert [view.shape for view in views] == [(12, 224, 224, 3)] * 2 + [(12, 96, 96, 3)] * 8
    assert label.shape == (12,)


def test_the_diffusion_recipe_gives_captions_and_what_sdxl_is_conditioned_on():
    images = np.stack([np.zeros((30, 50, 3), np.uint8), np.full((30, 50, 3), 255, np.uint8)])
    source = stoker.arrays(image=images, caption=["black", "white"])
    image, caption, original_size, top_left = next(iter(apply_recipe(source, "diffusion")))
    assert image.shape == (2, 768, 1344, 3)
    values = dict(zip(caption, image[:, 0, 0, 0], strict=True))
    assert values == pytest.approx({"black": -1, "white": 1})
    assert original_size.tolist() == [[30, 50]] * 2
    assert all(0 <= top <= 806 - 768 and left == 0 for top, left in top_left)


@pytest.mark.parametrize("name", RECIPES)
def test_recipe_takes_a_folder_without_labels(pets, name):
    batch = next(iter(apply_recipe(stoker.image_folder(pets / "cat"), name, batch_size=3)))
    assert len(batch.image) == 3


def test_figures_follow_from_the_clocks(small, monkeypatch):
    # A second passes at each reading: one at the start, one for each batch, one between epochs.
    wall, cpu = itertools.count(), itertools.count(step=0.5)
    clocks = types.SimpleNamespace(perf_counter=wall.__next__, process_time=cpu.__next__)
    monkeypatch.setattr("stoker._tools.bench.time", clocks)
    speed = small.bench(seconds=8, threads=0)  # A thread may have prefetched the later epoch.
    assert (speed.first_epoch.images, speed.first_epoch.seconds) == (12, 4)
    assert (speed.later_epochs.images, speed.later_epochs.seconds) == (16, 5)
    assert (speed.images_per_second, speed.images_per_cpu_second) == (16 / 5, 32)
    assert speed.first_batch_seconds == 1
    assert sum(speed.stage_shares.values()) == pytest.approx(1)


def test_an_endless_pipeline_has_only_a_first_epoch(pets):
    speed = stoker.image_folder(pets).repeat().map(ops.CenterCrop(32)).batch(4).bench(0.02)
    assert speed.later_epochs is None
    assert speed.images_per_second == speed.first_epoch.images_per_second
    assert "not reached" in str(speed)


def test_a_pipeline_with_no_batch_is_refused(pets):
    with pytest.raises(stoker.Error, match="no batch"):
        stoker.image_folder(pets).batch(100, drop_last=True).bench()


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_seconds_are_checked(small, seconds):
    with pytest.raises(ValueError, match="seconds"):
        small.bench(seconds)


def test_report_in_words(command, pets):
    report = command("bench", pets, "--seconds", 0.01, "--threads", 1)
    for words in ("images a second", "a CPU-second", "decode", "Peak memory", "First batch"):
        assert words in report


def test_report_as_json(command, pets):
    options = ["--recipe", "imagenet-eval", "--batch-size", 5, "--threads", 3, "--seconds", 1e-6]
    figures = json.loads(command("bench", pets, *options, "--json"))
    assert (figures["threads"], figures["first_epoch"]["images"]) == (3, 5)
    assert figures["later_epochs"] is None
    assert figures["peak_memory_bytes"] > 10e6


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_pipeline_as_editors_save_it(command, small, tmp_path, encoding):
    text = json.dumps(json.loads(small.to_json()), indent=2).replace("\n", "\r\n")
    (saved := tmp_path / "job.json").write_bytes(text.encode(encoding))
    figures = json.loads(command("bench", "--pipeline", saved, "--seconds", 1e-6, "--json"))
    assert figures["first_epoch"]["images"] == 4


def test_source_replaces_a_saved_one_that_is_gone(command, pets, tmp_path):
    old = shutil.copytree(pets, tmp_path / "old")
    (saved := tmp_path / "job.json").write_text(stoker.image_folder(old).batch(50).to_json())
    shutil.rmtree(old)
    report = command("bench", pets / "cat", "--pipeline", saved, "--seconds", 1e-6, "--json")
    assert json.loads(report)["first_epoch"]["images"] == 4


@pytest.mark.parametrize("content", ["", "[1]", '{"format": "other"}', "[" * 100_000], ids=len)
@pytest.mark.parametrize("source", [[], ["synthetic"]])
def test_a_bad_pipeline_file_is_named(command, tmp_path, content, source):
    (saved := tmp_path / "job.json").write_text(content)
    with pytest.raises(SystemExit, match=r"job\.json"):
        command("bench", *source, "--pipeline", saved)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a SOURCE"),
        (["nowhere"], "nowhere"),
        ([".", "--recipe", "imagenet"], "Choose from imagenet-train"),
        (["--recipe", "imagenet-eval", "--pipeline", "job.json"], "drop --recipe"),
    ],
)
def test_mistakes_are_explained(command, arguments, message):
    with pytest.raises(SystemExit, match=message):
        command("bench", *arguments)


def test_a_bad_file_stops_it_or_is_counted(command, pets, tmp_path):
    folder = shutil.copytree(pets, tmp_path / "pets")
    (folder / "cat" / "page.jpg").write_text("<html>")
    with pytest.raises(SystemExit, match=r"page\.jpg"):
        command("bench", folder)
    report = command("bench", folder, "--on-error", "replace", "--seconds", 1e-6, "--json")
    assert json.loads(report)["bad_samples"] >= 1
