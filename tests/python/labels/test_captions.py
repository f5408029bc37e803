"""Text beside each image."""

import time
import zipfile

import pytest
from records.shard_files import column, png
from storage.conftest import offline, web  # noqa: F401
from storage.mock_services import run_command

import stoker

TEXT = "un café, 猫\nat night"
SET = {
    "a.png": png(0),
    "a.txt": b"first\n",
    "b.v2.PNG": png(1),
    "b.v2.TXT": b"second",
    "c.png": png(2),
    "c.png.txt": b"third",
    "d.png": png(3),
    "d.txt": b"",
    "notes.txt": b"no image",
}
CAPTIONS = ["first", "second", "third", ""]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def test_captions_in_folders_zips_and_remote_folders(tmp_path, web):  # noqa: F811
    web.files = {f"set/{name}": content for name, content in SET.items()}
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, content in web.files.items():
            archive.writestr(name, content)
    for path in write(tmp_path / "set", SET), tmp_path / "a.zip", f"{web.url}/set":
        for source in stoker.image_folder(path, captions="txt"), stoker.open(path):
            _, captions = next(iter(stoker.Pipeline.from_json(source.to_json()).batch(4)))
            assert list(captions) == CAPTIONS
    assert "caption" not in stoker.open(tmp_path / "set", captions=None).fields


def test_captions_follow_labels_and_survive_packing(tmp_path, capsys):
    files = {f"{label}/{name}": content for label in "xy" for name, content in SET.items()}
    source = stoker.open(write(tmp_path / "set", files))
    _, labels, captions = next(iter(source.batch(8)))
    assert (labels.tolist(), list(captions)) == ([0] * 4 + [1] * 4, CAPTIONS * 2)
    assert len(source.filter(lambda caption: "ir" in caption)) == 4
    run_command(capsys, "pack", tmp_path / "set", tmp_path / "out")
    assert sorted(column(stoker.open(tmp_path / "out"), "caption")) == sorted(CAPTIONS * 2)


def test_a_read_me_is_not_taken_for_captions(tmp_path):
    files = {"a.png": png(0), "b.png": png(0), "c.png": png(0), "a.txt": b"", "README.txt": b""}
    assert "caption" not in stoker.open(write(tmp_path, files)).fields


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_text_as_people_save_it(tmp_path, encoding, line_end):
    text = "\ufeff" * (encoding == "utf-16-be") + f" {TEXT} \n\n".replace("\n", line_end)
    write(tmp_path, {"a.png": png(0), "a.caption": text.encode(encoding)})
    assert column(stoker.image_folder(tmp_path, captions=".caption"), "caption") == [TEXT]


def test_other_encodings_must_be_named(tmp_path):
    write(tmp_path, {"a.png": png(0), "a.txt": "a\ncafé".encode("cp1252")})
    with pytest.raises(stoker.DecodeError, match=r"a\.txt: line 2 .* encoding="):
        column(stoker.image_folder(tmp_path, captions=".txt"), "caption")
    source = stoker.image_folder(tmp_path, captions=".txt", encoding="windows-1252")
    assert column(source, "caption") == ["a\ncafé"]


def test_a_missing_caption_is_a_bad_sample_unless_one_is_given(tmp_path, caplog):
    write(tmp_path, SET | {"e.png": png(4)})
    source = stoker.image_folder(tmp_path, captions=".txt")
    assert "1 image(s), such as e.png, have no caption" in caplog.text
    with pytest.raises(stoker.NotFoundError, match=r"e\.png: its caption, e\.txt, is missing"):
        column(source, "caption")
    batch = next(iter(source.batch(5).loader(on_error="mask")))
    assert batch["valid"].tolist() == [True] * 4 + [False]
    source = stoker.image_folder(tmp_path, captions=".txt", missing_caption="a photo")
    assert column(source, "caption") == [*CAPTIONS, "a photo"]


def test_the_cache_sees_an_edited_caption(tmp_path):
    write(tmp_path / "set", SET)
    for text in "before", "after":
        (tmp_path / "set/a.txt").write_text(text)
        time.sleep(0.05)  # A file that has only just changed has no version.
        source = stoker.image_folder(tmp_path / "set", captions=".txt").cache()
        assert column(source, "caption")[0] == text


def test_mistakes(tmp_path):
    write(tmp_path, SET)
    with pytest.raises(stoker.NotFoundError, match=r"no image.* ends in \.caption"):
        stoker.image_folder(tmp_path, captions=".caption")
    for options in {"captions": ".png"}, {"captions": ""}, {"missing_caption": ""}:
        with pytest.raises(stoker.ArgumentError, match="captions"):
            stoker.image_folder(tmp_path, **options)
    with pytest.raises(stoker.ArgumentError, match="no encoding='klingon'"):
        stoker.image_folder(tmp_path, captions=".txt", encoding="klingon")
    (tmp_path / "a.txt").write_bytes(b"a" * (2**20 + 1))
    with pytest.raises(stoker.DecodeError, match="limit for a caption"):
        column(stoker.image_folder(tmp_path, captions=".txt"), "caption")
