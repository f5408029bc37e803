#include "source/source.h"

#include "base/params/registry.h"

namespace stoker {
namespace {

Registry<SourceKind>& source_registry() {
  static Registry<SourceKind> registry("source");
  return registry;
}

class SimpleReader final : public Reader {
 public:
  SimpleReader(const SimpleSource& source, const ReadContext& context)
      : source_(source), context_(context) {}

  void read(Sample& sample) override { source_.read(sample, context_); }

 private:
  const SimpleSource& source_;
  ReadContext context_;
};

}  // namespace

std::unique_ptr<Reader> SimpleSource::reader(const ReadContext& context) const {
  return std::make_unique<SimpleReader>(*this, context);
}

std::string Source::name(int64_t index) const { return fmt::format("sample {}", index); }

bool register_source(const char* name, SourceKind kind) {
  return source_registry().add(name, kind);
}

std::shared_ptr<const Source> open_source(Tagged& description) {
  return source_registry().find(description.name).open(description);
}

Dict describe_source(std::string_view name) { return source_registry().find(name).describe(); }

}  // namespace stoker
