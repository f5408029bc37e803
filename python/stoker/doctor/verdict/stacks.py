"""Classifies what a thread was doing, from the library files and functions on its stack."""

from __future__ import annotations

import re
from collections.abc import Collection

from stoker.doctor.record import Frame

Stack = tuple[Frame, ...]


_WAITING_FILES = ("threading.py", "queue.py", "selectors.py", "multiprocessing/", "concurrent/")
_WAITING_NAMES = re.compile(r"wait|get|select|poll|recv|join|acquire|_worker|worker|__enter__|main")
_WAITING_FUNCTIONS = {
    "iterator_get_next",
    "iterator_get_next_as_optional",
    "OrderedEnqueuer.get",
    "OrderedEnqueuer._run",
    "Loader._next_batch",
    "_serve",
    "HostThreads.fetch",
    "HostThreads._serve",
}
_PRODUCERS = (
    "torch/utils/data/_utils/fetch.py",
    "keras/src/trainers/data_adapters/",
    "tensorflow/python/ops/script_ops.py",
    "stoker/_loader",
    "stoker/doctor/watching.py",
    *("stoker/_doctor/watching.py", "stoker/_host"),  # in records that version 0.1.0 wrote
)
_DECODERS = re.compile(
    r"PIL/(ImageFile|\w+ImagePlugin)\.py|torchvision/io/|(imageio|tifffile|av|soundfile|decord"
    r"|torchcodec|pydicom|nibabel|skimage/io)\b|(gzip|bz2|lzma|zipfile|_compression)\b|json/decoder"
)
_DECODING_CALLS = re.compile(r"imread|imdecode|decode_(jpeg|png|image|webp)|decompress")
_IMAGE_LIBRARIES = (
    *("PIL/", "torchvision/transforms/", "torchvision/io/", "albumentations/", "timm/data/"),
    *("keras/src/legacy/preprocessing/image.py", "keras/src/utils/image_utils.py"),
)
_COMPILERS = (
    *("torch/_dynamo/convert_frame.py", "torch/_inductor/compile_fx.py"),
    *("jax/_src/compiler.py", "jax/_src/interpreters/mlir.py"),
)
_COMPILING_FUNCTIONS = ("trace_to_jaxpr", "lower_sharding_computation", "func_graph_from_py_func")
_LOGGERS = (
    *("logging/", "json/", "csv.py", "pickle.py", "tqdm/", "rich/", "matplotlib/", "wandb/"),
    *("mlflow/", "tensorboard", "torch/utils/tensorboard/", "torch/serialization.py"),
    *("safetensors/", "keras/src/saving/", "orbax/"),
)
_LOGGING_CALLS = {"print", "write", "flush", "fsync", "savez", "savetxt"}
_READBACK_CALLS = {"item", "tolist", "cpu", "numpy", "synchronize"}
_FRAMEWORKS = {"keras", "lightning", "pytorch_lightning", "tensorflow", "jax", "flax", "optax"}
_TRAINING_FILES = ("torch/nn/functional.py", "torch/nn/utils/", "torch/autograd/", "torch/optim/")
_TORCH_INTERNALS = ("torch/amp/", "torch/_", "torch/cuda/")
_EVALUATES = re.compile(r"_?(run_)?(evaluate|validate|eval_)")
_COLLECTIVES = ("torch/distributed/distributed_c10d.py", "torch/distributed/c10d_logger.py")


def _has_file(stack: Stack, prefixes: tuple[str, ...]) -> bool:
    return any(not frame.is_users and frame.file.startswith(prefixes) for frame in stack)


def short_name(frame: Frame) -> str:
    return frame.function.rpartition(".")[2]


def is_waiting(stack: Stack) -> bool:
    """Whether the thread is waiting for another thread or process."""
    leaf = stack[-1]
    if leaf.is_users:
        return False
    if leaf.file.startswith(_WAITING_FILES) and _WAITING_NAMES.search(short_name(leaf)):
        return not _has_file(stack, ("subprocess.py", "socket.py", "http/", "fsspec/", "asyncio/"))
    return leaf.function in _WAITING_FUNCTIONS or leaf.function.startswith("_MultiProcessingData")


def producing_part(stack: Stack) -> Stack:
    """The frames under a known loader's call for a batch. Empty for threads of other kinds."""
    for index, frame in enumerate(stack):
        if not frame.is_users and frame.file.startswith(_PRODUCERS):
            return stack[index:]
    return ()


def fetching_part(stack: Stack) -> Stack:
    """The frames of a fetch on the training thread, without the loop that asked for it."""
    for index, frame in enumerate(stack):
        is_loader = frame.file.startswith(("torch/utils/data/", *_PRODUCERS))
        if is_loader and not frame.is_users:
            return stack[index:]
        if frame.function.endswith(("EpochIterator.__next__", "._distributed_iterator")):
            return stack[index:]
    return stack[-1:]


def loader_activity(stack: Stack, collate: str) -> str:
    """One of `sampling`, `collation`, `decoding`, `copy` and `function`."""
    functions = [frame.function for frame in stack]
    if any(name.endswith("._next_index") or "sampler" in name.lower() for name in functions):
        return "sampling"
    if collate in functions or _has_file(stack, ("torch/utils/data/_utils/collate.py",)):
        return "collation"
    if any(not frame.is_users and _DECODERS.match(frame.file) for frame in stack):
        return "decoding"
    if any(_DECODING_CALLS.fullmatch(name) for name in stack[-1].calls):
        return "decoding"
    if any(short_name(frame) in ("device_put", "pin_memory") for frame in stack):
        return "copy"
    return "function"


def is_image_work(stack: Stack) -> bool:
    """Whether it is the usual decoding and augmenting of images, which stoker's ops also do."""
    return _has_file(stack, _IMAGE_LIBRARIES) or bool({"imread", "imdecode"} & {*stack[-1].calls})


def callback_part(stack: Stack) -> Stack:
    """The frames from a Keras or Lightning callback or logger inwards."""
    for index in reversed(range(len(stack) - 1)):
        frame = stack[index]
        if frame.file == "keras/src/callbacks/callback_list.py":
            is_keras_own = stack[index + 1].file.startswith(("keras/src/utils/", "concurrent/"))
            return () if is_keras_own else stack[index + 1 :]
        if frame.function in ("_call_callback_hooks", "_LoggerConnector.log_metrics"):
            return stack[index + 1 :]
    return ()


def is_compiling(stack: Stack) -> bool:
    return _has_file(stack, _COMPILERS) or any(
        not frame.is_users and frame.function.startswith(_COMPILING_FUNCTIONS) for frame in stack
    )


def is_collective(stack: Stack) -> bool:
    """Whether the thread is in an exchange with the other ranks, outside the backward pass."""
    return _has_file(stack, _COLLECTIVES) or any(
        frame.function.startswith("DistributedDataParallel._sync") for frame in stack
    )


def is_importing(stack: Stack) -> bool:
    return any(frame.file.startswith("<frozen importlib") for frame in stack)


def is_saving(stack: Stack) -> bool:
    return any(re.search(r"(?i)save|checkpoint", frame.function) for frame in stack[1:])


def is_validating(stack: Stack) -> bool:
    marks = ("torch/utils/data/", "torch/nn/modules/module.py", "stoker/_loader")
    return _has_file(stack, marks) or any(
        re.search(r"(?i)evaluat|valid", frame.function) for frame in stack
    )


def calls_layer(stack: Stack) -> bool:
    return any(frame.package == "torch" and short_name(frame) == "_call_impl" for frame in stack)


def loop_activity(stack: Stack, model_lines: Collection[str], transfers: dict[str, str]) -> str:
    """What the training thread does outside the loader.

    One of `compile`, `callback`, `sync`, `copy`, `model`, `logging`, `waiting` and `code`.
    `transfers` gives `sync` or `copy` for the functions seen to cross to or from the GPU.
    """
    if is_compiling(stack):
        return "compile"
    if callback_part(stack):
        return "callback"
    last = max((i for i, frame in enumerate(stack) if frame.is_users), default=0)
    own, below = stack[last], stack[last + 1 :]
    where = f"{own.file}:{own.line}"
    if any(frame.is_users and _EVALUATES.match(short_name(frame)) for frame in stack):
        return "code"  # it runs the model, but not to train it
    is_in_layer = calls_layer(below) or _has_file(below, _TRAINING_FILES)
    if not is_in_layer and (where in transfers or _READBACK_CALLS & {*stack[-1].calls}):
        return transfers.get(where, "sync")
    if is_in_layer or calls_layer(stack) or _has_file(stack, ("torch/autograd/",)):
        return "model"
    if _has_file(below, _LOGGERS) or (not below and _LOGGING_CALLS & {*own.calls}):
        return "logging"
    if where in model_lines or any(frame.package in _FRAMEWORKS for frame in below):
        return "model"
    if any(short_name(frame) == "train_step" and frame.package == "keras" for frame in stack):
        return "model"
    is_indexing = all(frame.file == "torch/_tensor.py" for frame in below)
    if is_collective(stack) or (_has_file(below, _TORCH_INTERNALS) and not is_indexing):
        return "model"
    return "waiting" if is_waiting(stack) else "code"
