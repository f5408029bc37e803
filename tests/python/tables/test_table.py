import gzip
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import stoker
from stoker._sources import open_source

CLEAN = "filename,class,size\na.png,café,1.5\nsub/b.png,ant,2\nc d.png,café,-3.25\n"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "sub").mkdir()
    for shade, name in enumerate(["a.png", "sub/b.png", "c d.png"]):
        Image.new("L", (2, 2), shade).save(tmp_path / name)
    return tmp_path


def rows(pipe):
    return [(int(sample.image[0, 0, 0]), sample.label.tolist()) for sample in pipe]


def saved(root, content):
    (root / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return root / "table.csv"


def json_lines():
    header, *lines = (line.split(",") for line in CLEAN.splitlines())
    return "\n".join(
        json.dumps(dict(zip(header, [*line[:2], float(line[2])], strict=True))) for line in lines
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5").replace("3.2", "3,2")).encode(
            "utf-8-sig"
        ),
        "Export of 3 May,,\n\n" + CLEAN.replace(",", " , ").replace("class", "Class") + ",,\n",
        gzip.compress(CLEAN.encode()),
        json_lines(),
    ],
    ids=["clean", "unicode text", "windows", "european", "titled", "gzip", "json lines"],
)
def test_files_as_people_save_them(root, content):
    pipe = stoker.table(saved(root, content))
    assert (pipe.classes, rows(pipe)) == (["ant", "café"], [(0, 1), (1, 0), (2, 1)])
    assert rows(stoker.table(root / "table.csv", label="size")) == [(0, 1.5), (1, 2), (2, -3.25)]
    assert stoker.Pipeline.from_json(pipe.to_json()) == pipe == open_source(str(root / "table.csv"))


def test_data_frames_and_several_labels(root):
    frame = pd.DataFrame(
        {"id": ["a", "c d"], "tags": ["y x", "z"], "lists": [["y"], []], "u": [1, 2], "v": [0.5, 0]}
    )
    options = {"image": "id", "root": root, "suffix": ".png"}
    tags = stoker.table(frame, label="tags", separator=" ", **options)
    assert (tags.classes, rows(tags)) == (["x", "y", "z"], [(0, [1, 1, 0]), (2, [0, 0, 1])])
    assert rows(stoker.table(frame, label="lists", **options)) == [(0, [1]), (2, [0])]
    assert rows(stoker.table(frame, label=["u", "v"], **options)) == [(0, [1, 0.5]), (2, [2, 0])]
    sample = next(iter(stoker.table(frame, label="u", columns=["tags"], **options)))
    assert (sample.label.dtype, sample.tags) == (np.int64, "y x")


def test_parquet_with_images_inside(root):
    images = [{"bytes": (root / name).read_bytes(), "path": None} for name in ("c d.png", "a.png")]
    pd.DataFrame({"image": images, "label": [7, 3]}).to_parquet(root / "train.parquet")
    assert rows(stoker.table(root / "train.parquet")) == [(2, 7), (0, 3)]


def test_two_spellings_of_a_class_are_merged_or_reported(root, caplog):
    pipe = stoker.table(saved(root, CLEAN.replace("é", "e\u0301", 1)))
    assert (pipe.classes, caplog.text) == (["ant", "café"], "")
    stoker.table(saved(root, CLEAN.replace("café", "Ant.", 1)))
    assert "'Ant.' and 'ant' count as two classes" in caplog.text


def test_list_with_no_header(root):
    assert rows(stoker.table(saved(root, "a.png 4\nsub/b.png 0\n"), header=False)) == [
        (0, 4),
        (1, 0),
    ]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "empty"),
        ("path,label\n", {}, "no rows"),
        (CLEAN, {"image": "photo"}, "no column 'photo'.*filename, class, size"),
        (CLEAN.replace("ant", ""), {}, "line 3, column 'class': there is no value"),
        (CLEAN.replace("ant", "a,nt"), {}, "line 3 has 4 cells"),
        (CLEAN, {"classes": ["ant"]}, "line 2.*'café' is not among"),
        (CLEAN.replace(",2", ",#N/A"), {"label": "size"}, "line 3.*not a number"),
        ("path;label\na.png;1,234\n", {}, "pass decimal="),
        (CLEAN.replace(",2", ",(2)"), {"label": "size"}, "line 3.*as most are"),
        (json_lines()[:-5], {}, "line 3 is not valid JSON"),
    ],
)
def test_faults_name_the_file_and_the_line(root, content, options, cause):
    with pytest.raises(stoker.Error, match=f"table.csv: .*{cause}"):
        stoker.table(saved(root, content), **options)


def test_json_lines_may_have_comments(tmp_path):
    lines = [
        "# exported",
        '{"image": "a.jpg", "label": "x"}',
        "// more",
        '{"image": "b", "label": "y"}',
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert stoker.table(tmp_path / "a.jsonl").classes == ["x", "y"]
