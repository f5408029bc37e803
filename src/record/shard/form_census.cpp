#include "record/shard/form_census.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/hash.h"
#include "record/format/example.h"
#include "record/format/wire.h"

namespace stoker {
namespace {

constexpr size_t kMostCensusKeys = 4096;
constexpr int64_t kMostCensusFailures = 64;  // after which the records are taken to be no Examples
constexpr int64_t kLargestParsedFeature = 64;

constexpr uint8_t form_of(ValueType type, int64_t count, bool is_sequence) {
  return static_cast<uint8_t>(static_cast<int>(type) | std::min<int64_t>(count, 2) << 2 |
                              (is_sequence ? 16 : 0));
}
constexpr uint8_t kAbsentForm = 3 << 2;

// A delimited field of a message.
struct MessagePart {
  uint64_t number = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

MessagePart part_at(ByteWindow& file, int64_t offset, int64_t limit) {
  constexpr int64_t kLongestHead = 20;
  const FileBytes head = file.at(offset, std::min(kLongestHead, limit - offset));
  WireReader reader(head);
  const uint64_t tag = reader.varint();
  if (static_cast<WireType>(tag & 7) != WireType::delimited) WireReader::refuse("it has a number");
  const uint64_t length = reader.varint();
  const int64_t begin = offset + std::ssize(head) - reader.remaining();
  if (std::cmp_greater(length, limit - begin)) WireReader::refuse("a field is too long");
  return {tag >> 3, begin, begin + static_cast<int64_t>(length)};
}

uint8_t form_at(ByteWindow& file, MessagePart feature, bool is_sequence, FeatureValues& values) {
  const int64_t size = feature.end - feature.begin;
  if (!is_sequence && size > kLargestParsedFeature) {
    const MessagePart list = part_at(file, feature.begin, feature.end);
    const auto type = static_cast<ValueType>(list.number & 3);
    const bool is_one =
        type == ValueType::bytes && part_at(file, list.begin, list.end).end == feature.end;
    return form_of(type, is_one ? 1 : 2, false);
  }
  values.clear();
  append_values({{},
                 is_sequence ? Feature::Encoding::sequence : Feature::Encoding::values,
                 file.at(feature.begin, size)},
                values);
  if (!is_sequence) return form_of(values.type, values.size(), false);
  const bool has_one_a_step =
      std::ranges::count(values.step_sizes, 1) == std::ssize(values.step_sizes);
  return form_of(values.type, has_one_a_step ? 1 : 2, true);
}

}  // namespace

void FormCensus::add(ByteWindow& file, int64_t begin, int64_t end, int64_t record) {
  if (failures_ >= kMostCensusFailures) return;
  try {
    add_features(file, begin, end, record);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::decode) throw;
    ++failures_;
  }
}

void FormCensus::add_features(ByteWindow& file, int64_t begin, int64_t end, int64_t record) {
  int64_t never_absent_here = 0;
  for (MessagePart map{.end = begin}; map.end < end;) {
    map = part_at(file, map.end, end);
    for (MessagePart entry{.end = map.begin}; map.number <= 2 && entry.end < map.end;) {
      entry = part_at(file, entry.end, map.end);
      uint64_t key = 0;
      uint8_t form = 0;
      for (MessagePart part{.end = entry.begin}; part.end < entry.end;) {
        part = part_at(file, part.end, entry.end);
        if (part.number == 1) key = hash_text(as_text(file.at(part.begin, part.end - part.begin)));
        if (part.number == 2) form = form_at(file, part, map.number == 2, values_);
      }
      if (seen_.size() == kMostCensusKeys && !seen_.contains(key)) continue;
      const auto [found, is_new] = seen_.try_emplace(key);
      Seen& seen = found->second;
      if (is_new) ++never_absent_;
      if (is_new && !sightings_.empty() && sightings_.front().record < record) {
        note(key, seen, kAbsentForm, sightings_.front().record);
      }
      note(key, seen, form, record);
      const bool is_repeated = std::exchange(seen.last_record, record) == record;
      if (!is_repeated && (seen.forms >> kAbsentForm & 1) == 0) ++never_absent_here;
    }
  }
  if (never_absent_here == never_absent_) return;
  for (auto& [key, seen] : seen_) {
    if (seen.last_record != record) note(key, seen, kAbsentForm, record);
  }
}

void FormCensus::note(uint64_t key, Seen& seen, uint8_t form, int64_t record) {
  if ((seen.forms >> form & 1) != 0) return;
  seen.forms |= 1U << form;
  sightings_.push_back({key, form, record});
  if (form == kAbsentForm) --never_absent_;
}

std::vector<int64_t> records_showing_all_forms(std::span<const ShardSightings> shards) {
  std::set<std::pair<uint64_t, uint8_t>> shown;
  std::set<uint64_t> keys;
  std::set<int64_t> records;
  for (const ShardSightings& shard : shards) {
    for (const FormSighting& each : shard.sightings) {
      keys.insert(each.key);
      if (shown.emplace(each.key, each.form).second)
        records.insert(shard.first_record + each.record);
    }
  }
  // A shard cannot have noted the absence of a key that only others have.
  std::erase_if(keys, [&](uint64_t key) { return shown.contains({key, kAbsentForm}); });
  for (const ShardSightings& shard : shards) {
    if (shard.sightings.empty()) continue;
    std::set<uint64_t> own;
    for (const FormSighting& each : shard.sightings) own.insert(each.key);
    if (std::erase_if(keys, [&](uint64_t key) { return !own.contains(key); }) > 0) {
      records.insert(shard.first_record + shard.sightings.front().record);
    }
  }
  return {records.begin(), records.end()};
}

}  // namespace stoker
