#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sample/schema.h"

namespace stoker {

// How one string of a feature holds an array.
enum class ArrayEncoding : uint8_t {
  none,
  raw,    // its values, in row-major order
  zlib,   // the same, compressed
  npy,    // NumPy's file, perhaps inside gzip
  image,  // an image file; the four bytes of a float32 are the channels of a pixel
};

// What TensorFlow Datasets says of a feature whose strings are arrays.
struct EncodedArrays {
  ArrayEncoding encoding = ArrayEncoding::none;
  std::vector<int64_t> shape = {};  // of each string's array, with -1 for extents that vary
  std::string shape_key = {};       // the feature that gives those shapes, where several vary
  bool is_sequence = false;         // the arrays are stacked
};

// A feature that is to become a field. Whatever is left open is settled by the first records.
struct FieldRequest {
  std::string name;
  // A record's value is under the first of them that it has. In a tar, "a.*" may match several.
  std::vector<std::string> keys;
  std::optional<FieldKind> kind = std::nullopt;
  std::optional<std::vector<int64_t>> shape = std::nullopt;  // one extent may be -1
  std::optional<DType> dtype = std::nullopt;  // numbers are cast to it, and bytes viewed as it
  Value fallback = {};                        // for records that lack the feature
  bool may_be_missing = false;
  bool selected = true;

  // What the files beside the shards say.
  EncodedArrays arrays = {};
  Dict decode = {};                      // arguments of DecodeOptions
  bool is_guess = false;                 // ops must check that the array has no geometry
  std::optional<FieldSpec> packed = {};  // the field as `stoker pack` found it
  bool is_exact = false;  // any value may be an NPY file, and none is checked or converted
  bool lacks_channel_axis = false;  // its image files stand for (height, width) arrays

  // Of a label.
  int64_t label_offset = 0;
  int64_t class_count = 0;  // 0 when unknown
  std::vector<std::string> classes = {};
};

// Throws an error that starts with `owner` unless FieldRequest::shape can be this.
void check_shape(const std::vector<int64_t>& shape, std::string_view owner);

}  // namespace stoker
