import gc
import os
import pickle
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import stoker
from stoker import ops
from stoker._sources.arrays import files

TYPES = ["bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]


def noise(*shape, dtype="f4"):
    return np.random.default_rng(0).uniform(0, 120, shape).astype(dtype)


def unaligned(array):
    raw = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    raw[...] = array
    return raw


LAYOUTS = {
    "dense": lambda x: x,
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[::2, 1:, ::2],
    "transposed": lambda x: x.transpose(2, 0, 1),
    "broadcast": lambda x: np.broadcast_to(x[:1, :1], x.shape),
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": unaligned,
    "scalars": lambda x: x[:, 0, 0],
    "no columns": lambda x: x[:, :0],
}


def assert_delivers(pipe, field, expected):
    seen = 0
    for values, index in pipe.select(field, "index").shuffle(1).batch(4):
        assert values.dtype == expected.dtype.newbyteorder("=")
        np.testing.assert_array_equal(values, expected[index])
        seen += len(index)
    assert seen == len(expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_type_and_layout_equals_numpy_indexing(layout):
    for dtype in TYPES:
        x = LAYOUTS[layout](noise(11, 5, 7, dtype=dtype))
        pipe = stoker.arrays(x=x, label=np.zeros(len(x), int))
        assert_delivers(pipe, "x", x)
        assert_delivers(pipe.map(ops.OneHot(2)), "x", x)  # sample by sample


def test_the_array_is_shared_kept_alive_and_never_written():
    x = np.zeros((4, 300_000), np.float32)
    pipe = stoker.arrays(x=x[:, ::2]).batch(4)
    x[2] = 7
    del x
    gc.collect()
    next(iter(pipe)).x[:] = -1
    assert next(iter(pipe)).x[:, -1].tolist() == [0, 0, 7, 0]


def test_image_ops_apply_and_keep_the_arrays_layout():
    x = noise(6, 8, 10, 3, dtype="u1")
    assert_delivers(stoker.arrays(image=x).map(ops.HorizontalFlip(p=1)), "image", x[:, :, ::-1])
    planes = x.transpose(0, 3, 1, 2).copy()
    assert_delivers(stoker.arrays(image=planes), "image", planes)
    flipped = stoker.arrays(image=planes).map(ops.HorizontalFlip(p=1))
    assert_delivers(flipped, "image", planes[..., ::-1])


def test_kinds_are_guessed_cautiously_and_can_be_chosen():
    poses = noise(2, 9, 20, 3)
    assert stoker.arrays(x=poses).fields == {"x": "array"}
    assert stoker.arrays(x=poses, kinds={"x": "image"}).fields == {"x": "image"}
    assert stoker.arrays(x=poses.astype("u1")).fields == {"x": "image"}
    assert stoker.arrays(image=poses, mask=poses[..., 0]).fields["mask"] == "mask"
    with pytest.raises(stoker.ArgumentError, match="no field 'y'"):
        stoker.arrays(x=poses, kinds={"y": "image"})


def test_strings_become_classes_or_text():
    pipe = stoker.arrays(label=np.array(["dog", "cat", "dog"]), note=["é", "", "c"])
    assert pipe.classes == ["cat", "dog"]
    label, note = next(iter(pipe.batch(3)))
    assert (label.tolist(), note) == ([1, 0, 1], ["é", "", "c"])
    chosen = stoker.arrays(label=["dog", "cat"], classes=["dog", "eel", "cat"])
    assert next(iter(chosen.batch(2))).label.tolist() == [0, 2]
    with pytest.raises(stoker.ArgumentError, match="sample 1 is 'cat'"):
        stoker.arrays(label=["dog", "cat"], classes=["dog"])
    with pytest.raises(stoker.ArgumentError, match="sample 1 is nan"):
        stoker.arrays(label=["dog", float("nan")])


def test_lists_of_unequal_length_are_padded():
    pipe = stoker.arrays(tokens=[[1, 2, 3], [], [4]]).select("tokens", "tokens_mask").batch(3)
    tokens, mask = next(iter(pipe))
    assert tokens.dtype == np.int64
    assert tokens.tolist() == [[1, 2, 3], [0, 0, 0], [4, 0, 0]]
    assert mask.sum(1).tolist() == [3, 0, 1]


def test_a_list_of_pictures_or_of_their_files():
    x = noise(5, 6, 7, 3, dtype="u1")
    assert_delivers(stoker.arrays(image=list(x)), "image", x)
    encoded = [bytes(stoker._core.encode_png(picture)) for picture in x]
    assert_delivers(stoker.arrays(image=encoded), "image", x)


def test_structured_arrays_and_dicts():
    table = np.zeros(5, [("label", "i1"), ("x", "f8", 3)])
    table["x"] = noise(5, 3)
    assert_delivers(stoker.arrays(table), "x", table["x"])
    assert_delivers(stoker.arrays({"a/b": table["x"]}), "a/b", table["x"])


@pytest.mark.parametrize("rows", [9, 90_000], ids=["read", "mapped"])
@pytest.mark.parametrize("layout", ["dense", "fortran", "swapped"])
def test_files(tmp_path, monkeypatch, rows, layout):
    monkeypatch.setattr(files, "_LARGEST_INFLATED_IN_MEMORY", 1000)
    x = LAYOUTS[layout](noise(9, rows // 9, 2))
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "stored.npz", y=np.arange(9), x=x)
    np.savez_compressed(tmp_path / "deflated.npz", y=np.arange(9), x=x)
    for name in ("x.npy", "stored.npz", "deflated.npz"):
        pipe = stoker.arrays(x=tmp_path / name)
        assert_delivers(stoker.Pipeline.from_json(pipe.to_json()), "x", x)
    assert list(stoker.arrays(tmp_path / "stored.npz").fields) == ["y", "x"]
    assert_delivers(stoker.arrays(tmp_path / "stored.npz", data="x"), "data", x)


def test_public_files_equal_numpys_reading(data):
    paths = sorted((data / "npy").glob("*.np[yz]"))
    assert paths
    for path in paths:
        loaded = np.load(path)
        for name, expected in ({None: loaded} if path.suffix == ".npy" else loaded).items():
            pipe = stoker.arrays(path, x=name) if name else stoker.arrays(x=path)
            np.testing.assert_array_equal(next(iter(pipe.batch(len(expected)))).x, expected)


def test_pipelines_pickle_and_compare():
    pipe = stoker.arrays(x=noise(5, 2), label=list("abcab"))
    assert pickle.loads(pickle.dumps(pipe)) == pipe
    assert pipe != stoker.arrays(x=noise(5, 2) + 1, label=list("abcab"))
    assert "<float32 array (5, 2)>" in repr(pipe)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"image": np.zeros((1200, 2)), "label": np.zeros(1199)}, "1,200 samples, but .* 1,199"),
        ({"x": np.zeros(0)}, "0 samples"),
        ({"x": 3}, "one number"),
        ({"x": np.zeros(2, "M8[s]")}, "datetime64"),
        ({"x": [np.zeros(2), np.zeros((2, 2))]}, "sample 1 .* 1 axes"),
        ({"x": [1, None]}, "sample 1 is None"),
        ({}, "needs fields"),
    ],
)
def test_unusable_fields_are_explained(fields, message):
    with pytest.raises(stoker.Error, match=message):
        stoker.arrays(**fields)


def test_a_file_cut_anywhere_is_refused_with_its_size(tmp_path):
    np.save(tmp_path / "whole.npy", noise(10, 3))
    np.savez_compressed(tmp_path / "whole.npz", x=noise(10, 3))
    for ending in (".npy", ".npz"):
        whole = (tmp_path / f"whole{ending}").read_bytes()
        for size in range(0, len(whole), 3):
            (cut := tmp_path / f"cut{ending}").write_bytes(whole[:size])
            with pytest.raises(stoker.DecodeError, match=rf"cut{ending}.* {size} bytes"):
                stoker.arrays(x=cut)


@pytest.mark.parametrize("size", [5000, 4_000_127])  # the second leaves every page mapped
@pytest.mark.parametrize("given", [str, lambda path: np.load(path, mmap_mode="r")[::-1]])
def test_a_file_that_shrinks_while_in_use_raises(tmp_path, given, size):
    np.save(path := tmp_path / "x.npy", np.ones((1000, 1000), np.float32))
    rows, windows = stoker.arrays(x=given(path)), stoker.windows(given(path), 10)
    os.truncate(path, size)
    for pipe in (rows, rows.map(ops.AddNoise(1)), windows):
        with pytest.raises(stoker.ReadError, match=f"x.npy: .*shrank from 4,000,128 to {size:,}"):
            next(iter(pipe.shuffle().batch(8)))


def test_other_bus_errors_still_end_the_process(tmp_path):
    np.save(path := tmp_path / "x.npy", np.ones((1000, 1000), np.float32))
    script = """if True:
        import faulthandler, os, sys, numpy, stoker
        mapped = numpy.load(sys.argv[1], mmap_mode="r")
        pipe = stoker.arrays(x=mapped)
        faulthandler.enable()  # which takes the signal over
        os.truncate(sys.argv[1], 0)
        try:
            next(iter(pipe))
        except stoker.ReadError:
            print("refused", flush=True)
        mapped.sum()
    """
    ended = subprocess.run([sys.executable, "-c", script, path], capture_output=True, cwd=tmp_path)
    assert (ended.returncode, ended.stdout) == (-signal.SIGBUS, b"refused\n")
    assert b"Fatal Python error: Bus error" in ended.stderr


def test_pickles_are_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    objects = np.array([Trap()])
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "b.npz", x=objects)
    (tmp_path / "c.npy").write_bytes(pickle.dumps(objects))
    with zipfile.ZipFile(tmp_path / "d.pt", "w") as archive:
        archive.writestr("data.pkl", pickle.dumps(objects))
    for name in ("a.npy", "b.npz", "c.npy", "d.pt"):
        with pytest.raises(stoker.DecodeError, match=r"[Pp]ickle"):
            stoker.arrays(x=tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_pytorch_tensors_in_and_planes_out():
    torch = pytest.importorskip("torch")
    for dtype in (torch.uint8, torch.bfloat16, torch.float32, torch.float64):
        for channels in (1, 3, 4):
            x = torch.from_numpy(noise(30, 33, 35, channels)).to(dtype)
            planes = x.permute(0, 3, 1, 2)
            for given in (x, planes, planes.contiguous()):
                with stoker.arrays(image=given).batch(30).loader("torch") as loader:
                    (image,) = next(iter(loader))
                assert image.is_contiguous()
                assert torch.equal(image.to(dtype), planes)
