"""Lets Hugging Face's Trainer take a pipeline or a loader as a data set, and names its inputs.

Trainer wraps any data set in a DataLoader, and hands that to its accelerator to prepare. It asks
for the data set's length first. At that call its accelerator is told to answer with a loader.
"""

from __future__ import annotations

import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

from stoker._errors import UsageError
from stoker._loader.batch import as_dict
from stoker._loader.callers import frames_from, package_of
from stoker._pipeline import Steps
from stoker._pipeline.structure import find_structure
from stoker._values import comes_from

_SAMPLER_METHODS = ("_get_train_sampler", "_get_eval_sampler")


def trainer_in(frame: FrameType | None) -> Any:
    """The Trainer that `frame` works for, if the code in between is all of its package."""
    for each in frames_from(frame):
        if package_of(each) != "transformers":
            break
        if hasattr(owner := each.f_locals.get("self"), "accelerator"):
            return owner
    return None


def notice_trainer(caller: FrameType) -> None:
    """Called with the frame that asks for the length of a pipeline or a loader."""
    trainer = trainer_in(caller)
    if trainer is None:
        return
    strategy = getattr(trainer.args, "train_sampling_strategy", "random")
    by_length = getattr(trainer.args, "group_by_length", False) or strategy == "group_by_length"
    is_sampling = caller.f_back is not None and caller.f_back.f_code.co_name in _SAMPLER_METHODS
    if is_sampling and (by_length or strategy == "batch_rebalance"):
        raise UsageError(
            "Trainer cannot group a pipeline's samples by length. Remove that setting from the "
            "TrainingArguments, and make the batches with the pipeline's bucketed()."
        )
    if "prepare_data_loader" not in vars(trainer.accelerator):
        trainer.accelerator.prepare_data_loader = functools.partial(_prepare, trainer)


def _prepare(trainer: Any, data_loader: Any, *arguments: Any, **named: Any) -> Any:
    accelerator, given = trainer.accelerator, data_loader.dataset
    pipeline = given.pipeline if hasattr(given, "_open_again") else given
    if not isinstance(pipeline, Steps):
        prepare = type(accelerator).prepare_data_loader
        return prepare(accelerator, data_loader, *arguments, **named)
    # A loader that was given stands for its pipeline and its options, and is left as it is.
    options = {} if pipeline is given else dict(given._open_again.keywords)
    options.update(framework="torch", as_dict=False)
    collator = data_loader.collate_fn
    inputs = ModelInputs.of(trainer, pipeline, collates=True)
    if options.get("collate_fn"):
        inputs = ModelInputs.of(trainer, pipeline, collates=False)
    elif not _is_default(getattr(collator, "data_collator", collator)):
        # A collator that was written for a data set gets its keys, unless Trainer would drop them.
        is_dataset = find_structure(pipeline._info) and not pipeline._info.has_selection
        renames = inputs.kept is not None or not is_dataset
        options["collate_fn"] = _RenamingCollator(collator, inputs, renames)
    if options.get("on_error") == "mask" and inputs.kept and "valid" not in inputs.kept:
        raise UsageError(
            "on_error='mask' marks bad samples in the field 'valid', which the model does not "
            "take, so Trainer would use them as they are. Pass on_error='replace'."
        )
    loader = _in_batches(pipeline, data_loader, trainer.args).loader(**options)
    loader._serve(accelerator, inputs)
    return loader


def _is_default(collator: Any) -> bool:
    """The engine has stacked the samples already, so this one's work is only a matter of names."""
    module: Any = sys.modules["transformers.data.data_collator"]
    return collator is module.default_data_collator or type(collator) is module.DefaultDataCollator


def _in_batches(pipeline: Any, data_loader: Any, arguments: Any) -> Any:
    """Adds the order and the batches of Trainer's DataLoader, unless the pipeline has its own."""
    data: Any = sys.modules["torch.utils.data"]
    info, sampler = pipeline._info, data_loader.sampler
    if data_loader.batch_size is None:
        return pipeline.sampled(data_loader.batch_sampler)
    is_random = type(sampler) is data.RandomSampler and not sampler.replacement
    if not is_random and type(sampler) is not data.SequentialSampler:
        pipeline = pipeline.sampled(sampler)
    elif is_random and not info.is_shuffled and info.sampler is None:
        if pipeline.batch_size is None:
            seed = arguments.seed if arguments.data_seed is None else arguments.data_seed
            pipeline = pipeline.shuffle(info.seed or seed)
        else:
            warnings.warn(
                "Trainer cannot shuffle a pipeline that makes its own batches, so it trains on "
                "them in order. Add shuffle() before batch(), or remove batch().",
                stacklevel=1,
            )
    if pipeline.batch_size is None:
        return pipeline.batch(data_loader.batch_size, data_loader.drop_last)
    return pipeline


class _Sample(dict[str, Any]):
    """A collator may ask for the image under the pipeline's name or the model's."""

    def __missing__(self, key: str) -> Any:
        other = {"image": "pixel_values", "pixel_values": "image"}.get(key)
        if other is None or other not in self:
            raise KeyError(key)
        return self[other]


@dataclass(frozen=True)
class ModelInputs:
    """Turns a batch into the arguments of a Trainer's model."""

    names: Mapping[str, str]  # of the fields that the model knows by other names
    nesting: Mapping[str, Any]  # of select(inputs=, targets=)
    collates: bool  # whether to do the rest of what Trainer's default collator does
    kept: frozenset[str] | None  # by remove_unused_columns
    python_floats: frozenset[str]  # which that collator makes float32

    @classmethod
    def of(cls, trainer: Any, pipeline: Steps, collates: bool) -> ModelInputs:
        trainer._set_signature_columns_if_needed()
        columns = frozenset(trainer._signature_columns)
        names = {}
        if "pixel_values" in columns and "image" not in columns:
            names["image"] = "pixel_values"
        takes_label = "label" in inspect.signature(trainer.model.forward).parameters
        if not takes_label and (collates or "labels" in columns):
            names["label"] = "labels"
        kept = columns | {"labels"} if collates and trainer.args.remove_unused_columns else None
        structure = find_structure(pipeline._info) if collates else None
        leaves = structure.leaves if structure else []
        floats = frozenset(leaf.name for leaf in leaves if leaf.form in ("plain", "tuple"))
        return cls(names, pipeline._info.nesting, collates, kept, floats)

    def __call__(self, batch: Any) -> dict[str, Any]:
        fields = self.renamed(as_dict(batch), self.names)
        if not self.collates:
            return fields
        return {
            name: self._cast(name, value)
            for name, value in fields.items()
            if (self.kept is None or name in self.kept) and not _is_text(value)
        }

    def renamed(self, fields: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
        if self.nesting:
            parts, fields = fields, {}
            for role, part in parts.items():
                name = "label" if role == "targets" else self.nesting.get(role, "valid")
                if isinstance(part, dict):
                    fields |= part
                elif part is not None:
                    fields[name if isinstance(name, str) else role] = part
        taken = fields.keys()
        return {k if names.get(k) in taken else names.get(k, k): v for k, v in fields.items()}

    def _cast(self, name: str, value: Any) -> Any:
        if not comes_from(value, "torch"):
            return value
        if name in ("label", "labels") and not value.is_floating_point():
            return value.long()
        is_cast = name in ("label", "labels") or name in self.python_floats
        return value.float() if is_cast and str(value.dtype) == "torch.float64" else value


@dataclass(frozen=True)
class _RenamingCollator:
    """Renames the image before Trainer's wrapper drops what the model does not take."""

    collator: Callable[[list[Any]], Any]
    inputs: ModelInputs
    renames: bool

    def __call__(self, items: list[Any]) -> Any:
        is_renamed = self.renames and "image" in self.inputs.names
        names = {"image": "pixel_values"} if is_renamed else {}
        if type(items[0]) is dict:
            items = [_Sample(self.inputs.renamed(item, names)) for item in items]
        return self.collator(items)


def _is_text(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


class LossGatherer:
    """Weights each batch's evaluation loss by its rows.

    Trainer repeats the loss as often as its own setting says that a batch has rows. That is wrong
    for a pipeline with another batch size, and for a last batch that the ranks divide evenly.
    """

    def __init__(self, gather: Callable[..., Any]) -> None:
        self._gather = gather

    def __call__(self, values: Any) -> Any:
        variables = sys._getframe(1).f_locals
        loss, rows = variables.get("losses"), variables.get("observed_batch_size")
        # The variable has no axes only until Trainer replaces it with the gathered losses.
        is_loss = getattr(loss, "ndim", None) == 0 and rows
        return self._gather(values[:1].repeat(rows) if is_loss else values)
