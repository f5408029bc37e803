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
    parameters.required("ops", ops, "The image ops.");
  }

  void plan(Rng& rng, Program& program) const {
    for (const NestedOp& op : ops) op.plan(rng, program);
  }
};

STOKER_OP(Sequential);

}  // namespace
}  // namespace stoker
