"""Every source at any size. `make_NAME(folder, groups, each)` gives a function that opens it.

Groups are links to one folder or file, so that millions of samples take little time and disk.
"""

import io
import json
import os
import shutil
import zipfile
from functools import partial

import numpy as np
from PIL import Image
from records.shard_files import pixels, tar_bytes
from video.video_files import encode

import stoker
from stoker import ops
from stoker._io.shards import encode_record

SIDE = 32


def encoded(number, format="JPEG", mode="RGB"):
    Image.fromarray(pixels(number, SIDE)).convert(mode).save(file := io.BytesIO(), format)
    return file.getvalue()


def write_pictures(folder, count, ending="jpg", **options):
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / f"{number:05}.{ending}").write_bytes(encoded(number, **options))
    return folder


def link(target, folder, count):
    folder.mkdir(parents=True)
    for number in range(count):
        (folder / f"{number:05}{target.suffix}").symlink_to(target)
    return folder


def make_image_folder(folder, groups, each):
    root = link(write_pictures(folder / "one", each), folder / "train", groups)
    return partial(stoker.image_folder, root)


def make_table(folder, groups, each):
    root = make_image_folder(folder, groups, each).args[0]
    with open(folder / "labels.csv", "w") as file:
        file.write("filename,label\n")
        for group in range(groups):
            file.writelines(f"{group:05}/{n:05}.jpg,class {group}\n" for n in range(each))
    return partial(stoker.table, folder / "labels.csv", root=root)


def make_tfrecords(folder, groups, each):
    records = (encode_record({"image": encoded(n), "label": n}) for n in range(each))
    (shard := folder / "one.tfrecord").write_bytes(b"".join(records))
    return partial(stoker.tfrecords, link(shard, folder / "shards", groups))


def make_tar_shards(folder, groups, each):
    pairs = [((f"{n}.jpg", encoded(n)), (f"{n}.cls", b"%d" % n)) for n in range(each)]
    (shard := folder / "one.tar").write_bytes(tar_bytes(part for pair in pairs for part in pair))
    return partial(stoker.tar_shards, link(shard, folder / "shards", groups))


def make_arrays(folder, groups, each):
    """Past its first group the file is a hole, so it may be larger than memory."""
    shape = (groups * each, SIDE, SIDE, 3)
    images = np.lib.format.open_memmap(folder / "images.npy", "w+", np.uint8, shape)
    images[:each] = [pixels(number, SIDE) for number in range(each)]
    labels = np.arange(len(images)) % each
    return partial(stoker.arrays, image=folder / "images.npy", label=labels)


def make_windows(folder, groups, each):
    """The takes are wide enough to be mapped."""
    take = np.random.default_rng(0).random((each + 159, 512), np.float32)
    np.save(folder / "one.npy", take)
    takes = link(folder / "one.npy", folder / "takes", groups)
    return partial(stoker.windows, takes, length=150, horizon=10)


def make_image_pairs(folder, groups, each):
    images = make_image_folder(folder, groups, each).args[0]
    mask_files = write_pictures(folder / "mask", each, "png", format="PNG", mode="L")
    return partial(stoker.image_pairs, images, link(mask_files, folder / "masks", groups))


def make_coco(folder, groups, each):
    """Seven objects an image, as COCO has."""
    root = make_image_folder(folder, groups, each).args[0]
    count = groups * each
    image = '{"id":%d,"file_name":"%05d/%05d.jpg","width":32,"height":32}'
    annotation = (
        '{"id":%d,"image_id":%d,"category_id":%d,"bbox":[2.5,3.5,20.25,21.75],"area":220.2,'
        '"iscrowd":0,"segmentation":[[2.5,3.5,22.75,3.5,22.75,25.25]]}'
    )
    lists = {
        "categories": (json.dumps({"id": n + 1, "name": f"thing {n}"}) for n in range(80)),
        "images": (image % (n, *divmod(n, each)) for n in range(count)),
        "annotations": (annotation % (n, n * 7919 % count, n % 80 + 1) for n in range(7 * count)),
    }
    with open(folder / "instances.json", "w") as file:
        for start, (name, items) in zip("{,,", lists.items(), strict=True):
            file.write(f'{start}"{name}":[{next(items)}')
            file.writelines(f",{item}" for item in items)
            file.write("]")
        file.write("}")
    return partial(stoker.coco, folder / "instances.json", root, masks=True)


def labelled(folder, groups, each, kind, ending, text):
    """Folders of images and of label files, with the same names."""
    link(write_pictures(folder / "one", each), folder / "set" / "images", groups)
    (folder / "text").mkdir()
    for number in range(each):
        (folder / "text" / f"{number:05}.{ending}").write_text(text(number))
    link(folder / "text", folder / "set" / kind, groups)
    return folder / "set"


def make_yolo(folder, groups, each):
    root = labelled(folder, groups, each, "labels", "txt", lambda n: f"{n % 80} .5 .5 .6 .7\n" * 7)
    return partial(stoker.yolo, root)


def make_voc(folder, groups, each):
    box = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>22</xmax><ymax>25</ymax></bndbox>"

    def text(number):
        objects = f"<object><name>thing {number % 20}</name>{box}</object>" * 3
        return (
            f"<annotation><size><width>32</width><height>32</height></size>{objects}</annotation>"
        )

    return partial(stoker.voc, labelled(folder, groups, each, "annotations", "xml", text))


def make_zip(folder, groups, each):
    """A zip file has no links, so every member is a real one."""
    files = [encoded(number) for number in range(each)]
    with zipfile.ZipFile(folder / "train.zip", "w") as archive:
        for group in range(groups):
            for number, file in enumerate(files):
                archive.writestr(f"{group:05}/{number:05}.jpg", file)
    return partial(stoker.image_folder, folder / "train.zip")


def make_huggingface(folder, groups, each):
    import pyarrow as pa
    import pyarrow.parquet as pq

    images = [{"bytes": encoded(number), "path": f"{number}.jpg"} for number in range(each)]
    rows = pa.table({"image": images, "label": list(range(each))})
    pq.write_table(rows, shard := folder / "one.parquet", compression="none", use_dictionary=False)
    return partial(stoker.huggingface, link(shard, folder / "shards", groups))


def make_clips(folder, groups, each):
    """A class lists a folder once however many links lead to it, so its videos are real ones."""
    frames = write_pictures(folder / "one", each * 3 // 2)
    for video in range(each):
        shutil.copytree(frames, folder / "videos" / str(video), copy_function=os.link)
    classes = link(folder / "videos", folder / "train", groups)
    return partial(stoker.clips, classes, 4, sampling="random")


def make_videos(folder, groups, each, **options):
    video = encode(folder / "one.mp4", frames=12, size=f"{SIDE}x{SIDE}")
    (folder / "videos").mkdir()
    for number in range(each):
        shutil.copy(video, folder / "videos" / f"{number:05}.mp4")
    classes = link(folder / "videos", folder / "train", groups)
    return partial(stoker.videos, classes, 4, stride=2, **options)


def make_video_windows(folder, groups, each):
    """Counting windows indexes every file while the source opens."""
    return make_videos(folder, groups, each, sampling="windows")


class Dataset:
    def __init__(self, count):
        self.count = count
        self.files = [encoded(number) for number in range(10)]

    def __len__(self):
        return self.count

    def __getitem__(self, number):
        return self.files[number % 10], number % 10


def make_from_dataset(folder, groups, each):
    return partial(stoker.from_dataset, Dataset(groups * each))


def make_synthetic(folder, groups, each):
    return partial(stoker.synthetic, groups * each, SIDE)


MAKERS = {name[5:]: maker for name, maker in list(globals().items()) if name.startswith("make_")}


def make(name, folder, groups=4, each=25):
    (folder / name).mkdir()
    return MAKERS[name](folder / name, groups, each)


def for_training(source, endless=False):
    """Shuffled, with random ops, in batches of 8."""
    work = ops.RandomResizedCrop(24), ops.HorizontalFlip(), ops.RandAugment(2, 5, "tensorflow")
    order = source.shuffle().repeat() if endless else source.shuffle()
    return order.map(ops.AddNoise(0.1) if "window" in source.fields else work).batch(8)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))
