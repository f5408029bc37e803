#include <nanobind/stl/string.h>

#include "host.h"
#include "pipeline/metadata.h"
#include "source/array/lent_array.h"
#include "stoker/pipeline.h"

namespace stoker::python {
namespace {

// A column's value for each of the pipeline's samples, in the source's order.
Value metadata_of(const Blueprint& blueprint, const std::string& name, const std::string& owner) {
  const std::vector<int64_t> samples = distinct_samples(blueprint, owner);
  const Metadata metadata(blueprint, name, samples, owner);
  // Whole numbers, the usual case, go as one array and not as millions of objects.
  const Tensor wholes = Tensor::allocate(DType::int64, {std::ssize(samples)});
  size_t done = 0;
  for (; done < samples.size(); ++done) {
    const Value value = metadata[done];
    if (value.integer() == nullptr) break;
    wholes.as<int64_t>()[done] = *value.integer();
  }
  if (done == samples.size()) return wholes;
  List values;
  for (size_t i = 0; i < samples.size(); ++i) values.push_back(metadata[i]);
  return values;
}

STOKER_BINDINGS(arrays) {
  module.def("set_array_file_opener",
             [](const nb::callable& opener) { set_array_file_opener(hold(opener)); });
  module.def("is_ragged", [](nb::handle core, const std::string& name) {
    const Schema& schema = nb::cast<const Pipeline&>(core).blueprint()->schema;
    return schema.fields[schema.require(name, "statistics")].ragged;
  });
  module.def("shard_ends", [](nb::handle core) {
    const Packing packing = nb::cast<const Pipeline&>(core).blueprint()->source->packing().value();
    return Value(List(packing.shard_ends.begin(), packing.shard_ends.end()));
  });
  module.def("metadata", [](nb::handle core, const std::string& name, const std::string& owner) {
    const Blueprint& blueprint = *nb::cast<const Pipeline&>(core).blueprint();
    return result_without_gil([&] { return metadata_of(blueprint, name, owner); });
  });
}

}  // namespace
}  // namespace stoker::python
