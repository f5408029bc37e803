"""Zip files are read in place, and give what their unpacked folders give."""

import io
import json
import random
import shutil
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
from records.shard_files import column, pixels, png
from storage.mock_services import labelled_tar, run_command

import stoker
from stoker import _core, ops
from stoker._io.files import Files

PETS = {"cat/0.png": png(0), "dog/1.png": png(1), "dog/deep/2.PNG": png(2)}
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]


class Pipe(io.BytesIO):
    """A writer that cannot seek puts each member's sizes in a data descriptor."""

    def seek(self, *_):
        raise OSError


def zip_bytes(members, method=zipfile.ZIP_DEFLATED, top="", file=None, comment=b""):
    file = file or io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.comment = comment
        for name, content in members.items():
            archive.writestr(top + name, content)
    return file.getvalue()


def write_zip(path, members, *arguments, **options):
    path.write_bytes(zip_bytes(members, *arguments, **options))
    return path


def assert_numbered_images(source, count):
    found = [
        batch["image"][0] for batch in source.select("image", "path").batch(1).loader(threads=0)
    ]
    assert np.array_equal(found, [pixels(number) for number in range(count)])


def assert_pets(source):
    assert source.classes == ["cat", "dog"]
    assert column(source, "label") == [0, 1, 1]
    assert_numbered_images(source, 3)


def with_raw_name(name, extra=b""):
    """Returns a zip whose first class has these bytes for a name, and no UTF-8 flag."""
    info = zipfile.ZipInfo("#" * len(name) + "/0.png")
    info.extra = extra
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(info, png(0))
        archive.writestr("a/1.png", png(1))
    return file.getvalue().replace(b"#" * len(name), name)


def zip64_bytes(members):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        content = zip_bytes(members)
    assert b"PK\6\6" in content
    return content


FINDER_CLUTTER = {"__MACOSX/pets/cat/._0.png": b"\0\5\x16\7", "pets/.DS_Store": b"x", "pets/": b""}
FORMS = {
    "stored": lambda: zip_bytes(PETS, zipfile.ZIP_STORED),
    "deflated": lambda: zip_bytes(PETS),
    "wrapped": lambda: zip_bytes(PETS, top="pets/"),
    "wrapped twice": lambda: zip_bytes(PETS, top="pets/pets/"),
    "absolute": lambda: zip_bytes(PETS, top="/content/my data/pets/"),
    "dots": lambda: zip_bytes(PETS, top="../pets/./"),
    "finder": lambda: zip_bytes({f"pets/{k}": v for k, v in PETS.items()} | FINDER_CLUTTER),
    "backslashes": lambda: zip_bytes({k.replace("/", "\\"): v for k, v in PETS.items()}, top="p\\"),
    "descriptors": lambda: zip_bytes(PETS, file=Pipe()),
    "comment": lambda: zip_bytes(PETS, comment=b"PK\5\6" + b"!" * 65000),
    "prefix": lambda: b"#!/bin/sh\n" * 50 + zip_bytes(PETS),
    "padding": lambda: zip_bytes(PETS) + bytes(1000),
    "zip64": lambda: zip64_bytes(PETS),
    "zip64 with a prefix": lambda: b"MZ" * 100 + zip64_bytes(PETS),
    "unsorted": lambda: zip_bytes(dict(reversed(PETS.items()))),
}


@pytest.mark.parametrize("form", FORMS)
def test_zips_as_people_make_them(tmp_path, form):
    path = tmp_path / "Pets [1].ZIP"
    path.write_bytes(FORMS[form]())
    assert_pets(stoker.image_folder(path))
    assert_pets(stoker.open(path))
    assert len(stoker.image_folder(path / "dog", labels=False)) == 2


@pytest.mark.parametrize("flags", ["-r", "-r0", "-rD", "-r -fz", "-r -fd"])
def test_info_zip_archives(tmp_path, flags):
    if not shutil.which("zip"):
        pytest.skip("needs the zip command")
    zipfile.ZipFile(io.BytesIO(zip_bytes(PETS))).extractall(tmp_path / "pets")
    subprocess.run(["zip", "-q", *flags.split(), "pets.zip", "pets"], cwd=tmp_path, check=True)
    assert_pets(stoker.image_folder(tmp_path / "pets.zip"))


def test_random_archives_give_what_zipfile_gives(tmp_path):
    draw = random.Random(0)
    for number in range(30):
        members = {}
        for _ in range(draw.randrange(1, 30)):
            parts = draw.choices(["a", "a b", "a-", "é", "日本", "b"], k=draw.randrange(3))
            size = draw.choice([0, 1, 100, 70_000])
            members["/".join([*parts, f"{draw.randrange(9)}.x"])] = draw.randbytes(size // 2) * 2
        file = draw.choice([Pipe, io.BytesIO])()
        path = write_zip(
            tmp_path / f"{number}.zip", members | {"top": b""}, draw.choice(METHODS), file=file
        )
        storage = Files(str(path)).storage
        with zipfile.ZipFile(path) as archive:
            assert sorted(storage.walk(str(path))) == sorted(archive.namelist())
            for name in archive.namelist():
                assert storage.read(f"{path}/{name}") == archive.read(name)


def test_names_in_every_encoding(tmp_path):
    path = tmp_path / "a.zip"
    legacy = b"caf\x82"
    unicode_field = (
        b"\1" + struct.pack("<I", zlib.crc32(legacy + b"/0.png")) + "кафе/0.png".encode()
    )
    every_letter = bytes(range(128, 256))
    for content, name in [
        (with_raw_name("café".encode()), "café"),
        (with_raw_name(legacy), "café"),
        (with_raw_name(every_letter), every_letter.decode("cp437")),
        (with_raw_name("表示".encode("shift-jis")), "表示".encode("shift-jis").decode("cp437")),
        (
            with_raw_name(legacy, struct.pack("<HH", 0x7075, len(unicode_field)) + unicode_field),
            "кафе",
        ),
    ]:
        path.write_bytes(content)
        assert stoker.image_folder(path).classes == ["a", name]


def test_the_last_member_of_a_name_counts(tmp_path):
    path = write_zip(tmp_path / "a.zip", PETS | {"cat/0.png": png(7)})
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("cat/0.png", png(0))
    assert_pets(stoker.image_folder(path))


def test_offsets_that_overflowed_without_zip64(tmp_path):
    content = zip_bytes(PETS)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        second = archive.infolist()[1].header_offset
    # The second member moves to 4 GiB exactly, so its stated offset falls back to 0.
    moved = bytearray(content[second:])
    for mark, field in (b"PK\1\2", 42), (b"PK\5\6", 16):
        for at in [i for i in range(len(moved)) if moved.startswith(mark, i)]:
            (offset,) = struct.unpack_from("<I", moved, at + field)
            struct.pack_into("<I", moved, at + field, offset - second if offset else 1000)
    with open(tmp_path / "a.zip", "wb") as file:
        file.write(bytes(1000) + content[:second])
        file.seek(1 << 32)
        file.write(moved)
    assert_pets(stoker.image_folder(tmp_path / "a.zip"))


def test_a_path_names_the_real_member_and_the_wrapper_is_optional(tmp_path):
    path = write_zip(tmp_path / "a.zip", PETS | {"x.txt": b""}, top="pets/")
    assert column(stoker.image_folder(path), "path") == [f"{path}/pets/{name}" for name in PETS]
    assert_pets(stoker.image_folder(path / "pets"))
    for name in "cat/0.png", "pets/cat/0.png", "pets/dog/../cat/0.png":
        assert np.array_equal(stoker.read_image(f"{path}/{name}"), pixels(0))
    assert_numbered_images(stoker.open(f"{tmp_path}/*.zip/**/*.png"), 2)


def test_a_wrapper_that_holds_its_own_name_is_not_left_out(tmp_path):
    path = str(write_zip(tmp_path / "a.zip", {"data/data/0.png": png(0), "data/README": b""}))
    assert Files(path).storage.children(path) == ["data/"]


def test_a_folder_may_be_named_like_a_zip_file(tmp_path):
    zipfile.ZipFile(io.BytesIO(zip_bytes(PETS))).extractall(tmp_path / "a.zip")
    assert_pets(stoker.open(tmp_path / "a.zip"))


def test_validation_gets_the_training_labels(tmp_path):
    train = {f"{name}/0.png": png(0) for name in ("ant", "cat", "dog")}
    splits = {f"train/{k}": v for k, v in train.items()} | {f"val/{k}": v for k, v in PETS.items()}
    both = write_zip(tmp_path / "all.zip", splits, top="all/")
    write_zip(tmp_path / "train.zip", train, top="train/")
    apart = write_zip(tmp_path / "val.zip", PETS, top="val/")
    for path in both / "val", both / "all/val", apart, apart / "val":
        assert column(stoker.image_folder(path), "label") == [1, 2, 2]
    with pytest.raises(stoker.ArgumentError, match=r'image_folder\(".*all.zip/all/train"\)'):
        stoker.open(both)


def test_a_state_moves_between_a_zip_and_its_folder(tmp_path):
    members = {f"{'ab'[n % 2]}/{n}.png": png(n) for n in range(24)}
    path = write_zip(tmp_path / "a.zip", members, top="a set/")
    zipfile.ZipFile(path).extractall(tmp_path)
    zipped, plain = (
        stoker.image_folder(place).shuffle(seed=3).shard(1, 2).map(ops.RandomCrop(3)).batch(2)
        for place in (path, tmp_path / "a set")
    )
    first = plain.loader()
    batches = iter(first)
    next(batches), next(batches)
    second = stoker.Pipeline.from_json(zipped.to_json()).loader()
    second.load_state_dict(first.state_dict())
    rest = [[images.tolist() for images, _ in each] for each in (batches, second)]
    assert rest[0] == rest[1]
    assert len(rest[0]) == 4


def test_every_source_of_a_folder(tmp_path):
    mask = _core.encode_png(np.ones((4, 4, 1), np.uint8))
    coco = {
        "images": [{"id": n, "file_name": f"{n}.png", "width": 4, "height": 4} for n in (0, 1)],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 2, 2]}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    images = {"0.png": png(0), "1.png": png(1)}
    members = {f"images/{name}": content for name, content in images.items()} | {
        "masks/0.png": mask,
        "masks/1.png": mask,
        "labels.csv": "image,label\nimages/0.png,a\nimages/1.png,b\n",
        "annotations/all.json": json.dumps(coco),
    }
    path = write_zip(tmp_path / "a.zip", members, top="set/")
    (tmp_path / "t.csv").write_text("image,label\n0.png,a\n1.png,b\n")
    only_images = write_zip(tmp_path / "val2017.zip", images, top="val2017/")
    notes = write_zip(tmp_path / "n.zip", {"annotations/instances_val2017.json": json.dumps(coco)})
    for source in [
        stoker.image_pairs(path / "images", path / "masks"),
        stoker.coco(path / "annotations/all.json", path / "images", keep_empty=True),
        stoker.open(path / "annotations/all.json", keep_empty=True),
        stoker.open(notes / "annotations/instances_val2017.json", keep_empty=True),
        stoker.table(path),
        stoker.open(path / "labels.csv"),
        stoker.table(tmp_path / "t.csv", root=only_images),
        stoker.image_files(list(images), only_images),
        stoker.open(only_images),
    ]:
        assert_numbered_images(source, 2)
    videos = {f"{name}/v/{n}.png": png(n) for name in "ab" for n in range(2)}
    clips = stoker.clips(write_zip(tmp_path / "v.zip", videos), 2)
    assert clips.classes == ["a", "b"]
    assert np.array_equal(next(iter(clips.batch(1)))[0][0], [pixels(0), pixels(1)])


@pytest.mark.parametrize("method", METHODS)
def test_shards_in_a_zip(tmp_path, method):
    labels = [n % 10 for n in range(600)]  # more than a member that is inflated for each read
    path = write_zip(
        tmp_path / "a.zip", {"0.tar": labelled_tar([7]), "1.tar": labelled_tar(labels)}, method
    )
    assert column(stoker.open(path), "label") == [7, *labels]


def test_listing_with_and_without_sub_folders(tmp_path):
    path = str(write_zip(tmp_path / "a.zip", {"cat/0.png": b"0", "notes.txt": b"1"}))
    assert stoker.list_zip(path) == ["cat/", "cat/0.png", "notes.txt"]
    assert stoker.list_zip(path, recursive=False) == ["cat/", "notes.txt"]


def test_the_keras_drop_ins(tmp_path):
    pandas = pytest.importorskip("pandas")
    from stoker.keras import ImageDataGenerator, image_dataset_from_directory

    path = tmp_path / "a.zip"
    path.write_bytes(FORMS["finder"]())
    options = {"target_size": (4, 4), "class_mode": "sparse", "shuffle": False}
    frame = pandas.DataFrame({"filename": list(PETS), "class": ["cat", "dog", "dog"]})
    for batches in [
        ImageDataGenerator().flow_from_directory(path, **options),
        ImageDataGenerator().flow_from_dataframe(frame, path, **options),
        image_dataset_from_directory(path, image_size=(4, 4), shuffle=False),
    ]:
        images, labels = next(iter(batches))
        assert np.array_equal(images, [pixels(n) for n in range(3)])
        assert list(labels) == [0, 1, 1]


def test_commands(tmp_path, capsys):
    path = write_zip(tmp_path / "a.zip", PETS, top="pets/")
    assert "3" in run_command(capsys, "check", path)
    run_command(capsys, "pack", path, tmp_path / "shards")
    assert sorted(column(stoker.open(tmp_path / "shards"), "label")) == [0, 1, 1]


@pytest.mark.parametrize("protocol", ["http", "s3", "gs", "hf"])
def test_a_remote_member_is_one_request(web, protocol):
    root, options = web.play(protocol)
    web.files["d/a.zip"] = zip_bytes(PETS | {"big.bin": bytes(10**6)}, zipfile.ZIP_STORED, "pets/")
    source = stoker.open(f"{root}/d/a.zip", storage_options=options)
    assert_pets(source)
    web.requests.clear()
    assert_numbered_images(source, 3)
    ranges = {headers["Range"].removeprefix("bytes=") for _, _, headers in web.requests}
    assert len(ranges) == 3
    assert all(int(span.split("-")[1]) < 1000 for span in ranges)


@pytest.mark.parametrize("address", ["a.zip?sig={}", "a.zip/pets?sig={}", "a.zip?k=a/b&sig={}"])
def test_a_signed_address(web, address):
    web.files["a.zip"] = zip_bytes(PETS, top="pets/")
    web.override = lambda _: None if web.requests[-1][1].endswith("sig=hush") else (403, {}, b"")
    source = stoker.open(f"{web.url}/{address.format('hush')}")
    assert_pets(source)
    assert "hush" not in "".join(column(source, "path"))


@pytest.mark.parametrize("method", METHODS)
def test_damage_names_the_member_and_follows_on_error(tmp_path, method):
    content = bytearray(zip_bytes(PETS, method))
    content[content.index(b"dog/1.png") + 60] ^= 1
    (tmp_path / "a.zip").write_bytes(content)
    source = stoker.image_folder(tmp_path / "a.zip").batch(3)
    with pytest.raises(stoker.DecodeError, match=r"a\.zip/dog/1\.png: .*(CRC|inflate)"):
        next(iter(source))
    assert next(iter(source.loader(on_error="mask")))["valid"].tolist() == [True, False, True]


def test_no_changed_byte_gives_wrong_content(tmp_path):
    content, path = zip64_bytes(PETS), tmp_path / "a.zip"
    refused = 0
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x81]) + content[at + 1 :])
        storage = Files(str(path)).storage
        try:
            assert {name: storage.read(f"{path}/{name}") for name in PETS} == PETS
        except (stoker.DecodeError, stoker.NotFoundError):
            refused += 1
    assert refused > len(content) // 3


def changed_entries(content, field, layout, value):
    content = bytearray(content)
    for at in [i for i in range(len(content)) if content.startswith(b"PK\1\2", i)]:
        struct.pack_into(layout, content, at + field, value)
    return content


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: zip_bytes(PETS)[:-30], "a.zip: .* is cut short"),
        (lambda: b"<html>Sign in</html>", "a.zip: this is not a zip file"),
        (lambda: b"", "a.zip: this is not a zip file"),
        (lambda: zip_bytes(PETS, zipfile.ZIP_BZIP2), "cat/0.png: .* compressed with bzip2"),
        (lambda: zip_bytes(PETS, zipfile.ZIP_LZMA), "compressed with LZMA"),
        (lambda: changed_entries(zip_bytes(PETS), 8, "<H", 1), "cat/0.png: .* encrypted"),
        (lambda: zip_bytes(PETS).replace(b"PK\5\6\0", b"PK\5\6\2"), "split zip file"),
    ],
)
def test_what_cannot_be_read_is_refused_when_it_is_opened(tmp_path, make, cause):
    (tmp_path / "a.zip").write_bytes(make())
    for source in stoker.image_folder, stoker.open:
        with pytest.raises(stoker.DecodeError, match=cause):
            source(tmp_path / "a.zip")


def test_expansion_is_limited(tmp_path):
    path = tmp_path / "a.zip"
    noise = {"0.png": np.random.default_rng(0).bytes(400_000)}
    for members, field, value, cause in [
        (noise, 24, 300 << 20, "the limit is 256 MiB, or 100 times"),
        (noise, 24, 1 << 31, "cannot hold"),
        (noise, 24, 100, "does not inflate to its 100 bytes"),
        ({"0.png": png(0), "1.png": png(0)}, 42, 0, "overlaps"),
    ]:
        path.write_bytes(changed_entries(zip_bytes(members), field, "<I", value))
        with pytest.raises(stoker.DecodeError, match=cause):
            stoker.read_image(path / "0.png")


def test_missing_things_are_named(tmp_path):
    path = write_zip(tmp_path / "a.zip", PETS | {"train.zip": zip_bytes(PETS)})
    with pytest.raises(stoker.NotFoundError, match=r"a\.zip/val: .*no such folder.* cat/, dog/"):
        stoker.image_folder(path / "val")
    with pytest.raises(stoker.ArgumentError, match="inside another"):
        stoker.image_folder(path / "train.zip")
    with pytest.raises(stoker.NotFoundError, match=r"b\.zip"):
        stoker.open(tmp_path / "b.zip")


def test_a_zip_that_is_replaced_is_not_read_as_a_mixture(tmp_path):
    source = stoker.image_folder(write_zip(tmp_path / "a.zip", PETS))
    write_zip(tmp_path / "a.zip", PETS, top="longer/")
    with pytest.raises(stoker.StateError, match="modified"):
        column(source, "image")
    assert_pets(stoker.image_folder(tmp_path / "a.zip"))
