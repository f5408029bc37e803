#include "op/image/policy/view_fields.h"

namespace stoker {
namespace {

struct Views {
  static constexpr bool kAlways = true;

  std::vector<NestedOp> ops;
  std::string field = "image";
  ViewFields views;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Makes several views of an image from one decoding, each with its own op and draws.\n\n"
        "The first replaces the field `image`, and the others are new fields `image_2`, `image_3` "
        "and so on. Later image ops apply to all of them, with one draw.");
    parameters.required("ops", ops, "An image op for each view, such as a `Sequential`.");
    parameters.optional("field", field, "The image to start from.");
  }

  void check() const {
    if (ops.empty()) fail(ErrorKind::argument, "Views: ops must hold at least one op.");
  }

  static bool is_random() { return false; }

  void bind(Binding& binding) {
    views.bind(binding, field, ops.size(), [&](size_t view) { ops[view].bind(binding); });
  }

  void apply(OpContext& context, Sample& sample) const {
    views.apply(sample, [&](size_t view) { ops[view].apply(context); });
  }
};

STOKER_OP(Views);

}  // namespace
}  // namespace stoker
