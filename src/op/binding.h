// Binding fits an op to a pipeline's fields when it is added by map(). The op finds the fields that
// it works on, updates what the schema declares of them, and refuses what cannot work. The engine
// learns the op's effects here too, so it never has to guess them from a name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sample/schema.h"

namespace stoker {

// What errors call the user's own function.
inline constexpr std::string_view kFunctionName = "a Python function";

// What an op does, with all the ops inside it.
struct OpEffects {
  bool is_random = false;
  bool is_scheduled = false;
  bool follows_epochs = false;  // by a schedule
  bool calls_host = false;
  bool plans_images = false;
  bool moves_sample = false;  // changes the geometry, and was not limited to some fields
  bool changes_all_images = false;
  int partners = 0;           // other samples that it reads for each row
  std::vector<size_t> reads;  // fields whose values it needs, whether or not a batch holds them
  std::vector<size_t> writes;
  std::vector<size_t> composes;  // fields that it changes through BatchFields::compose alone
};

struct Binding {
  Schema& schema;
  std::string owner = {};  // the op's name, which starts its errors

  // The argument `fields`, of this op or of one around it.
  std::optional<std::vector<size_t>> chosen = {};
  bool may_be_skipped = false;
  OpEffects effects = {};

  // The field that `fields` chose, which must be one, or else the one called `name`.
  size_t single_field(std::string_view name) const;

  size_t read(size_t field);

  // Notes that the op gives the field other values, and with `reshapes` perhaps another shape.
  FieldSpec& write(size_t field, bool reshapes);

  size_t add(FieldSpec field);

  // Leaves the schema with only what also holds for `other`, its fields had the op gone otherwise.
  void weaken(const std::vector<FieldSpec>& other);
};

}  // namespace stoker
