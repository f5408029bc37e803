#include "record/shard/tar_outline.h"

#include "base/fail.h"
#include "record/format/tar_member.h"
#include "record/format/wire.h"
#include "storage/video_names.h"

namespace stoker {
namespace {

constexpr int64_t kSamplesTriedForVideos = 4;
constexpr int64_t kSmallestOutlinedSample = 32 << 10;
constexpr size_t kMostOutlineBytes = 128 << 20;
constexpr size_t kBytesAroundOutline = 512;  // in its lists and the map

void add_member(ByteWindow& file, const TarMember& member, MemberName name, TarOutline& outline) {
  Record& record = outline.record;
  const auto keep = [&](std::string_view text) -> std::string_view {
    return record.made.emplace_front(text);
  };
  if (record.features.empty()) {
    record.features.push_back(
        {kTarKeyFeature, Feature::Encoding::file, as_file_bytes(keep(name.key))});
  }
  Feature& feature =
      record.features.emplace_back(Feature{keep(name.feature), Feature::Encoding::file, {}});
  if (names_video(feature.key)) {
    outline.videos.push_back({feature.key, {member.data, member.data + member.size}});
  } else {
    feature.bytes = as_file_bytes(keep(as_text(file.at(member.data, member.size))));
  }
}

}  // namespace

bool TarOutlines::are_worth_using() const {
  const ShardLayout& layout = shards_.shard_layout();
  if (layout.is_streamed || layout.sample_bytes < kSmallestOutlinedSample) return false;
  for (int64_t index = 0; index < std::min(shards_.size(), kSamplesTriedForVideos); ++index) {
    try {
      return !of(index)->videos.empty();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::decode) throw;
    }
  }
  return false;
}

TarOutline TarOutlines::read(int64_t index) const {
  const std::pair<Shard&, int64_t> found = shards_.find(index);
  Shard& shard = found.first;
  std::vector<Extent> extents;
  shard.find_extents(found.second, extents);
  const auto fetch = [&](int64_t offset, int64_t count) {
    return shard.read_bytes({offset, offset + count}, nullptr);
  };
  TarOutline outline;
  for (const Extent extent : extents) {
    ByteWindow file(extent.end, fetch, kBytesAroundTarHeader, kLargestRequest);
    for (int64_t offset = extent.begin; offset < extent.end;) {
      const TarMember member = tar_member_at(file, offset);
      if (!member.damage.empty()) {
        fail(ErrorKind::decode, "{}: {}", shard.locate(found.second), member.damage);
      }
      if (member.kind == TarMember::Kind::end_of_archive) break;
      offset = member.end;
      std::optional<MemberName> name = name_in_sample(member, keys_);
      if (!name) continue;
      if (member.size > kLargestRecord && !names_video(name->feature)) {
        fail(ErrorKind::decode, "{}: {} is over the limit of 2 GiB.", shard.locate(found.second),
             member.path);
      }
      add_member(file, member, *std::move(name), outline);
    }
  }
  return outline;
}

std::shared_ptr<const TarOutline> TarOutlines::of(int64_t index) const {
  std::unique_lock lock(mutex_);
  if (const auto found = known_.find(index); found != known_.end()) return found->second;
  lock.unlock();
  auto outline = std::make_shared<const TarOutline>(read(index));
  size_t bytes = kBytesAroundOutline;
  for (const std::string& text : outline->record.made) bytes += text.size();
  lock.lock();
  if ((known_bytes_ += bytes) > kMostOutlineBytes) {
    known_.clear();
    known_bytes_ = bytes;
  }
  return known_[index] = outline;
}

}  // namespace stoker
