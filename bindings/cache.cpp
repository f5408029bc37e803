#include "base/hash.h"
#include "binding.h"
#include "storage/disk_cache.h"

namespace stoker::python {
namespace {

Value totals_by_kind(const std::vector<CacheFile>& files) {
  List totals;
  for (const CacheNamespace& space : cache_namespaces()) {
    int64_t count = 0;
    int64_t bytes = 0;
    for (const CacheFile& file : files) {
      if (static_cast<size_t>(file.kind) != totals.size()) continue;
      ++count;
      bytes += file.bytes;
    }
    totals.emplace_back(Dict{{"name", std::string(space.name)},
                             {"title", std::string(space.title)},
                             {"files", count},
                             {"bytes", bytes}});
  }
  return totals;
}

// A 32-bit hash of each block of `bytes`, by which a remote file with no version is compared.
Value block_hashes(nb::handle bytes, size_t block_size) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(bytes.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, &PyBuffer_Release);
  const std::string_view all(static_cast<const char*>(buffer.buf), buffer.len);
  List hashes;
  for (size_t at = 0; at < all.size(); at += block_size) {
    hashes.emplace_back(static_cast<uint32_t>(hash_text(all.substr(at, block_size))));
  }
  return hashes;
}

STOKER_BINDINGS(cache) {
  module.def("block_hashes", &block_hashes);
  module.def("cache_limit", [] { return result_without_gil([] { return DiskCache().limit(); }); });
  module.def("cache_contents", [] {
    return totals_by_kind(result_without_gil([] { return list_cache_files(cache_folder()); }));
  });
  module.def("clear_cache",
             [] { return totals_by_kind(result_without_gil([] { return DiskCache().clear(); })); });
}

}  // namespace
}  // namespace stoker::python
