"""Raw token files, and arrays that are remote or in a zip file."""

import io
import pickle
import zipfile

import numpy as np
import pytest
from records.shard_files import column
from storage.conftest import offline, web  # noqa: F401

import stoker

TOKENS = np.random.default_rng(0).integers(0, 50257, 400_000).astype(np.uint16)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def npz(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def first_batch(pipe, *names):
    with pipe.shuffle().select(*names).batch(8).loader(threads=0) as loader:
        return next(iter(loader))


def assert_windows_of(pipe, values, length, dilation=1):
    window, start = first_batch(pipe, "window", "start")
    expected = values[start[:, None] + dilation * np.arange(length)]
    np.testing.assert_array_equal(window, expected.astype(values.dtype.name), strict=True)


def bytes_sent(server):
    spans = [headers["Range"] for method, _, headers in server.requests if method == "GET"]
    ends = (map(int, span.removeprefix("bytes=").split("-")) for span in spans)
    return sum(last + 1 - first for first, last in ends)


@pytest.mark.parametrize("dtype", ["uint16", np.uint32, np.dtype(">u2"), "float32"])
@pytest.mark.parametrize(("name", "count"), [("train.bin", 400_000), ("tokens.dat", 1000)])
def test_raw_files(tmp_path, dtype, name, count):
    values = TOKENS[:count].astype(dtype)
    values.tofile(tmp_path / name)
    pipe = stoker.windows(tmp_path / name, 64, dtype=dtype, target_offset=1)
    assert len(pipe) == count - 64
    assert_windows_of(stoker.Pipeline.from_json(pipe.to_json()), values, 64)
    window, target = first_batch(pipe, "window", "target")
    assert np.array_equal(window[:, 1:], target[:, :-1])


@pytest.mark.parametrize("start", [b"\x80\x04", b"\xff\xfe", b"\x1f\x8b", b"1,2\n"])
def test_tokens_may_start_like_another_format(tmp_path, start):
    (tmp_path / "a.bin").write_bytes(start + TOKENS[:100].tobytes())
    pipe = stoker.windows(tmp_path / "a.bin", 8, dtype="uint16")
    assert_windows_of(pipe, np.fromfile(tmp_path / "a.bin", np.uint16), 8)


def test_the_header_of_llm_c_is_not_taken_for_tokens(tmp_path):
    header = np.zeros(256, np.int32)
    header[:3] = 20240520, 1, len(TOKENS)
    content = header.tobytes() + TOKENS.tobytes()
    (tmp_path / "a.bin").write_bytes(content)
    for options in {}, {"dtype": "uint16"}:
        assert_windows_of(stoker.windows(tmp_path / "a.bin", 8, **options), TOKENS, 8)
    (tmp_path / "a.bin").write_bytes(content[:-2])
    with pytest.raises(stoker.DecodeError, match="announces 400,000 tokens"):
        stoker.windows(tmp_path / "a.bin", 8)


def test_mistakes_with_raw_files(tmp_path):
    for name in "train_10.bin", "train_2.bin":
        TOKENS[: len(name)].tofile(tmp_path / name)
    (tmp_path / "input.txt").write_text("First Citizen:\n")
    assert column(stoker.windows(tmp_path, 11, dtype="uint16"), "sequence") == [0, 1, 1]
    with pytest.raises(stoker.ArgumentError, match=r"train_2\.bin: .* Pass dtype="):
        stoker.windows(tmp_path / "train_2.bin", 4)
    with pytest.raises(stoker.DecodeError, match="22 bytes are not a whole number of uint32"):
        stoker.windows(tmp_path / "train_2.bin", 4, dtype="uint32")
    with pytest.raises(stoker.ArgumentTypeError, match="type of number"):
        stoker.windows(tmp_path / "train_2.bin", 4, dtype="token")
    with pytest.raises(stoker.ArgumentError, match="delimiter is for text files"):
        stoker.windows(tmp_path / "train_2.bin", 4, dtype="uint16", delimiter=",")
    TOKENS.tofile(tmp_path / "val.bin")
    with pytest.raises(stoker.ArgumentError, match=r"several sets .* train_\*\.bin, val\.bin"):
        stoker.windows(tmp_path, 4, dtype="uint16")


@pytest.mark.parametrize("protocol", ["http", "s3"])
def test_remote_windows_fetch_only_their_blocks(web, protocol):  # noqa: F811
    root, options = web.play(protocol)
    tokens = np.tile(TOKENS, 5)
    web.files["d/train.bin"] = tokens.tobytes()
    pipe = stoker.windows(f"{root}/d/train.bin", 64, dtype="uint16", storage_options=options)
    assert_windows_of(pipe, tokens, 64)
    assert bytes_sent(web) < tokens.nbytes / 10


def test_every_remote_form_of_a_sequence(web):  # noqa: F811
    rows = TOKENS.reshape(-1, 4)
    forms = {
        "a.npy": npy(rows),
        "swapped.npy": npy(rows.astype(">u2")),
        "fortran.npy": npy(np.asfortranarray(rows)),
        "a.npz": npz(x=rows),
        "deflated.npz": npz(np.savez_compressed, x=rows),
    }
    web.files = forms | {"takes/1.csv": b"x,y\n1,2\n3,4\n5,6\n"}
    for name in forms:
        for dilation in 1, 3, 5000:
            pipe = stoker.windows(f"{web.url}/{name}", 5, dilation=dilation)
            assert_windows_of(pipe, rows, 5, dilation)
    for name in "takes", "takes/", "takes/*.csv", "takes/1.csv":
        assert column(stoker.windows(f"{web.url}/{name}", 3), "window") == [
            [[1, 2], [3, 4], [5, 6]]
        ]


def test_remote_arrays_equal_local_ones(web):  # noqa: F811
    images = np.random.default_rng(1).integers(0, 256, (300, 3, 80, 80), np.uint8)
    labels = np.arange(300) % 3
    web.files = {"x.npy": npy(images), "y.npy": npy(labels), "a.npz": npz(x=images, y=labels)}
    pipe = stoker.arrays(image=f"{web.url}/x.npy?sig=hush", label=f"{web.url}/y.npy", timeout=9)
    found, index = first_batch(pipe, "image", "index")
    assert np.array_equal(found, images[index])
    assert bytes_sent(web) < images.nbytes / 10
    assert "hush" not in pipe.to_json() + repr(pipe)

    def batches(source):
        source = source.take(40).shuffle().map(stoker.ops.RandomCrop(8)).batch(20)
        return [[array.tolist() for array in batch] for batch in source.loader(threads=2)]

    expected = batches(stoker.arrays(image=images, label=labels))
    for remote in pickle.loads(pickle.dumps(pipe)), stoker.open(f"{web.url}/a.npz"):
        assert batches(remote) == expected


def test_large_remote_labels_serve_a_sampler(web):  # noqa: F811
    web.files["y.npy"] = npy(TOKENS.astype(np.int64) % 5)
    pipe = stoker.arrays(label=f"{web.url}/y.npy").filter(label=3)
    assert len(pipe) == (TOKENS % 5 == 3).sum()
    assert len(web.requests) < 10


def test_remote_faults_are_named(web):  # noqa: F811
    web.files = {"cut.npy": npy(TOKENS)[:-2], "a.npy": npy(TOKENS)}
    with pytest.raises(stoker.DecodeError, match=r"cut\.npy: the file ends after"):
        stoker.arrays(x=f"{web.url}/cut.npy")
    with pytest.raises(stoker.NotFoundError, match=r"none\.npy"):
        stoker.arrays(x=f"{web.url}/none.npy")
    pipe = stoker.windows(f"{web.url}/a.npy", 8)
    web.files["a.npy"] = npy(TOKENS[::-1])
    with pytest.raises(stoker.StateError, match="replaced"):
        first_batch(pipe, "window")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_sequences_in_a_zip_file(tmp_path, method):
    tokens = np.tile(TOKENS, 2)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.writestr("set/train.bin", tokens.tobytes())
    for path in tmp_path / "a.zip", tmp_path / "a.zip/train.bin":
        assert_windows_of(stoker.windows(path, 16, dtype="uint16"), tokens, 16)


def test_a_field_may_still_be_named_timeout():
    assert column(stoker.arrays(timeout=np.array([1, 0])), "timeout") == [1, 0]
