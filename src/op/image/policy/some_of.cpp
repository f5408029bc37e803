#include <algorithm>
#include <numeric>

#include "op/arguments.h"

namespace stoker {
namespace {

struct SomeOf {
  int count = 1;
  std::vector<NestedOp> ops;
  bool shuffle = false;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Applies exactly `n` different ops of a list.\n\n"
        "Every set of `n` is equally likely. A chosen op's own `p` still applies.");
    parameters.required("n", count, "How many.", at_least(0));
    parameters.required("ops", ops, "The ops.");
    parameters.optional("shuffle", shuffle, "Apply them in a random order, and not the list's.");
  }

  void check() const {
    if (count > std::ssize(ops)) {
      fail(ErrorKind::argument, "SomeOf: n must be from 0 to {}, the number of ops; got {}.",
           ops.size(), count);
    }
  }

  void bind(Binding& binding) const {
    binding.may_be_skipped = true;
    // Any of the ops may come before any other, so each is bound to what holds after them all.
    for (int round = 0; round < (shuffle ? 2 : 1); ++round) {
      for (const NestedOp& op : ops) {
        const std::vector<FieldSpec> if_skipped = binding.schema.fields;
        op.bind(binding);
        binding.weaken(if_skipped);
      }
    }
  }

  void apply(OpContext& context, Sample& /*sample*/) const {
    std::vector<size_t> chosen(ops.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    draw_to_front(context, chosen, static_cast<size_t>(count));
    chosen.resize(static_cast<size_t>(count));
    if (!shuffle) std::ranges::sort(chosen);
    for (const size_t index : chosen) ops[index].apply(context);
  }
};

STOKER_OP(SomeOf);

}  // namespace
}  // namespace stoker
