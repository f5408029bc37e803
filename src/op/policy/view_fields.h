#pragma once

#include "op/operation.h"

namespace stoker {

// An image field and its copies, which share its file so that it is decoded once.
class ViewFields {
 public:
  // Adds the fields NAME_2, NAME_3, ... so that there are `count` in all.
  void bind(Schema& schema, const std::string& name, size_t count, std::string_view owner) {
    fields_ = {schema.require(name, owner)};
    for (const FieldSpec& field : schema.fields) {
      if (field.is_annotation()) {
        fail(ErrorKind::argument, "{}: the field '{}' could follow only one of the views.", owner,
             field.name);
      }
    }
    FieldSpec copy = schema.fields[fields_.front()];
    if (!copy.is_raster())
      fail(ErrorKind::argument, "{}: the field '{}' is not an image.", owner, name);
    while (fields_.size() < count) {
      copy.name = fmt::format("{}_{}", name, fields_.size() + 1);
      fields_.push_back(schema.add(copy, owner));
    }
  }

  // Calls `plan(view, program)` for each view, all starting from the image as it is now.
  template <class Plan>
  void plan_each(Sample& sample, Plan plan) const {
    sample.program(fields_.front());
    for (size_t view = 1; view < fields_.size(); ++view) {
      sample.fields[fields_[view]] = sample.fields[fields_.front()];
    }
    for (size_t view = 0; view < fields_.size(); ++view) plan(view, sample.program(fields_[view]));
  }

 private:
  std::vector<size_t> fields_;
};

}  // namespace stoker
