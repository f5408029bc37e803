import json
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import stoker
from stoker import _pack
from stoker._cli import build_app
from stoker._sources import open_source


def run(*arguments):
    return CliRunner().invoke(
        build_app(), [str(each) for each in arguments], catch_exceptions=False
    )


def samples(pipe):
    return sorted((pipe.classes[sample.label], sample.image.tobytes()) for sample in pipe)


def test_check_passes_a_clean_folder(folder):
    result = run("check", folder, "--json")
    (summary,) = json.loads(result.stdout)["sources"]
    assert (result.exit_code, summary["classes"]) == (0, {"ant": 7, "bee": 7, "cat": 7})
    assert summary["sizes"]["width"] == {"min": 48, "median": 48, "max": 48}


def test_check_finds_bad_files_and_copies_in_any_format(folder):
    (folder / "ant/\x1b[2J.jpg").write_text("<html>")
    Image.open(folder / "ant/00.jpg").save(folder / "bee/copy.png")
    shutil.copy(folder / "cat/02.jpg", folder / "cat/again.jpg")
    report = json.loads(run("check", folder, "--json").stdout)
    counts = [len(report["sources"][0][kind]) for kind in ("bad", "duplicates", "label_conflicts")]
    assert (counts, report["faults"]) == ([1, 2, 1], 2)
    result = run("check", folder)
    assert result.exit_code == 1
    assert r"\x1b[2J.jpg: the file is a web page" in result.stdout


def test_check_compares_two_sources(folder, tmp_path, write_picture):
    write_picture(tmp_path / "val/cat/new.jpg", seed=99)
    shutil.copy(folder / "ant/00.jpg", tmp_path / "val/cat/leak.jpg")
    report = json.loads(run("check", folder, tmp_path / "val", "--json").stdout)
    assert report["leaks"] == [[str(folder / "ant/00.jpg"), str(tmp_path / "val/cat/leak.jpg")]]
    assert len(report["label_mismatches"]) == 2


@pytest.mark.parametrize("format", ["tfrecord", "tar"])
def test_packed_shards_hold_the_same_samples(folder, tmp_path, format):
    out = tmp_path / "out"
    run("pack", folder, out, "--format", format, "--shard-size", "15kB")
    packed = open_source(str(out)).select("image", "label")
    assert len(list(out.glob(f"*.{format}"))) > 2
    assert samples(packed) == samples(stoker.image_folder(folder))
    assert (np.diff([sample.label for sample in packed]) < 0).any()
    with pytest.raises(stoker.ReadError, match="--overwrite"):
        run("pack", folder, out)
    run("pack", folder, out, "--format", format, "--resize", 20, "--quality", 100, "--overwrite")
    resized = stoker.image_folder(folder).map(stoker.ops.Resize(20))
    assert samples(open_source(str(out))) == samples(resized)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "train"]


def test_tensorflow_and_webdataset_read_the_shards(folder, tmp_path):
    import tensorflow as tf
    import webdataset

    expected = sorted(
        (path.read_bytes(), "abc".index(path.parent.name[0])) for path in folder.glob("*/*")
    )
    run("pack", folder, tmp_path / "records")
    records = tf.data.TFRecordDataset([str(p) for p in tmp_path.glob("records/*.tfrecord")])
    features = [tf.train.Example.FromString(each.numpy()).features.feature for each in records]
    found = [(f["image"].bytes_list.value[0], f["label"].int64_list.value[0]) for f in features]
    assert sorted(found) == expected
    run("pack", folder, tmp_path / "tars", "--format", "tar")
    tars = webdataset.WebDataset([str(p) for p in tmp_path.glob("tars/*.tar")], shardshuffle=False)
    assert sorted((sample["jpg"], int(sample["cls"])) for sample in tars) == expected


def test_pack_goes_on_after_a_kill(folder, tmp_path, monkeypatch):
    arguments = ("--shard-size", "10kB", "--threads", 1, "--json")
    write_shard = _pack.Packer._write_shard

    def die_at_the_third(packer, path, positions):
        if path.name >= "shard-00002":
            path.with_name(path.name + ".draft").write_text("half")
            raise OSError("killed")
        write_shard(packer, path, positions)

    with monkeypatch.context() as patch:
        patch.setattr(_pack.Packer, "_write_shard", die_at_the_third)
        with pytest.raises(OSError, match="killed"):
            run("pack", folder, tmp_path / "out", *arguments)
    assert not (tmp_path / "out").exists()
    with pytest.raises(stoker.ReadError, match="other data or options"):
        run("pack", folder, tmp_path / "out", *arguments, "--seed", 1)
    assert json.loads(run("pack", folder, tmp_path / "out", *arguments).stdout)["resumed"] == 2
    assert samples(open_source(str(tmp_path / "out"))) == samples(stoker.image_folder(folder))


def test_pack_spares_other_folders_and_names_bad_files(folder, tmp_path):
    with pytest.raises(stoker.ReadError, match="did not write"):
        run("pack", folder, folder, "--overwrite")
    (folder / "ant/00.jpg").write_bytes(b"")
    with pytest.raises(stoker.DecodeError, match=r"(?s)00.jpg.*--skip-bad"):
        run("pack", folder, tmp_path / "out")
    run("pack", folder, tmp_path / "out", "--skip-bad")
    assert len(open_source(str(tmp_path / "out"))) == 20
