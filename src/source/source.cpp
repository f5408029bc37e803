#include "source/source.h"

#include "base/registry.h"

namespace stoker {
namespace {

Registry<OpenSource>& source_registry() {
  static Registry<OpenSource> registry("source");
  return registry;
}

}  // namespace

std::string Source::name(int64_t index) const { return fmt::format("sample {}", index); }

bool register_source(const char* name, OpenSource open) {
  return source_registry().add(name, open);
}

std::shared_ptr<const Source> open_source(Tagged& description) {
  return source_registry().find(description.name)(description);
}

}  // namespace stoker
