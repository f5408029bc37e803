"""NVIDIA DALI's GPU pipeline, in which nvJPEG decodes only the crop."""

from collections.abc import Iterator
from typing import Any

from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator

from benchmarks.peers.job import AREAS, MEAN_255, RATIOS, SIDE, STD_255, Job


@pipeline_def
def graph(job: Job) -> Any:
    files, labels = fn.readers.file(file_root=str(job.folder), random_shuffle=True)
    images = fn.decoders.image_random_crop(
        files, device="mixed", random_area=AREAS, random_aspect_ratio=RATIOS, num_attempts=10
    )
    images = fn.resize(images, size=(SIDE, SIDE), interp_type=types.INTERP_LINEAR, antialias=True)
    mirror = fn.random.coin_flip()
    return fn.crop_mirror_normalize(images, mean=MEAN_255, std=STD_255, mirror=mirror), labels.gpu()


def batches(job: Job) -> Iterator[tuple[Any, Any]]:
    pipeline = graph(job, batch_size=job.batch_size, num_threads=job.threads, device_id=0)
    for (batch,) in DALIGenericIterator(pipeline, ["image", "label"]):
        yield batch["image"], batch["label"]
