import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stoker
from stoker import ops

quickly = settings(max_examples=80)


def noise(*shape, dtype="f4"):
    return np.random.default_rng(shape).normal(3, 2, shape).astype(dtype)


def everything(pipe):
    return next(iter(pipe.batch(len(pipe))))


@quickly
@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=5),
    st.tuples(st.integers(1, 6), st.integers(1, 4), st.integers(1, 3)),
    st.none() | st.integers(0, 9),
    st.none() | st.integers(1, 4),
    st.booleans(),
)
def test_windows_are_every_stretch_inside_one_sequence(lengths, form, offset, horizon, by_sample):
    length, stride, dilation = form
    sequences = [
        noise(rows, 6)[:, :: 1 + by_sample * rows % 2][:, :3].copy("A") for rows in lengths
    ]
    sequences[0] = np.asfortranarray(sequences[0])
    inputs = np.arange(length) * dilation
    has_target = offset is not None or horizon is not None
    first = length * dilation if offset is None else offset
    targets = first + np.arange(horizon or length) * dilation if has_target else inputs
    places = [
        (number, start)
        for number, rows in enumerate(lengths)
        for start in range(0, rows - max(inputs[-1], targets[-1]), stride)
    ]
    options = {"target_offset": offset, "horizon": horizon}
    if not places:
        with pytest.raises(stoker.ArgumentError, match=f"longest .* has {max(lengths)}"):
            stoker.windows(sequences, *form, **options)
        return
    pipe = stoker.windows(sequences, *form, **options)
    pipe = pipe.map(ops.AddNoise(0)) if by_sample else pipe
    found = everything(pipe.select("sequence", "start", "window", *["target"] * has_target))
    assert list(zip(found.sequence, found.start, strict=True)) == places
    np.testing.assert_array_equal(found.window, [sequences[n][s + inputs] for n, s in places])
    if has_target:
        np.testing.assert_array_equal(found.target, [sequences[n][s + targets] for n, s in places])


def test_files_labels_and_splitting_by_sequence(tmp_path):
    takes = [noise(rows, 2) for rows in (9, 12, 7, 30_000 + 9000)]
    np.save(tmp_path / "take10.npy", takes[3])
    np.savez(tmp_path / "take2.npz", a=takes[1], b=takes[2])
    np.savetxt(tmp_path / "take1.csv", takes[0], delimiter=",")
    (tmp_path / "README.md").write_text("four takes")
    expected = everything(stoker.windows(takes, 5, 3, horizon=2))
    for given_as in (tmp_path, tmp_path / "take*"):
        pipe = stoker.Pipeline.from_json(stoker.windows(given_as, 5, 3, horizon=2).to_json())
        np.testing.assert_equal(tuple(everything(pipe)), tuple(expected))
    pipe = stoker.windows(takes[:3], 5, labels=["walk", "run", "walk"])
    assert pickle.loads(pickle.dumps(pipe)) == pipe
    label, sequence = next(iter(pipe.select("label", "sequence").balanced(2, 3)))
    assert [pipe.classes[number] == "run" for number in label] == list(sequence == 1)
    parts = [set(everything(p.select("sequence"))[0]) for p in pipe.split(0.6, group="sequence")]
    assert sorted([*parts[0], *parts[1]]) == [0, 1, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: stoker.windows([noise(40), noise(99)], 150), "150 rows, .* 2 sequences has 99"),
        (lambda: stoker.windows([noise(9, 2), noise(9, 3)], 2), r"1 is float32 \(9, 3\), but"),
        (lambda: stoker.windows(noise(9), 2, targets=noise(5)), "needs 8 targets, but has 5"),
        (lambda: stoker.windows([noise(9)] * 2, 2, labels=[1]), r"2 sequences, .* \(1,\)"),
        (lambda: stoker.windows([], 2), "0 sequences"),
        (lambda: stoker.windows(noise(9), 0), "length must be"),
        (lambda: stoker.windows(noise(9), 2, shuffle=True), r"\.shuffle\(\)"),
        (lambda: stoker.windows(noise(9, 2), 2, columns=[0]), "for text files"),
        (lambda: ops.GatherColumns({"a": slice(3)}), "list or range"),
        (lambda: ops.AddNoise([1, 2], [5, 5]), "5 follows 5"),
        (lambda: ops.AddNoise([1, 2]), "2 values, but steps has 0"),
        (
            lambda: list(stoker.arrays(x=noise(2, 66)).map(ops.GatherColumns({"a": [0, 66]}))),
            "column 66 of 'a' is out of range: 'x' has 66",
        ),
        (
            lambda: list(stoker.arrays(x=noise(2, 4)).map(ops.Standardize([0, 0], 1))),
            r"2 columns, but 'x' has shape \(4,\)",
        ),
        (lambda: stoker.arrays(x=[[1, np.nan], [2, 3]]).statistics(), "1 of the 2 .* column 1"),
    ],
)
def test_mistakes_are_explained_with_their_numbers(make, message):
    with pytest.raises(stoker.Error, match=message):
        make()


runs = st.lists(st.tuples(st.integers(0, 69), st.integers(1, 30)), min_size=1, max_size=4)


@quickly
@given(st.lists(runs, min_size=1, max_size=4), st.integers(1, 90), st.sampled_from("?hfdD"))
def test_column_groups_equal_numpy_indexing(groups, rows, dtype):
    named = {
        f"g{number}": [c for first, count in group for c in range(first, min(first + count, 70))]
        for number, group in enumerate(groups)
    }
    x = (noise(3, rows, 70) * (noise(3, rows, 70) > 3)).astype(dtype)
    batch = everything(stoker.arrays(x=x).map(ops.GatherColumns(named)))
    assert batch._fields == tuple(named)
    for values, columns in zip(batch, named.values(), strict=True):
        np.testing.assert_array_equal(values, x[..., columns], strict=True)


def test_groups_take_the_place_of_their_array():
    pipe = stoker.windows(noise(9, 4), 2, horizon=1).map(ops.GatherColumns({"a": [0], "b": [1]}))
    assert next(iter(pipe))._fields == ("a", "b", "target")
    pipe = pipe.map(ops.GatherColumns({"c": [0]}, field="a"))
    assert next(iter(pipe))._fields == ("c", "b", "target")


def test_statistics_keep_their_digits_far_from_zero():
    x = noise(70_000, 4, dtype="f8") * [1, 1e-3, 0, 50] + [0, 1e9, 0.1, -7]
    pipe = stoker.arrays(x=x).shuffle().shard(1, 3).batch(7, drop_last=True)
    mean, std = pipe.statistics()
    np.testing.assert_allclose(mean, [math.fsum(column) / len(x) for column in x.T], rtol=1e-13)
    expected = (x - x[0]).std(0)
    np.testing.assert_allclose(std, expected, rtol=1e-9)
    assert not np.allclose(np.sqrt(abs((x**2).mean(0) - x.mean(0) ** 2)), expected, rtol=1e-9)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "f2"])
def test_standardize_scales_windows_and_targets_by_the_training_rows(dtype):
    takes = [noise(41, 3, dtype=dtype), noise(30, 3, dtype=dtype) + 50, noise(2, 3, dtype=dtype)]
    takes[0][:, 2] = 4
    train = stoker.windows(takes, 4, 3, 2, horizon=1).filter(sequence=0)
    starts = np.arange(0, 33, 3)[:, None]
    rows = takes[0][np.unique(starts + np.arange(0, 8, 2))].astype("f8")
    mean, std = rows.mean(0), rows.std(0) + np.array([0, 0, 1])
    window, target = everything(train.standardize())
    assert window.dtype == ("f8" if dtype == "f8" else "f4")
    np.testing.assert_allclose(target, (takes[0][starts + 8] - mean) / std, atol=1e-6)
    np.testing.assert_allclose(window[:, 0], (takes[0][starts[:, 0]] - mean) / std, atol=1e-6)
    assert not np.allclose(window[:, 0], (takes[0][starts[:, 0]] - mean) / (std * 1.001), atol=1e-6)


def test_statistics_leave_out_padding_and_know_a_series_from_a_vector():
    pieces = [noise(length) for length in (5, 0, 9)]
    values = np.concatenate(pieces).astype("f8")
    for pipe in (stoker.arrays(x=pieces), stoker.windows(values, 3), stoker.arrays(x=values)):
        np.testing.assert_allclose(pipe.statistics(), [[values.mean()], [values.std()]])
    pictures = noise(4, 5, 6, 3, dtype="u1")
    np.testing.assert_allclose(
        stoker.arrays(image=pictures).statistics()[0], pictures.mean((0, 1, 2))
    )


def test_noise_is_normal_independent_and_the_same_on_any_threads():
    pipe = stoker.arrays(x=np.zeros((64, 62_501), "f4")).map(ops.AddNoise(2)).batch(64)
    with pipe.loader(threads=3) as threaded, pipe.loader(threads=0) as plain:
        x = next(iter(threaded)).x / 2
        np.testing.assert_array_equal(next(iter(plain)).x / 2, x)
        plain.set_epoch(1)
        assert abs((next(iter(plain)).x / 2 * x).mean()) < 3e-3
    assert abs((x[:, 1:] * x[:, :-1]).mean()) < 3e-3
    assert abs((x[1:] * x[:-1]).mean()) < 3e-3
    edges = np.linspace(-4.4, 4.4, 45)
    below = [0, *((1 + math.erf(edge / math.sqrt(2))) / 2 for edge in edges), 1]
    expected = np.diff(below) * x.size

    def chi_squared(values):
        counts = np.bincount(np.clip(np.floor(values.ravel() * 5) + 23, 0, 45).astype(int))
        return ((counts - expected) ** 2 / expected).sum()

    assert chi_squared(x) < 90 < chi_squared(x * 1.005)


@pytest.mark.parametrize(
    ("interpolate", "expected"), [(False, [0, 1, 1, 3, 3, 3]), (True, [0, 1, 2, 3, 3, 3])]
)
def test_noise_follows_its_schedule_across_epochs_and_spares_the_target(interpolate, expected):
    source = np.zeros((10, 4000), "f4")
    pipe = stoker.windows(source, 4, target_offset=1).map(ops.AddNoise([1, 3], [1, 3], interpolate))
    with pipe.batch(2).loader() as loader:
        found = [*loader, *loader]
    np.testing.assert_allclose([batch.window.std() for batch in found], expected, rtol=0.03)
    assert not source.any()
    assert not any(batch.target.any() for batch in found)


def test_time_major_turns_what_has_time():
    for series in (noise(20), noise(20, 2, 3)):
        pipe = stoker.windows(series, 5, horizon=2, labels=[[1, 2]])
        plain, turned = everything(pipe), everything(pipe.map(ops.TimeMajor()))
        np.testing.assert_array_equal(turned.window, plain.window.swapaxes(0, 1))
        np.testing.assert_array_equal(turned.target, plain.target.swapaxes(0, 1))
        np.testing.assert_array_equal(turned.label, plain.label)
    padded = everything(stoker.arrays(x=[[1, 2, 3], [4]], y=noise(2, 5)).map(ops.TimeMajor()))
    assert (padded.x.tolist(), padded.y.shape) == ([[1, 4], [2, 0], [3, 0]], (2, 5))
