// What the ops share that put the objects of other samples into a row.
#pragma once

#include "op/arguments.h"

namespace stoker {

class PartnerFields {
 public:
  // Sorts the fields by how they are combined, and notes the op's effects. `size` is the result's,
  // if the op knows it.
  void bind(Binding& binding, int partners, std::optional<Size> size);

  size_t count() const { return count_; }
  const std::vector<size_t>& images() const { return images_; }

  // The masks that label the whole image, and not one object each.
  const std::vector<size_t>& class_masks() const { return class_masks_; }

  // Plans `change` on each image of `sample`, and moves its annotations with them.
  void move(const OpContext& context, Sample& sample,
            const std::function<void(Program&)>& change) const;

  // Leaves the pixels of each mask in its tensor, at the size of the image.
  void render_masks(const OpContext& context, Sample& sample) const;

  // Appends the objects of `others` to those of `sample`. Their masks must have been rendered.
  void join_objects(Sample& sample, std::span<Sample> others) const;

  // The images in a rendered mask. The second copies them first, since a tensor may be a source's
  // own memory. The third throws unless the mask has the type and shape of that in `model`.
  static std::vector<ImageView> planes(Sample& sample, size_t field);
  static std::vector<ImageView> writable_planes(Sample& sample, size_t field);
  static std::vector<ImageView> planes_like(const Sample& model, Sample& sample, size_t field);

 private:
  std::string owner_;
  ImageTargets targets_;
  size_t count_ = 0;
  std::vector<size_t> images_;
  std::vector<size_t> class_masks_;
  std::vector<size_t> masks_;
  std::vector<size_t> per_object_;
};

}  // namespace stoker
