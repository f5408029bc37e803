"""A held-out split in a bucket finds its training split, in emulators on loopback."""

from records.shard_files import png
from records.test_cloud_emulators import bucket  # noqa: F401

import stoker


def test_a_bucket_takes_the_training_labels(bucket, write_coco):  # noqa: F811
    root, options, upload = bucket
    for name in ("train/a", "train/b c", "train/d", "val/b c", "val/d"):
        upload(f"{name}/0.png", png(0))
    val = stoker.image_folder(f"{root}/val", storage_options=options)
    assert [int(sample.label) for sample in val] == [1, 2]

    for name, categories in (("train", {1: "ant", 2: "bee"}), ("val", {1: "bee"})):
        path, _ = write_coco("a.json", categories, images=[{"id": 1, "file_name": "0.png"}])
        upload(f"annotations/{name}.json", path.read_bytes())
    val = stoker.coco(f"{root}/annotations/val.json", f"{root}/val/d", storage_options=options)
    assert next(iter(val)).labels.tolist() == [2]
