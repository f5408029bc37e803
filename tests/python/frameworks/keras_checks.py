"""What Keras makes of stoker's loaders. test_keras_backends.py runs this once for each back end."""

import os
import time
import warnings

import numpy as np
import pytest

import stoker

IS_LEGACY = os.environ.get("TF_USE_LEGACY_KERAS") == "1"
if IS_LEGACY:
    import tf_keras as keras
else:
    import keras

COUNT = 22  # six batches of four, the last one short


class Numbers:
    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        return np.float32([index]), index % 2


PLAIN = stoker.from_dataset(Numbers())
SHUFFLED = PLAIN.shuffle(seed=3).batch(4)


class Recorder(keras.metrics.Metric):
    """Keeps the predictions of an epoch in the order in which the model met them."""

    def __init__(self):
        super().__init__(name="recorder")
        self.place = self.add_weight(name="place", shape=(COUNT,), initializer="zeros")
        self.weight = self.add_weight(name="weight", shape=(COUNT,), initializer="zeros")
        self.steps = self.add_weight(name="steps", shape=(), initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        ops = keras.backend if IS_LEGACY else keras.ops
        rows = ops.one_hot(ops.cast(y_pred[:, 0], "int32"), COUNT)
        weights = 1.0 if sample_weight is None else ops.reshape(sample_weight, (-1, 1))
        self.steps.assign_add(1.0)
        self.place.assign_add(ops.sum(rows, axis=0) * self.steps)
        self.weight.assign_add(ops.sum(rows * weights, axis=0))

    def reset_state(self):
        for variable in (self.place, self.weight, self.steps):
            variable.assign(np.zeros(variable.shape, np.float32))

    def result(self):
        return self.steps + 0


def make_model(*first_layers):
    """The identity, which learns nothing."""
    identity = keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    model = keras.Sequential([*first_layers, identity])
    model.recorder = Recorder()
    model.compile(keras.optimizers.SGD(0.0), "mse", weighted_metrics=[model.recorder])
    return model


@pytest.fixture(scope="module")
def model():
    return make_model()


def places(batches):
    """For each sample, the sum of the steps that hold it, counting from 1."""
    found = np.zeros(COUNT)
    for step, batch in enumerate(batches, 1):
        np.add.at(found, batch[0][:, 0].astype(int), step)
    return found.tolist()


def epochs_of(pipeline, count):
    with pipeline.loader() as loader:
        return [list(loader) for _ in range(count)]


def fit(model, loader, callbacks=(), **options):
    """What the model met in each epoch, as places() gives it."""
    seen = []

    def note(*_):
        getattr(model, "jax_state_sync", lambda: None)()
        seen.append(model.recorder.place.numpy().tolist())

    hook = "on_test_begin" if "validation_data" in options else "on_epoch_end"
    noting = keras.callbacks.LambdaCallback(**{hook: note})
    model.fit(loader, verbose=0, callbacks=[noting, *callbacks], **options)
    return seen


@pytest.mark.parametrize("pipeline", [SHUFFLED, PLAIN.shuffle(seed=1).batch(11)], ids=["6", "2"])
def test_fit_meets_the_loaders_epochs_in_order_despite_probes(pipeline):
    expected = [places(epoch) for epoch in epochs_of(pipeline, 3)]
    assert expected[0] != expected[1]
    with pipeline.loader(framework="keras") as loader:
        assert loader[0][0].shape[1:] == (1,)
        assert fit(make_model(), loader, epochs=3) == expected
        assert loader.epoch == 3


def test_predict_and_evaluate_go_in_order(model):
    with PLAIN.batch(4).loader(framework="keras") as loader:
        for _ in range(2):
            assert model.predict(loader, verbose=0)[:, 0].tolist() == list(range(COUNT))
        assert model.predict(loader, steps=2, verbose=0)[:, 0].tolist() == list(range(8))
        loss = np.mean([(i - i % 2) ** 2 for i in range(COUNT)])
        assert model.evaluate(loader, verbose=0)[0] == pytest.approx(loss)
    with PLAIN.select("data").batch(4).loader(framework="keras") as loader:
        assert model.predict(loader, verbose=0)[:, 0].tolist() == list(range(COUNT))


def test_steps_per_epoch_moves_on_to_other_samples(model):
    epochs = epochs_of(SHUFFLED, 4)
    stream = [batch for epoch in epochs for batch in epoch]
    # Keras 2 starts a pass for each of its epochs, while Keras 3 goes on with the same one.
    expected = [places(epochs[i][:3] if IS_LEGACY else stream[3 * i : 3 * i + 3]) for i in range(4)]
    with SHUFFLED.loader(framework="keras") as loader:
        assert fit(model, loader, epochs=4, steps_per_epoch=3) == expected
    with SHUFFLED.loader(framework="keras") as loader:
        assert fit(model, loader, steps_per_epoch=1) == [places(epochs[0][:1])]
        assert fit(model, loader, steps_per_epoch=1) == [places(epochs[1][:1])]


def test_an_endless_pipeline_is_one_stream(model):
    endless = PLAIN.shuffle(seed=3).repeat().batch(4)
    stream = list(endless.take(12))
    with endless.loader(framework="keras") as loader:
        seen = fit(model, loader, epochs=3, steps_per_epoch=4, shuffle=False)
    assert seen == [places(stream[i : i + 4]) for i in (0, 4, 8)]


def test_class_weight_and_the_valid_field_become_sample_weights(model):
    with SHUFFLED.loader(framework="keras") as loader:
        fit(model, loader, class_weight={0: 1.0, 1: 3.0})
    assert model.recorder.weight.numpy().tolist() == [1, 3] * 11
    padded = PLAIN.select("data", "label", "valid").batch(4, pad_last=True)
    nested = PLAIN.select(inputs="data", targets="label", weights="valid").batch(4, pad_last=True)
    for pipeline in (padded, nested):
        with pipeline.loader(framework="keras") as loader:
            fit(model, loader)
        assert model.recorder.weight.numpy().tolist() == [1] * COUNT


def test_validation_data_leaves_training_alone(model):
    with SHUFFLED.loader(framework="keras") as train, PLAIN.batch(4).loader("keras") as held_out:
        seen = fit(model, train, epochs=2, validation_data=held_out)
    assert seen == [places(epoch) for epoch in epochs_of(SHUFFLED, 2)]
    assert model.recorder.place.numpy().tolist() == places(PLAIN.batch(4))


def test_initial_epoch_chooses_the_epoch(model):
    epochs = [places(epoch) for epoch in epochs_of(SHUFFLED, 4)]
    with SHUFFLED.loader(framework="keras") as loader:
        assert fit(model, loader, initial_epoch=2, epochs=4) == epochs[2:]
    with SHUFFLED.loader(framework="keras", epoch=1) as loader:
        assert fit(model, loader, initial_epoch=3, epochs=4) == epochs[1:2]


def test_an_endless_pipeline_continues_from_one_fit_to_the_next(model):
    endless = PLAIN.shuffle(seed=3).repeat().batch(4)
    stream = list(endless.take(12))
    options = {"steps_per_epoch": 3, "shuffle": False}
    with endless.loader(framework="keras") as loader:
        assert fit(model, loader, initial_epoch=2, epochs=3, **options) == [places(stream[6:9])]
        assert fit(model, loader, **options) == [places(stream[9:])]


@pytest.mark.parametrize("is_endless", [False, True])
def test_a_state_counts_the_batches_trained_on_and_not_those_read_ahead(model, is_endless):
    class Saver(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            time.sleep(0.01)  # lets the back end read ahead
            state = loader.state_dict()
            saved.append((state["epoch"], state["position"]))

    saved = []
    pipeline = PLAIN.shuffle(seed=3).repeat().batch(4) if is_endless else SHUFFLED
    with pipeline.loader(framework="keras") as loader:
        fit(model, loader, [Saver()], epochs=2, steps_per_epoch=6, shuffle=False)
    steps = [(0, step) if is_endless else divmod(step, 6) for step in range(1, 13)]
    assert saved == [(epoch, 4 * step) for epoch, step in steps]


def test_a_state_saved_at_an_epochs_end_starts_the_next(model):
    states = []
    with SHUFFLED.loader(framework="keras") as loader:
        saving = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: states.append(loader.state_dict())
        )
        seen = fit(model, loader, [saving], epochs=2)
    with SHUFFLED.loader(framework="keras") as loader:
        loader.load_state_dict(states[0])
        assert fit(model, loader) == seen[1:]


@pytest.mark.parametrize("done", [2, 5])
def test_a_state_from_mid_epoch_finishes_that_epoch(done):
    with SHUFFLED.loader() as loader:
        list(zip(range(done), loader, strict=False))
        state = loader.state_dict()
    first, second = epochs_of(SHUFFLED, 2)
    with SHUFFLED.loader(framework="keras") as loader, warnings.catch_warnings():
        warnings.filterwarnings("error", "Your input ran out")
        loader.load_state_dict(state)
        assert fit(make_model(), loader, epochs=2) == [places(first[done:]), places(second)]


def test_a_subclass_of_keras_dataset_gets_the_loaders_order(model):
    class Own(stoker.KerasDataset):
        loader = SHUFFLED.loader()

        def __len__(self):
            return len(self.loader)

        def __getitem__(self, index):
            return tuple(self.keras_batch(self.loader, index))

        def on_epoch_end(self):
            self.keras_epoch_end(self.loader)

    model.fit(Own(), epochs=2, verbose=0)
    np.testing.assert_array_equal(model.recorder.place.numpy(), places(SHUFFLED.loader(epoch=1)))


def test_a_wrapper_gets_the_batches_that_it_names(model):
    class Wrapper(keras.utils.Sequence):
        def __len__(self):
            return len(loader)

        def __getitem__(self, index):
            return tuple(loader[index])

        def on_epoch_end(self):
            loader.on_epoch_end()

    with SHUFFLED.loader(framework="keras") as loader:
        seen = fit(model, Wrapper(), epochs=2, shuffle=False)
        with pytest.raises(IndexError, match="no batch 6"):
            loader[6]
    epochs = [places(epoch) for epoch in epochs_of(SHUFFLED, 3)]
    assert seen == (epochs[:2] if IS_LEGACY else epochs[1:])  # Keras 3 ends an epoch at the start


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        (PLAIN, r"add \.batch"),
        (PLAIN.select("data", "label", "index").batch(4), "sample weights"),
        (PLAIN.select("data", "path").batch(4), "text in 'path'"),
    ],
)
def test_what_keras_would_misread_is_refused(pipeline, message):
    with pytest.raises(stoker.ArgumentError, match=message):
        pipeline.loader(framework="keras")


def numbered_images():
    return np.arange(COUNT, dtype=np.uint8).reshape(-1, 1, 1, 1).repeat(2, 1).repeat(2, 2)


@pytest.fixture(scope="module")
def image_model():
    model = make_model(keras.layers.GlobalMaxPooling2D())
    model.build((None, 2, 2, 1))
    return model


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_flow_gives_fit_every_sample_once_an_epoch(image_model, shuffle):
    generator = stoker.keras.ImageDataGenerator(horizontal_flip=True)
    flow = generator.flow(numbered_images(), np.zeros(COUNT), 4, shuffle)
    first, second = fit(image_model, flow, epochs=2)
    assert image_model.recorder.weight.numpy().tolist() == [1] * COUNT
    assert first != second
    if not shuffle:
        assert image_model.predict(flow, verbose=0)[:, 0].tolist() == list(range(COUNT))


def test_a_flow_with_extra_inputs_trains():
    image, extra = keras.Input((2, 2, 1)), keras.Input((1,))
    model = keras.Model([image, extra], keras.layers.GlobalMaxPooling2D()(image) - extra)
    model.compile("sgd", "mse")
    inputs = (numbered_images(), np.arange(COUNT, dtype=np.float32)[:, None])
    generator = stoker.keras.ImageDataGenerator()
    assert model.evaluate(generator.flow(inputs, np.ones(COUNT), 11), verbose=0) == 1
    assert not model.predict(generator.flow(inputs, batch_size=11), verbose=0).any()


def test_an_image_dataset_trains_and_predicts(image_model, tmp_path):
    for number, image in enumerate(numbered_images()):
        path = tmp_path / str(number // 11) / f"{number:02}.png"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(stoker._core.encode_png(image))
    options = {"color_mode": "grayscale", "image_size": 2, "batch_size": 4}
    shuffled = stoker.keras.image_dataset_from_directory(tmp_path, **options)
    first, second = fit(image_model, shuffled.cache().prefetch(-1), epochs=2)
    assert image_model.recorder.weight.numpy().tolist() == [1] * COUNT
    assert first != second
    plain = stoker.keras.image_dataset_from_directory(tmp_path, None, shuffle=False, **options)
    assert image_model.predict(plain, verbose=0)[:, 0].tolist() == list(range(COUNT))
