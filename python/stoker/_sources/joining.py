"""Several pipelines as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker import _core
from stoker._api import Pipeline
from stoker._errors import ArgumentTypeError
from stoker._values import whole_number


def concat(*pipelines: Pipeline | Sequence[Pipeline]) -> Pipeline:
    """The samples of one pipeline after another's; `shuffle()` then mixes them all.

    The pipelines need the same fields. Classes are matched by name, and new ones get new labels.
    """
    return _join(_flatten(pipelines))._then("concat")


def mix(
    *pipelines: Any,
    weights: Sequence[float] | None = None,
    samples: int | None = None,
    seed: int = 0,
) -> Pipeline:
    """Samples from several pipelines in fixed shares, spread evenly through every batch.

    Call it as `mix([a, b], [0.8, 0.2])` or `mix(a, b, weights=[0.8, 0.2])`. Each pipeline starts
    again, reshuffled, when it runs out.

    Args:
        weights: Each pipeline's share; by default equal.
        samples: An epoch's length; by default the pipelines' lengths added up.
        seed: Changes the order of every pipeline. One with no shuffle of its own is shuffled.
    """
    if weights is None and len(pipelines) == 2 and isinstance(pipelines[0], (list, tuple)):
        weights, pipelines = pipelines[1], pipelines[:1]
    given = _flatten(pipelines)
    seed = whole_number(seed, "mix: seed")
    parts = [
        part if _is_random(part) else part.shuffle((seed * len(given) + number) % 2**63)
        for number, part in enumerate(given)
    ]
    left_to_engine = seed if any(map(_is_random, given)) else 0
    shares = [1] * len(parts) if weights is None else weights
    return _join(parts)._then("mix", weights=shares, samples=samples, seed=left_to_engine)


def _is_random(pipeline: Pipeline) -> bool:
    return pipeline.num_samples is None or pipeline._info.is_shuffled


def _flatten(given: Sequence[Any]) -> list[Pipeline]:
    parts = list(given[0] if len(given) == 1 and isinstance(given[0], (list, tuple)) else given)
    for part in parts:
        if not isinstance(part, Pipeline):
            raise ArgumentTypeError(f"expected pipelines to join; got {part!r:.80}.")
    return parts


def _join(parts: list[Pipeline]) -> Pipeline:
    return Pipeline(_core.join_pipelines([part._core for part in parts]))
