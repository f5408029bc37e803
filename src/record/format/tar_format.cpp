// WebDataset's convention: members whose paths agree up to a dot of the name are one sample, and
// what follows that dot names the feature. tar_keys.h says which dot it is.
#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "record/format/shard_format.h"
#include "record/format/tar_member.h"
#include "record/format/wire.h"
#include "storage/storage.h"

namespace stoker {

std::optional<MemberName> name_in_sample(const TarMember& member, TarKeys keys) {
  const std::string_view path = member.path;
  const std::string_view name = name_part(path);
  const std::string_view top = path.substr(0, path.find('/'));
  const bool is_metadata =
      top == "__MACOSX" || (top.size() >= 4 && top.starts_with("__") && top.ends_with("__"));
  const bool is_content = member.kind == TarMember::Kind::file || !member.damage.empty();
  const size_t dot = end_of_key(name, keys);
  if (!is_content || is_metadata || is_clutter(name) || dot == std::string_view::npos) {
    return std::nullopt;
  }
  return MemberName{std::string(path.substr(0, path.size() - name.size() + dot)),
                    lower_case(name.substr(dot + 1))};
}

namespace {

bool starts_as_tar(FileBytes start) { return is_tar_header(start); }

// Members that belong to no sample go with the piece that follows them.
template <TarKeys kKeys>
std::optional<Piece> sample_at(ByteWindow& file, int64_t offset) {
  constexpr size_t kMostMembers = 4096;  // a sample with more goes on in another piece
  Piece piece;
  while (piece.members.size() < kMostMembers) {
    const TarMember member = tar_member_at(file, offset);
    if (member.kind == TarMember::Kind::end_of_archive) break;
    offset = member.end;
    std::optional<MemberName> name = name_in_sample(member, kKeys);
    if (!name && member.damage.empty()) continue;
    if (piece.members.empty()) {
      piece.key = name ? name->key : "";
    } else if (!name || name->key != piece.key || is_among(name->feature, piece.members)) {
      break;
    }
    piece.members.push_back(name ? std::move(name->feature) : "");
    piece.end = member.end;
    piece.damage = member.damage;
    if (!piece.damage.empty()) break;
  }
  return piece.members.empty() ? std::nullopt : std::optional(std::move(piece));
}

template <TarKeys kKeys>
void parse_tar_sample(Record& record) {
  for (const Chunk& chunk : record.chunks) {
    ByteWindow file(chunk);
    for (int64_t offset = chunk.offset; offset < chunk.end();) {
      const TarMember member = tar_member_at(file, offset);
      if (!member.damage.empty()) throw Error(ErrorKind::decode, member.damage);
      if (member.kind == TarMember::Kind::end_of_archive) break;
      offset = member.end;
      std::optional<MemberName> name = name_in_sample(member, kKeys);
      if (!name) continue;
      if (record.features.empty()) {
        const FileBytes key = as_file_bytes(record.made.emplace_front(std::move(name->key)));
        record.features.push_back({kTarKeyFeature, Feature::Encoding::file, key});
      }
      record.features.push_back({record.made.emplace_front(std::move(name->feature)),
                                 Feature::Encoding::file, file.at(member.data, member.size)});
    }
  }
}

template <TarKeys kKeys>
constexpr ShardFormat tar_format_named(const char* name) {
  return {name,           "tar_shards",      kTarBlock,
          &starts_as_tar, &sample_at<kKeys>, &parse_tar_sample<kKeys>};
}

}  // namespace

const ShardFormat kTarFormat = tar_format_named<TarKeys::first_dot>("tar");

const ShardFormat& tar_format_with(TarKeys keys) {
  static constexpr auto kAfterDigits = tar_format_named<TarKeys::after_digits>("tar-after-digits");
  static constexpr auto kLastDot = tar_format_named<TarKeys::last_dot>("tar-last-dot");
  if (keys == TarKeys::first_dot) return kTarFormat;
  return keys == TarKeys::after_digits ? kAfterDigits : kLastDot;
}

bool has_tar_end_marker(ByteWindow& file, int64_t offset) {
  for (;;) {
    const TarMember member = tar_member_at(file, offset);
    if (member.kind == TarMember::Kind::end_of_archive) return offset < file.size();
    offset = member.end;
  }
}

}  // namespace stoker
