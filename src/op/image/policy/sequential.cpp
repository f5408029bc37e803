#include "op/operation.h"

namespace stoker {
namespace {

struct Sequential {
  std::vector<NestedOp> ops;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Applies several ops in order, as one.\n\n"
        "With `p`, all or none are applied. It also makes a chain one choice of `OneOf` or one of "
        "`Views`.");
    parameters.required("ops", ops, "The ops.");
  }

  static bool is_random() { return false; }

  void bind(Binding& binding) const {
    for (const NestedOp& op : ops) op.bind(binding);
  }

  void apply(OpContext& context, Sample& /*sample*/) const {
    for (const NestedOp& op : ops) op.apply(context);
  }
};

STOKER_OP(Sequential);

}  // namespace
}  // namespace stoker
