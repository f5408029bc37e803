"""Classifies what a thread was doing, from the library files and functions on its stack."""

from __future__ import annotations

import re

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
    "stoker/torch/",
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
_TOKENIZERS = ("tokenizers/", "transformers/tokenization_", "tiktoken/", "sentencepiece/")
_COMPUTING = (
    *("scipy/", "skimage/", "albumentations/", "torchvision/transforms/"),
    "tensorflow/python/framework/",
)
_COMPILERS = (
    *("torch/_dynamo/convert_frame.py", "torch/_inductor/compile_fx.py"),
    *("jax/_src/compiler.py", "jax/_src/interpreters/mlir.py"),
)
_COMPILING_FUNCTIONS = ("trace_to_jaxpr", "lower_sharding_computation", "func_graph_from_py_func")
_LOGGERS = (
    *("logging/", "json/", "csv.py", "tqdm/", "rich/", "matplotlib/", "wandb/", "mlflow/"),
    *("tensorboard", "torch/utils/tensorboard/", "tensorflow/python/ops/summary_ops_v2.py"),
    *("clu/metric_writers/", "flax/metrics/", "lightning/pytorch/loggers/", "absl/logging/"),
    *("torchvision/utils.py", "keras/src/utils/progbar.py"),
)
_LOGGING_CALLS = {"print", "write", "flush", "fsync", "savetxt", "write_text", "imwrite"}
_SERIALISERS = (
    *("torch/serialization.py", "torch/distributed/checkpoint/", "safetensors/", "orbax/"),
    *("keras/src/saving/saving_", "keras/src/legacy/saving/", "tf_keras/src/saving/saving_"),
    *("tensorflow/python/checkpoint/", "tensorflow/python/saved_model/"),
    *("flax/serialization.py", "flax/training/checkpoints.py", "lightning/fabric/plugins/io/"),
)
_SERIALISING_CALLS = re.compile(r"(pickle|dill|joblib)\.dump|(np|jnp|numpy)\.save(z|z_compressed)?")
_READBACK_CALLS = {"item", "tolist", "cpu", "numpy", "synchronize", "block_until_ready"}
_READBACK_FUNCTIONS = {"_numpy", "_value", "block_until_ready", "try_to_block"}
_LAYER_CALLS = {
    "torch/nn/modules/module.py": "_call_impl",
    "torch/_dynamo/eval_frame.py": "compile_wrapper",
    "keras/src/layers/layer.py": "__call__",
    "tf_keras/src/engine/base_layer.py": "__call__",
    "flax/linen/module.py": "apply",
}
_TRANSFORMS = ("torchvision/transforms/", "torchaudio/transforms/", "kornia/augmentation/")
_BACKWARD_FILES = ("torch/autograd/__init__.py", "tensorflow/python/eager/backprop.py")
_MODEL_FILES = (
    *("torch/nn/functional.py", "torch/nn/utils/", "torch/amp/", "torch/_dynamo/generated"),
    *("torch/nn/parallel/", "torch/distributed/fsdp/", "keras/src/losses/", "optax/"),
    *("torch/optim/", "keras/src/optimizers/", "tf_keras/src/optimizers/", "timm/optim/"),
    *("keras/src/backend/torch/optimizers/", "transformers/optimization.py"),
    *("jax/example_libraries/optimizers.py", "flax/training/train_state.py"),
)
_LOOP_DRIVERS = ("lightning", "pytorch_lightning", "accelerate", "transformers")
_MODULE_WALKERS = ("flax/nnx/transforms/compilation.py", "equinox/_jit.py")
_COMPILED_CALLS = ("tensorflow/python/eager/polymorphic_function/", *_MODULE_WALKERS)
_COLLECTIVES = ("torch/distributed/distributed_c10d.py", "torch/distributed/c10d_logger.py")
_LOADERS = {
    "torch/utils/data/dataloader.py": "DataLoader",
    "tensorflow/python/data/ops/iterator_ops.py": "tf.data",
    "stoker/_loader": "stoker",
}


def _has_file(stack: Stack, prefixes: tuple[str, ...]) -> bool:
    return any(not frame.is_users and frame.file.startswith(prefixes) for frame in stack)


def short_name(frame: Frame) -> str:
    return frame.function.rpartition(".")[2]


def below_users_code(stack: Stack) -> Stack:
    """The library frames under the user's innermost one."""
    return stack[max((i + 1 for i, frame in enumerate(stack) if frame.is_users), default=0) :]


def loader_kind(stack: Stack) -> str:
    """The known loader that the thread is taking a batch from, if any."""
    libraries = (frame for frame in stack if not frame.is_users)
    return next(
        (k for f in libraries for file, k in _LOADERS.items() if f.file.startswith(file)), ""
    )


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
    if any(not frame.is_users and short_name(frame) == "_next_index" for frame in stack):
        return "sampling"
    if collate in functions or _has_file(stack, ("torch/utils/data/_utils/collate.py",)):
        return "collation"
    if any(not frame.is_users and _DECODERS.match(frame.file) for frame in stack):
        return "decoding"
    if video_frame(stack) or any(_DECODING_CALLS.fullmatch(name) for name in stack[-1].calls):
        return "decoding"
    if any(short_name(frame) in ("device_put", "pin_memory") for frame in stack):
        return "copy"
    return "function"


def video_frame(stack: Stack) -> Frame | None:
    """The frame that has called a video decoder, unless the user's code runs under it."""
    own = len(stack) - len(below_users_code(stack))
    return next((frame for frame in stack[max(0, own - 1) :] if frame.video), None)


def is_tokenizing(stack: Stack) -> bool:
    return _has_file(stack, _TOKENIZERS)


def only_computes(stack: Stack) -> bool:
    """Whether the thread is in a library that reads no files, so that no wait is the storage's."""
    leaf = stack[-1:]
    return is_tokenizing(stack) or (_has_file(leaf, _COMPUTING) and "/io/" not in leaf[0].file)


def is_tf_plumbing(stack: Stack) -> bool:
    """Whether TensorFlow is converting or checking what a Python function of a stage gave it."""
    return all(
        frame.package in ("tensorflow", "python") or frame.file == "numpy/lib/_version.py"
        for frame in stack
    )


def is_resizing(stack: Stack) -> bool:
    """Whether a whole image is being resized, which is not so after a random crop."""
    functions = [frame.function for frame in stack if not frame.is_users]
    is_resize = any(name.startswith(("Resize.", "Image.resize")) for name in functions)
    return is_resize and not any("RandomResizedCrop" in name for name in functions)


def image_library(stack: Stack) -> str:
    """The library whose usual decoding or augmenting of images this is, which stoker also does."""
    files = (frame.file for frame in stack if not frame.is_users)
    if file := next((file for file in files if file.startswith(_IMAGE_LIBRARIES)), ""):
        return file.partition("/")[0]
    return "cv2" if {"imread", "imdecode"} & {*stack[-1].calls} else ""


def callback_part(stack: Stack) -> Stack:
    """The frames from a Keras, Lightning or Trainer callback or logger inwards."""
    for index in reversed(range(len(stack) - 1)):
        frame = stack[index]
        if frame.file == "keras/src/callbacks/callback_list.py":
            is_keras_own = stack[index + 1].file.startswith(("keras/src/utils/", "concurrent/"))
            return () if is_keras_own else stack[index + 1 :]
        if frame.function in ("_call_callback_hooks", "_LoggerConnector.log_metrics"):
            return stack[index + 1 :]
        if frame.file == "transformers/trainer_callback.py" and short_name(frame) == "call_event":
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
    """Whether a serialiser is at work. The names of the script's own functions play no part."""
    own = [frame for frame in stack if frame.is_users]
    return _has_file(stack, _SERIALISERS) or bool(
        own and _SERIALISING_CALLS.fullmatch(own[-1].call)
    )


def is_logging(stack: Stack) -> bool:
    below = below_users_code(stack)
    if loader_kind(below):
        return False
    # A progress bar's `__iter__` passes on the batches of the iterable inside it.
    below = tuple(f for f in below if (f.package, short_name(f)) != ("tqdm", "__iter__"))
    is_writing = any(
        frame.file == "PIL/Image.py" and short_name(frame) == "save" for frame in below
    )
    return is_writing or _has_file(below, _LOGGERS) or bool(_LOGGING_CALLS & {*stack[-1].calls})


def is_reading_back(stack: Stack) -> bool:
    """Whether the thread asks for a tensor's value, which it must wait for."""
    leaf = stack[-1]
    is_in_library = not leaf.is_users and short_name(leaf) in _READBACK_FUNCTIONS
    return is_in_library or bool(_READBACK_CALLS & {*leaf.calls})


def first_layer_call(stack: Stack) -> int | None:
    """The place of the outermost call of a layer. Data transforms are modules, but not layers."""
    if _has_file(stack, _TRANSFORMS):
        return None
    calls = (
        i for i, frame in enumerate(stack) if _LAYER_CALLS.get(frame.file) == short_name(frame)
    )
    return next(calls, None)


def is_backward(stack: Stack) -> bool:
    return _has_file(stack, _BACKWARD_FILES)


def is_model_library(stack: Stack) -> bool:
    """Whether the user's innermost line has called a loss, an optimizer or the like.

    Lightning runs its whole step inside the optimizer's, so only what follows its frames counts.
    """
    below = below_users_code(stack)
    last = max(
        (i + 1 for i, frame in enumerate(below) if frame.package in _LOOP_DRIVERS), default=0
    )
    return _has_file(below[last:], _MODEL_FILES) or is_collective(stack)


def is_compiled_call(stack: Stack) -> bool:
    return _has_file(stack, _COMPILED_CALLS)


def is_walking_modules(stack: Stack) -> bool:
    """Whether Flax or Equinox is taking a model apart for a compiled call, or rebuilding it."""
    is_inside = _has_file(below_users_code(stack)[:-1], _MODULE_WALKERS)
    return is_inside and not stack[-1].file.startswith(_MODULE_WALKERS)


def is_keras_step(stack: Stack) -> bool:
    """Whether Keras's trainer is in its function for one step. On JAX, that call has no frame."""
    trainers = [frame for frame in stack if re.fullmatch(r"keras/.*/trainer\.py", frame.file)]
    is_step = any(re.search(r"_step|function", frame.function) for frame in trainers)
    return is_step or (stack[-1] in trainers and "train_function" in stack[-1].calls)


def is_in_evaluation_api(stack: Stack) -> bool:
    """Whether a framework's own loop for evaluation or prediction is running."""
    return any(
        frame.file.endswith(("loops/evaluation_loop.py", "loops/prediction_loop.py"))
        or (frame.file.endswith("trainer.py") and short_name(frame) in ("evaluate", "predict"))
        for frame in stack
        if not frame.is_users
    )


def is_preparing_prediction(stack: Stack) -> bool:
    """Whether Keras's `predict` is building or running its data pipeline, and not the model."""
    calls = (frame for frame in stack if frame.package in ("keras", "tf_keras"))
    return any(short_name(frame) == "predict" for frame in calls) and not is_keras_step(stack)


def loop_driver(stack: Stack) -> str:
    """The framework that owns the training loop: `Trainer`, `Lightning`, `Keras` or none."""
    for frame in stack:
        if frame.file == "transformers/trainer.py":
            return "Trainer"
        if frame.package in ("lightning", "pytorch_lightning") and "/loops/" in frame.file:
            return "Lightning"
        if frame.package == "keras" and short_name(frame) == "fit":
            return "Keras"
    return ""
