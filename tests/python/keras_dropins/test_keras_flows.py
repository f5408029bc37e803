"""Flows and image datasets, against Keras's own."""

import inspect
import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import stoker
from stoker.keras import ImageDataGenerator, Iterator, image_dataset_from_directory

IMAGES = np.random.default_rng(0).integers(0, 256, (10, 12, 16, 3), np.uint8)
LABELS = np.arange(10) % 2
MOTION = {"rotation_range": 40, "width_shift_range": 0.2, "horizontal_flip": True}
ATTRIBUTES = [
    "n",
    "samples",
    "batch_size",
    "classes",
    "labels",
    "class_indices",
    "num_classes",
    "filenames",
    "filepaths",
    "image_shape",
    "target_size",
    "color_mode",
    "class_mode",
    "subset",
    "sample_weight",
    "x",
    "y",
]


def assert_same(ours, theirs, tolerance=0):
    if isinstance(theirs, (tuple, list)):
        assert type(ours) is type(theirs)
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other, tolerance)
    elif hasattr(theirs, "dtype"):
        theirs = np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.ndim >= 3:
            np.testing.assert_allclose(ours, theirs, atol=tolerance + 1e-4)
        else:
            np.testing.assert_array_equal(ours, theirs)
    else:
        assert ours == theirs


def assert_same_flow(ours, theirs, tolerance=0):
    assert len(ours) == len(theirs)
    for name in ATTRIBUTES:
        if hasattr(theirs, name):
            assert_same(getattr(ours, name), getattr(theirs, name))
    for _ in range(len(theirs) + 1):
        assert_same(next(ours), next(theirs), tolerance)
        assert ours.batch_index == theirs.batch_index
    assert_same(ours[len(ours) - 1], theirs[len(ours) - 1], tolerance)
    with pytest.raises(ValueError, match="no batch"):
        ours[len(ours)]


def test_the_signatures_start_as_kerass(originals):
    import keras

    methods = [name for name in vars(originals["new"]) if name[0] != "_"] + ["__init__"]
    pairs = [(getattr(ImageDataGenerator, m), getattr(originals["new"], m)) for m in methods]
    for pair in [*pairs, (image_dataset_from_directory, keras.utils.image_dataset_from_directory)]:
        ours, theirs = (
            [(p.name, p.default) for p in inspect.signature(f).parameters.values()] for f in pair
        )
        theirs = [entry for entry in theirs if entry[0] != "kwargs"]
        assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({}, 0),
        ({"subset": "training", "class_mode": "sparse", "color_mode": "grayscale"}, 0),
        ({"subset": "validation", "class_mode": "input", "color_mode": "rgba"}, 0),
        ({"classes": ["éland", "dog", "absent"], "class_mode": "binary"}, 0),
        # At these two sizes no pixel of the result lies on a tie.
        ({"class_mode": None, "keep_aspect_ratio": True, "target_size": (32, 64)}, 0),
        ({"interpolation": "box", "target_size": (21, 31)}, 2),
        *(({"interpolation": name}, 3) for name in ("bilinear", "bicubic", "lanczos", "hamming")),
    ],
)
def test_flow_from_directory_is_kerass(originals, folder, capsys, options, tolerance):
    ours, theirs = (
        made(validation_split=0.3).flow_from_directory(
            str(folder), batch_size=4, shuffle=False, **{"target_size": (21, 30), **options}
        )
        for made in (ImageDataGenerator, originals["new"])
    )
    first, second = capsys.readouterr().out.splitlines()
    assert first == second
    assert_same_flow(ours, theirs, tolerance)


def test_another_filter_is_told_apart(originals, folder):
    ours = ImageDataGenerator().flow_from_directory(folder, (21, 30), shuffle=False)
    theirs = originals["new"]().flow_from_directory(
        folder, (21, 30), shuffle=False, interpolation="bilinear"
    )
    assert np.abs(ours[0][0] - theirs[0][0]).max() > 10


def test_photographs_are_kerass_whatever_their_orientation_tag(originals, data):
    for name, classes in (("photos/test", None), (".", ["exif-orientation"])):
        ours, theirs = (
            made(rescale=1 / 255).flow_from_directory(
                data / name, (299, 299), classes=classes, batch_size=6, shuffle=False
            )
            for made in (ImageDataGenerator, originals["new"])
        )
        assert_same(ours[1], theirs[1])


@pytest.mark.parametrize("settings", [{}, {"brightness_range": (0.5, 0.5)}])
def test_each_grey_file_keeps_its_own_depth(originals, tmp_path, settings):
    values = np.arange(0, 60000, 3000, dtype=np.uint16).reshape(4, 5)
    (tmp_path / "scans").mkdir()
    scans = [0 * values, values, (values >> 8).astype(np.uint8), values >> 4, IMAGES[0, :4, :5]]
    for number, scan in enumerate(scans):
        Image.fromarray(scan).save(tmp_path / "scans" / f"{number}.png")
    ours, theirs = (
        made(**settings).flow_from_directory(str(tmp_path), (4, 5), "grayscale", shuffle=False)
        for made in (ImageDataGenerator, originals["new"])
    )
    assert_same(next(ours), next(theirs), 0.01)


def test_images_that_keras_would_blank_take_bits_and_background(tmp_path):
    (tmp_path / "all").mkdir()
    Image.fromarray(np.array([[0, 4095]], np.uint16)).save(tmp_path / "all" / "deep.png")
    Image.frombytes("LA", (2, 1), b"\0\xff\0\0").save(tmp_path / "all" / "ink.png")
    for batches in (
        lambda **given: ImageDataGenerator().flow_from_directory(tmp_path, (1, 2), **given),
        lambda **given: image_dataset_from_directory(tmp_path, image_size=(1, 2), **given),
    ):
        with pytest.raises(stoker.DecodeError, match="bits="):
            batches(background="white")[0]
        with pytest.raises(stoker.DecodeError, match="background="):
            batches(bits=12)[0]
        assert batches(bits=12, background="white")[0][0][:, 0, :, 0].tolist() == [[0, 255]] * 2


def test_transparent_pixels_lend_no_colour_in_a_resize(originals, tmp_path):
    cutout = np.full((30, 30, 4), (255, 0, 0, 0), np.uint8)
    cutout[10:21, 10:21] = (0, 200, 0, 255)
    (tmp_path / "all").mkdir()
    Image.fromarray(cutout).save(tmp_path / "all" / "0.png")
    ours, theirs = (
        made().flow_from_directory(str(tmp_path), (13, 11), "rgba", interpolation="bilinear")
        for made in (ImageDataGenerator, originals["new"])
    )
    assert_same(next(ours), next(theirs), 3)


@pytest.fixture
def frame(folder):
    pandas = pytest.importorskip("pandas")
    names = [str(path.relative_to(folder)) for path in sorted(folder.glob("*/*.png"))]
    names.insert(2, "dog/missing.png")
    numbers = np.arange(len(names))
    columns = {
        "filename": names,
        "class": [name.split("/")[0] for name in names],
        "pair": ["yes" if number % 3 else "no" for number in numbers],
        "tags": [["a", "b", "c"][: 1 + number % 3] for number in numbers],
        "age": numbers * 1.5,
        "count": numbers,
    }
    return pandas.DataFrame(columns, index=numbers[::-1])


@pytest.mark.parametrize("dialect", ["new", "old"])
@pytest.mark.parametrize(
    "options",
    [
        {"weight_col": "age"},
        {"classes": ["éland", "Cat"], "class_mode": "sparse", "subset": "training"},
        {"y_col": "pair", "class_mode": "binary", "subset": "validation"},
        {"y_col": "tags", "classes": ["c", "b"]},
        {"y_col": ["age", "count"], "class_mode": "raw"},
        {"y_col": ["age", "count"], "class_mode": "multi_output"},
        {"y_col": None, "class_mode": None},
    ],
)
def test_flow_from_dataframe_is_kerass(originals, folder, frame, dialect, options):
    common = {"target_size": (9, 7), "batch_size": 3, "shuffle": False, **options}
    with pytest.warns(UserWarning, match="Found 1 invalid.*dog/missing.png"):
        ours = ImageDataGenerator(validation_split=0.4, dialect=dialect).flow_from_dataframe(
            frame, folder, **common
        )
    with pytest.warns(UserWarning, match="Found 1 invalid"):
        theirs = originals[dialect](validation_split=0.4).flow_from_dataframe(
            frame, str(folder), **common
        )
    assert_same_flow(ours, theirs)


def test_flow_from_dataframe_keeps_rows_that_keras_loses(tmp_path):
    for name in "a.webp", "b.png":
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    frame = {"filename": ["a.webp", "b.png"], "class": ["ant", "e\u0301land"]}
    flow = ImageDataGenerator().flow_from_dataframe(
        frame, tmp_path, classes=["ant", "\xe9land"], shuffle=False
    )
    assert next(flow)[1].tolist() == [[1, 0], [0, 1]]


@pytest.mark.filterwarnings("ignore:Found 1 invalid")
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"y_col": "count"}, TypeError, r"row 0 .*astype\(str\)"),
        ({"class_mode": "binary"}, ValueError, "2 classes; there are 3"),
        ({"x_col": "path"}, KeyError, "not among the columns: 'filename'"),
        ({"weight_col": "class"}, TypeError, "must hold numbers"),
        ({"validate_filenames": False}, FileNotFoundError, "dog/missing.png"),
    ],
)
def test_a_wrong_dataframe_is_explained(folder, frame, options, error, message):
    with pytest.raises(error, match=message) as caught:
        next(ImageDataGenerator().flow_from_dataframe(frame, folder, **options))
    assert isinstance(caught.value, stoker.Error)


@pytest.mark.parametrize(
    "options",
    [
        {"x": IMAGES},
        {"x": IMAGES / 255, "y": LABELS, "sample_weight": LABELS / 2},
        {"x": (IMAGES, [LABELS, LABELS * 2.0]), "y": np.eye(2)[LABELS], "subset": "training"},
        {"x": IMAGES[..., :1], "y": list(LABELS), "subset": "validation"},
    ],
)
def test_flow_is_kerass(originals, options):
    ours, theirs = (
        made(validation_split=0.4).flow(batch_size=4, shuffle=False, **options)
        for made in (ImageDataGenerator, originals["new"])
    )
    assert_same_flow(ours, theirs)


def test_flow_splits_the_weights_and_refuses_sorted_labels():
    generator = ImageDataGenerator(validation_split=0.4)
    flow = generator.flow(IMAGES, LABELS, sample_weight=range(10), shuffle=False, subset="training")
    assert next(flow)[2].tolist() == [4, 5, 6, 7, 8, 9]
    with pytest.raises(ValueError, match="different classes"):
        generator.flow(IMAGES, sorted(LABELS), subset="training")


def test_each_epoch_is_a_new_order_that_index_array_tells():
    flow = ImageDataGenerator().flow(IMAGES, np.arange(10), batch_size=4, seed=1)
    orders = []
    for _ in range(3):
        batches = [next(flow) for _ in range(3)]
        order = np.concatenate([labels for _, labels in batches])
        np.testing.assert_array_equal(np.concatenate([x for x, _ in batches]), IMAGES[order])
        np.testing.assert_array_equal(flow.index_array, order)
        orders.append(tuple(order))
    assert len(set(orders)) == 3
    assert sorted(orders[0]) == list(range(10))
    next(flow)
    flow.shuffle = False
    flow.reset()
    assert flow.next()[1].tolist() == [0, 1, 2, 3]
    flow.index_array = np.array([7, 7, 2])
    np.testing.assert_array_equal(flow[0][0], IMAGES[[7, 7, 2]])


def test_an_index_keeps_its_samples_until_the_epoch_ends_but_not_their_draws():
    flow = ImageDataGenerator(**MOTION).flow(IMAGES, np.arange(10), batch_size=8, seed=1)
    first, second = flow[0], flow[0]
    assert first[1].tolist() == second[1].tolist()
    assert not np.array_equal(first[0], second[0])
    flow.on_epoch_end()
    assert flow[0][1].tolist() != first[1].tolist()


@pytest.mark.filterwarnings("ignore:.*21 channels")
def test_equal_seeds_align_images_and_masks(tmp_path):
    (tmp_path / "all").mkdir()
    for number, image in enumerate(IMAGES):
        Image.fromarray(image).save(tmp_path / "all" / f"{number}.png")
    tinted = {"channel_shift_range": 1e-3, "brightness_range": (1, 1), **MOTION}
    images = ImageDataGenerator(**tinted).flow_from_directory(
        tmp_path, (12, 16), class_mode=None, batch_size=4, seed=5
    )
    masks, others = (
        ImageDataGenerator(**MOTION).flow(np.tile(IMAGES, 7), batch_size=4, seed=seed)
        for seed in (5, 6)
    )
    for _, image, mask, other in zip(range(7), images, masks, others, strict=False):
        np.testing.assert_allclose(image, mask[..., 18:], atol=1.01)
        assert np.abs(image - other[..., 18:]).max() > 50


def send_batch(flow, queue):
    queue.put(flow[0])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_gets_the_parents_batch():
    flow = ImageDataGenerator(**MOTION, preprocessing_function=np.abs).flow(IMAGES, seed=1)
    next(flow)
    flow.on_epoch_end()
    forking = multiprocessing.get_context("fork")
    queue = forking.Queue()
    worker = forking.Process(target=send_batch, args=(flow, queue), daemon=True)
    worker.start()
    np.testing.assert_array_equal(queue.get(timeout=60), flow[0])
    worker.join()


def test_overridden_methods_are_called():
    class Negative(ImageDataGenerator):
        def standardize(self, x):
            return -super().standardize(x)

    class UpsideDown(ImageDataGenerator):
        def get_random_transform(self, img_shape, seed=None):
            return {"flip_vertical": True}

    class Indices(Iterator):
        def _get_batches_of_transformed_samples(self, index_array):
            return index_array

    np.testing.assert_array_equal(
        next(Negative(rescale=2).flow(IMAGES, shuffle=False)), IMAGES * -2.0
    )
    np.testing.assert_array_equal(next(UpsideDown().flow(IMAGES, shuffle=False)), IMAGES[:, ::-1])
    flow = Indices(5, 3, True, 0)
    assert sorted([*next(flow), *next(flow)]) == [0, 1, 2, 3, 4]


def test_a_preprocessing_function_must_keep_the_shape():
    def first_batch(function):
        return next(ImageDataGenerator(preprocessing_function=function).flow(IMAGES, shuffle=False))

    np.testing.assert_array_equal(first_batch(lambda x: x[..., :1]), IMAGES[..., [0, 0, 0]])
    for function, message in ((lambda x: None, "gave None"), (lambda x: x[:5], r"\(5, 16, 3\)")):
        with pytest.raises(stoker.ShapeError, match=message):
            first_batch(function)


def test_a_hidden_folder_is_a_class_with_a_warning_and_macos_files_are_left_out(tmp_path):
    for name in (".ipynb_checkpoints/notes.txt", "cat/1.png", "cat/._1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"<html>")
    with pytest.warns(UserWarning, match="hidden folder .ipynb_checkpoints"):
        flow = ImageDataGenerator().flow_from_directory(tmp_path)
    assert (flow.filenames, flow.classes.tolist()) == (["cat/1.png"], [1])
    with pytest.raises(stoker.DecodeError, match=r"cat/1\.png"):
        next(flow)


def test_save_to_dir_writes_each_picture(tmp_path):
    next(
        ImageDataGenerator(rescale=1 / 255).flow(IMAGES[:2], save_to_dir=tmp_path, save_prefix="p")
    )
    for number, path in enumerate(sorted(tmp_path.glob("p_*.png"), key=str)):
        np.testing.assert_allclose(stoker.read_image(path), IMAGES[number], atol=3)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("ending", "channels", "mode"), [("JPG", 4, "RGB"), ("png", 4, "RGBA"), ("tiff", 1, "L")]
)
def test_save_to_dir_takes_pillows_formats(tmp_path, ending, channels, mode):
    images = np.arange(20 * channels).reshape(1, 4, 5, channels)
    next(ImageDataGenerator().flow(images, save_to_dir=tmp_path, save_format=ending))
    (path,) = tmp_path.iterdir()
    with Image.open(path) as saved:
        assert (saved.mode, saved.size) == (mode, (5, 4))


def test_a_folder_with_no_classes_is_an_empty_flow(tmp_path):
    with pytest.warns(UserWarning, match="no sub-folders"):
        flow = ImageDataGenerator().flow_from_directory(tmp_path)
    assert len(ImageDataGenerator().flow(IMAGES, subset="validation")) == 0
    assert (len(flow), flow.samples, flow.class_indices) == (0, 0, {})
    with pytest.raises(stoker.UsageError, match="no images"):
        next(flow)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"label_mode": "categorical", "crop_to_aspect_ratio": True, "batch_size": None},
        {"label_mode": "binary", "class_names": ["dog", "Cat"], "pad_to_aspect_ratio": True},
        *({"interpolation": name} for name in ("area", "lanczos3", "lanczos5", "mitchellcubic")),
        *({"interpolation": "gaussian", "image_size": size} for size in [(21, 30), (5, 66)]),
        {"interpolation": "lanczos5", "crop_to_aspect_ratio": True},
        {"interpolation": "gaussian", "pad_to_aspect_ratio": True, "data_format": "channels_first"},
        {"interpolation": "bicubic"},
        {"labels": None, "interpolation": "nearest", "data_format": "channels_first"},
        {"labels": [3, 1, 2] * 8, "validation_split": 0.25, "subset": "validation"},
    ],
)
def test_image_dataset_from_directory_is_kerass(folder, options):
    keras = pytest.importorskip("keras")
    common = {"image_size": (21, 30), "shuffle": False, "batch_size": 5, **options}
    ours = image_dataset_from_directory(folder, **common)
    theirs = keras.utils.image_dataset_from_directory(folder, **common)
    assert (ours.file_paths, ours.class_names) == (theirs.file_paths, theirs.class_names)
    assert len(ours) == len(theirs)
    # TensorFlow takes its bicubic weights from a table, to the nearest 1/1024 of a pixel.
    tolerance = 0.2 if options.get("interpolation") == "bicubic" else 0.01
    for own, other in zip(ours, theirs, strict=True):
        assert_same(own, other, tolerance)
    assert ours.element_spec == theirs.element_spec


def test_a_shuffled_split_has_kerass_files(folder):
    keras = pytest.importorskip("keras")
    options = {"validation_split": 0.3, "subset": "both", "seed": 7, "image_size": (8, 8)}
    train, held_out = image_dataset_from_directory(folder, **options)
    expected = keras.utils.image_dataset_from_directory(folder, **options)
    assert [train.file_paths, held_out.file_paths] == [each.file_paths for each in expected]
    assert_same(next(iter(held_out)), next(iter(expected[1])), 0.01)
    first, second = (next(iter(train))[1].numpy().tolist() for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second)
    halved = held_out.map(lambda image, label: image / 2)
    np.testing.assert_array_equal(next(iter(halved)), held_out[0][0] / 2)


def test_the_tutorials_loop_runs(folder):
    dataset = image_dataset_from_directory(folder, image_size=8, batch_size=4, seed=1)
    ((images, labels),) = dataset.take(1)
    assert images[0].numpy().astype("uint8").shape == (8, 8, 3)
    assert dataset.class_names[labels[0]] in dataset.class_names
    assert dataset.take(2).file_paths + dataset.skip(2).file_paths == dataset.file_paths
    assert dataset.cardinality().numpy() == 6
    assert dataset.as_numpy_iterator().next()[0].shape == (4, 8, 8, 3)


def test_nothing_but_numpy_is_needed(folder):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["keras", "tf_keras", "tensorflow", "scipy", "PIL", "pandas"]))
from stoker.keras import ImageDataGenerator, image_dataset_from_directory
generator = ImageDataGenerator(rotation_range=9, brightness_range=(1, 2), dialect="old")
print(next(generator.flow_from_directory({str(folder)!r}, (8, 9)))[0].shape)
print(next(iter(image_dataset_from_directory({str(folder)!r}, image_size=7)))[0].shape)
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert lines[1::2] == ["(27, 8, 9, 3)", "(24, 7, 7, 3)"]
