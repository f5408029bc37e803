"""Against one cluster of two CPUs, on loopback."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from launching import SAMPLES, TIMEOUT, photos
from PIL import Image
from video.video_files import encode

import stoker
from stoker._tools.ray.serialization import SerializedPipeline

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
        # Without this file Ray asks cloud metadata services where it is, even with reports off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback only, on Linux too
        ray = pytest.importorskip("ray")
        size = {"num_cpus": 2, "num_gpus": 0, "object_store_memory": 200 << 20}
        cluster = ray.init("local", include_dashboard=False, _temp_dir=home, **size)
        try:
            assert cluster.address_info["gcs_address"].startswith("127.0.0.1:")
            yield cluster.address_info["gcs_address"]
        finally:
            ray.shutdown()


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    """A relative path, in another folder than the one that the cluster started in."""
    monkeypatch.chdir(tmp_path)
    for i in range(20):
        path = Path("pictures", "ab"[i % 2], f"{i:02}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(i).integers(0, 256, (200 + i, 240, 3), np.uint8)
        Image.fromarray(pixels).save(path)
    return Path("pictures")


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "stoker", *arguments, "--json"],
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )


def figures(*arguments, status=0):
    result = command(*arguments)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def test_a_dataset_holds_the_epoch_asked_for(address):
    pipeline = photos().map(lambda image: 255 - image).batch(8)
    rows = pipeline.to_ray(epoch=1).take_all()
    with pipeline.loader() as loader:
        first, second = (
            {int(i): image for batch in loader for image, i, _ in zip(*batch, strict=True)}
            for _ in range(2)
        )
    assert sorted(row["index"] for row in rows) == list(range(SAMPLES))
    assert all(np.array_equal(row["image"], second[row["index"]]) for row in rows)
    assert not all(np.array_equal(row["image"], first[row["index"]]) for row in rows)


def test_a_dataset_takes_single_samples_of_any_size(address, pictures):
    pipeline = stoker.image_folder(pictures).select("image", "label", "path")
    rows = sorted(pipeline.to_ray().take_all(), key=lambda row: row["path"])
    for row, sample in zip(rows, pipeline, strict=True):
        assert (row["label"], row["path"]) == (sample.label, sample.path)
        np.testing.assert_array_equal(row["image"], sample.image)


def test_a_worker_that_sees_other_files_says_so(address, pictures):
    dataset = stoker.image_folder(pictures).to_ray()
    (pictures / "a/00.jpg").unlink()
    with pytest.raises(Exception, match="had 20 samples, and now has 19"):
        dataset.take_all()
    with pytest.raises(stoker.ArgumentError, match="never ends"):
        photos().repeat().to_ray()


def test_check_reports_as_it_does_alone(address, pictures):
    (pictures / "b/copy.jpg").write_bytes((pictures / "a/00.jpg").read_bytes())
    (pictures / "b/cut.jpg").write_bytes((pictures / "a/02.jpg").read_bytes()[:2000])
    report = figures("check", pictures, "--ray", address, status=1)
    assert report == figures("check", pictures, status=1)
    assert report["faults"] == 2


def test_pack_writes_the_bytes_that_it_does_alone(address, pictures):
    options = ("--shard-size", "20KB", "--resize", "100")
    assert figures("pack", pictures, "spread", *options, "--ray", address)["shards"] > 2
    figures("pack", pictures, "alone", *options)
    assert sorted(os.listdir("spread")) == sorted(os.listdir("alone"))
    for shard in Path("alone").glob("shard-*"):
        assert shard.read_bytes() == Path("spread", shard.name).read_bytes()


def test_pack_names_the_bad_file_that_a_worker_met(address, pictures):
    for i in range(200):
        Image.new("L", (2, 2)).save(pictures / f"a/small-{i}.png")
    last = list(stoker.image_folder(pictures).shuffle(0).select("path"))[-1].path
    (bad,) = pictures.glob(f"*/{Path(last).name}")
    bad.write_text("no picture")
    result = command("pack", pictures, "out", "--ray", address)
    assert result.returncode == 1
    assert bad.name in result.stderr
    assert "Traceback" not in result.stderr
    assert not Path("out").exists()


def test_index_builds_each_entry_once(address, pictures, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(Path("cache").absolute()))
    spread = figures("index", pictures, "--ray", address)
    alone = figures("index", pictures)
    assert (spread["built"], alone["built"]) == (20, 0)
    for name in ("samples", "indexed", "file_bytes", "index_bytes", "folder"):
        assert spread[name] == alone[name]


def test_shard_finds_its_rank_under_ray_train(address, tmp_path):
    from ray.train import RunConfig, ScalingConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    pipeline = photos()
    assert len(pipeline.shard()) == SAMPLES  # the driver is no rank

    def train():
        import ray.train

        os.environ.pop("RANK", None)  # leaves shard() only Ray to ask
        seen = [int(i) for batch in pipeline.shard().batch(4) for i in batch.index[batch.valid]]
        rank = ray.train.get_context().get_world_rank()
        (tmp_path / f"{rank}.json").write_text(json.dumps(seen))

    where = RunConfig(storage_path=str(tmp_path))
    DataParallelTrainer(train, scaling_config=ScalingConfig(num_workers=2), run_config=where).fit()
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    assert sorted(first + second) == list(range(SAMPLES))


def test_a_node_that_finds_other_files_says_so(pictures):
    pytest.importorskip("ray")
    serialized = SerializedPipeline.of(stoker.image_folder("pictures"))
    Path("pictures/a/00.jpg").unlink()
    message = r"on the Ray node .* had 20 samples, and now has 19\.\nEvery node must see"
    with pytest.raises(stoker.StateError, match=message), serialized.opened():
        pass


def test_videos_give_the_same_as_on_one_machine(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for i in range(3):
        encode(Path("videos", "ab"[i % 2], f"{i}.mp4"), frames=20 + i)
    assert figures("check", "videos", "--ray", address) == figures("check", "videos")
    assert figures("index", "videos", "--ray", address)["indexed"] == 3
    options = ["--resize", "32", "--shard-size", "1KB"]
    figures("pack", "videos", "here", *options)
    figures("pack", "videos", "spread", *options, "--ray", address)
    here, spread = (
        {path.name: path.read_bytes() for path in Path(name).glob("*.tar")}
        for name in ("here", "spread")
    )
    assert len(here) == 3
    assert spread == here
