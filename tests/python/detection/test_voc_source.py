import shutil

import numpy as np
import pytest
from detection.label_files import HEIGHT, WIDTH, jpeg, names, png, rows, write
from records.conftest import offline  # noqa: F401
from records.file_server import FileServer

import stoker
from stoker import ops


def thing(name="dog", box=(4, 5, 14, 13), more=""):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    inner = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
    return f"<object>\n<name>{name}</name>{more}<bndbox>{inner}</bndbox>\n</object>\n"


def xml(*things, size=(WIDTH, HEIGHT), more=""):
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation>{more}{sides}\n{''.join(things)}</annotation>\n"


@pytest.fixture
def one(tmp_path):
    def opened(text, image=None, **options):
        return stoker.voc(write(tmp_path, {"a.jpg": image, "a.xml": text}), **options)

    return opened


NUMBERS = np.zeros((HEIGHT, WIDTH), np.uint8)
NUMBERS[5:13, 4:14], NUMBERS[2:9, 20:30], NUMBERS[4] = 1, 2, 255
CLASSES = np.select([NUMBERS == 1, NUMBERS == 2], [12, 15], NUMBERS.astype(int))


@pytest.fixture
def devkit(tmp_path):
    hand = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>"
    person = thing("person", (20, 2, 30, 9), f"<difficult>1</difficult>{hand}")
    files = {f"JPEGImages/{name}.jpg": None for name in "abc"}
    files |= {f"Annotations/{name}.xml": xml(thing(), person) for name in "ab"}
    files |= {
        "Annotations/c.xml": xml(thing("cat")),
        "ImageSets/Main/train.txt": "c\r\na\r\n",
        "ImageSets/Main/val.txt": "b\n",
        "ImageSets/Main/cat_train.txt": "a -1\nc  1\n",
        "ImageSets/Segmentation/train.txt": "a\n",
        "SegmentationClass/a.png": png(CLASSES, "P"),
        "SegmentationObject/a.png": png(NUMBERS, "P"),
    }
    write(tmp_path / "VOCdevkit/VOC2012", files)
    return tmp_path


def assert_like_torchvision(pipe, reference):
    """Apart from the boxes with no area, which stoker drops."""
    for sample, (image, target) in zip(pipe, reference, strict=True):
        objects = target["annotation"]["object"]
        boxes = np.array([[float(v) for v in each["bndbox"].values()] for each in objects])
        has_area = (boxes[:, 2:] > boxes[:, :2]).all(1)
        assert np.array_equal(sample.boxes, boxes[has_area])
        listed = np.array([each["name"] for each in objects])[has_area].tolist()
        assert [pipe.classes[label] for label in sample.labels] == listed
        assert np.array_equal(sample.image, image)


def test_equals_torchvision(devkit):
    datasets = pytest.importorskip("torchvision.datasets")
    for split in ("train", "val"):
        reference = datasets.VOCDetection(devkit, image_set=split)
        assert_like_torchvision(stoker.voc(devkit, split), reference)
    ((_, expected),) = datasets.VOCSegmentation(devkit, image_set="train")
    (sample,) = stoker.voc(devkit, "train", masks=True)
    assert np.array_equal(sample.mask, expected)


def test_public_files_equal_torchvision(data, tmp_path):
    datasets = pytest.importorskip("torchvision.datasets")
    ids = sorted(path.stem for path in (data / "voc/Annotations").iterdir())
    top = write(tmp_path / "VOCdevkit/VOC2012", {"ImageSets/Main/train.txt": "\n".join(ids)})
    for name in ("Annotations", "JPEGImages"):
        (top / name).symlink_to(data / "voc" / name)
    pipe = stoker.open(data / "voc")
    assert pipe.classes == ["background", "Platelets", "RBC", "WBC"]
    assert_like_torchvision(pipe, datasets.VOCDetection(tmp_path))


def test_splits_and_the_challenges_own_numbers(devkit):
    pipe = stoker.open(devkit)
    assert names(pipe) == ["c.jpg", "a.jpg"]
    assert rows(pipe, "labels", "difficult") == [([8], [0]), ([12, 15], [0, 1])]
    assert rows(stoker.voc(devkit, "valid", keep_difficult=False), "labels") == [([12],)]
    assert names(stoker.voc(devkit, "cat_train")) == ["c.jpg"]
    with pytest.raises(stoker.ArgumentError, match="no split 'test'; it has train, val"):
        stoker.voc(devkit, "test")
    (devkit / "VOCdevkit/VOC2007").mkdir()
    with pytest.raises(stoker.ArgumentError, match="VOC2007 and VOC2012"):
        stoker.open(devkit)


def test_masks_follow_their_objects_and_classes(devkit):
    (sample,) = stoker.voc(devkit, masks=True)
    assert np.array_equal(sample.masks, [NUMBERS == 1, NUMBERS == 2])
    (sample,) = stoker.voc(devkit, masks=True, classes=["background", "person"])
    assert np.array_equal(sample.masks, [NUMBERS == 2])
    assert np.array_equal(sample.mask, np.where(NUMBERS == 255, 255, NUMBERS == 2))
    (sample,) = stoker.voc(devkit, masks=True).map(ops.Pad(1))
    assert (sample.mask[0] == 255).all()
    with pytest.raises(stoker.NotFoundError, match=r"no mask .*c\.png\. Pass masks=True"):
        rows(stoker.voc(devkit), "mask")


def test_a_zip_file_and_a_web_server(devkit, offline):  # noqa: F811
    pytest.importorskip("aiohttp")
    archive = shutil.make_archive(devkit / "voc", "zip", devkit, "VOCdevkit")
    expected = rows(stoker.voc(devkit, masks=True), "boxes", "labels", "masks", "mask")
    server = FileServer(devkit)
    try:
        for path in (archive, f"{server.url}/VOCdevkit/", f"{server.url}/voc.zip"):
            assert (
                rows(stoker.open(path, masks=True), "boxes", "labels", "masks", "mask") == expected
            )
    finally:
        server.close()


def test_cvats_colour_masks(tmp_path):
    colors = np.array([(0, 0, 0), (250, 50, 83), (61, 245, 61)])
    files = {
        "JPEGImages/a.jpg": None,
        "SegmentationClass/a.png": png(colors[NUMBERS % 255]),
        "ImageSets/Segmentation/default.txt": "a\n",
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\n"
        "road sign:250,50,83::\ncar:61,245,61::\n",
    }
    pipe = stoker.open(write(tmp_path, files))
    ((_, mask),) = pipe
    assert pipe.classes == ["background", "road sign", "car"]
    assert np.array_equal(mask, NUMBERS % 255)


@pytest.mark.parametrize(
    ("images", "labels"),
    [("{}", "{}"), ("{}/images", "{}/labels"), ("images/{}", "annotations/{}")],
)
def test_split_folders_number_their_classes_alike(tmp_path, images, labels):
    for split, name in (("train", "ant"), ("valid", "bee")):
        files = {f"{images}/{name}.jpg": None, f"{labels}/{name}.xml": xml(thing(name))}
        write(tmp_path, {path.format(split): content for path, content in files.items()})
    assert rows(stoker.open(tmp_path), "labels") == [([1],)]
    for pipe in (stoker.voc(tmp_path, "val"), stoker.voc(tmp_path / images.format("valid"))):
        assert (pipe.classes, rows(pipe, "labels")) == (["background", "ant", "bee"], [([2],)])


def test_corners(one):
    text = xml(thing(box=(1, 1, WIDTH, HEIGHT)), thing(box=("14.5", 13, " 4,5\n", 5)))
    assert rows(one(text), "boxes") == [([[1, 1, WIDTH, HEIGHT], [4.5, 5, 14.5, 13]],)]
    assert rows(one(text, one_based=True), "boxes")[0][0][0] == [0, 0, WIDTH, HEIGHT]


@pytest.mark.parametrize(
    ("size", "box", "image"),
    [
        ((0, 0), (4, 5, 14, 13), None),
        ((2 * WIDTH, 2 * HEIGHT), (8, 10, 28, 26), None),
        ((WIDTH, HEIGHT), (4, 5, 14, 13), jpeg((HEIGHT, WIDTH), orientation=6)),
        ((HEIGHT, WIDTH), (5, 26, 13, 36), jpeg((HEIGHT, WIDTH), orientation=6)),
    ],
    ids=["no size", "a larger copy", "upright", "as stored"],
)
def test_boxes_are_brought_to_the_image(one, size, box, image):
    assert rows(one(xml(thing(box=box), size=size), image), "boxes") == [([[4, 5, 14, 13]],)]


TEXT = xml(thing("狗"))


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        f'<?xml version="1.0" encoding="utf-8"?>{TEXT}'.encode("utf-16"),
        f'\n <?xml version="1.0" encoding="utf-16"?>{TEXT}'.encode(),
        f"<?xml version='1.0' encoding='GB2312'?>{TEXT}".encode("gbk"),
        xml(thing("\n <![CDATA[狗]]><!-- a dog -->\n")),
        xml(thing("&#29399;")).replace("xmin", "XMin"),
    ],
    ids=range(6),
)
def test_xml_as_people_save_it(one, text):
    pipe = one(text)
    assert (pipe.classes, rows(pipe, "boxes")) == (["background", "狗"], [([[4, 5, 14, 13]],)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT[:-14], "line 4: the XML is cut short"),
        (TEXT.replace("</name>", "</nane>"), "line 3: the XML is damaged: mismatched tag"),
        (TEXT.replace(">14<", ">x<"), "line 3: <xmax> holds 'x'"),
        (TEXT.replace("<ymin>5</ymin>", ""), "line 4: .* no <ymin>"),
        (TEXT.encode("gbk"), "line 3: this is not UTF-8 text. Pass the encoding="),
        ("<html/>", "line 1: it starts with <html>"),
        ("", "line 1: it is empty"),
        (f'<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]>{TEXT}', "line 1: a DOCTYPE with"),
        ("<annotation>" + "<a>" * 10_000, "line 1: .* nested more than 100 deep"),
    ],
    ids=range(9),
)
def test_damage_names_the_file_and_the_line(tmp_path, text, cause):
    write(tmp_path, {"a.jpg": None, "a.xml": TEXT, "b.jpg": None, "b.xml": text})
    pipe = stoker.voc(tmp_path).batch(2)
    with pytest.raises(stoker.DecodeError, match=rf"b\.xml: {cause}"):
        next(iter(pipe))
    assert next(iter(pipe.loader(on_error="mask"))).valid.tolist() == [True, False]


def test_an_encoding_can_be_given(one):
    assert one(TEXT.encode("gbk"), encoding="gbk").classes == ["background", "狗"]


def test_pairing(tmp_path, caplog):
    files = {"images/a.PNG": png(NUMBERS), "images/b.jpg": None, "images/unlabelled.jpg": None}
    files["annotations/a.xml"] = xml(thing(), more="<filename>b.jpg</filename>")
    files["annotations/x.xml"] = xml(thing(), more="<filename>b.jpg</filename>")
    assert names(stoker.voc(write(tmp_path, files))) == ["a.PNG", "b.jpg"]
    assert "left out 1 image(s) with no XML file" in caplog.text
    with pytest.raises(stoker.ArgumentError, match="no split 'val'"):
        stoker.voc(tmp_path, "val")
    write(tmp_path, {"annotations/x.xml": xml(thing(), more="<filename>a.PNG</filename>")})
    with pytest.raises(stoker.NotFoundError, match=r"x\.jpg"):
        list(stoker.voc(tmp_path))
