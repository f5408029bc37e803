#pragma once

#include "op/operation.h"

namespace stoker {

// An op in its place in a pipeline.
struct BoundOp {
  std::shared_ptr<const Operation> operation;
  Value description;
  size_t number = 0;         // among the user's ops, so that a cache between them changes no draw
  size_t fields_before = 0;  // the number of fields that exist when it starts
  OpEffects effects = {};

  // Fields that were guessed to be plain. If one has the image's geometry after all, the op would
  // leave it behind, and raises instead.
  std::vector<size_t> guessed = {};
  bool is_first_to_move = false;

  // Updates `schema` to what holds after the op.
  static BoundOp bind(std::shared_ptr<Operation> operation, Value description, Schema& schema);

  const std::string& name() const { return *description["op"].text(); }
  void apply(OpContext& context) const;
};

}  // namespace stoker
