#include <numeric>

#include "op/image/policy/augment.h"

namespace stoker {
namespace {

struct OneOf {
  std::vector<NestedOp> ops;
  std::optional<std::vector<double>> weights;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Applies one of several ops, chosen at random.\n\n"
        "Op `i` is chosen with chance `weights[i] / sum(weights)`. Its own `p` still applies.");
    parameters.required("ops", ops, "The ops.");
    parameters.optional("weights", weights, "One for each op; None makes them equal.",
                        between(0, 1e300));
  }

  double total_weight() const { return std::accumulate(weights->begin(), weights->end(), 0.0); }

  void check() const {
    if (ops.empty()) fail(ErrorKind::argument, "OneOf: ops must hold at least one op.");
    if (weights && (weights->size() != ops.size() || total_weight() <= 0)) {
      fail(ErrorKind::argument,
           "OneOf: weights must be {} numbers, one for each op, and not all 0.", ops.size());
    }
  }

  void bind(Binding& binding) const {
    const std::vector<FieldSpec> before = binding.schema.fields;
    std::vector<FieldSpec> after_others;
    binding.may_be_skipped |= ops.size() > 1;
    for (const NestedOp& op : ops) {
      binding.schema.fields = before;
      op.bind(binding);
      binding.weaken(after_others);
      after_others = binding.schema.fields;
    }
  }

  void apply(OpContext& context, Sample& /*sample*/) const {
    (weights ? ops[draw_weighted(context, *weights)] : draw_item(context, ops)).apply(context);
  }
};

STOKER_OP(OneOf);

}  // namespace
}  // namespace stoker
