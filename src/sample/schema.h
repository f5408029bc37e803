#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/parameters.h"
#include "codec/codec.h"

namespace stoker {

enum class FieldKind : uint8_t {
  image,      // (H, W, C) or (H, W), or one encoded file
  clip,       // (T, H, W, C), or T encoded files of one size
  mask,       // (H, W) or (N, H, W), or one encoded file
  boxes,      // (N, 4)
  keypoints,  // (N, K, 3)
  label,
  array,
  text,   // UTF-8 in a uint8 tensor
  bytes,  // a uint8 tensor
};
std::span<const std::string_view> names(FieldKind);

// How a field's encoded files become pixels. Every source of images takes these arguments.
struct DecodeOptions {
  Color color = Color::rgb;
  int depth = 8;
  bool exif = true;
  int64_t max_pixels = kDefaultMaxPixels;
  std::optional<double> reduced_decoding = 2;

  void declare(Parameters& parameters);
  void check(std::string_view owner) const;
  DType dtype() const { return depth == 16 ? DType::uint16 : DType::uint8; }
};

struct FieldSpec {
  std::string name;
  FieldKind kind = FieldKind::array;
  bool ragged = false;   // its shape may differ between samples, and a batch pads it
  double padding = 0;    // with this value
  bool selected = true;  // in the batch when the pipeline selects nothing
  DecodeOptions decode = {};
  bool batch_input = false;  // a batch op reads it, so it is collated even when not selected

  // How a mask, boxes or keypoints move with the image.
  std::optional<bool> per_object = {};  // it has a row for each box; if unset, its name decides
  std::optional<int> ignore = {};       // a mask's value beyond the image's edge
  std::vector<int> mirrored = {};       // the keypoint that each one becomes in a mirror
  bool converted_boxes = false;         // no longer corners in pixels, so they cannot move

  std::optional<size_t> replaces = {};  // the field whose place in the default batch it takes

  bool is_picture() const { return kind <= FieldKind::mask; }
  bool has_layout() const { return kind <= FieldKind::clip; }
};

// The fields that every sample has. Ops may add fields, but never remove or reorder them.
struct Schema {
  std::vector<FieldSpec> fields;
  std::vector<std::string> classes;  // what the labels 0, 1, ... stand for, where known

  std::optional<size_t> find(std::string_view name) const;

  // Throws an error that starts with `owner` and lists the fields there are.
  size_t require(std::string_view name, std::string_view owner) const;
  size_t add(FieldSpec field, std::string_view owner);
};

}  // namespace stoker
