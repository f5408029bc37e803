import json
import pickle
import shutil

import numpy as np
import pytest
from detection.label_files import HEIGHT, WIDTH, jpeg, names, rows, write
from hypothesis import given
from hypothesis import strategies as st
from records.conftest import offline  # noqa: F401
from records.file_server import FileServer

import stoker
from stoker import ops

LINES = "1 0.5 0.5 0.5 0.2\n0 0.1 0.25 0.1 0.5\n"
OBJECTS = ([[10, 8, 30, 12], [2, 0, 6, 10]], [1, 0])
NAMES = "names: [cat, dog]\n"


def split_folders(images="{}/images", labels="{}/labels", val="valid"):
    return {
        f"{images.format('train')}/t.jpg": None,
        f"{labels.format('train')}/t.txt": LINES,
        f"{images.format(val)}/v.jpg": None,
        f"{labels.format(val)}/v.txt": LINES,
    }


BY_KIND = split_folders("images/{}", "labels/{}", "val")
LAYOUTS = {
    "roboflow": {"data.yaml": f"train: ../train/images\nval: ../valid/images\nnc: 2\n{NAMES}"},
    "val for valid": {"data.yaml": f"train: train/images\nval: val/images\ntest:\n{NAMES}"},
    "key valid": {"data.yaml": f"train: ./train\nvalid: ./valid\n{NAMES}"},
    "colab": {"my.yml": f"train: /content/x/train/images\nval: /content/x/valid/images\n{NAMES}"},
    "windows": {"data.yaml": f"train: D:\\x\\Train\\images\nval: D:\\x\\valid\\images\n{NAMES}"},
    "only names": {"data.yaml": NAMES},
    "no config": {"classes.txt": "cat\ndog\n"},
    "path": {
        **BY_KIND,
        "data.yaml": "path: ../datasets/x\ntrain: images/train\nval: [images/val]\n"
        "names:\n  1: dog\n  0: cat\ndownload: |\n  import this\n",
    },
    "lists": {
        **BY_KIND,
        "dataset.yaml": f"path: .\ntrain: a.txt\nval: sets/b.txt\n{NAMES}",
        "a.txt": "./images/train/t.jpg\r\n\r\n",
        "sets/b.txt": "C:\\Users\\me\\x\\images\\val\\V.JPG",
    },
    "darknet": {
        **split_folders("obj_{}_data", "obj_{}_data"),
        "obj.data": "classes = 2\ntrain = data/train.txt\nvalid = data/test.txt\n"
        "names = data/obj.names\nbackup = backup/\n",
        "obj.names": "cat\ndog",
        "train.txt": "data/obj_train_data/t.jpg\n",
        "test.txt": "data/obj_valid_data/v.jpg\n",
    },
    "labelImg": {
        **split_folders("{}", "{}"),
        "train/classes.txt": "cat\ndog\n",
        "valid/classes.txt": "cat\ndog\n",
    },
}


def write_layout(folder, name):
    files = LAYOUTS[name]
    return write(folder, files if None in files.values() else split_folders() | files)


@pytest.fixture
def one(tmp_path):
    def opened(text, config=NAMES, image=None, **options):
        write(tmp_path, {"images/a.jpg": image, "labels/a.txt": text, "data.yaml": config})
        return stoker.yolo(tmp_path, **options)

    return opened


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("opener", [stoker.yolo, stoker.open])
def test_layouts(tmp_path, layout, opener):
    write_layout(tmp_path / "wrapper", layout)
    for split, image in ((None, "t.jpg"), ("val", "v.jpg"), ("validation", "v.jpg")):
        pipe = opener(tmp_path, split=split)
        assert (names(pipe), pipe.classes) == ([image], ["cat", "dog"])
        assert rows(pipe, "boxes", "labels") == [OBJECTS]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("inside", [".", "wrapper"])
def test_a_zip_file(tmp_path, layout, inside):
    write_layout(tmp_path / "set" / inside, layout)
    pipe = stoker.open(
        shutil.make_archive(tmp_path / "export", "zip", tmp_path / "set"), split="val"
    )
    assert (names(pipe), pipe.classes) == (["v.jpg"], ["cat", "dog"])
    assert rows(pipe, "boxes", "labels") == [OBJECTS]


@pytest.mark.parametrize("path", ["data.yaml", "valid", "valid/images", "."])
def test_a_part_of_a_data_set_finds_the_rest(tmp_path, monkeypatch, path):
    monkeypatch.chdir(write_layout(tmp_path, "roboflow"))
    pipe = stoker.yolo(path, "val")
    assert (names(pipe), pipe.classes) == (["v.jpg"], ["cat", "dog"])
    assert rows(pipe, "boxes", "labels") == [OBJECTS]


def test_a_split_never_stands_in_for_another(tmp_path):
    write_layout(tmp_path / "a", "roboflow")
    with pytest.raises(stoker.ArgumentError, match="no split 'test'; it has train, val"):
        stoker.yolo(tmp_path / "a", "test")
    with pytest.raises(stoker.ArgumentError, match="no split 'train'; it has valid"):
        stoker.yolo(tmp_path / "a/valid", "train")
    config = f"train: /old/a/images\nval: /old/b/images\n{NAMES}"
    write(tmp_path / "b", {"images/a.jpg": None, "labels/a.txt": LINES, "data.yaml": config})
    with pytest.raises(stoker.NotFoundError, match="val is '/old/b/images', which is not there"):
        stoker.yolo(tmp_path / "b", "val")


def test_a_missing_split_is_not_replaced_by_all_images(tmp_path):
    config = f"train: images/train\nheld: images/val\ntest: ../test/images\n{NAMES}"
    write(tmp_path, {**BY_KIND, "data.yaml": config})
    assert names(stoker.yolo(tmp_path, "held")) == ["v.jpg"]
    with pytest.raises(stoker.NotFoundError, match=r"test is '\.\./test/images'"):
        stoker.yolo(tmp_path, "test")


def test_roboflows_paths_do_not_reach_another_export(tmp_path):
    write(tmp_path, split_folders(val="test"))
    write_layout(tmp_path / "inner", "roboflow")
    write(
        tmp_path / "inner", {"data.yaml": f"train: ../train/images\ntest: ../test/images\n{NAMES}"}
    )
    assert "inner" in next(iter(stoker.yolo(tmp_path / "inner").select("path"))).path
    with pytest.raises(stoker.NotFoundError, match="test is"):
        stoker.yolo(tmp_path / "inner", "test")


def test_a_splits_own_list_of_classes_takes_the_training_numbers(tmp_path):
    write(write_layout(tmp_path, "labelImg"), {"valid/classes.txt": "fox\ncat\n"})
    pipe = stoker.yolo(tmp_path, "val")
    assert (pipe.classes, rows(pipe, "labels")) == (["cat", "dog", "fox"], [([0, 2],)])
    assert rows(stoker.yolo(tmp_path, "val", contiguous=True), "labels") == [([1, 3],)]


def test_a_config_elsewhere_with_several_folders(tmp_path):
    write(tmp_path / "data", BY_KIND)
    for base in ("../data", tmp_path / "data"):
        write(tmp_path, {"cfg/x.yaml": f"path: {base}\ntrain: [images/train, images/val]\n{NAMES}"})
        assert names(stoker.open(tmp_path / "cfg/x.yaml")) == ["t.jpg", "v.jpg"]
    write(tmp_path, {"data/cfg/x.yaml": f"train: images/train\n{NAMES}"})
    assert names(stoker.open(tmp_path / "data/cfg/x.yaml")) == ["t.jpg"]


def test_public_exports(data):
    folder = data / "yolo"
    for path in ("labels", "annotations", "strict"):
        pipe = stoker.open(folder / "yolo_dataset" / path)
        assert pipe.classes == [f"label_{i}" for i in range(10)]
        assert rows(pipe, "boxes", "labels") == [([[0, 2, 4, 4], [3, 3, 5, 6]], [2, 4])]
    assert names(stoker.open(folder / "roboflow_dataset")) == ["train_001.jpg", "train_002.jpg"]
    assert rows(stoker.yolo(folder / "roboflow_dataset/yolo", "val"), "labels") == [([0, 1],)]


@pytest.mark.parametrize(
    "text",
    [
        LINES.replace("\n", "\r\n").encode("utf-8-sig"),
        LINES.replace("\n", "\r\r\n") + "\x1a",
        LINES.replace("\n", "\r"),
        LINES.encode("utf-16"),
        b"\xfe\xff" + LINES.encode("utf-16-be"),
        "# class x y w h\n\n" + LINES.replace(" ", " \t ").replace("\n", " \n \n").rstrip(),
        LINES.replace(" ", "\xa0"),
        LINES.replace(" ", ","),
        LINES.replace(" ", ", "),
        LINES.replace(".", ","),
        LINES.replace(".", ",").replace(" ", ";"),
        LINES.replace("\n", " 0.93\n"),
        "1.000e+00 5e-1 .5 +0.5 2E-1\n0.0 0.1 0.25 0.1 0.5",
    ],
)
def test_labels_as_people_save_them(one, text):
    assert rows(one(text), "boxes", "labels") == [OBJECTS]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0.5 0.5 0.5", "it has 3 number"),
        ("0 .1 .1 .1 .1 .1 .1 .1", "pass kpt_shape="),
        ("cat 0.5 0.5 0.5 0.5", "'cat' is not a number"),
        ("2 0.5 0.5 0.5 0.5", "the class 2, but the classes are numbered from 0 to 1"),
        ("0.5 0.5 0.5 0.5 1", "not a class's number"),
        ("0 20 10 8 8", "20 is not a fraction"),
        ("0 0.5 0.5 -0.1 0.1", "negative width"),
        ("\0\0\0\0", "no part of a number"),
    ],
)
def test_damage_names_the_file_and_the_line(one, line, cause):
    pipe = one(f"{LINES}\r\n{line}")
    with pytest.raises(stoker.DecodeError, match=rf"labels/a\.txt: line 4: .*{cause}"):
        next(iter(pipe))


def test_damage_follows_on_error(tmp_path):
    files = {f"{name}.jpg": None for name in "abc"} | {"a.txt": LINES, "b.txt": "0 1"}
    pipe = stoker.yolo(write(tmp_path, files))
    batch = next(iter(pipe.select("boxes_count").batch(3).loader(on_error="mask")))
    assert batch.valid.tolist() == [True, False, True]
    assert batch.boxes_count[[0, 2]].tolist() == [2, 0]
    assert names(stoker.yolo(tmp_path, keep_empty=False).take(1)) == ["a.jpg"]
    assert stoker.yolo(tmp_path, keep_empty=False).num_samples == 2


def test_boxes_are_cut_to_the_image_and_empty_ones_counted(one, caplog):
    pipe = one("0 0.9 0.5 0.4 1.2\n1 0.5 0.5 0 0.1\n1 nan 0.5 0.1 0.1\n1 1.5 0.5 0.1 0.1")
    assert rows(pipe, "boxes", "labels") == [([[28, 0, 40, 20]], [0])]
    assert "left out 3 object(s)" in caplog.text


def test_images_with_no_labels_at_all_are_an_error(tmp_path):
    write(tmp_path, {"train/images/a.jpg": None, "train/lables/a.txt": LINES, "test/b.jpg": None})
    with pytest.raises(stoker.NotFoundError, match="no image has a label file"):
        stoker.yolo(tmp_path)
    assert rows(stoker.yolo(tmp_path, "test"), "boxes_count") == [(0,)]


def test_names_pair_across_dots_case_and_unicode_forms(tmp_path, caplog):
    files = {"images/a.b.JPG": None, "labels/a.b.TXT": LINES, "labels/lost.txt": LINES}
    files |= {"images/x/cafe\u0301.jpg": None, "labels/x/caf\xe9.txt": LINES}
    assert rows(stoker.yolo(write(tmp_path, files)), "boxes", "labels") == [OBJECTS] * 2
    assert "1 label file(s) with no image" in caplog.text


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
def test_polygons_equal_pycocotools(one):
    coco_mask = pytest.importorskip("pycocotools.mask")
    rng = np.random.default_rng(0)
    shapes = [rng.integers(0, 65, (rng.integers(3, 9), 2)) / 64 for _ in range(50)]
    pipe = one("\n".join("0 " + " ".join(map(str, each.ravel())) for each in shapes), masks=True)
    sample = next(iter(pipe))
    for shape, box, mask in zip(shapes, sample.boxes, sample.masks, strict=True):
        corners = shape * (WIDTH, HEIGHT)
        assert box.tolist() == [*corners.min(0), *corners.max(0)]
        drawn = coco_mask.frPyObjects([corners.ravel().tolist()], HEIGHT, WIDTH)
        assert np.array_equal(mask, coco_mask.decode(drawn)[..., 0])
    with pytest.raises(stoker.ArgumentError, match="no object is a polygon"):
        one(LINES, masks=True)


@pytest.mark.parametrize(
    ("width", "points"), [(3, "0.25 0.5 2  0 0 0  0.5 1 2"), (2, "0.25 0.5  -1 -1  0.5 1")]
)
def test_keypoints_swap_in_a_mirror(one, width, points):
    pipe = one(f"0 0.5 0.5 1 1 {points}", f"{NAMES}kpt_shape: [3, {width}]\nflip_idx: [1, 0, 2]")
    assert rows(pipe, "keypoints") == [([[[10, 10, 2], [0, 0, 0], [20, 20, 2]]],)]
    mirrored = pipe.map(ops.HorizontalFlip(p=1))
    assert rows(mirrored, "keypoints") == [([[[0, 0, 0], [30, 10, 2], [20, 20, 2]]],)]


def test_fractions_are_of_the_upright_image(one):
    pipe = one(LINES, image=jpeg((HEIGHT, WIDTH), orientation=6))
    assert rows(pipe, "boxes", "labels", "original_size") == [(*OBJECTS, [HEIGHT, WIDTH])]


def test_choosing_classes(one):
    assert rows(one(LINES, classes=["dog"]), "boxes", "labels") == [([OBJECTS[0][0]], [0])]
    assert rows(one(LINES, classes={"cat": 5, "dog": 5}), "labels") == [([5, 5],)]
    shifted = one(LINES, contiguous=True)
    assert (shifted.classes, rows(shifted, "labels")) == (["background", "cat", "dog"], [([2, 1],)])
    assert one(LINES, "train: images", classes=["a", "b"]).classes == ["a", "b"]
    assert one(LINES, "train: images").classes == ["0", "1"]
    with pytest.raises(stoker.ArgumentError, match="contiguous=True"):
        one(LINES).batch(1).loader(as_lists=True)


def test_filtering_by_label_reads_no_image(tmp_path):
    files = {"a.jpg": b"", "a.txt": LINES, "b.jpg": b"", "b.txt": "0 .5 .5 1 1", "data.yaml": NAMES}
    write(tmp_path, files)
    assert stoker.yolo(tmp_path).filter(labels="dog").num_samples == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_class_names_stay_as_written(one, encoding):
    config = "names:\t\r\n-\tno\r\n-\xa0007\r\n- 1.10\r\n- null\r\n- 猫\r\n".encode(encoding)
    assert one(LINES, config).classes == ["no", "007", "1.10", "null", "猫"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("names: [cat, dog\ntrain: images", "line 2: the YAML is damaged"),
        ('train: "D:\\data"', "line 1: .*single quotes"),
        ("names: [狗]".encode("gbk"), "line 1 is not utf-8 text. Pass the encoding="),
        (f"nc: 3\n{NAMES}", "nc is 3, but names has 2"),
        ("names: " + "[" * 5000, "nested more than 100 deep"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nnames: [*b, *b]", "names must hold text"),
        ("names: {99999999: x}", "up to 1,048,576"),
        ("#" * (5 << 20), "over the limit of 4,194,304 bytes"),
        ("kpt_shape: [2, 3]\nflip_idx: [1, 1]", "flip_idx must give"),
    ],
    ids=range(9),
)
def test_a_bad_config_is_named(one, config, cause):
    with pytest.raises(stoker.DecodeError, match=rf"data\.yaml: .*{cause}"):
        one(LINES, config)


PIECES = ["names", "nc", "train", "path", "kpt_shape", "flip_idx", ": ", "\n", "- ", "[", "]", "{"]
PIECES += ["}", ",", "2", "3", "images", "&a ", "*a", "!!x ", "'", "..", "/", "\x01", "? ", "  "]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_config_opens_or_gives_one_of_our_errors(tmp_path_factory, config):
    folder = tmp_path_factory.getbasetemp() / "configs" / "set"
    write(folder, {"images/a.jpg": b"", "labels/a.txt": LINES, "data.yaml": config})
    try:
        count = stoker.yolo(folder).num_samples
    except stoker.Error:
        return
    assert count == 1


def test_a_saved_pipeline_notices_edited_labels_and_a_state_survives_a_move(tmp_path):
    pipe = stoker.yolo(write_layout(tmp_path / "a", "roboflow")).shuffle().batch(1)
    assert rows(pickle.loads(pickle.dumps(pipe)), "labels") == [([[1, 0]],)]
    saved, state = pipe.to_json(), pipe.loader().state_dict()
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    stoker.yolo(tmp_path / "b").shuffle().batch(1).loader().load_state_dict(state)
    assert stoker.Pipeline.from_json(json.loads(saved)).classes == ["cat", "dog"]
    write(tmp_path / "a", {"train/labels/t.txt": LINES.replace("0.2\n", "0.3\n")})
    with pytest.raises(stoker.StateError, match="the data has changed"):
        stoker.Pipeline.from_json(saved)


@pytest.mark.parametrize("layout", ["roboflow", "lists", "darknet"])
def test_a_web_server(tmp_path, offline, layout):  # noqa: F811
    pytest.importorskip("aiohttp")
    write_layout(tmp_path / "served" / "set", layout)
    server = FileServer(tmp_path / "served")
    try:
        pipe = stoker.open(f"{server.url}/set/", split="val")
        assert (pipe.classes, rows(pipe, "boxes", "labels")) == (["cat", "dog"], [OBJECTS])
    finally:
        server.close()


def test_other_folders_are_not_taken_for_yolo(tmp_path):
    captions = {"a.jpg": None, "a.txt": "2 cats on 1 sofa"}
    assert "boxes" not in stoker.open(write(tmp_path / "captions", captions)).fields
    classes = {f"{name}/a.{end}": LINES for name in ("bus", "train") for end in ("jpg", "txt")}
    assert stoker.open(write(tmp_path / "classes", classes)).classes == ["bus", "train"]


@pytest.mark.parametrize("source", [stoker.yolo, stoker.voc])
@pytest.mark.parametrize("above", ["", "images/"])
def test_oddly_named_splits_are_never_read_as_one(tmp_path, source, above):
    for name in ("pets_train", "pets_val"):
        files = {"a.jpg": jpeg(), "a.txt": "0 .5 .5 .2 .2", "a.xml": "<annotation/>"}
        write(tmp_path / f"{above}{name}", files)
    with pytest.raises(
        stoker.ArgumentError, match=r"pets_train and .*pets_val look like two splits"
    ):
        source(tmp_path)
    assert source(tmp_path / f"{above}pets_val").num_samples == 1


def test_a_folder_of_several_exports_is_refused(data):
    with pytest.raises(stoker.ArgumentError, match="look like two splits"):
        stoker.yolo(data / "yolo/yolo_dataset")
