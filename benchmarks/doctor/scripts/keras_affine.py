"""Keras's ImageDataGenerator warps every image. The cure keeps only its flips."""

from common import options, photos
from keras.src.legacy.preprocessing.image import ImageDataGenerator
from keras_common import convnet, train

warps = {"shear_range": 0.2, "rotation_range": 10, "width_shift_range": 0.2}
generator = ImageDataGenerator(
    rescale=1 / 255,
    horizontal_flip=True,
    interpolation_order=options.order,
    **({} if options.cure else warps),
)
batches = generator.flow_from_directory(
    photos(96, 200), (299, 299), class_mode="sparse", batch_size=4
)
train(convnet(side=299, stride=12), batches)
