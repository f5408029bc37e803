#include "record/shard/examples.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "record/format/example.h"
#include "record/shard/record_reader.h"

namespace stoker {
namespace {

// Remote bytes are dear: every rank fetches these records once more than training needs.
constexpr int64_t kMostExamples = 256;
constexpr int64_t kExampleBytes = 4 << 20;
constexpr int64_t kExampleShareOfData = 256;
constexpr int64_t kFewestExampleBytes = 32 << 10;

constexpr size_t kMostUnusualRecords = 1024;
constexpr size_t kMostExamplePaths = 1024;

// Only some ranks may have a streamed shard's index in their cache, and all must agree.
std::vector<int64_t> unusual_records(const ShardSet& shards) {
  if (shards.shard_layout().is_streamed) return {};
  const std::vector<int64_t>& ends = shards.shard_layout().shard_ends;
  std::vector<ShardSightings> all;
  for (size_t i = 0; i < ends.size(); ++i) {
    const Shard& shard = shards.shard(i);
    if (const auto& survey = shard.index().survey)
      all.push_back({ends[i] - shard.size(), survey->forms});
  }
  std::vector<int64_t> records = records_showing_all_forms(all);
  records.resize(std::min(records.size(), kMostUnusualRecords));
  return records;
}

}  // namespace

std::vector<Record> read_examples(const ShardSet& shards, const TarOutlines* outlines) {
  const int64_t sample_bytes = shards.shard_layout().sample_bytes;
  const int64_t bytes = std::clamp(shards.size() * sample_bytes / kExampleShareOfData,
                                   kFewestExampleBytes, kExampleBytes);
  const int64_t count = std::min({bytes / sample_bytes + 1, kMostExamples, shards.size()});
  BufferPool buffers;
  RecordReader reader(shards, buffers);
  std::vector<Record> examples;
  std::exception_ptr first_error;
  const auto try_to_read = [&](int64_t index) {
    try {
      if (outlines != nullptr) return examples.push_back(outlines->read(index).record);
      Record& record = reader.read(index);
      for (const Feature& feature : record.features) values_of(feature);
      examples.push_back(std::move(record));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::decode) throw;
      if (!first_error) first_error = std::current_exception();
    }
  };
  std::vector<int64_t> first_records(static_cast<size_t>(count));
  std::iota(first_records.begin(), first_records.end(), 0);
  reader.expect({first_records});
  for (const int64_t index : first_records) try_to_read(index);
  for (int64_t i = count; examples.empty() && i < shards.size(); i += 1 + i / 8) try_to_read(i);
  for (const int64_t index : unusual_records(shards)) {
    if (index >= count && index < shards.size()) try_to_read(index);
  }
  if (examples.empty()) std::rethrow_exception(first_error);
  return examples;
}

std::vector<std::string> example_paths(const ShardSet& shards, std::span<const Record> examples) {
  std::vector<std::string> paths;
  for (const Record& record : examples) {
    const Feature* key = record.find(kTarKeyFeature);
    for (const Feature& feature : record.features) {
      if (key == nullptr || &feature == key || paths.size() == kMostExamplePaths) continue;
      paths.push_back(fmt::format("{}.{}", as_text(key->bytes), feature.key));
    }
  }
  if (shards.shard_layout().is_streamed) return paths;
  const size_t count = shards.shard_layout().shard_ends.size();
  for (size_t i = 0; i < count && paths.size() < kMostExamplePaths; ++i) {
    const auto& survey = shards.shard(i).index().survey;
    if (survey) paths.insert(paths.end(), survey->paths.begin(), survey->paths.end());
  }
  return paths;
}

}  // namespace stoker
