#include "pipeline/migration.h"

#include <algorithm>

#include "base/lists.h"

namespace stoker {
namespace {

Value with(const Value& description, const std::string& name, Value value) {
  Dict entries = *description.dict();
  std::erase_if(entries, [&](const auto& entry) { return entry.first == name; });
  entries.emplace_back(name, std::move(value));
  return entries;
}

// A description that was written by hand may leave out an argument whose default has changed.
Value with_default(const Value& description, const std::string& name, Value value) {
  return description[name].is_null() ? with(description, name, std::move(value)) : description;
}

Value with_migrated_ops(const Value& description) {
  if (description["ops"].list() == nullptr) return description;
  return with(description, "ops", mapped(*description["ops"].list(), op_from_version_1));
}

}  // namespace

Value op_from_version_1(const Value& op) {
  const Value& name = op["op"];
  if (const List* sides = op["kernel_size"].list();
      sides != nullptr && name == Value("GaussianBlur")) {
    return with(op, "kernel_size", List(sides->rbegin(), sides->rend()));
  }
  if (name == Value("Normalize")) return with(op, "units", "fractions");
  if (name.text() != nullptr &&
      is_among(*name.text(), {"RandomCrop", "CenterCrop", "FixedCrop", "Pad"})) {
    return with(op, "aligned", false);
  }
  if (name == Value("RandAugment")) return with_default(op, "dialect", "tensorflow");
  if (name == Value("RandomAffine")) return with_default(op, "interpolation", "bilinear");
  return with_migrated_ops(op);
}

Value source_from_version_1(const Value& source) {
  const Value& name = source["source"];
  if (name == Value("image_pairs") || name == Value("tfrecords") || name == Value("tar_shards")) {
    return with(source, "as_stored", true);
  }
  const bool numbers_classes =
      name == Value("image_folder") || name == Value("clips") || name == Value("coco");
  return numbers_classes ? with(source, "as_listed", true) : source;
}

Value step_from_version_1(const Value& step) {
  if (step["step"] == Value("repeat")) return with(step, "joins_passes", true);
  if (step["step"] == Value("shuffle")) return with_default(step, "seed", 0);
  if (step["step"] == Value("mix")) return with(step, "seed", Value());
  if (step["step"] == Value("cache")) return with(step, "freeze", true);
  return with_migrated_ops(step);
}

}  // namespace stoker
