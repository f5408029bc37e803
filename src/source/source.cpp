#include "source/source.h"

namespace stoker {
namespace {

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

std::shared_ptr<const Source> open_source(Tagged& description) {
  return Registry<SourceKind>::all().find(description.name).open(description);
}

}  // namespace stoker
