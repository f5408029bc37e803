// Keeps video indexes in the disk cache, and the most recent ones in memory.
#include <cstring>
#include <list>
#include <mutex>
#include <unordered_map>

#include "base/random.h"
#include "video/indexing.h"

namespace stoker::video {
namespace {

constexpr size_t kRecentBytes = 4 << 20;

// The entry is this build's structs as they lie in memory, which the cache's checksum protects.
void for_each_member(auto& index, const auto& visit) {
  using Facts = std::conditional_t<std::is_const_v<std::remove_reference_t<decltype(index)>>,
                                   const IndexFacts, IndexFacts>;
  visit(static_cast<Facts&>(index));
  visit(index.stream.parameters);
  visit(index.stream.tick);
  visit(index.stream.orientation);
  for (auto* text : {&index.stream.codec_name, &index.stream.codec_header, &index.stripped,
                     &index.prelude, &index.defect, &index.damage}) {
    visit(*text);
  }
  visit(index.packets);
  visit(index.frames);
  visit(index.later_codec_headers);
}

template <class T>
void append_member(const T& member, std::string& bytes) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&member), sizeof(member));
  } else {
    append_member(uint64_t{member.size()}, bytes);
    for (const auto& item : member) append_member(item, bytes);
  }
}

template <class T>
void take_member(T& member, const std::byte*& next) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    // A base class's padding may hold members of the class that derives from it.
    T value;
    std::memcpy(&value, next, sizeof(value));
    member = value;
    next += sizeof(value);
  } else {
    uint64_t size = 0;
    take_member(size, next);
    member.resize(size);
    for (auto& item : member) take_member(item, next);
  }
}

// It never waits for its lock, which in a forked child may belong to a thread that is gone.
class RecentIndexes {
 public:
  IndexPointer find(uint64_t key) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return nullptr;
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->second;
  }

  void keep(uint64_t key, const IndexPointer& index) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    if (const auto old = places_.find(key); old != places_.end()) drop(old->second);
    while (!entries_.empty() && bytes_ + index->bytes() > kRecentBytes) drop(entries_.begin());
    places_[key] = entries_.emplace(entries_.end(), key, index);
    bytes_ += index->bytes();
  }

 private:
  using Entries = std::list<std::pair<uint64_t, IndexPointer>>;

  void drop(Entries::iterator entry) {
    bytes_ -= entry->second->bytes();
    places_.erase(entry->first);
    entries_.erase(entry);
  }

  std::mutex mutex_;
  Entries entries_;  // the least recently used first
  std::unordered_map<uint64_t, Entries::iterator> places_;
  size_t bytes_ = 0;
};

IndexPointer load_index(const DiskCache& cache, const CacheKey& key) {
  const std::optional<Tensor> entry = cache.load(key);
  if (!entry) return nullptr;
  auto index = std::make_shared<VideoIndex>();
  const std::byte* next = entry->data;
  for_each_member(*index, [&](auto& member) { take_member(member, next); });
  return index;
}

void store_index(const DiskCache& cache, const CacheKey& key, const VideoIndex& index) {
  std::string bytes;
  for_each_member(index, [&](const auto& member) { append_member(member, bytes); });
  cache.store(key, {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
}

IndexPointer find_or_build(const VideoFile& file, bool must_survey) {
  const auto build = [&] { return std::make_shared<VideoIndex>(build_index(file, must_survey)); };
  if (!file.key()) return build();
  const auto serves = [&](const IndexPointer& index) {
    return index != nullptr && (index->is_surveyed || !must_survey);
  };
  static auto& recent = *new RecentIndexes;  // Threads may still use it during exit.
  const CacheKey& key = *file.key();
  const uint64_t whole_key = make_key(key.subject, key.version);
  IndexPointer index = recent.find(whole_key);
  if (serves(index)) return index;
  const DiskCache cache;
  index = load_index(cache, key);
  if (!serves(index)) {
    index = build();
    store_index(cache, key, *index);
  }
  recent.keep(whole_key, index);
  return index;
}

}  // namespace

IndexPointer index_of(const VideoFile& file) { return find_or_build(file, false); }
IndexPointer surveyed_index_of(const VideoFile& file) { return find_or_build(file, true); }

}  // namespace stoker::video
