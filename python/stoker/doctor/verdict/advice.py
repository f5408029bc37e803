"""The wording of remedies, in the terms of the framework that owns the loop."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stoker.doctor.record import Stage
from stoker.doctor.verdict import stacks
from stoker.doctor.verdict.blame import Culprit, StackTime, call_label, total
from stoker.doctor.verdict.measures import Measures


class Advice(NamedTuple):
    text: str
    caveat: str = ""  # how it changes what is trained


UNSPLIT_STREAM = (
    ". Use no more: each worker would repeat all of this IterableDataset, unless it splits its"
    " work by torch.utils.data.get_worker_info()"
)
_LESS_OFTEN = {
    "evaluation": {
        "": "evaluate far less often, or on fewer examples",
        "Trainer": "a far larger eval_steps, or a smaller eval_dataset",
        "Lightning": "a far larger val_check_interval or check_val_every_n_epoch",
        "Keras": "a far larger validation_freq, or fewer validation_steps",
    },
    "checkpoint": {
        "": "save far less often, or in the background",
        "Trainer": "a far larger save_steps, or save_only_model=True",
        "Lightning": "a far larger every_n_train_steps or every_n_epochs in ModelCheckpoint",
        "Keras": "a far larger save_freq in ModelCheckpoint, or save_weights_only=True",
    },
    "logging": {
        "Trainer": "a far larger logging_steps, or disable_tqdm=True",
        "Lightning": "a far larger log_every_n_steps, or enable_progress_bar=False",
        "Keras": "verbose=2, and update_freq='epoch' for TensorBoard",
    },
    "framework": {
        "": "a larger batch, so that fewer steps pay this cost",
        "Keras": "steps_per_execution=32 in compile(), or a larger batch",
    },
}
SMALLER_FILES = Advice("store the files at the size used, or decode them once and cache the result")
_FOR_ACTIVITY = {
    "storage": Advice(
        "put the data on a local disk or in memory, or read it ahead in large pieces"
    ),
    "decoding": SMALLER_FILES,
    "sampling": Advice("build the sampler's index once, not for every batch"),
    "collation": Advice("collate with whole-array operations"),
    "copy": Advice("send fewer bytes (uint8, converted on the device)"),
}
_FOR_CALL = {
    r".*(convert_to_tensor|\.constant|torch\.tensor|as_tensor|[a-z]Tensor|jnp\.(as)?array)\(\)": (
        "if {call} at {where} is given a Python list, join that with np.stack() first"
    ),
    r".*\.i?loc\[\.\.\.\]": "index NumPy arrays, taken from the DataFrame once, at {where}",
    r".*\[\.\.\.\]": "index only the batch's rows at {where}: {call} copies all that it selects",
}
_LESS_AUGMENTATION = "the augmentation differs"


def option(measures: Measures, name: str) -> str:
    """A DataLoader's argument, as the script has to spell it."""
    return f"dataloader_{name}" if measures.driver == "Trainer" else name


def own_flag(measures: Measures, keyword: str) -> str:
    """Text to append, if the script takes that argument from its command line."""
    flag = measures.rank.options.get(keyword)
    return f" (the script's {flag})" if flag else ""


def own_interval(measures: Measures, samples: Sequence[StackTime]) -> tuple[str, float]:
    """The script's interval that decides when most of these samples run, if it has one.

    Also returns the time of all that runs at that interval, which raising it would save too.
    """

    def interval_of(item: StackTime) -> str:
        lines = (frame.where for frame in item.stack if frame.is_users)
        return next(filter(None, map(measures.rank.options.get, lines)), "")

    seconds = defaultdict[str, float](float)
    for item in samples:
        seconds[interval_of(item)] += item.seconds
    if not (found := max(seconds, key=seconds.__getitem__, default="")):
        return "", 0.0
    saved = 0.0
    for activity in ("evaluation", "checkpoint", "logging", "code", "garbage"):
        group = measures.loop[activity]
        share = total(item for item in group if interval_of(item) == found) / (total(group) or 1)
        saved += share * measures.exposed(activity)
    return found, saved


def less_often(measures: Measures, activity: str) -> str:
    options = _LESS_OFTEN[activity]
    return options.get(measures.driver) or options.get("", "")


def for_loader(activity: str, culprit: Culprit, samples: Sequence[StackTime]) -> Advice:
    """The user can change only the user's lines, so it never asks to change a library."""

    def mostly(seconds: float) -> bool:
        return seconds > total(samples) / 2

    if mostly(total(i for i in samples if stacks.loader_activity(i.stack, "") == "decoding")):
        activity = "storage" if activity == "storage" else "decoding"
    line, call = culprit.line, call_label(culprit.line)
    if mostly(total(i for i in samples if any("NpzFile." in f.function for f in i.stack))):
        return Advice(f"take the arrays out of the .npz file once: {line.where} reads one anew")
    if activity in ("function", "collation") and line.is_users:
        for pattern, text in _FOR_CALL.items():
            if re.fullmatch(pattern, call):
                return Advice(text.format(call=call, where=line.where))
    if mostly(total(i for i in samples if stacks.is_tokenizing(i.stack))):
        return Advice("tokenize the texts once beforehand, as with Dataset.map(batched=True)")
    if mostly(total(i for i in samples if any("TensorDataset." in f.function for f in i.stack))):
        return Advice("index the tensors once for each batch, not once for each example")
    if activity in _FOR_ACTIVITY:
        return _FOR_ACTIVITY[activity]
    if not culprit.where and mostly(total(i for i in samples if stacks.image_library(i.stack))):
        name = culprit.name.rpartition(" (")[0]
        return Advice(f"leave out {name}, or apply it to smaller images", _LESS_AUGMENTATION)
    if line.is_users:
        return Advice(f"speed up {line.where}, or do its work once beforehand if it is not random")
    return Advice("prepare the examples once beforehand, and load the result")


def for_stage(activity: str, stage: Stage) -> Advice:
    if activity in _FOR_ACTIVITY:
        return _FOR_ACTIVITY[activity]
    if not stage.name.startswith(("map(", "filter(", "interleave(")):
        return Advice(f"give the {stage.name} stage less to do, or cache() what comes out of it")
    if stage.is_random:
        return Advice(f"do less in {stage.name}; cache() would fix its draws", _LESS_AUGMENTATION)
    return Advice(f"cache() after {stage.name}, before any shuffle() or repeat()")
