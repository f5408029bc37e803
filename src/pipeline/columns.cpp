#include "pipeline/columns.h"

#include <algorithm>
#include <array>

#include "base/lists.h"
#include "base/text.h"

namespace stoker {
namespace {

// The views that an op adds, NAME_2 and so on, stand next to NAME and not after the label.
std::vector<std::string> default_selection(const PipelineSpec& spec) {
  const std::vector<FieldSpec>& fields = spec.schema.fields;
  std::vector<size_t> order;
  for (size_t i = 0; i < fields.size(); ++i) {
    auto place = order.end();
    if (const std::optional<size_t> replaced = fields[i].replaces) {
      place = std::ranges::find(order, *replaced);
    } else if (const std::optional<size_t> image = fields[i].view_of) {
      place = std::find_if(order.rbegin(), order.rend(), [&](size_t other) {
                return other == image || fields[other].view_of == image;
              }).base();
    }
    order.insert(place, i);
  }
  std::vector<std::string> chosen;
  for (const size_t i : order) {
    if (fields[i].selected) chosen.push_back(fields[i].name);
  }
  return chosen;
}

}  // namespace

ColumnSpec find_column(const Schema& schema, const std::string& name, std::string_view owner) {
  using Named = std::pair<std::string_view, ColumnOrigin>;
  constexpr std::array<Named, 3> kOfSamples = {{{"index", ColumnOrigin::index},
                                                {"path", ColumnOrigin::path},
                                                {"valid", ColumnOrigin::valid}}};
  constexpr std::array<Named, 8> kOfFields = {{{"_count", ColumnOrigin::count},
                                               {"_shape", ColumnOrigin::shape},
                                               {"_mask", ColumnOrigin::mask},
                                               {"_original_size", ColumnOrigin::original_size},
                                               {"_crop", ColumnOrigin::crop},
                                               {"_crop_top_left", ColumnOrigin::crop_top_left},
                                               {"_flipped", ColumnOrigin::flipped},
                                               {"_matrix", ColumnOrigin::matrix}}};
  if (const auto field = schema.find(name)) return {name, ColumnOrigin::field, *field};
  auto known = mapped(schema.fields, &FieldSpec::name);
  for (const auto& [word, origin] : kOfSamples) {
    if (name == word) return {name, origin};
    known.emplace_back(word);
  }
  for (const auto& [ending, origin] : kOfFields) {
    if (!name.ends_with(ending)) continue;
    const auto field = schema.find(std::string_view(name).substr(0, name.size() - ending.size()));
    const ColumnSpec column{name, origin, field.value_or(0)};
    if (field && (!column.needs_history() || schema.fields[*field].is_raster())) return column;
  }
  fail(ErrorKind::argument, "{}: the samples have no field '{}'; they have {}.{}", owner, name,
       join(known), suggestion(name, known));
}

std::vector<ColumnSpec> selected_columns(const PipelineSpec& spec, bool marks_bad_samples) {
  std::vector<std::string> chosen = spec.selection;
  if (chosen.empty()) chosen = default_selection(spec);
  if (marks_bad_samples && spec.schema.find("valid")) {
    fail(ErrorKind::argument,
         "on_error='mask' adds the field 'valid', but the samples have one of their own. Rename "
         "it, or use on_error='replace'.");
  }
  if (marks_bad_samples && !is_among("valid", chosen)) {
    if (spec.nesting.size() == 3) {
      fail(ErrorKind::argument,
           "on_error='mask' marks bad samples with the weights 'valid', but select() has other "
           "weights. Name 'valid' in select() too, or use on_error='replace'.");
    }
    chosen.emplace_back("valid");
  }
  return mapped(chosen, [&](const std::string& name) { return find_column(spec.schema, name); });
}

}  // namespace stoker
