// How an image op, which plans for one image, is applied to a sample with several fields.
#pragma once

#include <functional>

#include "op/binding.h"
#include "op/context.h"

namespace stoker {

// The most that an image op does to its image.
enum class ImageEffect : uint8_t {
  resizes,   // may change the size and move the pixels
  moves,     // moves the pixels, and keeps the size
  recolors,  // changes values that must run from black to white
  edits,     // changes values of any range
};

// What is known of an image before any sample is read.
struct ImageForm {
  std::optional<Size> size;
  std::optional<int> channels;
  std::optional<DType> dtype;
  bool is_normalized = false;  // its values no longer run from black to white
};

class ImageTargets {
 public:
  // Chooses the images and the annotations that follow them, and carries their types through
  // `infer`. The size is unknown after an op that resizes, unless `infer` says what it is.
  void bind(Binding& binding, ImageEffect effect,
            const std::function<void(const ImageForm&, ImageForm&)>& infer);

  // Calls `plan` for each image with the same draws, and moves the annotations as the first moves.
  void apply(OpContext& context, const std::function<void(OpContext&, Program&)>& plan) const;

 private:
  void choose(const Binding& binding);

  std::string owner_;
  std::vector<size_t> images_;
  std::vector<size_t> annotations_;
  size_t field_count_ = 0;
};

}  // namespace stoker
