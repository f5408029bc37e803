import gzip
import random

import numpy as np
import pytest

import stoker

VALUES = [[1.5, -2], [1234.25, 4e-3], [0, 7]]
CLEAN = "x,y\n1.5,-2\n1234.25,4e-3\n0,7\n"
SAVED_AS = {
    "clean": CLEAN,
    "no header": CLEAN[4:],
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n") + "\x1a"),
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "two header rows": "Position,\nx,y\n1/s,m2\n" + CLEAN[4:],
    "json lines": '{"x": 1.5, "y": -2}\n{"x": 1234.25, "y": 0.004}\n{"x": 0, "y": 7}\n',
    "R": '"x" "y"\n"1" 1.5 -2\n"2" 1234.25 0.004\n"3" 0 7\n',
    "commented": CLEAN.replace("0,7", "#3,4\n% a, b\n####\n0,7"),
    "gzip": gzip.compress(CLEAN.encode()),
    "european": "sep=;\nx;y\n1,5;-2\n1.234,25;0,004\n0;7\n",
    "quoted": '"x","y\nin m"\n"1.5",\u22122\n"1,234.25", 4D-3\n="0",\'7\n',
    "aligned": "# x y\n   1.5    -2\n1234.25  4e-3\n   0       7\n",
    "spaces and commas": "1,5 -2\n1234,25 0,004\n0 7\n",
    "titled": "Run 3 of 2024,\n,\n\nx,y,\ncm,cm,\n1.5,-2,\n\n1234.25,4e-3,\n0,7,\n,,\n",
    "data frame": ",0,1\n0,1.5,-2\n1,1234.25,4e-3\n2,0.0,7\n",
    "joined": CLEAN.replace("0,7", "x,y\n0,7"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "series.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        pipe = stoker.windows(path, 1, **{"dtype": "float64", **options})
        return next(iter(pipe.batch(len(pipe)))).window[:, 0].tolist()

    return read


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_read_alike_however_they_were_saved(read, form):
    assert read(SAVED_AS[form]) == VALUES


def test_options_settle_what_the_file_does_not(read):
    dated = "Date,T (°C),p\n2024-01-01,1.5,\n2024-01-02,2.5,9\n"
    assert read(dated, columns=["p", "t (°c)"], missing=-1) == [[-1, 1.5], [9, 2.5]]
    assert read(dated, columns=-2) == [[1.5], [2.5]]
    assert read("1,234;2\n", decimal=",") == [[1.234, 2]]
    assert read("2020,2021\n1,2\n", header=True) == [[1, 2]]
    assert read("3\n1,2\n", skip_rows=1, dtype=np.int8) == [[1, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,2,3\n", "line 5 has 3 cells, but the table has 2"),
        (CLEAN + "1\n", "line 5 has 1 cells"),
        (CLEAN + "1_0,2\n", "line 5, column 'x': '1_0' is not a number"),
        (CLEAN + "#N/A,2\n", "line 5, column 'x': '#N/A' has no value"),
        (CLEAN + "Total,9\n", "line 5 starts with 'Total'"),
        ("1.5,oops\n" + CLEAN[4:], "line 1, column 1: 'oops'"),
        ("1,234;2\n5;6\n", "'1,234' may have a decimal mark or"),
        ("1,5;2\n2.5;6\n", "line 2, column 0: '2.5'"),
        ("height\n1,5\n2,25\n", "may be one number or two"),
        ("day,x\nMon,1\nTue,2\n", r"column 'day' does not hold numbers.*columns=\['x'\]"),
        ("x,y\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        (CLEAN.encode("utf-16le"), "NUL bytes, so it is not text.*encoding="),
        (CLEAN.replace("y", "°C").encode("cp1252"), "line 1 is not utf-8 text.*encoding="),
        ("x,y\n1,5,2,25\n3,5,4,75\n", "line 2: '1,5' may be one number or two"),
        ("x\n\n1,5\n2,25\n", "may be one number or two"),
        ("1,5\n2,05\n", "may be one number or two"),
        ("0,1\n0.1,0.995\n", "header=False or header=True"),
        ("x\nERR\n1\n2\n", "line 2, column 'x'"),
        ("x,y\n<0.1,<0.1\n1,2\n3,4\n", "line 2, column 'x'"),
        ("x,y\n#DIV/0!,#DIV/0!\n1,2\n3,4\n", "line 2, column 'x'"),
        ("x,y\n1,1\n,\n3,3\n", "line 3, column 'x'.*missing="),
        ("x\n1\n\n3\n", "line 3, column 'x'.*missing="),
        ("t\n1700000000123456789\n", "line 2.*dtype='int64'"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_line(read, content, message):
    with pytest.raises(stoker.DecodeError, match=f"series.csv: .*{message}"):
        read(content, dtype=None)


@pytest.mark.parametrize("seed", range(80))
def test_missing_cells_never_shift_the_steps(read, seed):
    draw = random.Random(seed)
    width, delimiter = draw.randint(1, 4), draw.choice(",;\t")
    blank, is_dated = draw.choice(['""', "NA", "NaN", ""]), draw.random() < 0.5
    mark = "." if delimiter == "," else draw.choice(".,")
    steps = [
        [-9 if draw.random() < rate else draw.randint(-99, 99) + 0.25 for _ in range(width)]
        for rate in [*draw.choices([0, 0.3, 1], k=draw.randint(1, 20)), 0]
    ]
    names = list("abcd"[:width])
    lines = [["day"] * is_dated + names] + [
        [f"2024-01-{day + 1:02}"] * is_dated
        + [blank if value == -9 else str(value).replace(".", mark) for value in step]
        for day, step in enumerate(steps)
    ]
    text = "".join(delimiter.join(line) + "\n" for line in lines)
    options = {"columns": names} if is_dated else {"decimal": mark} if width == 1 else {}
    assert read(text, missing=-9, **options) == steps


def test_headers_with_numbers_and_rows_with_marks(read):
    years = "date,2020,2021\n2024-01-01,1,2\n2024-01-02,3,4\n"
    assert read(years, columns=[1, 2]) == read(years, columns=["2020", "2021"]) == [[1, 2], [3, 4]]
    assert read("Rate,100\nx,y\n1,2\n", columns=["y"]) == [[2]]
    assert read("x,y\n1,2\n" + "NA,NA\n" * 200, missing=0) == [[1, 2]] + [[0, 0]] * 200
    assert read(",0\n0,1.5\n1,2.5\n") == [[1.5], [2.5]]
    assert read("run,x\n#1,5\nb,6\n#3,7\n", columns=["x"]) == [[5], [6], [7]]
    assert read("# x,y\n1,2\n3,4\n", columns=["y", "x"]) == [[2, 1], [4, 3]]
    assert read("Air temperature\n1,5\n2,25\n", decimal=",") == [[1.5], [2.25]]
    assert read("°C\n1\n".encode("cp1252"), encoding="cp1252", columns=["°c"]) == [[1]]


def test_float32_is_the_default_only_where_it_spoils_nothing(read, tmp_path):
    noise = np.random.default_rng(0).normal(size=(500, 2))
    np.savetxt(tmp_path / "a.txt", noise)
    assert next(iter(stoker.windows(tmp_path / "a.txt", 1))).window.dtype == np.float32
    for times in [1700000000.5, 1700000010.5], [16777217, 3], [48.8583701, 48.8583702]:
        assert read("t\n" + "\n".join(map(str, times)), dtype=None) == [[t] for t in times]
    assert read("t\n1700000000123456789\n", dtype="int64") == [[1700000000123456789]]

    (tmp_path / "b.txt").write_text("1700000000.5 1\n")
    both = stoker.windows([tmp_path / "a.txt", tmp_path / "b.txt"], 1)
    for pipe in both, stoker.Pipeline.from_json(both.to_json()):
        assert next(iter(pipe.batch(501))).window[:, 0].tolist() == [
            *noise.tolist(),
            [1700000000.5, 1],
        ]
    assert next(iter(stoker.arrays(x=tmp_path / "b.txt"))).x.tolist() == [1700000000.5, 1]


def test_files_whose_columns_differ_are_not_mixed(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "b.csv").write_text("y,x\n2,1\n")
    with pytest.raises(stoker.ShapeError, match="are y, x, but those before it are x, y"):
        stoker.windows(tmp_path, 1)
    by_name = stoker.windows(tmp_path, 1, columns=["x", "y"])
    assert [sample.window.tolist() for sample in by_name] == [[[1, 2]]] * 2


def test_the_motion_of_a_bvh_file(data):
    (path,) = (data / "mocap").glob("*.bvh")
    lines = path.read_text().splitlines()
    expected = np.loadtxt(lines[-994:], np.float32)
    np.testing.assert_array_equal(next(iter(stoker.windows(path, 994))).window, expected)
