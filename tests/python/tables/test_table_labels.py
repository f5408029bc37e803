import csv
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import stoker


def from_csv(root, labels, **options):
    with open(root / "labels.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "label"), *(("a.png", each) for each in labels)])
    return stoker.table(root / "labels.csv", **options)


def from_json(root, labels, **options):
    lines = [json.dumps({"image": "a.png", "label": each}) for each in labels]
    (root / "labels.jsonl").write_text("\n".join(lines))
    return stoker.table(root / "labels.jsonl", **options)


def from_frame(root, labels, **options):
    arrays = [np.array(each) if isinstance(each, list) and each else each for each in labels]
    return stoker.table(pd.DataFrame({"image": "a.png", "label": arrays}), root=root, **options)


def from_numpy_text(root, labels, **options):
    return from_csv(root, [str(np.array(each)) for each in labels], **options)


def from_parquet(root, labels, feature=None, **options):
    image = {"bytes": (root / "a.png").read_bytes(), "path": None}
    table = pa.table({"image": [image] * len(labels), "label": labels})
    if feature:
        info = {"info": {"features": {"image": {"_type": "Image"}, "label": feature}}}
        table = table.replace_schema_metadata({"huggingface": json.dumps(info)})
    pyarrow.parquet.write_table(table, root / "labels.parquet")
    return stoker.table(root / "labels.parquet", **options)


def read(pipe):
    return pipe.classes, [sample.label.tolist() for sample in pipe]


EVERY_FORMAT = pytest.mark.parametrize(
    "open_table", [from_csv, from_json, from_frame, from_numpy_text, from_parquet]
)


@EVERY_FORMAT
@pytest.mark.parametrize(
    ("labels", "classes", "names", "expected"),
    [
        ([[0, 1, 0], [1, 0, 1]], None, [], None),
        ([[0, 1], [1, 0]], None, [], None),
        ([[0, 1], [1, 0]], "ab", "ab", None),
        ([[0, 0, -1], [1, 0, 1]], None, [], None),
        ([[0.5, 2.0], [1.0, 0.0]], None, [], None),
        ([[0, 1], [1, 0]], "abc", "abc", [[1, 1, 0], [1, 1, 0]]),
        ([[0, 3], [3], []], None, "0123", [[1, 0, 0, 1], [0, 0, 0, 1], [0, 0, 0, 0]]),
        ([[2, -1, -1], [0, 1, -1]], None, "012", [[0, 0, 1], [1, 1, 0]]),
        ([[2], [0]], "xyz", "xyz", [[0, 0, 1], [1, 0, 0]]),
        ([["b", "a c"], ["b"]], None, ["a c", "b"], [[1, 1], [0, 1]]),
        ([0, -1, 1], None, [], None),
        ([0, -1, 1], "ab", "ab", None),
        (["b", "-1", "-1", "-1", "a"], None, "ab", [1, -1, -1, -1, 0]),
        ([-1, 1], ["-1", "1"], ["-1", "1"], [0, 1]),
        ([1.0, 2.0], "123", "123", [0, 1]),
        ([1, 2], ["01", "02", "03"], ["01", "02", "03"], [0, 1]),
        ([0, 2], ["10", "20", "30"], ["10", "20", "30"], [0, 2]),
        (["None", "None", "NA", "nan"], None, ["NA", "None", "nan"], [1, 1, 0, 2]),
        (["e\u0301", "\xe9"], ["a", "e\u0301"], ["a", "e\u0301"], [1, 1]),
        (["1.1", "1.10", "2.1"], None, ["1.1", "1.10", "2.1"], [0, 1, 2]),
        (["007", "7"], None, ["007", "7"], [0, 1]),
        ([1700000000.5, 1700000010.5], None, [], None),
    ],
)
def test_labels_mean_the_same_in_every_format(root, open_table, labels, classes, names, expected):
    pipe = open_table(root, labels, classes=classes and list(classes))
    assert read(pipe) == (list(names), expected or labels)


@EVERY_FORMAT
@pytest.mark.parametrize(
    ("labels", "classes", "message"),
    [
        ([0, 1, 2], "123", "'0' is not among the 3 classes"),
        ([0, -2], "ab", "'-2' is not among the 2 classes"),
        ([[0, 0, 1], [1, 0, 0]], "ab", "has 3 values, but there are 2 classes"),
        ([[5, 5], [2, 3]], None, "vectors or classes' numbers; pass kinds="),
        ([[10**9], []], None, "not a class's position"),
        ([[0.5], [0.5, 1.0]], None, "has 2 values, but the first has 1"),
    ],
)
def test_doubtful_labels_are_refused(root, open_table, labels, classes, message):
    with pytest.raises(stoker.DecodeError, match=message):
        open_table(root, labels, classes=classes and list(classes))


def test_numbers_that_are_spelled_in_two_ways(root):
    assert read(from_csv(root, ["1", "1.0", "02"])) == ([], [1, 1, 2])
    assert read(from_csv(root, ["0.5", "0.50", "2"])) == ([], [0.5, 0.5, 2])
    assert read(from_csv(root, ["2.5", "2.50"], decimal=".")) == ([], [2.5, 2.5])
    assert next(iter(from_csv(root, [1 / 3, 0.7]))).label.dtype == np.float32


def test_separated_numbers_are_positions_or_vectors(root):
    classes, labels = read(from_csv(root, ["10 2", ""], separator=" "))
    assert (len(classes), np.flatnonzero(labels).tolist()) == (11, [2, 10])
    assert read(from_csv(root, ["0|1|1", "1|0|0"], separator="|")) == ([], [[0, 1, 1], [1, 0, 0]])
    assert read(from_json(root, [[5, 5], [2, 3]], kinds={"label": "array"}))[1] == [[5, 5], [2, 3]]


def test_class_names_in_parquet_metadata(root):
    names = ["zebra", "ant", "cat"]
    feature = {"_type": "ClassLabel", "names": names}
    assert read(from_parquet(root, [1, -1, 0], feature)) == (names, [1, -1, 0])
    assert read(from_parquet(root, [1, -1, 0], feature, classes=sorted(names)))[1] == [0, -1, 2]
    assert read(from_parquet(root, [1], feature, classes=list("xyz"))) == (list("xyz"), [1])
    for listed in [feature], {"_type": "List", "feature": feature}:
        assert read(from_parquet(root, [[0, 1], [1, 0]], listed)) == (names, [[1, 1, 0]] * 2)
    with pytest.raises(stoker.DecodeError, match=r"row 1.*not among the file's 3 classes"):
        from_parquet(root, [0, 3], feature)


def test_arrays_compare_class_names_in_one_form():
    assert read(stoker.arrays(label=["e\u0301", "\xe9", "a"])) == (["a", "\xe9"], [1, 1, 0])
