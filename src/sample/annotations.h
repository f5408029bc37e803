// Masks, boxes and keypoints move with their image: the instructions that were appended to its
// program say how. A `field_count` limits a function to that many of the sample's first fields.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "image/program/motion.h"
#include "sample/sample.h"

namespace stoker {

// Settles which fields have a row for each box, and lets their length vary. Called before an op
// that may move or drop boxes is added; `mover` is its name, or empty if it does neither.
void prepare_annotations(Schema& schema, std::string_view mover);

// Starts the program of each image and mask, and makes boxes and keypoints float32.
void open_rasters(Sample& sample, size_t field_count);

// Moves the `chosen` annotations as `instructions` move the image.
void move_annotations(std::span<const Instruction> instructions, Sample& sample, size_t field_count,
                      std::span<const size_t> chosen);

// Replaces each box by what `change` gives. If that is nothing, the box is dropped together with
// its row of every per-object field.
void change_boxes(Sample& sample, size_t field_count,
                  const std::function<std::optional<Box>(const Box&)>& change);

// Throws unless the per-object fields have `count` rows. If the number of objects `changes`, which
// says how, it also throws for a field that may be per-object and has not been declared.
void check_object_rows(const Sample& sample, size_t field_count, int64_t count,
                       std::string_view changes);

// FieldSpec::mirrored from the pairs of keypoints that swap, such as the two eyes.
std::vector<int> mirror_order(const std::vector<std::vector<int>>& pairs);

// A field of boxes as float32 (count, 4), or an error.
Tensor checked_boxes(const Sample& sample, size_t field);

// The first image or clip, or else the first mask, and its present size.
std::optional<size_t> leading_raster(const Sample& sample, size_t field_count);
std::optional<Size> frame_of(Sample& sample, size_t field_count);

// Whether one size could be the other, resized and rounded.
bool have_same_shape(Size first, Size second);

}  // namespace stoker
