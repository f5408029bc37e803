"""The verdict logic, on recorded and made-up measurements. Nothing here is timed."""

import dataclasses

import pytest
from doctor.doctor_runs import MODULE, RECORDS, augmenting, made_rank, made_run, own, recorded

from stoker.doctor.record import Frame, Loader, Sample, Site, Stage
from stoker.doctor.report import Report
from stoker.doctor.verdict import diagnose

RECORDED = {
    "torch_healthy": ("compute", ""),
    "torch_healthy_workers": ("compute", ""),
    "torch_python_augment": ("function", "solarize()"),
    "torch_slow_storage": ("storage", "download()"),
    "torch_decoding": ("decoding", "PIL"),
    "torch_no_workers": ("few_workers", "workers"),
    "torch_small_lstms": ("small_operations", "LSTM"),
    "torch_balanced_sampler": ("sampling", "Balanced.members()"),
    "torch_collation": ("collation", "merge()"),
    "torch_worker_restart": ("worker_restart", "workers"),
    "torch_column_gather": ("slow_layer", "gather_columns()"),
    "torch_threads": ("too_many_threads", "threads"),
    "torch_logging": ("logging", "log_weights()"),
    "torch_checkpoints": ("checkpoint", "save_checkpoint()"),
    "lightning_transform": ("function", "ElasticTransform"),
    "torch_stoker_map": ("storage", "moderate()"),
    "torch_cell_loop": ("small_operations", "GRUCell"),
    "torch_readback": ("synchronisation", "histogram()"),
    "keras_short_last_batch": ("compute", ""),
    "keras_healthy": ("compute", ""),
    "keras_affine": ("function", "apply_affine_transform()"),
    "keras_balanced_sampler": ("sampling", "examples_of()"),
    "keras_tf_data_map": ("stage", "map(distort)"),
    "keras_callback": ("callback", "Spectrum"),
    "keras_changing_shapes": ("recompiling", "shapes"),
    "keras_small_lstms": ("small_operations", "LSTM"),
    "torch_anomaly": ("debug_setting", "anomaly_detection"),
    "torch_float64": ("precision", "float64"),
    "torch_garbage": ("garbage_collection", "gc.collect()"),
    "torch_kept_losses": ("growing_step", "sum()"),
    "torch_shard_stalls": ("storage", "next_shard()"),
    "torch_no_loader": ("function", "windows()"),
    "trainer_evaluation": ("validation", "Trainer.evaluate()"),
    "jax_healthy": ("compute", ""),
    "jax_generator": ("function", "epoch()"),
    "jax_evaluation": ("validation", "track()"),
    "tape_eager": ("eager_execution", "tf_not_compiled"),
    "keras_many_rnns": ("small_operations", "LSTM"),
    "keras_list_to_tensor": ("function", "tf.convert_to_tensor()"),
    "keras_list_to_tensor_seldom_fetching": ("function", "tf.convert_to_tensor()"),
}


# A remedy, and the share of the time that following it saved by the script's own stopwatch.
SAVED = {
    "torch_python_augment": ("fix", 0.54),
    "torch_slow_storage": ("fix", 0.81),
    "torch_decoding": ("fix", 0.79),
    "torch_no_workers": ("workers", 0.46),
    "torch_balanced_sampler": ("fix", 0.73),
    "torch_collation": ("fix", 0.83),
    "torch_worker_restart": ("keep_workers", 0.7),
    "torch_stoker_map": ("workers", 0.6),
    "torch_small_lstms": ("batch_x4", 0.81),
    "torch_column_gather": ("fix", 0.7),
    "torch_threads": ("fewer_threads", 0.87),
    "torch_logging": ("fix", 0.82),
    "torch_checkpoints": ("fix", 0.61),
    "lightning_transform": ("fix", 0.6),
    "keras_affine": ("fix", 0.79),
    "keras_balanced_sampler": ("fix", 0.61),
    "keras_tf_data_map": ("workers", 0.43),
    "keras_callback": ("fix", 0.83),
    "keras_changing_shapes": ("fix", 0.64),
    "keras_small_lstms": ("batch_x4", 0.7),
    "torch_readback": ("fix", 0.74),
    "torch_float64": ("setting", 0.45),
    "torch_garbage": ("fix", 0.89),
    "torch_kept_losses": ("fix", 0.77),
    "torch_shard_stalls": ("fix", 0.41),
    "trainer_evaluation": ("fix", 0.83),
    "jax_generator": ("fix", 0.79),
    "jax_evaluation": ("fix", 0.78),
    "tape_eager": ("setting", 0.95),
}


def first(run):
    return diagnose(run).findings[0]


def test_every_record_is_used():
    names = {path.name.partition(".")[0] for path in RECORDS.iterdir()}
    assert names == {*RECORDED, "keras_affine_order0"}


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_run(name):
    cause, subject = RECORDED[name]
    report = Report(run := recorded(name))
    assert report.cause == cause
    assert (report.verdict == "healthy") == (not subject)
    assert not subject or subject in first(run).subject
    assert len(str(report).splitlines()) <= 24
    assert sum(phase.share for phase in diagnose(run).phases) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("name", SAVED)
def test_the_prediction_is_within_a_fifth_of_what_the_cure_saved(name):
    kind, saved = SAVED[name]
    (remedy,) = (remedy for remedy in first(recorded(name)).remedies if remedy.kind == kind)
    assert remedy.share_saved == pytest.approx(saved, rel=0.2)
    assert remedy.share_saved != pytest.approx(saved / 2, rel=0.2)


@pytest.mark.parametrize("name", [name for name in RECORDED if name.startswith("torch_")])
def test_a_verdict_owes_nothing_to_the_names_in_the_script(name):
    def renamed(frame):
        is_kept = not frame.is_users or frame.function in (collate, "<module>")
        function = "f" + frame.function.encode().hex()
        is_kept = is_kept or frame.function.endswith("comp>")
        return frame if is_kept else dataclasses.replace(frame, function=function)

    run = recorded(name)
    rank = run.ranks[0]
    collate = rank.loader and rank.loader.collate
    rank = dataclasses.replace(rank, frames=tuple(map(renamed, rank.frames)))
    assert diagnose(dataclasses.replace(run, command=(), ranks=(rank,))).cause == RECORDED[name][0]


def test_the_report_starts_with_verdict_cause_ceiling_and_advice():
    lines = str(Report(made_run(augmenting(), reading={"own": 2.4}))).splitlines()
    assert lines[0] == "Input-bound: 61% of each 412 ms step is spent waiting for data."
    assert lines[1] == "Cause: augment() at train.py:31 takes 78% of the loader's time."
    assert lines[3] == "With instant input a step would take 160 ms (2.6x)."
    assert lines[4] == "Try: num_workers=6, now 2, with 14 cores idle. Expect about 2.6x."


def test_more_workers_are_not_advised_without_cores_for_them():
    finding = first(made_run(augmenting(), cpus=2, reading={"own": 2.0}))
    assert [remedy.kind for remedy in finding.remedies] == ["fix"]


def test_workers_that_only_wait_need_no_cores():
    rank = made_rank(0.4, 0.3, [((own("download"),), 0.8, 0.02)], workers=2)
    finding = first(made_run(rank, cpus=2, reading={"own": 0.3}))
    assert (finding.cause, finding.remedies[0].workers) == ("storage", 8)


def test_a_fix_gains_only_its_own_share():
    finding = first(made_run(augmenting(share=0.6, step=0.1, wait=0.05, workers=0), cpus=1))
    assert finding.remedies[0].seconds_saved == pytest.approx(0.03)


@pytest.mark.parametrize(("package", "is_advised"), [("PIL", True), ("tokenizers", False)])
def test_stokers_loader_is_advised_only_for_work_that_it_does(package, is_advised):
    stack = (own("Data.__getitem__"), Frame(package, f"{package}/main.py", "convert", 5))
    finding = first(made_run(made_rank(0.1, 0.08, [(stack, 0.08, 0.08)])))
    assert ("stoker" in [remedy.kind for remedy in finding.remedies]) == is_advised


def test_a_line_of_many_library_calls_is_blamed_whole():
    entry = own("Rows.__getitem__")
    shares = {"_unpack.new_method": 0.03, "comparison_op": 0.035, "DataFrame.take": 0.015}
    work = [((entry, Frame("pandas", "pandas/a.py", name, 1)), t, t) for name, t in shares.items()]
    finding = first(made_run(made_rank(0.1, 0.08, work), cpus=1))
    assert finding.subject == "Rows.__getitem__()"
    assert finding.remedies[0].seconds_saved == pytest.approx(0.08)


def test_slow_code_in_the_loop_itself_is_named_by_its_line():
    rank = made_rank(model_lines=(("train.py", 10),))
    line = Frame("", "train.py", "<module>", 14, ("collect",))
    sample = Sample("loop", "steps", (len(rank.frames),), 200, 4.0, 4.0)
    rank = dataclasses.replace(rank, frames=(*rank.frames, line), samples=(*rank.samples, sample))
    assert first(made_run(rank)).explanation == ("collect() at train.py:14 takes 50% of the step.")


def test_a_function_answers_for_its_helpers():
    entry, augment = own("Data.__getitem__"), own("augment")
    work = [((entry, augment, own(name)), 0.02, 0.02) for name in "abcd"]
    assert first(made_run(made_rank(0.1, 0.08, work), cpus=1)).subject == "augment()"


@pytest.mark.parametrize(("wait", "verdict"), [(0.015, "healthy"), (0.03, "input-bound")])
def test_a_small_wait_raises_no_alarm(wait, verdict):
    assert diagnose(made_run(augmenting(step=0.1, wait=wait, workers=0))).verdict == verdict


@pytest.mark.parametrize("ranks", [(), (made_rank(count=4),), (made_rank(step=1e-4),)])
def test_too_little_is_not_enough_evidence(ranks):
    assert str(Report(made_run(*ranks))).startswith("Not enough evidence")


def test_hidden_waits_are_not_taken_for_health():
    diagnosis = diagnose(made_run(made_rank(hidden_waits="steps_per_execution is above 1")))
    assert diagnosis.verdict == "not-enough-evidence"
    assert "steps_per_execution" in diagnosis.explanation


@pytest.mark.parametrize(("throttled", "cause"), [(0.9, "cpu_quota"), (0.0, "compute")])
def test_a_quota_is_named_when_it_throttles(throttled, cause):
    reading = {"own": 2.0, "queueing": 6.0, "throttled": throttled}
    diagnosis = diagnose(made_run(made_rank(), cpus=64, quota=2.0, reading=reading))
    assert diagnosis.cause == cause
    assert [finding.remedies[0].speedup for finding in diagnosis.findings] == [4.0] * (
        throttled > 0
    )


def test_pools_in_the_workers_are_too_many_threads():
    run = made_run(augmenting(workers=4), cpus=8, reading={"own": 8.0, "queueing": 24.0})
    assert diagnose(run).cause == "too_many_threads"


@pytest.mark.parametrize(("queueing", "is_noted"), [(0.5, True), (0.0, False)])
def test_other_processes_are_mentioned_when_they_compete(queueing, is_noted):
    reading = {"own": 0.5, "others": 1.0, "queueing": queueing}
    report = Report(made_run(made_rank(), cpus=2, reading=reading))
    assert report.verdict == "healthy"
    assert ("Other processes competed" in str(report)) == is_noted


def test_the_slow_rank_is_the_one_that_the_others_wait_for():
    quick = [made_rank(0.1, backward=0.09, number=number) for number in (0, 1, 3)]
    slow = augmenting(step=0.1, wait=0.07, workers=0, backward=0.02, number=2)
    diagnosis = diagnose(made_run(*quick, slow))
    assert (diagnosis.slow_rank, diagnosis.findings[0].subject) == (2, "augment()")
    assert diagnose(made_run(*quick)).slow_rank is None


def test_a_step_limit_before_the_epochs_end_is_mentioned():
    assert "were not seen" in str(Report(made_run(made_rank(), ending="stopped")))
    assert "were not seen" not in str(Report(made_run(made_rank())))


@pytest.mark.parametrize(
    ("gather_share", "cause", "subject"),
    [(0.1, "small_operations", "LSTM"), (0.7, "slow_layer", "gather()")],
)
def test_a_wasteful_gather_is_blamed_only_for_its_true_share(gather_share, cause, subject):
    gather, lstm = 0.1 * gather_share, 0.1 * (1 - gather_share)
    sites = (
        Site("gather()", "code", gather, calls=4, operations=400, least=1e-5, fixed=gather),
        Site("LSTM", "layer", lstm, calls=4, operations=600, flops=1e6, least=1e-4, fixed=lstm),
    )
    run = made_run(made_rank(sites=sites))
    assert (first(run).cause, first(run).subject) == (cause, subject)
    shares = {cost.name: cost.share for cost in diagnose(run).layer_costs}
    assert shares["gather()"] == pytest.approx(gather_share)


def test_the_slowest_stage_is_the_one_that_takes_longest_not_the_busiest():
    stages = (Stage("map(decode)", "map", 0.16, parallelism=8), Stage("map(warp)", "map", 0.095))
    rank = dataclasses.replace(made_rank(0.1, 0.08), loader=Loader("tf.data", stages=stages))
    finding = first(made_run(rank, reading={"own": 2.8}))
    assert finding.subject == "map(warp)"
    assert "idle because the stage handles 1 element at a time" in finding.evidence[0]
    assert "num_parallel_calls=tf.data.AUTOTUNE" in finding.remedies[0].advice


def on_gpu(busy, syncing=0.0, **fields):
    """Steps of 100 ms, of which the host spends `syncing` seconds in `.item()`."""
    reading = Frame("", "train.py", "accuracy", 40, ("item",))
    rank = dataclasses.replace(
        made_rank(device="cuda", gpu="A", **fields),
        frames=(own("<module>"), MODULE, reading),
        samples=(
            Sample("loop", "steps", (0, 1), 100, 40 * (0.1 - syncing)),
            Sample("loop", "steps", (0, 2), 100, 40 * syncing),
        ),
    )
    return made_run(rank, reading={"gpus": {"A": busy, "B": 1.0}})


def test_waiting_for_a_value_matters_only_while_the_gpu_has_idle_time():
    assert diagnose(on_gpu(busy=0.97, syncing=0.08)).verdict == "healthy"
    finding = first(on_gpu(busy=0.4, syncing=0.08))
    assert (finding.cause, finding.subject) == ("synchronisation", "accuracy()")
    assert finding.remedies[0].speedup == pytest.approx(2.5)


def test_a_copy_from_pageable_memory_is_set_beside_a_pinned_one():
    sites = (Site("train()", "copy", 0.05, where="train.py:9", bytes=5e8, operations=1),)
    finding = first(on_gpu(busy=0.9, sites=sites, pinned_bytes_per_second=5e10))
    assert (finding.cause, finding.remedies[0].kind) == ("copy", "pin")
    assert finding.remedies[0].seconds_saved == pytest.approx(0.04)
