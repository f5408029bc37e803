import gzip
import random
import subprocess
import tarfile

import pytest
from records.shard_files import (
    assert_numbered_images,
    column,
    image_members,
    image_records,
    png,
    tar_bytes,
    write,
)

import stoker
from stoker._sources import open_source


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
    assert_numbered_images(open_source(str(tmp_path / "*.tar")), 3)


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
        source = open_source(str(tmp_path))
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
    source = stoker.tar_shards(tmp_path, "jpg;png", features="seg.png", defaults={"txt": "none"})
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


def test_a_cut_between_samples_is_logged(tmp_path, caplog):
    assert len(shard(tmp_path, tar_bytes(image_members(4))[:4096])) == 2
    assert "x.tar, record 2 at offset 4096: the archive has no end marker" in caplog.text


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
