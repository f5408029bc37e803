#include "stoker/loader.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>

#include "base/system/host_queue.h"
#include "base/system/local_ranks.h"
#include "binding.h"

namespace stoker::python {
namespace {

constexpr int kDlpackCuda = 2;

using Place = std::pair<int64_t, int64_t>;  // a Cursor as a tuple

std::optional<Place> place_of(std::optional<Cursor> cursor) {
  if (!cursor) return std::nullopt;
  return Place(cursor->epoch, cursor->position);
}

nb::object column_to_python(const Column& column) {
  if (column.device) return nb::cast(DeviceArray{column.tensor, *column.device});
  if (column.content < Column::Content::text) return to_numpy(column.tensor);
  nb::list strings;
  for (const std::string& string : column.strings) {
    strings.append(column.content == Column::Content::text
                       ? nb::object(to_python_text(string))
                       : nb::bytes(string.data(), string.size()));
  }
  return strings;
}

// The columns, and the numbers of those that are images with no chosen layout.
std::pair<nb::list, nb::list> batch_to_python(const Batch& batch) {
  std::pair<nb::list, nb::list> converted;
  for (const Column& column : batch.columns) {
    if (column.content == Column::Content::pictures)
      converted.second.append(converted.first.size());
    converted.first.append(column_to_python(column));
  }
  return converted;
}

STOKER_BINDINGS(loader) {
  nb::class_<DeviceArray>(module, "DeviceArray")
      // The consumer's stream needs no waiting: a batch is complete before it is delivered.
      .def("__dlpack__",
           [](const DeviceArray& self, const nb::kwargs& /*options*/) {
             return to_cuda_capsule(self.tensor, self.device);
           })
      // For TensorFlow, which reads a capsule's device number as one of its own.
      .def("capsule",
           [](const DeviceArray& self, int device) { return to_cuda_capsule(self.tensor, device); })
      .def("__dlpack_device__",
           [](const DeviceArray& self) { return std::pair(kDlpackCuda, self.device); });

  module.def("set_local_ranks", &set_local_ranks, nb::arg("count").none());

  nb::class_<Loader>(module, "Loader")
      .def("__init__",
           [](Loader* self, const Pipeline& pipeline, const nb::dict& options) {
             const Value given = to_value(options);
             without_gil([&] { new (self) Loader(pipeline, *given.dict()); });
           })
      .def("size", &Loader::size)
      .def("threads", &Loader::threads)
      .def("plan", [](const Loader& self) { return to_python_text(self.plan()); })
      .def("column_names", [](const Loader& self) { return to_python_texts(self.column_names()); })
      .def("after",
           [](const Loader& self, Place at) {
             return place_of(self.after({at.first, at.second}));
           })
      .def("fetch",
           [](Loader& self, Place at) {
             return batch_to_python(result_without_gil([&] {
               return self.fetch({at.first, at.second});
             }));
           })
      .def("cursor_at",
           [](const Loader& self, int64_t epoch, int64_t number) {
             const Cursor cursor = self.cursor_at(epoch, number);
             return Place(cursor.epoch, cursor.position);
           })
      .def("state", &Loader::state)
      .def("load_state", &Loader::load_state)
      .def("stats", &Loader::stats)
      .def("host_queue",
           [](const Loader& self) {
             const std::shared_ptr<HostQueue> queue = self.host_queue();
             return queue ? std::optional(queue) : std::nullopt;
           })
      .def("close", [](Loader& self) { without_gil([&] { self.close(); }); });
}

}  // namespace
}  // namespace stoker::python
