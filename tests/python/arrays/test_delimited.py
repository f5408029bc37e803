import gzip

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
    "latin": CLEAN.replace("x", "°C").encode("cp1252"),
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
        (CLEAN + "Total,9\n", "line 5, column 'x'"),
        ("1.5,oops\n" + CLEAN[4:], "line 1, column 1: 'oops'"),
        ("1,234;2\n5;6\n", "'1,234' may have a decimal mark or"),
        ("1,5;2\n2.5;6\n", "line 2, column 0: '2.5'"),
        ("height\n1,5\n2,25\n", "may be one number or two"),
        ("day,x\nMon,1\nTue,2\n", r"column 'day' does not hold numbers.*columns=\['x'\]"),
        ("x,y\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        (b"\x89PNG\0\0\0\rIHDR" * 9, "NUL bytes, so it is not text"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_line(read, content, message):
    with pytest.raises(stoker.DecodeError, match=f"series.csv: .*{message}"):
        read(content)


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
