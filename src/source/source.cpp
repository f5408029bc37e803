#include "source/source.h"

#include "base/params/registry.h"

namespace stoker {
namespace {

Registry<SourceKind>& source_registry() {
  static Registry<SourceKind> registry("source");
  return registry;
}

}  // namespace

std::string Source::name(int64_t index) const { return fmt::format("sample {}", index); }

bool register_source(const char* name, SourceKind kind) {
  return source_registry().add(name, kind);
}

std::shared_ptr<const Source> open_source(Tagged& description) {
  return source_registry().find(description.name).open(description);
}

Dict describe_source(std::string_view name) { return source_registry().find(name).describe(); }

}  // namespace stoker
