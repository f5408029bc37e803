"""The methods of Pipeline that choose samples by their labels and other metadata."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from typing_extensions import Self

from stoker import _core
from stoker._errors import ArgumentError, ArgumentTypeError
from stoker._pipeline import metadata
from stoker._pipeline.base import PipelineBase
from stoker._values import as_array

_EVEN_CLASSES = ("inverse_frequency", "balanced")


class SamplingSteps(PipelineBase):
    """An argument with a value for each sample may be a field's name, an array, a list, or a
    function whose parameters are named after fields, such as `lambda path: path[:6]`."""

    def balanced(
        self,
        classes_per_batch: int,
        examples_per_class: int,
        steps: int | None = None,
        seed: int | None = None,
        *,
        by: Any = "label",
        classes: Collection[Any] | None = None,
        max_per_class: int | None = None,
    ) -> Self:
        """Makes batches of distinct classes, with each class's examples next to each other.

        An example comes twice in a batch only if its class has too few.

        Args:
            steps: The batches in an epoch; by default as many as would hold every sample.
            seed: Also seeds the ops. By default the pipeline's, which starts as 0.
            by: Each sample's class: any numbers or strings.
            classes: The labels or class names to draw from; by default all.
            max_per_class: Limits each class to this many examples, chosen at random once.
        """
        return self._then(
            "balanced",
            classes_per_batch=classes_per_batch,
            examples_per_class=examples_per_class,
            steps=steps,
            seed=seed,
            by=metadata.per_sample(self, by, "balanced"),
            classes=sorted(classes, key=str) if isinstance(classes, (set, frozenset)) else classes,
            max_per_class=max_per_class,
        )

    def weighted(
        self,
        weights: Any = None,
        samples: int | None = None,
        seed: int | None = None,
        *,
        class_weights: Mapping[Any, float] | Sequence[float] | None = None,
        by: Any = "label",
    ) -> Self:
        """Draws samples with replacement, in proportion to their weights.

        Args:
            weights: Each sample's weight. By default the inverse of its class's size.
            samples: The draws in an epoch, over all ranks; by default as many as there are samples.
            class_weights: In place of `weights`, the weight of each sample of a class: a dict by
                label or class name, or a list for the labels 0, 1, ...
            by: Each sample's class.
        """
        if isinstance(weights, str) and weights in _EVEN_CLASSES and weights not in self.fields:
            weights = None
        if weights is not None and class_weights is not None:
            raise ArgumentTypeError("weighted takes weights or class_weights, not both.")
        by_class = weights if isinstance(weights, Mapping) else class_weights
        if by_class is not None:
            if not isinstance(by_class, Mapping):
                by_class = dict(enumerate(np.asarray(by_class).tolist()))
            chosen = {"classes": list(by_class), "class_weights": list(by_class.values())}
        else:
            chosen = {"weights": metadata.per_sample(self, weights, "weighted")}
        by = metadata.per_sample(self, by, "weighted")
        return self._then("weighted", **chosen, by=by, samples=samples, seed=seed)

    def bucketed(
        self,
        size: int,
        by: Any = None,
        boundaries: Sequence[float] | None = None,
        *,
        drop_last: bool = False,
        seed: int | None = None,
        padding: float | Mapping[str, float] = 0,
    ) -> Self:
        """Makes shuffled batches of `size` samples of similar length, padded to their longest.

        Every sample comes once an epoch. Select `NAME_mask` or `NAME_count` to find the padding.

        Args:
            by: The field whose length counts, by default the first; or any number for each sample.
            boundaries: The lengths at which buckets start. By default there are up to 64, of equal
                size.
            drop_last: Leaves out what each bucket has left over, so that no batch spans two.
            padding: What that field is padded with, or a dict of fields and their values.
        """
        kinds = self.fields
        by = next(iter(kinds)) if by is None else by
        paddings = dict(padding) if isinstance(padding, Mapping) else {}
        if isinstance(by, str) and by in kinds and metadata.has_length(self, by):
            paddings.setdefault(by, 0 if isinstance(padding, Mapping) else padding)
            by = f"{by}_count"
        elif padding and not paddings:
            raise ArgumentError("bucketed: name the field to pad, as in padding={'tokens': -1}.")
        return self._then(
            "bucketed",
            size=size,
            by=metadata.per_sample(self, by, "bucketed"),
            boundaries=boundaries,
            drop_last=drop_last,
            seed=seed,
            ragged=list(paddings),
            padding=list(paddings.values()),
        )

    def aspect_buckets(
        self,
        size: int,
        resolution: int | None = None,
        *,
        multiple_of: int | None = None,
        max_ratio: float | None = None,
        sizes: Sequence[Sequence[int]] | None = None,
        by: Any = None,
        crop: Literal["random", "center"] = "random",
        interpolation: str = "bicubic",
        drop_last: bool = False,
        seed: int | None = None,
    ) -> Self:
        """Makes shuffled batches of images with a similar aspect ratio, at one size a batch.

        Each image goes to the bucket with the nearest ratio, is resized to cover the bucket's size
        and is cropped to it. Every sample comes once an epoch.

            photos.aspect_buckets(8, resolution=1024).map(ops.HorizontalFlip())

        Args:
            size: The samples in a batch. A bucket's last batch may have fewer.
            resolution: No bucket has more pixels than a square with this side; by default 1024.
            multiple_of: The step between the buckets' sides; by default 64.
            max_ratio: The most that a longer side may be of a shorter one; by default 4.
            sizes: Each bucket's (height, width), in place of the three arguments above.
            by: Each image's width over its height. By default every file is read once, now, for
                its header.
            crop: Which part of the resized image is kept.
            drop_last: Leaves out what each bucket has left over, so that every batch is full.
        """
        grid = {"resolution": resolution, "multiple_of": multiple_of, "max_ratio": max_ratio}
        given = {name: value for name, value in grid.items() if value is not None}
        if sizes is not None and given:
            raise ArgumentTypeError(f"aspect_buckets takes sizes or {min(given)}, not both.")
        return self._then(
            "aspect_buckets",
            size=size,
            **given,
            sizes=sizes,
            by=metadata.per_sample(self, by, "aspect_buckets"),
            crop=crop,
            interpolation=interpolation,
            drop_last=drop_last,
            seed=seed,
        )

    def split(
        self,
        *sizes: float | Sequence[float],
        seed: int = 0,
        stratify: Any = False,
        group: Any = None,
    ) -> tuple[Self, ...]:
        """Splits the samples at random into disjoint parts, the same in every epoch and rank.

        Args:
            sizes: Shares that add up to 1, or counts. A single size adds a part for the rest, as in
                `train, validation = pipe.split(0.8)`.
            stratify: True gives each part its share of every label. It may also be each sample's
                stratum.
            group: Each sample's group, such as its video. A group stays in one part, so the sizes
                are then met as nearly as whole groups allow. By default the clips of one video are
                a group; "index" lets them part.
        """
        shares: list[Any] = [share for size in sizes for share in np.ravel(size).tolist()]
        if not shares or not all(isinstance(share, numbers.Real) for share in shares):
            raise ArgumentTypeError(f"split takes sizes, as in split(0.8, 0.2); got {sizes!r:.80}.")
        if len(shares) == 1:
            is_count = isinstance(shares[0], int)
            whole = len(metadata.column(self, "index", "split")) if is_count else 1
            if not 0 <= shares[0] <= whole:
                raise ArgumentError(f"split: the size must be 0 to {whole:,}; got {shares[0]}.")
            shares.append(round(whole - shares[0], 15))
        if group is None and "packed_from" in self.fields:
            group = "packed_from"  # Each packed row has its own copy of its video.
        if group is None and ("clip" in self.fields.values() or _core.lists_videos(self._core)):
            group = "path"
        if isinstance(stratify, bool):
            stratify = "label" if stratify else None
        part = functools.partial(
            self._then,
            "split",
            sizes=shares,
            seed=seed,
            stratify=metadata.per_sample(self, stratify, "split"),
            group=metadata.per_sample(self, group, "split"),
        )
        return tuple(part(part=number) for number in range(len(shares)))

    def listed(self, indices: Any) -> Self:
        """Gives the source's samples with these numbers, in this order. A number may repeat."""
        if hasattr(indices, "__iter__") and not hasattr(indices, "__getitem__"):
            raise ArgumentTypeError("listed takes a list. For a sampler, use sampled().")
        samples = as_array(indices)
        if samples.ndim != 1 or (samples.size and samples.dtype.kind not in "iu"):
            raise ArgumentTypeError(f"listed takes a list of whole numbers; got {indices!r:.80}.")
        return self._then("listed", samples=metadata.storable(samples.astype(np.int64, copy=False)))

    def copies(self, count: int) -> Self:
        """Gives each sample `count` times in a row. Each copy is augmented with its own draws."""
        return self._then("copies", count=count)

    def repeated_augmentation(self, repeats: float = 3) -> Self:
        """Gives each sample several times, on different ranks, as timm's `RepeatAugSampler` does.

        An epoch keeps its length, so it holds only a part of the samples. Each copy is augmented
        with its own draws.

            photos.shuffle().repeated_augmentation(3).batch(64).shard()

        Args:
            repeats: How often a sample comes. With a fraction, that is the mean.
        """
        return self._then("repeated_augmentation", repeats=repeats)

    def filter(self, keep: Callable[..., Any] | Any = None, /, **allowed: Any) -> Self:
        """Keeps the samples that pass every test. The tests run now, and decode no image.

        Args:
            keep: A function such as `lambda label, path: ...`, a flag for each sample, or the
                numbers of samples in the source.
            allowed: A field's value or a list of them, as in `label=["cat", "dog"]`.
        """
        if keep is None and not allowed:
            raise ArgumentTypeError("filter needs a test, as in filter(lambda label: label < 5).")
        pipeline = self
        for name, values in allowed.items():
            flags = metadata.is_among(pipeline, name, values)
            pipeline = pipeline._then("filter", keep=metadata.storable(flags))
        if keep is None:
            return pipeline
        return pipeline._then("filter", keep=metadata.flags_of(pipeline, keep))
