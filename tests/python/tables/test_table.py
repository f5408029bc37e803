import csv
import functools
import gzip
import http.server
import io
import json
import pickle
import random
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import stoker

CLEAN = "filename,class,size\na.png,café,1.5\nsub/b.png,ant,2\nc d.png,café,-3.25\n"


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
        CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("utf-8-sig"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5").replace("3.2", "3,2")).encode(
            "utf-8-sig"
        ),
        "Export of 3 May,,\n\n" + CLEAN.replace(",", " , ").replace("class", "Class") + ",,\n",
        gzip.compress(CLEAN.encode(), mtime=0),
        json_lines(),
        json_lines().replace("2.0", '"2"'),
        "File,labels.csv\nImage,,Label\n" + CLEAN,
        "```csv\n# a, b, c\n" + CLEAN.replace("sub", "# a.png,bee,0\nsub") + "```",
        "# " + CLEAN.replace("sub", "\ufefffilename,class,size\nsub"),
        CLEAN.replace("\n", ",\r\r\n").replace("2,", "2"),
        CLEAN.replace(",", '", "').replace("\n", '"\n"').join('""')[:-2],
    ],
)
def test_files_as_people_save_them(root, content):
    pipe = stoker.table(saved(root, content))
    assert (pipe.classes, rows(pipe)) == (["ant", "café"], [(0, 1), (1, 0), (2, 1)])
    assert rows(stoker.table(root / "table.csv", label="size")) == [(0, 1.5), (1, 2), (2, -3.25)]
    assert stoker.Pipeline.from_json(pipe.to_json()) == pipe == stoker.open(root / "table.csv")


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
        (CLEAN, {"image": "photo"}, "no column 'photo'.*filename, class, size.*image="),
        (CLEAN.replace("ant", ""), {}, "line 3, column 'class': there is no value"),
        (CLEAN.replace("ant", "a,nt"), {}, "line 3 has 4 cells"),
        (CLEAN, {"classes": ["ant"]}, "line 2.*'café' is not among"),
        (CLEAN.replace(",2", ",#N/A"), {"label": "size"}, "line 3.*not a number"),
        ("path;label\na.png;1,234\n", {}, "pass decimal="),
        (CLEAN.replace(",2", ",(2)"), {"label": "size"}, "line 3.*as most are"),
        (json_lines()[:-5], {}, "line 3 is not valid JSON"),
        (json_lines().replace("2.0", '"n/a"'), {"label": "size"}, "line 2.*not a number"),
        (CLEAN.replace("ant", '"ant'), {}, "line 3: a cell starts with a quotation mark"),
        (CLEAN.replace("ant", '"big" ant'), {}, "line 3: .*quoting=False"),
        (CLEAN.replace("2", '"2').replace('"25', '25"'), {}, "line 3: .*runs on to line 4"),
        (CLEAN.replace("café", '"a\n\nb"').replace("ant", ""), {}, "line 5, column 'class'"),
        ("title\n" + CLEAN.replace("ant", ""), {"skip_rows": 1}, "line 4, column 'class'"),
        (CLEAN + "class,filename,size\nant,a.png,1\n", {}, "line 5 is the header again"),
        (CLEAN + "Total,,0.25\n", {"label": "size"}, "line 5 starts with 'Total'"),
        (CLEAN.replace("size", "Class "), {"label": "CLASS"}, "2 columns are called"),
        (CLEAN[20:], {"image": 0, "label": 1}, "line 1 names an image.*header=False"),
        ("photo,kind\na.png,image\nb.png,file\n", {}, "no usual column.*photo, kind"),
        ("photo,kind\na,image\nb,x\n", {"suffix": ".png"}, "no usual column.*photo, kind"),
        (CLEAN.replace("size", "size\nThe file,Its class,0"), {}, "line 2.*is a note"),
        (CLEAN + "Source: the zoo\n", {"label": False}, "line 5.*is a note"),
        ("image,label\na.png,$5\nb.png,$7.50\n", {}, "line 2.*has a unit"),
        ('image,label\na.png,"0,3"\nb.png,1\n', {}, "line 2.*decimal=',' or separator=','"),
        ("image;label\na.png;1,5\nb.png;2.5\nc.png;3.5\n", {}, "line 3.*another decimal mark"),
        ("image;label\na.png;1.234\nb.png;987\n", {}, "line 2.*pass decimal="),
        (CLEAN.replace(",2", ",2b"), {"columns": ["size"]}, "line 3.*kinds=.'size': 'text'"),
        pytest.param(CLEAN + "," * 100_000, {}, "the limit is 100,000", id="too wide"),
        (b"PK\x03\x04", {}, "save the table as CSV"),
        (b"PAR1\x15\0\0", {}, "cut short or damaged"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cut short or damaged"),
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


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("shift_jis", ["東", "西"]),
        ("gbk", ["狗", "猫"]),
        ("latin-1", ["café", "cafè"]),
        ("cp850", "äö"),
    ],
)
def test_other_encodings_must_be_named(root, encoding, names):
    text = "image,label\r\na.png,ant\r\n" + "".join(f"a.png,{name}\r\n" for name in names)
    path = saved(root, text.encode(encoding))
    with pytest.raises(stoker.DecodeError, match=r"line 3 is not utf-8 text.*encoding="):
        stoker.table(path)
    assert stoker.table(path, encoding=encoding).classes == ["ant", *sorted(names)]


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"delimiter": "::"},
        {"decimal": ";"},
        {"header": 0},
        {"skip_rows": -1},
    ],
)
def test_wrong_options_are_named(root, options):
    with pytest.raises(stoker.ArgumentError, match=next(iter(options))):
        stoker.table(saved(root, CLEAN), **options)


def field(pipe, name):
    return [np.asarray(sample[0]).tolist() for sample in pipe.select(name)]


@pytest.mark.parametrize(
    "marked", [{3: '"open'}, {3: '"open', 40: 'shut"'}, {3: '"Hi" she said', 5: '"Hi"'}]
)
def test_captions_in_a_tsv_keep_their_quotation_marks(root, marked):
    captions = [marked.get(row, f"caption {row}") for row in range(50)]
    text = "image\ttext\n" + "".join(f"a.png\t{caption}\n" for caption in captions)
    assert field(stoker.table(saved(root, text), columns=["text"]), "text") == captions


@pytest.mark.parametrize("seed", range(60))
def test_whatever_a_csv_writer_writes_comes_back(root, seed):
    draw = random.Random(seed)
    pieces = [*',;\t|"# \n%é猫\\', "image", "label", "None", "a b", '""', "\n\n", "1,5"]
    names = ["image", "text", "label", "unread"]
    draw.shuffle(names)
    table = [
        {
            "image": f"{draw.choice(['', '#', 'a, ', '%'])}{row}.png",
            "text": draw.choice(["x", "# x"]) + "".join(draw.choices(pieces, k=4)) + "x",
            "label": draw.choice(["image", "label", "None", "NA", "a,b", "#red"]),
            "unread": "".join(draw.choices(pieces, k=draw.randrange(3))),
        }
        for row in range(draw.randint(1, 30))
    ]
    file = io.StringIO()
    writer = csv.DictWriter(
        file,
        names,
        delimiter=draw.choice(",;\t|"),
        quoting=draw.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
        lineterminator=draw.choice(["\n", "\r\n"]),
    )
    writer.writeheader()
    writer.writerows(table)
    content = file.getvalue().encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"]))
    pipe = stoker.table(saved(root, content), root="", columns=["text"])
    found = [(s.path, s.text, pipe.classes[s.label]) for s in pipe.select("path", "text", "label")]
    assert found == [(row["image"], row["text"], row["label"]) for row in table]


def test_the_header_is_not_a_row_with_a_class_named_like_a_column(root):
    text = ",image,label\n0,a,file\n1,c d,image\n2,a,label\n"
    pipe = stoker.table(saved(root, text), suffix=".png")
    assert (pipe.classes, rows(pipe)) == (["file", "image", "label"], [(0, 0), (2, 1), (0, 2)])


def test_delimiter_and_skip_rows_overrule_the_guess(root):
    path = saved(root, "image,label\nfile:kind\na.png:x,y\n")
    pipe = stoker.table(path, label="kind", delimiter=":", skip_rows=1)
    assert (pipe.classes, rows(pipe)) == (["x,y"], [(0, 0)])
    path = saved(root, "a,b\nimage,label\n")
    assert stoker.table(path, image=0, label=1, skip_rows=0).classes == ["label"]


@pytest.mark.parametrize(
    ("cells", "expected", "dtype"),
    [
        (["1700000000.5", "1700000010.5"], [1700000000.5, 1700000010.5], "float64"),
        (["48.8583701", "2.25"], [48.8583701, 2.25], "float64"),
        (["0.5", "1e3"], [0.5, 1000], "float32"),
        (["1700000000123456789", "-1"], [1700000000123456789, -1], "int64"),
        (['"1,234,567"', "2.0"], [1234567, 2], "int64"),
        (["12345678901234567891", "12345678901234567892"], None, None),
        (["007", "12"], None, None),
        (["1.1", "1.10"], None, None),
        (["2024-01-02 03:04:05.678", ""], None, None),
    ],
)
def test_other_columns_are_exact(root, cells, expected, dtype):
    path = saved(root, "image,x\n" + "".join(f"a.png,{cell}\n" for cell in cells))
    pipe = stoker.table(path, columns=["x"])
    for each in pipe, stoker.Pipeline.from_json(pipe.to_json()), pickle.loads(pickle.dumps(pipe)):
        assert field(each, "x") == (expected or cells)
    assert dtype is None or next(iter(pipe)).x.dtype == dtype


def test_filters_see_numbers_as_they_were_written(root):
    pipe = stoker.table(saved(root, "image,score\na.png,0.7\na.png,0.1\n"), columns=["score"])
    assert (len(pipe.filter(lambda score: score >= 0.7)), len(pipe.filter(score=0.1))) == (1, 1)


def test_frames_of_python_objects(root):
    frame = {
        "image": [root / "a.png", str(root / "c d.png")],
        "id": [2**70, 5],
        "label": [1, "2"],
        "unread": [object(), None],
    }
    pipe = stoker.table(frame, columns=["id"])
    assert (rows(pipe), field(pipe, "id")) == ([(0, 1), (2, 2)], [str(2**70), "5"])
    assert field(stoker.table({"image": ["caf\udce9.png"]}), "path") == ["caf\udce9.png"]


@pytest.mark.parametrize("is_inside", [False, True])
def test_annotations_in_columns_move_with_the_image(root, is_inside):
    mask = np.array([[1, 0], [2, 0]], np.uint8)
    Image.fromarray(mask).save(root / "mask.png")
    file = (lambda name: (root / name).read_bytes()) if is_inside else str
    frame = {
        "image": [file("a.png")] * 2,
        "boxes": [[[0, 0, 1, 2], [0, 0, 2, 1]], []],
        "mask": [mask, mask],
        "region": [file("mask.png")] * 2,
    }
    pipe = stoker.table(frame, root=root, columns=list(frame)[1:], kinds={"region": "mask"})
    (batch,) = pipe.map(stoker.ops.HorizontalFlip(1.0)).batch(2)
    assert batch.boxes[0].tolist() == [[1, 0, 2, 2], [0, 0, 2, 1]]
    assert batch.mask.tolist() == batch.region.tolist() == [mask[:, ::-1].tolist()] * 2


def test_kinds_overrule_the_guess(root):
    path = saved(root, 'image,id,code,where\na.png,12,007,"[[0, 0, 1, 1]]"\n')
    kinds = {"id": "text", "code": "label", "where": "boxes"}
    pipe = stoker.table(path, columns=list(kinds), kinds=kinds)
    assert pipe.fields == {"image": "image", **kinds}
    assert [field(pipe, name) for name in kinds] == [["12"], [7], [[[0, 0, 1, 1]]]]
    with pytest.raises(stoker.Error, match=r"kinds.*'other'"):
        stoker.table(path, kinds={"other": "text"})


def test_a_table_in_several_files(root):
    (root / "train-1.csv").write_text("image,label\na.png,x\n")
    (root / "train-2.csv").write_text("label;image\ny;c d.png\n")
    for given in root / "train-*.csv", root, [root / "train-1.csv", root / "train-2.csv"]:
        assert rows(stoker.table(given)) == [(0, 0), (2, 1)]
    (root / "sub/train-3.csv").write_text("image,label\nb.png,\n")
    with pytest.raises(stoker.DecodeError, match=r"train-3.csv: line 2, column 'label'"):
        stoker.table(root / "**/*.csv")
    assert [s.image[0, 0, 0] for s in stoker.table(root / "**/*.csv", label=False)] == [1, 0, 2]
    (root / "test-1.csv").write_text("image,label\na.png,x\n")
    with pytest.raises(stoker.ArgumentError, match=r"several tables: test-\*.csv, train-\*.csv"):
        stoker.table(root)


def test_changed_labels_and_columns_change_the_fingerprint(root):
    def fingerprint(text):
        pipe = stoker.table(saved(root, text), columns=["size"])
        return json.loads(pipe.to_json())["data"]["fingerprint"]

    edits = [
        CLEAN.replace("café,1", "ant,1"),
        CLEAN.replace("ant", "bee"),
        CLEAN.replace("25", "26"),
    ]
    assert len({fingerprint(text) for text in [CLEAN, *edits]}) == 4
    assert fingerprint(CLEAN.replace(",", "\t")) == fingerprint(CLEAN)


def test_a_long_table_reads_as_a_short_one_does(root):
    pipe = stoker.table(saved(root, "id,label\n" + "a,x\nsub\\b,y\n" * 5_002), "id", suffix=".png")
    for each in pipe, stoker.Pipeline.from_json(pipe.to_json()):
        assert (len(each), rows(each.filter([0, 10_003]))) == (10_004, [(0, 0), (1, 1)])
    assert len(repr(pipe)) < 1000


def test_long_cells_and_ragged_rows_far_into_a_file(root):
    captions = ["x" * 100_000] * 12 + ["y\n" * 1_500_000 + "y", "z"]
    for count in 12, 14:
        lines = [f'a.png,"{text}"{"," * (row % 3)}' for row, text in enumerate(captions[:count])]
        pipe = stoker.table(saved(root, "\n".join(["image,text", *lines])), columns=["text"])
        assert [sample.text for sample in pipe.select("text")] == captions[:count]


def test_urls_and_paths_in_one_table(root, monkeypatch):
    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        saved(root, f"image,label\na.png,0\n{url}/sub/b.png,1\n")
        monkeypatch.chdir(root)
        try:
            for path in "table.csv", "./table.csv", root / "table.csv", f"{url}/table.csv?a=b/c":
                assert rows(stoker.table(path)) == [(0, 0), (1, 1)]
        finally:
            server.shutdown()


def test_pyarrow_is_imported_on_first_use_and_pandas_never(root):
    (root / "steps.csv").write_text("x;y\n1,5;\n2;3\n")
    script = f"""
import sys, stoker
assert "pyarrow" not in sys.modules
stoker.table({str(saved(root, CLEAN))!r}, columns=["size"])
stoker.table({str(root / "table.csv")!r}, separator=" ")
stoker.windows({str(root / "steps.csv")!r}, 1, missing=0)
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
