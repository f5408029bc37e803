import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import stoker
from stoker._cli import build_app
from stoker._tools.pack import Packer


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
    write_picture(tmp_path / "other/cat/new.jpg", seed=99)
    shutil.copy(folder / "ant/00.jpg", tmp_path / "other/cat/leak.jpg")
    report = json.loads(run("check", folder, tmp_path / "other", "--json").stdout)
    assert report["leaks"] == [[str(folder / "ant/00.jpg"), str(tmp_path / "other/cat/leak.jpg")]]
    assert len(report["label_mismatches"]) == 2


@pytest.mark.parametrize("format", ["tfrecord", "tar"])
def test_packed_shards_hold_the_same_samples(folder, tmp_path, format):
    out = tmp_path / "out"
    run("pack", folder, out, "--format", format, "--shard-size", "15kB")
    packed = stoker.open(out).select("image", "label")
    assert len(list(out.glob(f"*.{format}"))) > 2
    assert samples(packed) == samples(stoker.image_folder(folder))
    assert (np.diff([sample.label for sample in packed]) < 0).any()
    with pytest.raises(stoker.ReadError, match="--overwrite"):
        run("pack", folder, out)
    run("pack", folder, out, "--format", format, "--resize", 20, "--quality", 100, "--overwrite")
    resized = stoker.image_folder(folder).map(stoker.ops.Resize(20))
    assert samples(stoker.open(out)) == samples(resized)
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


def killed_at_the_third_shard(monkeypatch, *arguments):
    write_shard = Packer._write_shard

    def die_at_the_third(packer, path, positions):
        if path.name >= "shard-00002":
            path.with_name(f"{path.name}.{'0' * 32}.draft").write_text("half")
            raise OSError("killed")
        write_shard(packer, path, positions)

    with monkeypatch.context() as patch:
        patch.setattr(Packer, "_write_shard", die_at_the_third)
        with pytest.raises(OSError, match="killed"):
            run("pack", *arguments)


SMALL_SHARDS = ("--shard-size", "10kB", "--threads", 1, "--json")


def test_pack_goes_on_after_a_kill(folder, tmp_path, monkeypatch):
    arguments = (folder, tmp_path / "out", *SMALL_SHARDS)
    killed_at_the_third_shard(monkeypatch, *arguments)
    assert not (tmp_path / "out").exists()
    with pytest.raises(stoker.ReadError, match="other data or options"):
        run("pack", *arguments, "--seed", 1)
    assert json.loads(run("pack", *arguments).stdout)["resumed"] == 2
    assert samples(stoker.open(tmp_path / "out")) == samples(stoker.image_folder(folder))
    assert not list(tmp_path.glob("*/*.draft"))


@pytest.mark.parametrize("correction", ["pixels", "class", "fewer"])
def test_shards_of_data_that_was_corrected_are_rewritten(folder, tmp_path, monkeypatch, correction):
    arguments = (folder, tmp_path / "out", *SMALL_SHARDS)
    killed_at_the_third_shard(monkeypatch, *arguments)
    for path in sorted(folder.glob("*/*")):
        if correction == "pixels":  # Neither the size nor the date shows it.
            status, content = path.stat(), bytearray(path.read_bytes())
            content[content.index(b"\xff\xdb") + 5] += 1
            path.write_bytes(content)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        elif correction == "class" and path.parent.name == "bee" and path.stem != "19":
            path.rename(folder / "ant" / f"9{path.name}")
        elif correction == "fewer" and path.stem < "09":
            path.unlink()
    run("pack", *arguments)
    assert samples(stoker.open(tmp_path / "out")) == samples(stoker.image_folder(folder))


def test_pack_names_bad_files(folder, tmp_path):
    (folder / "ant/00.jpg").write_bytes(b"")
    with pytest.raises(stoker.DecodeError, match=r"(?s)00.jpg.*--skip-bad"):
        run("pack", folder, tmp_path / "out")
    run("pack", folder, tmp_path / "out", "--skip-bad")
    assert len(stoker.open(tmp_path / "out")) == 20


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_overwrite_deletes_only_what_the_manifest_lists(folder, tmp_path):
    out = tmp_path / "out"
    run("pack", folder, out, *SMALL_SHARDS)
    manifest = json.loads((out / "stoker-shards.json").read_text())
    manifest["shards"] += [{"name": "../outside"}, {"name": str(tmp_path / "outside")}]
    (out / "stoker-shards.json").write_text(json.dumps(manifest))
    (out / "stoker-runs").mkdir()
    names = ["shard-notes.txt", "stoker-runs/model.pt", "shard-00009-of-00099.tar", "plan.json"]
    mine = {out / name: b"mine" for name in [*names, "../outside"]}
    for path, content in mine.items():
        path.write_bytes(content)
    run("pack", folder, out, "--overwrite")
    assert {path: path.read_bytes() for path in mine} == mine
    assert [path.name for path in out.glob("*.tfrecord")] == ["shard-00000-of-00001.tfrecord"]
    assert samples(stoker.open(out)) == samples(stoker.image_folder(folder))


@pytest.mark.parametrize(
    ("is_packed", "mine"),
    [
        (True, "out/shard-00000-of-00001.tar"),
        (False, "out/notes.txt"),
        (False, "out/stoker-shards.json"),
        (False, "out"),
        (False, "out.partial"),
        (False, "out.partial/shard-00000-of-00001.tar"),
        (False, "out.partial/plan.json"),
    ],
)
def test_a_users_file_that_is_in_the_way_is_kept(folder, tmp_path, is_packed, mine):
    if is_packed:
        run("pack", folder, tmp_path / "out")
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text('{"mine": 1}')
    before = files_in(tmp_path)
    with pytest.raises(stoker.ReadError, match=r"in the way|did not write"):
        run("pack", folder, tmp_path / "out", "--format", "tar", "--overwrite")
    assert files_in(tmp_path) == before


def test_a_linked_output_stays_a_link(folder, tmp_path):
    (tmp_path / "disk/shards").mkdir(parents=True)
    (tmp_path / "out").symlink_to("disk/shards")
    for _ in range(2):
        run("pack", folder, tmp_path / "out", "--overwrite")
        assert (tmp_path / "out").is_symlink()
        assert len(stoker.open(tmp_path / "disk/shards")) == 21


def test_output_inside_the_source_is_refused(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    run("pack", folder, tmp_path / "packed/a")
    before = files_in(tmp_path)
    for source, out in [
        ("train", "train"),
        ("train", "train/ant/deep/shards"),
        ("train", "link/shards"),
        ("link", "train/shards"),
        ("packed/a", "packed/a"),
        ("packed/a/shard-00000-of-00001.tfrecord", "packed/a"),
        ("packed/*/*.tfrecord", "packed/b"),
    ]:
        with pytest.raises(stoker.ArgumentError, match="the source"):
            run("pack", tmp_path / source, tmp_path / out, "--overwrite")
    assert files_in(tmp_path) == before
