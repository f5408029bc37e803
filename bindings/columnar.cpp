// What the Python side of the source `huggingface` and the engine ask of each other.
#include <nanobind/stl/shared_ptr.h>

#include "base/fail.h"
#include "calling.h"
#include "host.h"
#include "sample/inference.h"
#include "source/hugging_face/column_store.h"
#include "storage/patterns.h"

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

// Each file is [path, size, version, time of modification].
Value find_file_entries(const Storage& storage, const Value& names) {
  std::vector<std::string> texts;
  for (const Value& name : *names.list()) texts.push_back(*name.text());
  List entries;
  without_gil([&] {
    for (const FileEntry& file : require_files(storage, texts)) {
      entries.emplace_back(List{file.path, file.size, file.version, file.modified_nanoseconds});
    }
  });
  return entries;
}

Value read_file_range(const Storage& storage, const Value& entry, int64_t offset, int64_t count) {
  const List& parts = *entry.list();
  const FileEntry file{*parts[0].text(), *parts[1].integer(), *parts[2].text(),
                       *parts[3].integer()};
  return result_without_gil([&] { return storage.read_range(file, offset, count, nullptr); });
}

Texts list_files_below(const Storage& storage, const nb::str& root) {
  const std::string name = text_of(root);
  std::vector<std::string> paths;
  without_gil([&] {
    for (const ListedFolder& folder : storage.list(name, {[](std::string_view) { return true; }})) {
      for (size_t i = 0; i < folder.files.size(); ++i) {
        paths.push_back(join_path(folder.path, folder.files[i]));
      }
    }
  });
  return to_python_texts(paths);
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
  module.def("find_file_entries", &find_file_entries);
  module.def("read_file_range", &read_file_range);
  module.def("list_files_below", &list_files_below);
  module.def("parquet_chunk_places", &chunk_places);
  module.def("is_named_mask", [](const nb::str& name) { return is_named_mask(text_of(name)); });
}

}  // namespace
}  // namespace stoker::python
