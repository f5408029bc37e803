// The engine's storage for Python, and fsspec for the engine, through stoker._io.remote.
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include "base/system/thread_context.h"
#include "calling.h"
#include "host.h"
#include "source/splits.h"
#include "storage/patterns.h"
#include "storage/remote_storage.h"
#include "storage/zip_storage.h"

namespace stoker::python {
namespace {

Handle connect_through_fsspec(const std::string& url, const StorageOptions& options) {
  const HeldGil gil;
  try {
    return hold(call_python("stoker._io.remote", "Client", to_python_text(url),
                            to_python(options.storage_options), options.timeout));
  } catch (const nb::python_error& error) {
    std::rethrow_exception(carry(error.value()));
  }
}

bool is_file(const Storage& storage, const nb::str& path) {
  const std::string name = text_of(path);
  return result_without_gil([&] { return storage.look_up({name}).front().has_value(); });
}

Texts find(const Storage& storage, const nb::str& pattern) {
  const std::string text = text_of(pattern);
  std::vector<std::string> paths;
  without_gil([&] {
    for (const FileEntry& file : find_files(storage, {text})) paths.push_back(file.path);
  });
  return to_python_texts(paths);
}

Texts children(const Storage& storage, const nb::str& folder) {
  const std::string name = text_of(folder);
  return to_python_texts(result_without_gil([&] { return storage.children(name); }));
}

bool is_known_folder(const Storage& storage, const nb::str& path) {
  const std::string name = text_of(path);
  return result_without_gil([&] { return storage.is_known_folder(name); });
}

// The paths of all files below `root`, hidden ones too, relative to it.
Texts walk(const Storage& storage, const nb::str& root) {
  const std::string name = text_of(root);
  const ListingRules rules{.wants_file = [](std::string_view) { return true; }, .hidden = true};
  std::vector<std::string> paths;
  without_gil([&] {
    for (const ListedFolder& folder : storage.list(name, rules)) {
      for (size_t i = 0; i < folder.files.size(); ++i) {
        paths.push_back(join_path(folder.path, folder.files[i]));
      }
    }
  });
  return to_python_texts(paths);
}

nb::bytes read_whole(const Storage& storage, const nb::str& path) {
  const std::string name = text_of(path);
  const Tensor content = result_without_gil([&] { return storage.read(name, nullptr); });
  return nb::bytes(content.data, content.bytes().size());
}

Value read_start(const Storage& storage, const nb::str& path, int64_t count) {
  const std::string name = text_of(path);
  return result_without_gil([&] {
    const FileEntry file = require_files(storage, {name}).front();
    return storage.read_range(file, 0, std::min(count, file.size), nullptr);
  });
}

FileEntry entry_of(const Storage& storage, const nb::str& path) {
  const std::string name = text_of(path);
  return result_without_gil([&] { return require_files(storage, {name}).front(); });
}

// Remote storage looks up many files at once.
std::vector<FileEntry> entries_of(const Storage& storage, const Texts& paths) {
  std::vector<std::string> names;
  for (const nb::handle path : paths) names.push_back(text_of(path));
  return result_without_gil([&] { return require_files(storage, names); });
}

Value read_range(const Storage& storage, const FileEntry& file, int64_t offset, int64_t count) {
  return result_without_gil([&] { return storage.read_range(file, offset, count, nullptr); });
}

STOKER_BINDINGS(storage) {
  nb::class_<FileEntry>(module, "FileEntry")
      .def_prop_ro("path", [](const FileEntry& file) { return to_python_text(file.path); })
      .def_ro("size", &FileEntry::size)
      .def_prop_ro("version", [](const FileEntry& file) { return to_python_text(file.version); })
      .def_ro("modified_nanoseconds", &FileEntry::modified_nanoseconds);
  nb::class_<Storage>(module, "Storage")
      .def("is_file", &is_file)
      .def("find", &find)
      .def("children", &children)
      .def("is_known_folder", &is_known_folder)
      .def("walk", &walk)
      .def("read", &read_whole)
      .def("entry", &entry_of)
      .def("entries", &entries_of)
      .def("read_range", &read_range)
      .def("read_start", &read_start);
  module.def("open_storage", [](const nb::str& path, const Value& arguments) {
    StorageOptions options;
    assign_arguments(options, "open", *arguments.dict());
    return open_storage(text_of(path), options);
  });
  nb::class_<SplitName>(module, "SplitName")
      .def("__init__",
           [](SplitName* self, const nb::str& name) { new (self) SplitName(text_of(name)); })
      .def_prop_ro("kind", [](const SplitName& self) { return to_python_text(self.kind); })
      .def_prop_ro("rest", [](const SplitName& self) { return to_python_text(self.rest); })
      .def_prop_ro("subject", [](const SplitName& self) { return to_python_text(self.subject); })
      .def_ro("names_several", &SplitName::names_several)
      .def_prop_ro("is_training", &SplitName::is_training)
      .def_prop_ro("is_held_out", &SplitName::is_held_out);
  module.def("training_paths", [](const Storage& storage, const nb::str& path) {
    const std::string held_out = text_of(path);
    return to_python_texts(result_without_gil([&] { return training_paths(storage, held_out); }));
  });
  module.def("stands_for_many", [](const nb::str& path) { return stands_for_many(text_of(path)); });
  module.def("expand_braces", [](const nb::str& pattern) {
    return to_python_texts(expand_braces(text_of(pattern)));
  });
  module.def("is_url", [](const nb::str& path) { return is_url(text_of(path)); });
  module.def("names_zip_file", [](const nb::str& path) { return names_zip_file(text_of(path)); });
  module.def("hide_secrets",
             [](const nb::str& text) { return to_python_text(hide_secrets(text_of(text))); });
  module.def("printable_address",
             [](const nb::str& path) { return to_python_text(printable_address(text_of(path))); });
  set_storage_connector(&connect_through_fsspec);
  module.def("check_interrupt", &check_interrupt);
}

}  // namespace
}  // namespace stoker::python
