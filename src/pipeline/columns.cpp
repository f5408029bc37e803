#include "pipeline/columns.h"

#include <array>

#include "base/text.h"

namespace stoker {

ColumnSpec find_column(const Schema& schema, const std::string& name, std::string_view owner) {
  using Named = std::pair<std::string_view, ColumnOrigin>;
  constexpr std::array<Named, 3> kOfSamples = {{{"index", ColumnOrigin::index},
                                                {"path", ColumnOrigin::path},
                                                {"valid", ColumnOrigin::valid}}};
  constexpr std::array<Named, 3> kOfFields = {{{"_count", ColumnOrigin::count},
                                               {"_shape", ColumnOrigin::shape},
                                               {"_mask", ColumnOrigin::mask}}};
  if (const auto field = schema.find(name)) return {name, ColumnOrigin::field, *field};
  std::vector<std::string> known;
  for (const FieldSpec& field : schema.fields) known.push_back(field.name);
  for (const auto& [word, origin] : kOfSamples) {
    if (name == word) return {name, origin};
    known.emplace_back(word);
  }
  for (const auto& [ending, origin] : kOfFields) {
    if (!name.ends_with(ending)) continue;
    const auto field = schema.find(std::string_view(name).substr(0, name.size() - ending.size()));
    if (field) return {name, origin, *field};
  }
  fail(ErrorKind::argument, "{}: the samples have no field '{}'; they have {}.{}", owner, name,
       join(known), suggestion(name, known));
}

std::vector<ColumnSpec> selected_columns(const Blueprint& blueprint, bool marks_bad_samples) {
  std::vector<std::string> chosen = blueprint.selection;
  if (chosen.empty()) {
    for (const FieldSpec& field : blueprint.schema.fields) {
      if (field.selected) chosen.push_back(field.name);
    }
    if (marks_bad_samples) chosen.emplace_back("valid");
  }
  std::vector<ColumnSpec> columns;
  columns.reserve(chosen.size());
  for (const std::string& name : chosen) columns.push_back(find_column(blueprint.schema, name));
  return columns;
}

}  // namespace stoker
