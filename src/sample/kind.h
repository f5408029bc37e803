#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/lists.h"

namespace stoker {

// What a field holds, which decides what ops do to it.
enum class FieldKind : uint8_t {
  image,      // (H, W, C) or (H, W), or one encoded file
  clip,       // (T, H, W, C), or T encoded files of one size
  mask,       // (H, W), (N, H, W) or (H, W, C), or one encoded file
  boxes,      // (N, 4)
  keypoints,  // (N, K, 3)
  label,
  array,
  text,   // UTF-8 in a uint8 tensor
  bytes,  // a uint8 tensor
};

struct KindTraits {
  std::string_view name;
  bool is_raster = false;      // it has pixels, and a program says what is done to them
  bool is_image = false;       // colour ops change it, and its channels have a layout
  bool is_annotation = false;  // it follows the image's geometry
  bool is_string = false;      // a batch holds a list of them, and not an array
};

inline constexpr std::array<KindTraits, 9> kKindTraits = {{
    {.name = "image", .is_raster = true, .is_image = true},
    {.name = "clip", .is_raster = true, .is_image = true},
    {.name = "mask", .is_raster = true, .is_annotation = true},
    {.name = "boxes", .is_annotation = true},
    {.name = "keypoints", .is_annotation = true},
    {.name = "label"},
    {.name = "array"},
    {.name = "text", .is_string = true},
    {.name = "bytes", .is_string = true},
}};

constexpr const KindTraits& traits_of(FieldKind kind) {
  return kKindTraits[static_cast<size_t>(kind)];
}

inline std::span<const std::string_view> names(FieldKind /*unused*/) {
  static const auto kNames = mapped(kKindTraits, &KindTraits::name);
  return kNames;
}

}  // namespace stoker
