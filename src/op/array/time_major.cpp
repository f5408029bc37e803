#include "base/memory/buffer_pool.h"
#include "base/memory/strided.h"
#include "op/array/reals.h"

namespace stoker {
namespace {

struct TimeMajor {
  std::vector<std::string> names;

  // A batch of one series has two axes; so has a batch of feature vectors, which has no time.
  struct Turned {
    size_t field;
    int least_rank;
  };
  std::vector<Turned> turned;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Turns batches of sequences from (batch, time, ...) into (time, batch, ...).\n\n"
        "A field's `_mask` stays (batch, time), as attention layers take it.");
    parameters.optional("fields", names,
                        "By default windows, their targets over time, padded fields and every "
                        "other array with two or more axes a sample.");
  }

  void bind(Binding& binding) {
    const Schema& schema = binding.schema;
    if (!names.empty()) {
      for (const size_t field : array_fields(binding, names)) turned.push_back({field, 2});
      return;
    }
    for (size_t field = 0; field < schema.fields.size(); ++field) {
      const FieldSpec& spec = schema.fields[field];
      const bool is_sequence =
          spec.ragged || spec.name == "window" || (spec.name == "target" && schema.find("window"));
      if (spec.kind == FieldKind::array) turned.push_back({field, is_sequence ? 2 : 3});
    }
  }

  void combine(BatchFields& batch) const {
    for (const Turned& each : turned) {
      Tensor& values = batch.tensors[each.field];
      if (values.shape.rank() < each.least_rank) continue;
      StridedArray swapped = StridedArray::of(values);
      std::swap(swapped.shape[0], swapped.shape[1]);
      std::swap(swapped.strides[0], swapped.strides[1]);
      values = batch.buffers.lease(swapped.dtype, swapped.shape);
      swapped.copy_rows(0, swapped.rows(), 1, values.data);
    }
  }
};

STOKER_OP(TimeMajor);

}  // namespace
}  // namespace stoker
