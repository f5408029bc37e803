#pragma once

#include "op/operation.h"

namespace stoker {

// An image field and its copies, which share its file so that it is decoded once. Each view is made
// in the image's own field and then moved to its place, so an op needs to know nothing of views.
class ViewFields {
 public:
  // Adds the fields NAME_2, NAME_3, ... so that there are `count` in all.
  void bind(Binding& binding, const std::string& name, size_t count,
            const std::function<void(size_t)>& bind_view) {
    std::vector<FieldSpec>& specs = binding.schema.fields;
    const size_t image = binding.single_field(name);
    for (const FieldSpec& field : specs) {
      if (!field.is_annotation()) continue;
      fail(ErrorKind::argument, "{}: the field '{}' could follow only one of the views.",
           binding.owner, field.name);
    }
    if (!specs[image].is_image()) {
      fail(ErrorKind::argument, "{}: the field '{}' is not an image.", binding.owner, name);
    }
    const FieldSpec original = specs[image];
    std::vector<FieldSpec> views;
    binding.chosen = {image};
    for (size_t view = 0; view < count; ++view) {
      bind_view(view);
      views.push_back(std::exchange(specs[image], original));
    }
    binding.effects.moves_sample = binding.effects.changes_all_images = true;
    fields_ = {image};
    specs[image] = views.front();
    for (FieldSpec& view : std::span(views).subspan(1)) {
      view.name = fmt::format("{}_{}", original.name, fields_.size() + 1);
      view.view_of = image;
      fields_.push_back(binding.add(std::move(view)));
    }
  }

  void apply(Sample& sample, const std::function<void(size_t)>& make_view) const {
    Field& image = sample.fields[fields_.front()];
    for (const size_t view : std::span(fields_).subspan(1)) sample.fields[view] = image;
    make_view(0);
    for (size_t view = 1; view < fields_.size(); ++view) {
      std::swap(image, sample.fields[fields_[view]]);
      make_view(view);
      std::swap(image, sample.fields[fields_[view]]);
    }
  }

 private:
  std::vector<size_t> fields_;
};

}  // namespace stoker
