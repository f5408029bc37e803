// The two ways that TensorFlow and Keras fit an image to a size without distorting it.
#pragma once

#include "op/arguments.h"

namespace stoker {

// As tf.image.resize_with_pad: all of the image is kept.
void resize_with_pad(Program& program, Size size, const Resizing& resizing, const Border& border);

// As Keras's smart_resize: all of the size is filled.
void resize_with_crop(Program& program, Size size, const Resizing& resizing);

}  // namespace stoker
