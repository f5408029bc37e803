// What the Python side of the source `huggingface` and the engine ask of each other.
#include <nanobind/stl/shared_ptr.h>

#include "calling.h"
#include "host.h"
#include "sample/inference.h"
#include "source/hugging_face/column_store.h"

namespace stoker::python {
namespace {

Value plan_in_python(const Dict& arguments, const StoragePointer& storage) {
  const HeldGil gil;
  try {
    return to_value(call_python("stoker._sources.hugging_face.plan", "make_plan",
                                to_python(arguments), nb::cast(storage)));
  } catch (const nb::python_error& error) {
    std::rethrow_exception(carry(error.value()));
  }
}

// A row of ChunkPlace's numbers for each row group.
Value chunk_places(const nb::bytes& footer, int64_t leaf) {
  const std::vector<ChunkPlace> places =
      parse_chunk_places({static_cast<const uint8_t*>(footer.data()), footer.size()}, leaf);
  constexpr int64_t kNumbers = sizeof(ChunkPlace) / sizeof(int64_t);
  return Tensor::copy_of(DType::int64, {std::ssize(places), kNumbers}, places.data());
}

STOKER_BINDINGS(columnar) {
  set_data_set_planner(&plan_in_python);
  module.def("parquet_chunk_places", &chunk_places);
  module.def("is_named_mask", [](const nb::str& name) { return is_named_mask(text_of(name)); });
}

}  // namespace
}  // namespace stoker::python
