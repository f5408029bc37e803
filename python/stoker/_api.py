"""The public `Pipeline` class.

Its methods come from three layers, so that no layer imports one above it: `_pipeline.Steps`
builds the value, `_loader.Loadable` delivers its batches, and this class adds the tools, which
read those batches. The sources come next, since they return this class.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from stoker._tools.mask_check import refuse_ignoring_every_object
from stoker._tools.statistics import ArraySteps

if TYPE_CHECKING:
    from stoker._tools.bench import Speed
    from stoker._tools.preview import Preview


class Pipeline(ArraySteps):
    """A source, an order, and the work on each sample.

    It is an immutable value: every method gives a new pipeline. Start with a source, such as
    `stoker.image_folder`, and end with `loader()`.
    """

    __module__ = "stoker"  # so that pickles name the public class, which never moves

    def annotations(
        self,
        *,
        ignore: int | None = None,
        flip_pairs: Sequence[Sequence[int]] | None = None,
        per_object: str | Sequence[str] | None = None,
    ) -> Pipeline:
        """Sets how masks, boxes and keypoints follow their image. Put it before `map()`.

        Args:
            ignore: What a mask gets where an op or a batch pads its image, in place of 0.
            flip_pairs: The keypoints that swap when the image is mirrored, as in
                `[(1, 2), (3, 4)]`.
            per_object: The fields with a row for each box, which is dropped with the box. By
                default labels, class_labels, masks, keypoints, area, iscrowd and difficult.
        """
        pipeline = self._then(
            "annotations", ignore=ignore, flip_pairs=flip_pairs, per_object=per_object
        )
        if ignore is not None:
            refuse_ignoring_every_object(pipeline, ignore)
        return pipeline

    def preview(
        self, count: int = 16, *, columns: int | None = None, epoch: int = 0, **options: Any
    ) -> Preview:
        """Draws a grid of the images that training will see, to show in a notebook or save."""
        from stoker._tools.preview import preview

        return preview(self, count, columns=columns, epoch=epoch, **options)

    def bench(self, seconds: float = 5.0, **options: Any) -> Speed:
        """Measures the pipeline's speed, its memory and each stage's share."""
        from stoker._tools.bench import bench

        return bench(self, seconds, **options)

    def to_ray(self, epoch: int = 0, **options: Any) -> Any:
        """Returns one epoch as a lazy `ray.data.Dataset`, with a row for each sample.

        Args:
            options: For the loaders that Ray's workers run, such as on_error.
        """
        from stoker._tools.ray.dataset import to_dataset

        return to_dataset(self, epoch, options)
