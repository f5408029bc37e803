"""Trains a small Keras model from scratch, on any back end.

    pip install keras jax
    KERAS_BACKEND=jax python examples/train_keras.py photos

The folder holds train/ and test/, each with a sub-folder for each class.
"""

import argparse
from pathlib import Path
from typing import Any

import keras

import stoker
from stoker import ops

SIZE = 64


def make_model(classes: int) -> Any:
    model = keras.Sequential([keras.Input((SIZE, SIZE, 3))])
    for filters in (16, 32, 64):
        model.add(keras.layers.Conv2D(filters, 3, strides=2, activation="relu"))
    model.add(keras.layers.GlobalAveragePooling2D())
    model.add(keras.layers.Dense(classes, activation="softmax"))
    model.compile(
        keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args()

    train = (
        stoker.image_folder(options.folder / "train")
        .shuffle(seed=0)
        .map(ops.RandomResizedCrop(SIZE, scale=(0.3, 1)), ops.HorizontalFlip())
        .map(ops.Normalize.imagenet())
        .batch(16)
    )
    test = (
        stoker.image_folder(options.folder / "test", classes=train.classes)
        .map(ops.SmartResize(SIZE), ops.Normalize.imagenet())
        .batch(16)
    )
    keras.utils.set_random_seed(0)
    model = make_model(len(train.classes))
    model.fit(train.loader(framework="keras"), epochs=options.epochs, verbose=2)
    _, accuracy = model.evaluate(test.loader(framework="keras"), verbose=0)
    print(f"test accuracy: {accuracy:.1%}")


if __name__ == "__main__":
    main()
