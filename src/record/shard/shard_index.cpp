#include "record/shard/shard_index.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "base/system/thread_context.h"
#include "record/format/wire.h"

namespace stoker {
namespace {

constexpr std::string_view kIndexSignature = "stoker-index-1\n";
constexpr int kIndexHashBytes = 8;

// Numbers the records, and lets a piece join an earlier one's.
class RecordNumbering {
 public:
  uint32_t record_of(Piece& piece) {
    if (piece.key.empty()) return records_++;
    auto [entry, is_new] = by_key_.try_emplace(std::move(piece.key));
    Earlier& earlier = entry->second;
    const auto is_taken = [&](const std::string& name) { return earlier.members.contains(name); };
    // A name that comes again starts another sample, as in archives that were joined.
    if (is_new || std::ranges::any_of(piece.members, is_taken)) {
      earlier = {records_++};
    }
    earlier.members.insert(piece.members.begin(), piece.members.end());
    return earlier.record;
  }

  uint32_t records() const { return records_; }

 private:
  struct Earlier {
    uint32_t record = 0;
    std::set<std::string> members;
  };

  std::unordered_map<std::string, Earlier> by_key_;
  uint32_t records_ = 0;
};

// Keeps the paths of the first samples whose keys might end at another dot.
void survey_members(const Piece& piece, std::vector<std::string>& paths) {
  constexpr size_t kMostPaths = 256;
  if (paths.size() >= kMostPaths) return;
  if (paths.empty() && std::ranges::none_of(piece.members, has_inner_dot)) return;
  for (const std::string& feature : piece.members) {
    // A label may come after hundreds of frames, and it shows that they are one sample.
    const size_t most = has_inner_dot(feature) ? kMostPaths : 2 * kMostPaths;
    if (paths.size() < most) paths.push_back(piece.key + "." + feature);
  }
}

void append_survey(std::string& out, const ShardSurvey& survey) {
  append_varint(out, survey.forms.size());
  for (const FormSighting& each : survey.forms) {
    append_varint(out, each.key);
    append_varint(out, each.form);
    append_varint(out, each.record);
  }
  for (const std::string& path : survey.paths) append_delimited(out, path);
}

ShardSurvey read_survey(WireReader& reader) {
  ShardSurvey survey;
  for (uint64_t count = reader.varint(); count > 0; --count) {
    survey.forms.push_back({reader.varint(), static_cast<uint8_t>(reader.varint()),
                            static_cast<uint32_t>(reader.varint())});
  }
  while (!reader.at_end()) survey.paths.emplace_back(as_text(reader.delimited()));
  return survey;
}

void group_pieces(ShardIndex& index, const std::vector<uint32_t>& record_of_piece,
                  uint32_t records) {
  index.record_ends.resize(records);
  for (const uint32_t record : record_of_piece) ++index.record_ends[record];
  std::exclusive_scan(index.record_ends.begin(), index.record_ends.end(), index.record_ends.begin(),
                      0U);
  index.pieces.resize(record_of_piece.size());
  for (uint32_t piece = 0; piece < record_of_piece.size(); ++piece) {
    index.pieces[index.record_ends[record_of_piece[piece]]++] = piece;
  }
}

template <class Number>
void append_steps(std::string& out, const std::vector<Number>& numbers) {
  append_varint(out, numbers.size());
  Number before = 0;
  for (const Number number : numbers) {
    append_varint(out, static_cast<Number>(number - std::exchange(before, number)));
  }
}

template <class Number>
std::vector<Number> read_steps(WireReader& reader, size_t most) {
  std::vector<Number> numbers(std::min<uint64_t>(reader.varint(), most));
  uint64_t sum = 0;
  for (Number& number : numbers) number = static_cast<Number>(sum += reader.varint());
  return numbers;
}

bool is_consistent(const ShardIndex& index) {
  const auto never_falls = [](const auto& all) { return std::ranges::is_sorted(all); };
  const auto& ends = index.record_ends;
  return !index.offsets.empty() && index.offsets.front() == 0 && never_falls(index.offsets) &&
         index.offsets.back() <= index.size && never_falls(ends) &&
         std::ranges::adjacent_find(ends) == ends.end() &&
         (ends.empty() || (ends.front() > 0 && ends.back() == index.pieces.size())) &&
         std::ranges::all_of(index.pieces,
                             [&](size_t piece) { return piece + 1 < index.offsets.size(); });
}

}  // namespace

void ShardIndex::append_extents(int64_t record, std::vector<Extent>& extents) const {
  if (record_ends.empty()) return extents.push_back({offsets[record], offsets[record + 1]});
  for (uint32_t i = record == 0 ? 0 : record_ends[record - 1]; i < record_ends[record]; ++i) {
    extents.push_back({offsets[pieces[i]], offsets[pieces[i] + 1]});
  }
}

std::string ShardIndex::serialise() const {
  std::string out(kIndexSignature);
  append_varint(out, size);
  append_varint(out, is_compressed ? 1 : 0);
  append_delimited(out, damage);
  append_delimited(out, loss);
  append_steps(out, offsets);
  append_steps(out, pieces);
  append_steps(out, record_ends);
  if (survey) append_survey(out, *survey);
  append_little(out, hash_text(out), kIndexHashBytes);
  return out;
}

std::optional<ShardIndex> ShardIndex::parse(FileBytes bytes) {
  if (bytes.size() < kIndexSignature.size() + kIndexHashBytes) return std::nullopt;
  const FileBytes body = bytes.first(bytes.size() - kIndexHashBytes);
  std::string hash;
  append_little(hash, hash_text(as_text(body)), kIndexHashBytes);
  if (!holds_at(bytes, 0, kIndexSignature) || !holds_at(bytes, body.size(), hash)) {
    return std::nullopt;
  }
  try {
    WireReader reader(body.subspan(kIndexSignature.size()));
    ShardIndex index;
    index.size = static_cast<int64_t>(reader.varint());
    index.is_compressed = reader.varint() != 0;
    index.damage = as_text(reader.delimited());
    index.loss = as_text(reader.delimited());
    index.offsets = read_steps<int64_t>(reader, body.size());
    index.pieces = read_steps<uint32_t>(reader, body.size());
    index.record_ends = read_steps<uint32_t>(reader, body.size());
    if (!reader.at_end()) index.survey = read_survey(reader);
    return is_consistent(index) ? std::optional(std::move(index)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

ShardIndex scan_shard(const ShardFormat& format, ByteWindow& file) {
  ShardIndex index{.size = file.size()};
  RecordNumbering numbering;
  std::vector<uint32_t> record_of_piece;
  ShardSurvey& survey = index.survey.emplace();
  FormCensus census;
  bool ends_with_damage = false;
  while (std::optional<Piece> piece = format.piece_at(file, index.offsets.back())) {
    if (record_of_piece.size() % 1024 == 0) check_interrupt();
    ends_with_damage = !piece->damage.empty();
    if (format.is_tar()) {
      survey_members(*piece, survey.paths);
    } else if (piece->damage.empty()) {
      census.add(file, index.offsets.back() + kBytesBeforeTfRecord,
                 piece->end - kBytesAfterTfRecord, numbering.records());
    }
    record_of_piece.push_back(numbering.record_of(*piece));
    if (!piece->damage.empty() && index.damage.empty()) {
      index.damage = place_of(record_of_piece.back(), index.offsets.back()) + ": " + piece->damage;
    }
    index.offsets.push_back(piece->end);
  }
  index.offsets.shrink_to_fit();
  if (numbering.records() < record_of_piece.size()) {
    group_pieces(index, record_of_piece, numbering.records());
  }
  survey.forms = census.sightings();
  if (format.is_tar() && !ends_with_damage && !has_tar_end_marker(file, index.offsets.back())) {
    index.loss =
        "the archive has no end marker, so it was cut short or never closed. If it is "
        "whole, give its number of samples as counts=.";
  }
  return index;
}

std::string place_of(int64_t record, int64_t offset) {
  return fmt::format("record {} at offset {}", record, offset);
}

}  // namespace stoker
