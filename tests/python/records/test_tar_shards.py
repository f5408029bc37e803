import gzip
import io
import itertools
import random
import subprocess
import tarfile

import numpy as np
import pytest
from records.shard_files import (
    assert_numbered_images,
    column,
    image_members,
    image_records,
    pixels,
    png,
    tar_bytes,
    validity,
    write,
)

import stoker


def shard(tmp_path, content):
    return stoker.tar_shards(write(tmp_path / "x.tar", [content]))


def with_field(archive, header, offset, value):
    """Rewrites a header's field, and sums the header as signed bytes, as old programs did."""
    block = bytearray(archive[header : header + 512])
    block[offset : offset + len(value)] = value
    block[148:156] = b" " * 8
    block[148:155] = b"%06o\0" % sum(byte - 256 * (byte > 127) for byte in block)
    return archive[:header] + bytes(block) + archive[header + 512 :]


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_long_names_in_every_dialect(tmp_path, format, pack):
    folder = "v1.2/" + "ü" * 60 + "/"
    source = shard(tmp_path, pack(tar_bytes(image_members(3, folder=folder), format)))
    assert_numbered_images(source, 3)
    assert column(source, "key") == [f"{folder}{n:04}" for n in range(3)]
    assert_numbered_images(stoker.open(tmp_path / "*.tar"), 3)


def test_sizes_in_base_256_and_signed_checksums(tmp_path):
    archive = tar_bytes(image_members(2))
    assert_numbered_images(
        shard(tmp_path, with_field(archive, 0, 124, b"\x80" + len(png(0)).to_bytes(11, "big"))), 2
    )


def test_members_need_not_be_adjacent(tmp_path):
    members = image_members(20)
    random.Random(0).shuffle(members)
    write(tmp_path / "x.tar", [tar_bytes(members)])
    for _ in ("scanned", "cached"):
        source = stoker.open(tmp_path)
        keys = column(source, "key")
        assert sorted(keys) == [f"{n:04}" for n in range(20)]
        assert column(source, "label") == [int(key) for key in keys]
        assert column(stoker.tar_shards(tmp_path, image=False), "png") == [
            png(int(k)) for k in keys
        ]


def test_what_belongs_to_no_sample_is_skipped(tmp_path):
    folder, link = tarfile.TarInfo("some.folder"), tarfile.TarInfo("0000.lnk")
    folder.type, link.type, link.linkname = tarfile.DIRTYPE, tarfile.SYMTYPE, "0000.png"
    clutter = [(folder, b""), (link, b""), ("._0000.png", b"x"), ("README", b"x")]
    clutter += [("__MACOSX/a.png", b"x"), ("a/.DS_Store", b"x"), ("__meta__/a.json", b"{}")]
    first, *others = image_members(2)
    assert_numbered_images(shard(tmp_path, tar_bytes([*clutter, first, *clutter, *others])), 2)


def test_joined_archives_whose_keys_repeat(tmp_path):
    source = shard(tmp_path, tar_bytes(image_members(2)) * 2)
    assert column(source, "label") == [0, 1, 0, 1]


def test_members_by_name(tmp_path):
    members = [("a.JPG", png(0)), ("a.cls", b" 0\r\n"), ("a.seg.png", png(5)), ("a.txt", b"hi")]
    members += [("b.png", png(1)), ("b.cls", b"1\n"), ("b.seg.png", png(6))]
    assert_numbered_images(shard(tmp_path, tar_bytes(members)), 2)
    chosen = {"features": "seg.png", "defaults": {"txt": "none"}}
    with pytest.raises(stoker.DecodeError, match=r"holds colours .* kinds="):
        list(stoker.tar_shards(tmp_path, "jpg;png", **chosen))
    source = stoker.tar_shards(tmp_path, "jpg;png", **chosen, kinds={"seg.png": "bytes"})
    assert_numbered_images(source, 2)
    assert column(source, "txt") == ["hi", "none"]
    assert column(source, "seg.png") == [png(5), png(6)]
    with pytest.raises(stoker.DecodeError, match=r"record 1 at offset 4096 \(b\): it has no 'txt'"):
        column(stoker.tar_shards(tmp_path, features="txt"), "txt")
    with pytest.raises(stoker.ArgumentError, match=r"no 'webp'; they have .*cls, jpg, png"):
        stoker.tar_shards(tmp_path, "webp")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda tar: tar[:4700], "0002.png is cut short"),
        (lambda tar: tar[:4200], "ends inside the header"),
        (lambda tar: tar[:5120], "no 'cls'"),
        (lambda tar: tar[:4100] + b"!" + tar[4101:], "fails its checksum"),
        (lambda tar: with_field(tar, 4096, 124, b"77777777777"), "8,589,934,591 bytes"),
        (lambda tar: with_field(tar, 4096, 124, b"\xff" * 12), "impossible size"),
        (lambda tar: with_field(tar, 4096, 156, b"S"), "sparse"),
    ],
)
def test_damage_names_the_shard_record_and_offset(tmp_path, spoil, words):
    source = shard(tmp_path, spoil(tar_bytes(image_members(4))))
    with pytest.raises(stoker.DecodeError, match=f"x.tar, record 2 at offset 4096.*{words}"):
        column(source, "label")
    with source.select("image", "label", "valid").loader(threads=0, on_error="mask") as loader:
        kept = [int(label) for _, label, valid in loader if valid]
    assert kept == ([0, 1, 3] if (tmp_path / "x.tar").stat().st_size > 5120 else [0, 1])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("last", [b"", tarfile.TarInfo("README").tobuf()])
def test_a_cut_between_samples_is_a_bad_sample(tmp_path, pack, last):
    path = write(tmp_path / "x.tar", [pack(tar_bytes(image_members(4))[:4096] + last)])
    for _ in ("scanned", "cached"):
        with pytest.raises(stoker.DecodeError, match=r"x.tar, record 2 .*no end marker.*counts="):
            column(stoker.tar_shards(path), "label")
        assert validity(stoker.tar_shards(path)) == [True, True, False]
    assert_numbered_images(stoker.tar_shards(path, counts=2), 2)


def test_no_cut_of_a_shard_goes_unnoticed(tmp_path):
    whole = tar_bytes(image_members(3))
    other = write(tmp_path / "whole.tar", [whole])
    for size in range(0, 3 * 2048 + 1, 256):
        cut = write(tmp_path / f"{size}.tar", [whole[:size]])
        assert not all(validity(stoker.tar_shards([other, cut]))), size


@pytest.mark.parametrize(
    "stems",
    [
        [f"cat.{n}" for n in range(300)] + ["dog.0"],
        [f"train/{animal}.{n}" for n in range(2) for animal in ("cat", "dog", "emu")],
        [f"train.cat.{n}" for n in range(3)] + [f"test.cat.{n}" for n in range(3)],
        ["a_jpg.rf.9f3", "a_jpg.rf.c01", "b_jpg.rf.77e"],
        ["2023.01.05_12.00", "2023.01.05_12.01", "2024.01.05_12.00"],
        ["photo.beach", "photo.city"],
        ["IMG_1.beach", "IMG_2.city"],
        [f"{n}" for n in range(300)] + ["b.v2"],
        ["cat.1", "cat.2", "dog"],
    ],
)
@pytest.mark.parametrize("has_labels", [False, True])
def test_dots_in_a_name_do_not_merge_images(tmp_path, stems, has_labels):
    members = [(f"{stem}.png", png(n)) for n, stem in enumerate(stems)]
    members += [(f"{stem}.cls", b"%d" % n) for n, stem in enumerate(stems) if has_labels]
    source = shard(tmp_path, tar_bytes(members))
    assert column(source, "key") == stems
    assert column(source, "image") == [pixels(n).tolist() for n in range(len(stems))]
    assert not has_labels or column(source, "label") == list(range(len(stems)))


@pytest.mark.parametrize(
    ("keys", "features"),
    [
        (["a", "b"], ["left.png", "right.png"]),
        (["0001"], ["left.png", "right.png"]),
        (["a", "b"], ["0.png", "1.png", "cls"]),
        (["001", "002", "003"], ["0.png", "1.png"]),
        (["a1", "a2"], ["view0.png", "view1.png", "view2.png"]),
        (["a", "b"], ["png", "seg.png"]),
        (["cat.0", "cat.1", "dog.0"], ["png", "seg.png"]),
        (["a"], ["meta.bin", "data.raw"]),
    ],
)
def test_the_parts_of_a_sample_stay_together(tmp_path, keys, features):
    members = [(f"{key}.{feature}", png(0)) for key in keys for feature in features]
    source = stoker.tar_shards(write(tmp_path / "x.tar", [tar_bytes(members)]), False, False)
    assert (column(source, "key"), set(source.fields)) == (keys, {*features, "key"})


def test_naming_a_feature_with_a_dot_groups_by_it(tmp_path):
    members = [(f"{key}.{n}.png", png(n)) for key in ("cat", "dog") for n in range(2)]
    assert len(shard(tmp_path, tar_bytes(members))) == 4
    assert column(stoker.tar_shards(tmp_path, "1.png"), "image") == [pixels(1).tolist()] * 2


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
def test_npy_members_are_what_numpy_loads(tmp_path, version, order):
    random = np.random.default_rng(0)
    codes = ["?", "u1", ">u2", "<i4", ">i8", ">f2", "<f4", ">f8", ">c8", "<c16"]
    shapes = [(), (5,), (2, 3), (3, 1, 4), (0, 2), (2, 3, 2, 2)]
    arrays = {
        f"a{n}.npy": np.asarray(random.random(shape) * 99).astype(code, order=order)
        for n, (code, shape) in enumerate(itertools.product(codes, shapes))
    }
    members = [(f"0.{name}", npy(array, version)) for name, array in arrays.items()]
    arrays["z.npy.gz"] = arrays["a14.npy"]
    members += [("0.z.npy.gz", gzip.compress(npy(arrays["z.npy.gz"], version)))]
    (sample,) = shard(tmp_path, tar_bytes(members)).select(*arrays)
    for ours, theirs in zip(sample, arrays.values(), strict=True):
        assert (ours.dtype.name, ours.shape) == (theirs.dtype.name, theirs.shape)
        assert np.array_equal(ours, theirs)


def test_the_form_of_an_npy_member_can_be_stated(tmp_path):
    array = np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3))
    members = [("0.npy", npy(array)), ("0.words.npy", npy(["a"])), ("1.npy", npy(array)[:-1])]
    path = write(tmp_path / "x.tar", [tar_bytes(members)])

    def first(name, **options):
        return column(stoker.tar_shards(path, **options).take(1), name)[0]

    assert first("x", features={"x": {"key": "npy", "dtype": "int16"}}) == array.tolist()
    form = {"key": "npy", "dtype": "float32", "shape": [-1, 2]}
    assert first("x", features={"x": form}) == [[0, 1], [2, 3], [4, 5]]
    assert first("npy", features="npy", kinds={"npy": "bytes"}) == npy(array)
    assert first("words.npy", features="words.npy") == npy(["a"])
    with pytest.raises(stoker.DecodeError, match=r"record 1 .*'npy': .* NPY file: it is cut short"):
        column(stoker.tar_shards(path, features="npy"), "npy")


def test_npy_members_have_kinds_like_any_arrays(tmp_path):
    mask = np.arange(16, dtype=np.uint8).reshape(4, 4)
    members = [("0.png", png(0)), ("0.mask.npy", npy(mask)), ("0.height.npy", npy(mask))]
    path = write(tmp_path / "x.tar", [tar_bytes(members)])
    assert stoker.tar_shards(path, features="*").fields["height.npy"] == "array"
    source = stoker.tar_shards(path, features="*", kinds={"height.npy": "mask"})
    for name in ("mask.npy", "height.npy"):
        assert column(source.map(stoker.ops.HorizontalFlip(1.0)), name) == [mask[:, ::-1].tolist()]


def test_the_other_format_is_named(tmp_path):
    with pytest.raises(stoker.DecodeError, match=r"open it with stoker\.tfrecords"):
        shard(tmp_path, b"".join(image_records(1)))
    with pytest.raises(stoker.DecodeError, match=r"open it with stoker\.tar_shards"):
        stoker.tfrecords(write(tmp_path / "y", [tar_bytes(image_members(1))]))


def test_what_the_tar_command_writes(tmp_path):
    (tmp_path / "files").mkdir()
    for name, content in image_members(5):
        (tmp_path / "files" / name).write_bytes(content)
    subprocess.run(["tar", "czf", "../x.tgz", "."], cwd=tmp_path / "files", check=True)
    source = stoker.tar_shards(tmp_path / "x.tgz")
    keys = column(source, "key")
    assert dict(zip(keys, column(source, "label"), strict=True)) == {
        f"./{n:04}": n for n in range(5)
    }


@pytest.mark.parametrize("counts", [None, 40])
def test_dots_in_the_names_of_a_remote_shard(server, counts):
    members = [(f"{animal}.{n}.png", png(n)) for animal in ("cat", "dog") for n in range(20)]
    write(server.folder / "x.tar", [tar_bytes(members)])
    source = stoker.tar_shards(f"{server.url}/x.tar", counts=counts)
    assert column(source, "image") == [pixels(n).tolist() for n in range(20)] * 2
