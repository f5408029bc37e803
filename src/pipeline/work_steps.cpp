// The steps that say what is done to samples, and how they are delivered.
#include <algorithm>

#include "base/lists.h"
#include "pipeline/columns.h"
#include "pipeline/pipeline_spec.h"

namespace stoker {
namespace {

struct MapStep {
  std::vector<Value> ops;

  void declare(Parameters& parameters) { parameters.required("ops", ops, "The ops, in order."); }

  void apply(PipelineSpec& spec) const {
    for (const Value& description : ops) add(Op::from_description(description), spec);
  }

  static void add(const Op& op, PipelineSpec& spec) {
    const std::shared_ptr<Operation> operation = instantiate(op);
    const bool is_batch_op = operation->level() == OpLevel::batch;
    if (!is_batch_op && !spec.batch_ops.empty()) {
      fail(ErrorKind::argument,
           "{} works on samples, so it must come before {}, which works on batches.", op.name(),
           spec.batch_ops.front().name());
    }
    BoundOp bound = BoundOp::bind(operation, op.description(), spec.schema);
    bound.number = spec.mapped_ops++;
    bound.is_first_to_move = bound.effects.moves_sample && spec.first_mover() == nullptr;
    (is_batch_op ? spec.batch_ops : spec.sample_ops).push_back(std::move(bound));
  }
};

struct SelectStep {
  std::vector<std::string> fields;
  Value inputs;
  Value targets;
  Value weights;

  void declare(Parameters& parameters) {
    parameters.optional("fields", fields, "The fields of a flat batch.");
    parameters.optional("inputs", inputs, "A field, or a list or dict of them.");
    parameters.optional("targets", targets, "Likewise.");
    parameters.optional("weights", weights, "Likewise.");
  }

  void apply(PipelineSpec& spec) const {
    const bool is_nested = !inputs.is_null() || !targets.is_null() || !weights.is_null();
    if (is_nested == !fields.empty() || (is_nested && inputs.is_null())) {
      fail(ErrorKind::argument_type,
           "select takes either field names, or inputs= with targets= and weights= as needed.");
    }
    spec.selection.clear();
    for (const std::string& name : fields) {
      if (!choose(name, spec)) fail(ErrorKind::argument, "select names '{}' twice.", name);
    }
    Dict& nesting = spec.nesting = {{"inputs", inputs}, {"targets", targets}, {"weights", weights}};
    while (!nesting.empty() && nesting.back().second.is_null()) nesting.pop_back();
    for (const auto& part : nesting) {
      if (!part.second.is_null()) choose_all(part.second, spec);
    }
    if (spec.selection.empty()) fail(ErrorKind::argument, "select names no field.");
  }

  // False if the field was chosen before.
  static bool choose(const std::string& name, PipelineSpec& spec) {
    find_column(spec.schema, name);
    std::vector<std::string>& chosen = spec.selection;
    if (is_among(name, chosen)) return false;
    chosen.push_back(name);
    return true;
  }

  static void choose_all(const Value& part, PipelineSpec& spec) {
    if (part.text() != nullptr) {
      choose(*part.text(), spec);
    } else if (part.list() != nullptr) {
      for (const Value& item : *part.list()) choose_all(item, spec);
    } else if (part.dict() != nullptr) {
      for (const auto& entry : *part.dict()) choose_all(entry.second, spec);
    } else {
      fail(ErrorKind::argument_type, "select: expected a field's name; got {}.", part.to_string());
    }
  }
};

struct BatchStep {
  int size = 1;
  bool drop_last = false;
  bool pad_last = false;
  std::vector<std::string> ragged;

  void declare(Parameters& parameters) {
    parameters.required("size", size, "Samples a batch, for one rank.", between(1, 1 << 28));
    parameters.optional("drop_last", drop_last, "Leave out a short last batch.");
    parameters.optional("pad_last", pad_last,
                        "Fill a short last batch; 'valid' marks the filling.");
    parameters.optional("ragged", ragged, "Fields to pad to the batch's largest shape.");
  }

  void apply(PipelineSpec& spec) const {
    if (spec.batch_size && (!spec.order_sets_batches || size != *spec.batch_size)) {
      fail(ErrorKind::argument, "batch({}): the pipeline already makes batches of {}.", size,
           *spec.batch_size);
    }
    if (drop_last && pad_last) fail(ErrorKind::argument, "batch: choose drop_last or pad_last.");
    spec.batch_size = size;
    // What a sampler chose for its last batch stays, unless something else is asked for.
    if (drop_last || pad_last) {
      spec.drop_last = drop_last;
      spec.pad_last = pad_last;
    }
    for (const std::string& name : ragged) {
      spec.schema.fields[spec.schema.require(name, "batch")].ragged = true;
    }
  }
};

STOKER_STEP("map", MapStep);
STOKER_STEP("select", SelectStep);
STOKER_STEP("batch", BatchStep);

}  // namespace
}  // namespace stoker
