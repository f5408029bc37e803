"""The steps, lines and settings that the probe finds in real loops of each framework."""

import sys
import time

import numpy as np
import pytest

from stoker.doctor import Recorder

FILE = "test_doctor_loops.py"
X = np.random.default_rng(0).random((8, 4), dtype=np.float32)


def record(train, **options):
    """The rank that ran `train`. A recorder sees a loop just as the command does."""
    recorder = Recorder(quiet=True, **options)
    recorder.start()
    try:
        train()
    finally:
        recorder.stop()
    run = recorder.report._run
    assert run.problems == ()
    return run.ranks[0]


def here():
    return f"{FILE}:{sys._getframe(1).f_lineno}"


def switches(rank):
    return {switch.name for switch in rank.switches}


class TestPyTorch:
    @pytest.fixture
    def torch(self):
        torch = pytest.importorskip("torch")
        yield torch
        assert not torch.overrides._get_current_function_mode_stack()

    def loader(self, torch, count):
        return torch.utils.data.DataLoader(torch.ones(count, 4))

    def test_accumulated_batches_are_one_step(self, torch):
        def train():
            model = torch.nn.Linear(4, 1)
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for number, x in enumerate(self.loader(torch, 24), start=1):
                model(x).sum().backward()
                if number % 3 == 0:
                    optimizer.step()

        assert [step.batches for step in record(train).steps] == [3] * 8
        assert len(record(train, steps=5).steps) == 5

    @pytest.mark.parametrize("critic_updates", [1, 3])
    def test_two_optimizers_without_a_loader_make_one_step_a_round(self, torch, critic_updates):
        def train():
            models = [torch.nn.Linear(4, 1) for _ in range(2)]
            optimizers = [torch.optim.SGD(model.parameters(), 0.1) for model in models]
            for _ in range(12):
                for turn in [0] * critic_updates + [1]:
                    models[turn](torch.ones(4)).sum().backward()
                    optimizers[turn].step()

        # The first round's updates are taken for steps until the second optimizer appears.
        assert len(record(train).steps) == 12 + critic_updates - 1

    @pytest.mark.parametrize(("longest", "found"), [(10, [("padding", 0.25)]), (33, [])])
    def test_padding_beyond_the_longest_sequence_is_measured(self, torch, longest, found):
        def train():
            model = torch.nn.Linear(40, 1)
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            rows = [{"attention_mask": torch.arange(40) < n} for n in [2, longest] * 8]
            for batch in torch.utils.data.DataLoader(rows, 2):
                model(batch["attention_mask"].float()).sum().backward()
                optimizer.step()

        assert [(switch.name, switch.time_ratio) for switch in record(train).switches] == found

    def test_a_hook_is_part_of_the_model_only_if_gradients_pass_through_it(self, torch):
        lines = {}

        def watch(module, inputs, output):
            lines["watch"], _ = here(), output.detach().flatten()

        def scale(module, inputs, output):
            lines["scale"], output = here(), output * 2
            return output

        def train():
            model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 1))
            model[0].register_forward_hook(watch)
            model[0].register_forward_hook(scale)
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for x in self.loader(torch, 8):
                model(x).sum().backward()
                optimizer.step()

        found = record(train).model_lines
        assert [name for name, line in lines.items() if line in found] == ["scale"]

    def test_a_loader_for_validation_alone_hides_no_step(self, torch):
        def train():
            model = torch.nn.Linear(4, 1)
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for number in range(20):
                model(torch.ones(4)).sum().backward()
                optimizer.step()
                with torch.no_grad():
                    _ = [model(x) for x in self.loader(torch, 3 * (number % 5 == 4))]

        rank = record(train)
        assert (len(rank.steps), rank.loader) == (20, None)

    @pytest.mark.parametrize("is_functional", [False, True])
    def test_an_update_by_hand_is_the_models_and_other_tensor_work_is_not(
        self, torch, is_functional
    ):
        lines, results = {}, []

        def train():
            weight = torch.ones(4, 1, requires_grad=True)
            for _ in range(10):
                x, lines["input"] = torch.from_numpy(X), here()
                loss, lines["loss"] = (x @ weight).square().mean(), here()
                if is_functional:
                    (weight.grad,) = torch.autograd.grad(loss, weight)
                else:
                    loss.backward()
                change, lines["change"] = 0.1 * weight.grad, here()
                _, lines["update"] = weight.data.sub_(change), here()
                _, lines["norm"] = weight.grad.norm(), here()
                _, lines["metric"] = (x @ weight).abs().mean(), here()
                weight.grad = None
            results.append(weight.tolist())

        rank = record(train)
        train()
        assert results[0] == results[1]
        assert len(rank.steps) == 10
        own = {name for name, line in lines.items() if line in rank.model_lines}
        assert own == {"loss", "change", "update"}
        assert lines["input"] in rank.input_lines
        assert lines["metric"] not in rank.input_lines

    def test_evaluation_is_told_by_its_gradients_and_not_by_its_name(self, torch):
        class Slow(torch.nn.Linear):
            def forward(self, x):
                time.sleep(0.1 * (not self.training))
                return super().forward(x)

        @torch.no_grad()
        def save_checkpoint(model):
            model.eval()(torch.ones(4))
            model.train()

        def train():
            model = Slow(4, 1)
            for number in range(24):
                model(torch.ones(4)).sum().backward()
                if number % 3 == 0:
                    save_checkpoint(model)

        recorder = Recorder(quiet=True)
        recorder.start()
        train()
        recorder.stop()
        phases = {phase.name: phase.seconds for phase in recorder.report._diagnosis.phases}
        assert phases["evaluation"] > 0.01
        assert phases["checkpoints"] == 0

    @pytest.mark.parametrize("name", ["anomaly_detection", "torch_profiler", "float64", None])
    def test_a_setting_that_stays_on_is_seen(self, torch, name):
        def train():
            dtype = torch.float64 if name == "float64" else torch.float32
            model = torch.nn.Linear(4, 1, dtype=dtype)
            profiler = torch.autograd.profiler.profile(enabled=name == "torch_profiler")
            with torch.autograd.set_detect_anomaly(name == "anomaly_detection"), profiler:
                for _ in range(8):
                    model(torch.ones(4, dtype=dtype)).sum().backward()

        assert switches(record(train)) - {"python_profiler"} == {name} - {None}

    def test_anomaly_detection_is_timed_and_still_names_the_scripts_line(self, torch):
        def train(last, count=20):
            weight = torch.ones(1, requires_grad=True)
            with torch.autograd.set_detect_anomaly(True):
                for value in [1.0] * count + [last]:
                    (weight * value).sqrt().backward()

        found = {switch.name: switch for switch in record(lambda: train(1.0)).switches}
        assert found["anomaly_detection"].seconds > 0
        assert 0 < found["anomaly_detection"].time_ratio < 1
        for count in (12, 13):  # in step 13, the traceback comes from a table
            with pytest.warns(match="SqrtBackward") as warned, pytest.raises(RuntimeError):
                record(lambda count=count: train(-1.0, count))
            assert ".sqrt()" in str(warned[0].message).partition("(Triggered")[0].splitlines()[-2]

    def test_a_forward_pass_that_nothing_learns_from_is_known(self, torch):
        lines = []

        def train():
            model = torch.nn.Linear(4, 1)
            for _ in range(6):
                model(torch.ones(4)).sum().backward()
                model(torch.ones(4)), lines.append(here())

        rank = record(train)
        assert rank.unused_lines == (lines[0],)
        assert lines[0] not in rank.model_lines

    def test_a_profile_of_a_few_steps_is_no_setting(self, torch):
        def train():
            model = torch.nn.Linear(4, 1)
            for number in range(20):
                with torch.autograd.profiler.profile(enabled=number < 5):
                    model(torch.ones(4)).sum().backward()

        assert "torch_profiler" not in switches(record(train))

    def test_the_variable_that_keeps_graphs_is_found_with_its_line(self, torch):
        lines = []

        def train():
            model, kept, numbers = torch.nn.Linear(512, 1), [], []
            for _ in range(24):
                model(torch.ones(1, 512)).sum().backward()
                numbers.append(1.0)
                kept.append(model(torch.ones(4096, 512)).mean()), lines.append(here())

        holder = record(train).holders[0]
        assert (holder.name, holder.where, holder.keeps_graph) == ("kept", lines[0], True)
        assert holder.items_per_step == 1

    def test_an_iterable_dataset_is_known_to_split_its_work_or_not(self, torch):
        class Whole(torch.utils.data.IterableDataset):
            def __iter__(self):
                return iter(torch.ones(3, 4))

        class Split(Whole):
            def __iter__(self):
                worker = torch.utils.data.get_worker_info()
                return iter(torch.ones(3, 4)[worker.id :: worker.num_workers] if worker else X)

        def repeats(dataset):
            def train():
                weight = torch.ones(4, requires_grad=True)
                for x in torch.utils.data.DataLoader(dataset):
                    (x * weight).sum().backward()

            return record(train).loader.repeats_in_workers

        chain = torch.utils.data.ChainDataset
        datasets = Whole(), Split(), chain([Split(), Split()]), chain([Split(), Whole()]), X
        assert [repeats(dataset) for dataset in datasets] == [True, False, False, True, False]

    @pytest.mark.slow
    def test_a_compiled_step_is_compiled_as_often_as_unwatched(self, torch):
        def graphs(watching):
            def backend(graph, _):
                compiled.append(graph)
                return graph

            def step(x):
                model(x).sum().backward()
                optimizer.step()
                with torch.no_grad():
                    return model(x)

            torch.compiler.reset()
            compiled, model = [], torch.nn.Linear(4, 1)
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            run = torch.compile(step, backend=backend)
            return watching(lambda: [run(x) for x in self.loader(torch, 9)]), len(compiled)

        rank, count = graphs(record)
        assert (len(rank.steps), count) == (9, graphs(lambda train: train())[1])


class TestJax:
    @pytest.fixture
    def jax(self):
        jax = pytest.importorskip("jax")
        yield jax
        jax.config.update("jax_debug_nans", False)

    def test_a_compiled_update_after_compiled_gradients_is_not_a_second_step(self, jax):
        def train():
            gradients = jax.jit(jax.value_and_grad(lambda w, x: jax.numpy.square(x @ w).mean()))
            update = jax.jit(lambda weight, gradient: weight - 0.1 * gradient)
            weight = jax.numpy.ones((4, 2))
            for _ in range(10):
                _, gradient = gradients(weight, X)
                weight = update(weight, gradient)

        rank = record(train)
        assert (len(rank.steps), len(rank.training_calls)) == (10, 1)

    @pytest.mark.parametrize("style", ["jit", "donating", "ahead", "eager", "checked"])
    def test_each_call_that_takes_gradients_is_a_step(self, jax, style):
        results = []

        def loss_of(weight, x):
            return jax.numpy.square(x @ weight).mean()

        def train():
            def step(weight, x):
                return weight - 0.1 * jax.grad(loss_of)(weight, x)

            weight = jax.random.normal(jax.random.key(0), (4, 2))
            evaluate = jax.jit(loss_of)
            if style != "eager":
                step = jax.jit(step, donate_argnums=[0] * (style == "donating"))
            if style == "ahead":
                step = step.lower(weight, X).compile()
            jax.config.update("jax_debug_nans", style == "checked")
            for _ in range(10):
                weight = step(weight, X)
                loss = evaluate(weight, X)
            results.append(float(loss))

        rank = record(train)
        train()
        assert results[0] == results[1]
        # JAX does not report the first call of a function that was compiled ahead.
        assert (rank.framework, len(rank.steps)) == ("jax", 10 - (style == "ahead"))
        assert rank.inference_calls
        expected = {"eager": {"jax_not_compiled"}, "checked": {"jax_debug_nans"}}
        assert switches(rank) - {"python_profiler"} == expected.get(style, set())

    @pytest.mark.filterwarnings("ignore:invalid value")
    def test_the_scripts_check_for_nan_still_raises(self, jax):
        def train():
            divide = jax.jit(lambda x: x / x)
            with jax.debug_nans(True):
                for value in (1.0, 1.0, 1.0, 0.0):
                    divide(np.float32([value]))

        with pytest.raises(FloatingPointError):
            record(train)


class TestTensorFlow:
    @pytest.fixture
    def tf(self):
        return pytest.importorskip("tensorflow")

    @pytest.mark.parametrize("is_compiled", [False, True])
    @pytest.mark.parametrize("has_dataset", [False, True])
    def test_each_tape_is_a_step(self, tf, is_compiled, has_dataset):
        weight = tf.Variable(tf.ones((4, 1)))

        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(x @ weight))
            weight.assign_sub(0.1 * tape.gradient(loss, weight))

        def train():
            run, evaluate = tf.function(step) if is_compiled else step, tf.function(tf.reduce_sum)
            for x in tf.data.Dataset.from_tensors(X).repeat(10) if has_dataset else [X] * 10:
                run(x)
                evaluate(x)

        rank = record(train)
        assert (rank.framework, len(rank.steps)) == ("tensorflow", 10)
        assert ("tf_not_compiled" in switches(rank)) != is_compiled

    def test_a_stage_under_repeat_is_timed_and_named_by_its_costly_line(self, tf):
        weight, lines = tf.Variable(1.0), []
        png = tf.io.encode_png(tf.zeros((8, 8, 3), tf.uint8))

        def load(data):
            image, _ = tf.io.decode_png(data), lines.append(here())
            return tf.cast(image, tf.float32)

        def train():
            data = tf.data.Dataset.from_tensor_slices([png] * 8)
            mapped = data.map(tf.autograph.experimental.do_not_convert(load))
            for x in mapped.repeat(8).batch(4):
                with tf.GradientTape() as tape:
                    loss = tf.reduce_mean(x * weight)
                tape.gradient(loss, weight)

        (stage,) = (stage for stage in record(train).loader.stages if stage.kind == "map")
        assert (stage.operation, stage.where, stage.is_random) == ("DecodePng", lines[0], False)
        assert stage.seconds > 0

    def test_a_function_that_takes_an_iterator_has_its_waits_and_its_python_seen(self, tf):
        weight = tf.Variable(1.0)

        def load(number):
            return tf.numpy_function(
                lambda n: time.sleep(0.03) or np.float32(n), [number], "float32"
            )

        @tf.function
        def step(batches):
            with tf.GradientTape() as tape:
                loss = next(batches) * weight
            weight.assign_sub(tape.gradient(loss, weight))

        def train():
            batches = iter(tf.data.Dataset.range(100).map(load))
            for _ in range(20):
                step(batches)

        rank = record(train)
        assert rank.hidden_waits == ""
        assert sum(step.wait for step in rank.steps) > 0
        (stage,) = (stage for stage in rank.loader.stages if stage.kind == "python")
        assert stage.seconds >= 0.02
        assert stage.where in {f.where for f in rank.frames if f.function == "<lambda>"}
