// The one place that guesses what fields hold. Sources and Python functions say what they know of
// each field, and `kinds=` overrules every guess.
//
// A guess may be too timid but must not be too bold. A field that is left a plain array is marked
// KindOrigin::guess, and an op that would leave its geometry behind then raises an error.
#pragma once

#include <span>

#include "base/text.h"
#include "sample/schema.h"

namespace stoker {

// What a source knows of a field, usually from its first sample.
struct FieldExample {
  enum class Content : uint8_t {
    numbers,
    text,
    bytes,
    image_file,  // bytes that start as one, and that the user may want undecoded
    image,       // pixels or a file that the source's own conventions make an image
  };

  std::string name;
  Content content = Content::numbers;
  FieldType type = {};                 // an image file's shape is (height, width)
  std::optional<FieldKind> kind = {};  // where the format declares it
  bool is_lossy = false;               // an image file such as a JPEG

  // Bytes, or an image file with the size that its header gives.
  static FieldExample of_bytes(std::string name, std::span<const uint8_t> bytes);
};
STOKER_NAMES(FieldExample::Content, "numbers", "text", "bytes", "image_file", "image")

// The argument `kinds=`.
struct KindChoices {
  std::vector<std::pair<std::string, FieldKind>> by_name;

  void declare(Parameters& parameters);
  std::optional<FieldKind> find(std::string_view name) const;
};
STOKER_DECLARE_ARGUMENT(KindChoices, "Mapping[str, str] | None",
                        "a dict of fields and kinds, each kind " + Argument<FieldKind>::expected());

// A spec for each example, with its name, kind, origin and any `per_object`. Throws an error that
// starts with `owner` if `kinds` names no field.
std::vector<FieldSpec> infer_fields(std::span<const FieldExample> examples,
                                    const KindChoices& kinds, std::string_view owner);

// Lossy compression adds false labels to a mask. `remedy` is another way out, if there is one.
[[noreturn]] void refuse_lossy_mask(std::string_view place, std::string_view field,
                                    std::string_view remedy = {});

// Whether one of the name's words means a mask, as in "gt_seg".
bool is_named_mask(std::string_view name);

// Whether an image of this shape is (channels, height, width), as PyTorch keeps them.
bool has_planar_shape(const Shape& shape);

// Whether a field beside boxes has a row for each of them, unless the user says otherwise.
bool is_named_per_object(std::string_view name);

// Whether the numbers may be positions in the image, such as boxes or landmarks.
bool may_be_coordinates(std::string_view name, const Shape& shape);

// Whether values whose name and shape do not show it are laid out as positions in the image: one
// box, boxes with a class or score in each row, or keypoints with their visibility.
bool looks_like_positions(std::string_view name, const Tensor& values, Size image);

// Whether two neighbouring axes are the image's height and width, or a whole fraction or multiple.
bool may_be_raster(std::string_view name, const Shape& shape, Size image);

}  // namespace stoker
