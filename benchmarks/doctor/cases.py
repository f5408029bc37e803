"""The suite: what is planted in each script of `scripts/`, and which remedy its cure follows."""

from __future__ import annotations

from typing import NamedTuple


class Case(NamedTuple):
    script: str
    verdict: str
    cause: str
    subject: str = ""  # must appear in what the doctor blames
    remedy: str = ""  # none for a healthy script
    backend: str = ""  # of Keras


CASES = (
    Case("torch_healthy", "healthy", "compute"),
    Case("torch_healthy_workers", "healthy", "compute"),
    Case("torch_python_augment", "input-bound", "function", "solarize()", "fix"),
    Case("torch_slow_storage", "input-bound", "storage", "download()", "fix"),
    Case("torch_decoding", "input-bound", "decoding", "PIL", "fix"),
    Case("torch_no_workers", "input-bound", "few_workers", "workers", "workers"),
    Case("torch_balanced_sampler", "input-bound", "sampling", "Balanced.members()", "fix"),
    Case("torch_collation", "input-bound", "collation", "merge()", "fix"),
    Case("torch_worker_restart", "input-bound", "worker_restart", "workers", "keep_workers"),
    Case("torch_stoker_map", "input-bound", "storage", "moderate()", "workers"),
    Case("torch_small_lstms", "model-bound", "small_operations", "LSTM", "batch_x4"),
    Case("torch_column_gather", "model-bound", "slow_layer", "gather_columns()", "fix"),
    Case("torch_threads", "model-bound", "too_many_threads", "threads", "fewer_threads"),
    Case("torch_logging", "elsewhere", "logging", "log_weights()", "fix"),
    Case("torch_checkpoints", "elsewhere", "checkpoint", "save_checkpoint()", "fix"),
    Case("torch_anomaly", "model-bound", "debug_setting", "anomaly_detection", "setting"),
    Case("torch_float64", "model-bound", "precision", "float64", "setting"),
    Case("torch_garbage", "elsewhere", "garbage_collection", "gc.collect()", "fix"),
    Case("torch_kept_losses", "elsewhere", "growing_step", "sum()", "fix"),
    Case("torch_shard_stalls", "input-bound", "storage", "next_shard()", "fix"),
    Case("torch_no_loader", "input-bound", "function", "windows()", "fix"),
    Case("trainer_evaluation", "elsewhere", "validation", "Trainer.evaluate()", "fix"),
    Case("jax_healthy", "healthy", "compute"),
    Case("jax_generator", "input-bound", "function", "epoch()", "fix"),
    Case("jax_evaluation", "elsewhere", "validation", "track()", "fix"),
    Case("tape_eager", "model-bound", "eager_execution", "tf_not", "setting", "tensorflow"),
    Case("lightning_transform", "input-bound", "function", "ElasticTransform", "fix"),
    Case("keras_healthy", "healthy", "compute", backend="tensorflow"),
    Case("keras_affine", "input-bound", "function", "affine_transform", "fix", "tensorflow"),
    Case("keras_balanced_sampler", "input-bound", "sampling", "examples_of()", "fix", "jax"),
    Case("keras_tf_data_map", "input-bound", "stage", "map(distort)", "workers", "tensorflow"),
    Case("keras_callback", "elsewhere", "callback", "Spectrum", "fix", "torch"),
    Case("keras_changing_shapes", "model-bound", "recompiling", "shapes", "fix", "jax"),
    Case("keras_small_lstms", "model-bound", "small_operations", "LSTM", "batch_x4", "tensorflow"),
    Case("keras_many_rnns", "model-bound", "small_operations", "", "batch_x4", "tensorflow"),
    Case(
        "keras_list_to_tensor",
        "input-bound",
        "function",
        "tf.convert_to_tensor()",
        "fix",
        "tensorflow",
    ),
)
