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

STOKER_BINDINGS(cache) {
  module.def("cache_limit", [] { return result_without_gil([] { return DiskCache().limit(); }); });
  module.def("cache_contents", [] {
    return totals_by_kind(result_without_gil([] { return list_cache_files(cache_folder()); }));
  });
  module.def("clear_cache",
             [] { return totals_by_kind(result_without_gil([] { return DiskCache().clear(); })); });
}

}  // namespace
}  // namespace stoker::python
