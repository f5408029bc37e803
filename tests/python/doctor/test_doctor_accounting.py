"""Whose time each kind of stack is, and the advice that follows. Nothing here is timed."""

import dataclasses
import re

import pytest
from doctor.doctor_runs import MODULE, augmenting, made_rank, made_run, own

from stoker.doctor.assemble.outside import OutsideSample, rank_from_samples
from stoker.doctor.assemble.samples import FrameTable
from stoker.doctor.comparison import compare
from stoker.doctor.record import Frame, Holder, Loader, Memory, Sample, Site, Stage, Switch
from stoker.doctor.report import Report
from stoker.doctor.verdict import diagnose

LOOP = own("<module>")
TRAINER = Frame("transformers", "transformers/trainer.py", "Trainer._inner_training_loop", 9)
SERIALISER = Frame("torch", "torch/serialization.py", "save", 9)


def line(number, call=""):
    calls = (call.rpartition(".")[2],) if call else ()
    return Frame("", "train.py", "<module>", number, calls, call)


def spending(*parts, model=(LOOP, MODULE), **fields):
    """Steps of 100 ms. Each part is a stack, its share, and its sample's other fields."""
    rank = made_rank(**{"model_lines": ("train.py:10",), **fields})
    parts = [(model, 1 - sum(share for _, share, _ in parts), {}), *parts]
    frames = list(dict.fromkeys(frame for stack, *_ in parts for frame in stack))
    samples = [
        Sample("loop", "steps", tuple(map(frames.index, stack)), 50, 4 * share, 4 * share, **more)
        for stack, share, more in parts
    ]
    return dataclasses.replace(rank, frames=tuple(frames), samples=tuple(samples))


def shares(rank):
    phases = diagnose(made_run(rank)).phases
    return {phase.name: round(phase.share, 3) for phase in phases if phase.share > 1e-6}


OFF = {"state": "no_gradients"}


@pytest.mark.parametrize(
    ("stack", "fields", "phase"),
    [
        ((line(20, "mystery"),), {}, "other code"),
        ((line(20), Frame("torch", "torch/_tensor_str.py", "_str", 1)), {}, "other code"),
        ((line(20), own("evaluate_and_save", 30)), {}, "other code"),
        ((line(20), own("save", 30), MODULE), OFF, "evaluation"),
        ((line(20), own("validate"), SERIALISER), {}, "checkpoints"),
        ((line(20, "print"),), {}, "callbacks and logging"),
        ((LOOP, MODULE), {"state": "collecting"}, "garbage collection"),
        ((line(20, "gc.collect"),), {"state": "collecting"}, "garbage collection"),
        ((line(20, "weights.tolist"), own("f", 30)), {"state": "collecting"}, "other code"),
        ((line(9), own("f", 30)), {}, "waiting for data"),
    ],
)
def test_time_goes_to_what_was_done_in_it(stack, fields, phase):
    rank = spending((stack, 0.4, fields), input_lines=("train.py:9",))
    assert shares(rank) == {"model": 0.6, phase: 0.4}
    assert diagnose(made_run(rank)).verdict != "healthy"


def test_a_teacher_whose_output_feeds_the_loss_is_the_model():
    assert shares(spending(((line(9), MODULE), 0.4, OFF), input_lines=("train.py:9",))) == {
        "model": 1.0
    }


def test_the_metrics_of_an_evaluation_are_part_of_it():
    call = (line(20), own("score", 30))
    rank = spending(((*call, MODULE), 0.2, OFF), ((*call, own("bleu", 40)), 0.2, {}))
    assert shares(rank) == {"model": 0.6, "evaluation": 0.4}


def test_a_trainers_own_code_is_not_the_model_though_one_line_runs_both():
    backward = Frame("torch", "torch/autograd/__init__.py", "backward", 9)
    counting = Frame("transformers", "transformers/trainer.py", "Trainer.floating_point_ops", 9)
    parts = ((LOOP, TRAINER, backward), 0.3, {}), ((LOOP, TRAINER, counting), 0.2, {})
    rank = spending(*parts, model=(LOOP, TRAINER, MODULE))
    call = tuple(map(rank.frames.index, parts[0][0]))
    rank = dataclasses.replace(rank, training_calls=(call,))
    assert shares(rank) == {"model": 0.8, "training framework": 0.2}


def test_what_the_host_does_while_jax_computes_costs_nothing():
    hidden = ((line(20, "print"),), 0.5, {"device": "training"})
    assert shares(dataclasses.replace(spending(hidden), framework="jax")) == {"model": 1.0}


@pytest.mark.parametrize(("share", "cause"), [(0.1, "compute"), (0.3, "unexplained")])
def test_the_all_clear_needs_the_time_to_be_explained(share, cause):
    report = Report(made_run(spending(((line(20),), share, {}), model_lines=())))
    assert report.cause == cause
    assert "train.py:20" in str(report)


def test_steps_without_samples_get_no_all_clear():
    assert diagnose(made_run(dataclasses.replace(made_rank(), samples=()))).cause == "unexplained"


@pytest.mark.parametrize(
    ("model", "advice"),
    [((LOOP, TRAINER, MODULE), "dataloader_num_workers="), ((LOOP, MODULE), "num_workers=")],
)
def test_advice_uses_the_frameworks_own_option(model, advice):
    rank = augmenting()
    sample = dataclasses.replace(rank.samples[0], stack=tuple(range(-len(model), 0)))
    rank = dataclasses.replace(
        rank, frames=(*rank.frames, *model), samples=(sample, *rank.samples[1:])
    )
    remedy = Report(made_run(rank, reading={"own": 2.4})).remedies[0]
    assert remedy.advice.startswith(advice)
    assert remedy.change == {"workers": remedy.workers}


def test_an_iterable_dataset_that_would_repeat_never_gets_two_workers():
    rank = made_rank(0.4, 0.3, [((own("download"),), 0.3, 0.01)])
    counts = []
    for repeats in (False, True):
        loader = Loader("DataLoader", repeats_in_workers=repeats)
        remedies = Report(made_run(dataclasses.replace(rank, loader=loader))).remedies
        counts.append(max(remedy.workers or 0 for remedy in remedies))
    assert counts[0] > counts[1] == 1


@pytest.mark.parametrize("is_in_use", [False, True])
def test_the_drop_in_is_advised_with_its_gain_unless_it_is_in_use(is_in_use):
    decoding = Frame("PIL", "PIL/ImageFile.py", "ImageFile.load", 5)
    rank = made_rank(0.1, 0.08, [((decoding,), 0.03, 0.03), ((own("f"),), 0.05, 0.05)])
    rank = dataclasses.replace(rank, loader=Loader("DataLoader", is_drop_in=is_in_use))
    report = Report(made_run(rank, cpus=1))
    saved = [remedy.seconds_saved for remedy in report.remedies if "drop_in" in remedy.change]
    assert saved == ([] if is_in_use else [pytest.approx(0.03 * (1 - 1 / 5))])
    assert "ImageFile.load" not in str(report)


def test_the_drop_in_promises_less_where_images_are_converted_to_another_mode():
    convert = Frame("PIL", "PIL/Image.py", "Image.convert", 5)
    decoding = Frame("PIL", "PIL/ImageFile.py", "ImageFile.load", 5)
    rank = made_rank(0.1, 0.08, [((convert, decoding), 0.055, 0.055), ((convert,), 0.025, 0.025)])
    (remedy,) = (r for r in Report(made_run(rank, cpus=1)).remedies if "drop_in" in r.change)
    assert remedy.seconds_saved == pytest.approx(0.08 * (1 - 1 / 1.35))


@pytest.mark.parametrize(("ratio", "cause"), [(0.3, "precision"), (0.95, "compute")])
def test_mixed_precision_is_advised_if_its_trial_gained(ratio, cause):
    sites = (Site("Linear", "layer", 0.1, flops=1e9, least=0.1),)
    switches = (Switch("no_mixed_precision", time_ratio=ratio),)
    rank = made_rank(device="cuda", sites=sites, switches=switches)
    report = Report(made_run(rank, reading={"gpus": {"A": 1.0}}))
    assert report.cause == cause
    for remedy in report.remedies:
        assert remedy.share_saved == pytest.approx(0.7)
        assert "This changes what is trained" in str(remedy)


def test_a_profiler_is_named_without_a_made_up_gain_and_compare_names_it_too():
    slow = made_run(made_rank(0.2, switches=(Switch("torch_profiler", "train.py:3"),)))
    (remedy,) = Report(slow).remedies
    assert (remedy.speedup, remedy.change) == (1, {"switch_off": "torch_profiler"})
    comparison = compare(made_run(made_rank(0.1)), slow)
    assert comparison.diagnosed == "debug_setting"
    assert "profiler" in comparison.cause
    assert "torch_profiler: none -> on" in comparison.changed


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [([100, 200, 300, 400], "memory_growth"), ([100, 400, 400, 400], "compute")],
    ids=["steady", "once"],
)
def test_memory_that_grows_steadily_is_traced_to_its_holder(sizes, cause):
    memory = tuple(Memory(1.5 + i, size * 10**6) for i, size in enumerate(sizes))
    holders = (Holder("outputs", "train.py:12", 1.0, 1e7),)
    report = Report(made_run(made_rank(memory=memory, holders=holders)))
    assert report.cause == cause
    assert ("`outputs` at train.py:12" in str(report)) == (cause == "memory_growth")


def test_samples_from_outside_get_a_verdict_without_steps(tmp_path):
    script = tmp_path / "train.py"
    script.write_text("for x in data:\n model(x).backward()\n with torch.no_grad():\n  model(v)\n")
    torch = "/env/lib/python3.12/site-packages/torch"
    layer = (f"{torch}/nn/modules/module.py", "_call_impl", 1)
    backward = (f"{torch}/autograd/__init__.py", "backward", 1)
    stacks = [(2, layer)] * 10 + [(2, backward)] * 10 + [(4, layer)] * 30
    samples = [
        OutsideSample("main", ((str(script), "<module>", number), leaf), 0.1, 0.1)
        for number, leaf in stacks
    ]
    report = Report(made_run(rank_from_samples(samples, 5.0), ending="attached"))
    assert (report.cause, report.step_seconds) == ("validation", 0)
    assert "60% of the time" in str(report)
    assert "train.py:4" in str(report)


PIL_LOAD = Frame("PIL", "PIL/ImageFile.py", "ImageFile.load", 9)
RESIZE = Frame("torchvision", "torchvision/transforms/transforms.py", "Resize.forward", 9)
COLLATE = Frame("torch", "torch/utils/data/_utils/collate.py", "collate_tensor_fn", 9)
ENTRY = own("Photos.__getitem__")


@pytest.mark.parametrize("is_blocked", [False, True])
def test_the_cause_and_the_loaders_other_costs_sum_to_at_most_the_whole(is_blocked):
    parts = {"first": 0.05, "second": 0.03}
    leaf = () if is_blocked else (PIL_LOAD,)
    work = [((ENTRY, own(n), *leaf), s, s * (not is_blocked)) for n, s in parts.items()]
    rank = made_rank(0.12, 0.1, [*work, ((ENTRY, own("third")), 0.02, 0.02)])
    finding = diagnose(made_run(rank, cpus=1)).findings[0]
    listed = re.findall(r"(\d+)%", " ".join([finding.explanation, *finding.evidence]))
    assert listed == ["80", "20"]


def test_smaller_files_also_save_their_resizing():
    work = [((ENTRY, PIL_LOAD), 0.06, 0.06), ((ENTRY, RESIZE), 0.03, 0.03), ((ENTRY,), 0.01, 0.01)]
    remedies = Report(made_run(made_rank(0.12, 0.1, work))).remedies
    assert [r.seconds_saved for r in remedies if r.kind == "fix"] == [pytest.approx(0.09)]


def test_a_library_that_only_computes_is_never_slow_storage():
    rotate = Frame("scipy", "scipy/ndimage/_interpolation.py", "rotate", 9)
    rank = made_rank(0.12, 0.1, [((ENTRY, rotate), 0.1, 0.02)])
    assert diagnose(made_run(rank, cpus=1)).cause == "function"


@pytest.mark.parametrize(("step", "cause"), [(0.002, "collation"), (0.004, "compute")])
def test_tensors_in_memory_are_advised_indexing_by_batch_and_never_workers(step, cause):
    rank = made_rank(step, 0.001, [((COLLATE,), 0.001, 0.001)], count=400, batch_size=128)
    report = Report(made_run(rank))
    assert report.cause == cause
    assert "index the tensors once for each batch" in " ".join(str(report).split())
    assert "num_workers" not in str(report)


def test_a_worker_is_not_advised_for_less_work_than_handing_a_batch_over():
    def kinds(scale):
        rank = made_rank(2 * scale, scale, [((ENTRY,), scale, scale)], count=400)
        return {remedy.kind for remedy in Report(made_run(rank)).remedies}

    assert (kinds(0.001), kinds(0.1)) == ({"fix"}, {"fix", "workers"})


def test_the_scripts_flag_for_workers_is_named():
    rank = augmenting(options={"num_workers": "--jobs"})
    assert (
        "(the script's --jobs)" in Report(made_run(rank, reading={"own": 2.4})).remedies[0].advice
    )


def test_what_the_device_computes_during_compiling_is_not_saved_with_it():
    compiler = Frame("jax", "jax/_src/compiler.py", "backend_compile", 9)
    rank = spending(((LOOP, compiler), 0.3, {"device": "training"}), ((LOOP, compiler), 0.7, {}))
    steps = [
        dataclasses.replace(
            step, seconds=0.001 if index % 4 else 0.397, has_new_shape=not index % 4
        )
        for index, step in enumerate(rank.steps)
    ]
    rank = dataclasses.replace(rank, steps=tuple(steps), framework="jax")
    assert shares(rank) == {"compiling": 0.7, "model": 0.3}


def test_a_loader_under_a_progress_bar_is_not_logging():
    bar = Frame("tqdm", "tqdm/std.py", "tqdm.__iter__", 9)
    loader = Frame("torch", "torch/utils/data/dataloader.py", "DataLoader.__iter__", 9)
    drawing = Frame("tqdm", "tqdm/std.py", "tqdm.update", 9)
    rank = spending(((line(9), bar, loader), 0.3, {}), ((line(9), bar, drawing), 0.1, {}))
    assert shares(rank) == {"model": 0.6, "waiting for data": 0.3, "callbacks and logging": 0.1}


def test_raising_an_interval_saves_all_that_runs_at_it():
    parts = ((line(20, "print"),), 0.25, {}), ((line(21, "plot"),), 0.15, {})
    options = dict.fromkeys(("train.py:20", "train.py:21"), "--log-every")
    (remedy,) = Report(made_run(spending(*parts, options=options))).remedies
    assert remedy.advice.startswith("make --log-every far larger")
    assert remedy.share_saved == pytest.approx(0.4)


def test_flaxs_python_around_a_compiled_call_is_not_the_model():
    call = (LOOP, Frame("flax", "flax/nnx/transforms/compilation.py", "JitWrapped.__call__", 9))
    walk = (*call, Frame("flax", "flax/nnx/graphlib.py", "_graph_flatten", 9))
    rank = spending(
        (walk, 0.45, {}), (walk, 0.1, {"device": "training"}), ((LOOP,), 0.3, {}), model=call
    )
    rank = dataclasses.replace(
        rank, framework="jax", training_calls=((0, 1),), input_lines=(LOOP.where,)
    )
    assert shares(rank) == {"model": 0.55, "training framework": 0.45}
    assert "nnx.cached_partial" in Report(made_run(rank)).remedies[0].advice


@pytest.mark.parametrize(("leaf", "kept"), [("process.py", 2), ("connection.py", 3)])
def test_only_a_forked_child_loses_the_frames_above_the_fork(leaf, kept):
    files = ["multiprocessing/popen_fork.py", f"multiprocessing/{leaf}"]
    entries = [("", "train.py", "/train.py", "main", 1), *(("python", f, f, "f", 1) for f in files)]
    assert len(FrameTable().number(entries)) == kept


def test_a_tokenizer_that_fills_the_cores_is_not_advised_workers():
    encode = Frame("transformers", "transformers/tokenization_utils_fast.py", "encode", 9)
    rank = made_rank(0.12, 0.1, [((ENTRY, encode), 0.1, 0.005)])
    report = Report(made_run(rank, cpus=2, reading={"own": 1.9}))
    assert (report.cause, [remedy.kind for remedy in report.remedies]) == ("function", ["fix"])


def test_compiling_that_is_seen_without_steps_may_be_the_start_of_the_job():
    compiler = Frame("jax", "jax/_src/compiler.py", "backend_compile", 9)
    rank = dataclasses.replace(spending(((LOOP, compiler), 0.6, {})), steps=())
    assert "when any job starts" in diagnose(made_run(rank)).explanation


def test_a_loader_that_waits_inside_tensorflows_conversion_is_not_slow_storage():
    convert = Frame("tensorflow", "tensorflow/python/framework/constant_op.py", "constant", 9)
    rank = made_rank(0.12, 0.1, [((ENTRY, convert), 0.1, 0.02)])
    assert Report(made_run(rank)).cause == "function"


def test_a_py_dataset_is_not_advised_the_one_worker_that_it_has():
    rank = made_rank(0.1, 0.04, [((ENTRY,), 0.04, 0.0)])
    rank = dataclasses.replace(rank, loader=Loader("PyDataset", 0))
    assert [r.workers for r in Report(made_run(rank)).remedies if r.workers] == [2]


def test_eager_kernels_that_compute_nothing_show_what_dispatch_costs():
    def kernel(name):
        return LOOP, Frame("tensorflow", "tensorflow/python/ops/gen_ops.py", name, 9)

    parts = (kernel("read_variable_op"), 0.3, {}), (kernel("mul"), 0.6, {})
    rank = spending(*parts, model=kernel("mat_mul"), switches=(Switch("tf_not_compiled"),))
    assert Report(made_run(rank)).remedies[0].share_saved == pytest.approx(0.9)


def test_the_python_profiler_that_pytorchs_sets_is_not_a_second_cause():
    rank = spending(switches=(Switch("python_profiler"), Switch("torch_profiler")))
    assert [item.subject for item in diagnose(made_run(rank)).findings] == ["torch_profiler"]


def test_an_embeddings_dense_gradient_gets_its_own_advice():
    sites = (Site("Embedding", "layer", 0.001, 0.069, least=1e-5), Site("SGD", "optimizer", 0.02))
    rank = spending(sites=(*sites, Site("Linear", "layer", 0.01, least=0.01)))
    (remedy,) = Report(made_run(rank)).remedies
    assert remedy.advice.startswith("sparse=True for Embedding")
    assert remedy.share_saved == pytest.approx(0.9, abs=0.01)
    assert remedy.caveat


def test_predict_in_every_step_is_neither_evaluation_to_drop_nor_recompiling():
    predict = (line(20, "m.predict"), Frame("keras", "keras/src/trainer.py", "Trainer.predict", 9))
    trace = Frame("tensorflow", "tensorflow/func_graph.py", "func_graph_from_py_func", 9)
    (finding,) = diagnose(
        made_run(spending((predict, 0.5, {}), ((*predict, trace), 0.3, {})))
    ).findings
    assert finding.remedies[0].advice.startswith("predict_on_batch()")
    assert finding.remedies[0].share_saved == pytest.approx(0.8)


@pytest.mark.parametrize(("call", "advice"), [("iter", "call iter() once"), ("", "persistent_")])
def test_a_new_iterator_for_each_batch_is_told_from_epochs_of_one_batch(call, advice):
    rank = made_rank(0.1, 0.09, [((ENTRY,), 0.001, 0.001)], workers=2)
    fetch = dataclasses.replace(rank.samples[-1], stack=(-1, *rank.samples[-1].stack))
    rank = dataclasses.replace(
        rank,
        steps=tuple(dataclasses.replace(step, opens_epoch=True) for step in rank.steps),
        frames=(*rank.frames, line(9, call)),
        samples=(*rank.samples[:-1], fetch),
    )
    assert Report(made_run(rank)).remedies[0].advice.startswith(advice)


@pytest.mark.parametrize(
    ("leaf", "advice"),
    [
        (Frame("tensorflow", "tensorflow/tensor_shape.py", "check", 9), "yield whole batches"),
        (own("generator"), "put the data on a local disk"),
    ],
)
def test_tf_datas_cost_of_calling_a_generator_is_not_slow_storage(leaf, advice):
    call = Frame("tensorflow", "tensorflow/python/ops/script_ops.py", "FuncRegistry.__call__", 9)
    rank = made_rank(0.1, 0.09, [((leaf,), 0.06, 0.01)], workers=1)
    rank = dataclasses.replace(
        rank,
        frames=(*rank.frames, call),
        samples=(
            rank.samples[0],
            Sample("thread", "steps", (-1, 3), 200, 2.4, 0.4),
            rank.samples[2],
        ),
        loader=Loader("tf.data", stages=(Stage("from_generator()", "python", 0.09),)),
    )
    (remedy,) = Report(made_run(rank)).remedies
    assert remedy.advice.startswith(advice)


def test_an_update_that_jax_has_not_compiled_is_found():
    update = (line(11), Frame("optax", "optax/_src/update.py", "apply_updates", 9))
    rank = dataclasses.replace(spending((update, 0.7, {}), model=(LOOP,)), framework="jax")
    report = Report(made_run(dataclasses.replace(rank, training_calls=((0,),))))
    assert report.cause == "eager_execution"
    assert report.remedies[0].share_saved == pytest.approx(0.7)


def test_padding_costs_its_share_of_the_model():
    report = Report(made_run(spending(switches=(Switch("padding", time_ratio=0.25),))))
    assert (report.cause, report.remedies[0].share_saved) == ("padding", pytest.approx(0.75))


def test_a_batch_of_many_tensors_is_not_advised_more_workers():
    rank = made_rank(0.1, 0.07, [((ENTRY,), 0.02, 0.02)], workers=1)
    rebuild = Frame("torch", "torch/multiprocessing/reductions.py", "rebuild_storage_fd", 9)
    fetch = dataclasses.replace(rank.samples[-1], stack=(-1, *rank.samples[-1].stack))
    frames, samples = (*rank.frames, rebuild), (*rank.samples[:-1], fetch)
    (remedy,) = Report(made_run(dataclasses.replace(rank, frames=frames, samples=samples))).remedies
    assert remedy.advice.startswith("fewer tensors")


def test_an_npz_file_that_is_read_for_each_example_is_named():
    read = Frame("numpy", "numpy/lib/_npyio_impl.py", "NpzFile.__getitem__", 9)
    report = Report(made_run(made_rank(0.1, 0.09, [((ENTRY, read), 0.09, 0.09)]), cpus=1))
    assert ".npz file once" in report.remedies[0].advice


def test_a_larger_batch_saves_the_frameworks_work_for_each_step_too():
    site = Site("LSTM", "layer", 0.08, operations=500, fixed=0.08, least=0.08)
    rank = spending(((TRAINER,), 0.2, {}), model=(TRAINER, MODULE), sites=(site,), batch_size=4)
    assert Report(made_run(rank)).remedies[0].share_saved == pytest.approx(0.75)
