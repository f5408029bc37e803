#include "record/shard/shard_set.h"

#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/system/parallel.h"
#include "base/system/thread_context.h"
#include "stoker/warning.h"

namespace stoker {

ShardSet::ShardSet(const ShardFormat& format, StoragePointer storage, ShardList list, bool is_raw)
    : context_{format, std::move(storage), is_raw} {
  for (ListedShard& listed : list) shards_.emplace_back(context_, std::move(listed.file));
  // What the cache holds plays no part here, since this decides the order of a shuffle.
  layout_.is_streamed =
      is_remote() && !list.empty() &&
      std::ranges::all_of(list, [](const auto& s) { return s.count && !s.index; }) &&
      !shards_.front().is_compressed();
  const auto open_shard = [&](int64_t i) {
    if (list[i].index) {
      shards_[i].open_with(*std::move(list[i].index));
    } else if (layout_.is_streamed) {
      shards_[i].open_as_stream(*list[i].count);
    } else {
      shards_[i].open(list[i].count);
    }
  };
  parallel_for(std::ssize(shards_), kScanningThreads, open_shard, [&](int64_t done) {
    report_progress("Indexing shards", done, std::ssize(shards_));
  });
  int64_t bytes = 0;
  for (const Shard& shard : shards_) {
    layout_.shard_ends.push_back(size() + shard.size());
    bytes += shard.content_size();
    const std::string_view path = shard.file().path;
    const std::string_view name = name_part(is_remote() ? path.substr(0, path.find('?')) : path);
    fingerprint_ = hash_text(name, make_key(fingerprint_, shard.size()));
  }
  layout_.sample_bytes = bytes / std::max<int64_t>(size(), 1) + 1;
  warn_of_damage();
}

void ShardSet::warn_of_damage() const {
  std::string first;
  int64_t damaged = 0;
  for (const Shard& shard : shards_) {
    const ShardIndex& index = shard.index();
    if ((index.damage.empty() && index.loss.empty()) || ++damaged > 1) continue;
    first = shard.file().path + (index.damage.empty() ? ": " + index.loss : ", " + index.damage);
  }
  if (damaged == 0) return;
  warn(damaged == 1 ? first : fmt::format("{} {} more shard(s) are damaged.", first, damaged - 1));
}

Tensor ShardSet::cached_column(uint64_t choice, const Tensor& values,
                               const std::function<void()>& fill) const {
  CacheKey key{CacheKind::shard_column, choice, fingerprint_};
  bool has_version = true;
  for (const Shard& shard : shards_) {
    const FileEntry& file = shard.file();
    key.subject = hash_text(context_.storage->absolute(file.path), key.subject);
    key.version = hash_text(file.version, make_key(key.version, file.size));
    has_version &= !file.version.empty();
  }
  const auto lock = lock_interruptibly(columns_mutex_);
  if (const auto known = columns_.find(choice); known != columns_.end()) return known->second;
  const std::optional<Tensor> stored = has_version ? context_.cache.load(key) : std::nullopt;
  if (stored && stored->size_in_bytes() == values.size_in_bytes()) {
    std::copy_n(stored->data, values.size_in_bytes(), values.data);
  } else {
    fill();
    if (has_version) context_.cache.store(key, values.bytes());
  }
  return columns_[choice] = values;
}

std::pair<Shard&, int64_t> ShardSet::find(int64_t index) const {
  const std::vector<int64_t>& ends = layout_.shard_ends;
  const auto number = std::ranges::upper_bound(ends, index) - ends.begin();
  return {shards_[number], index - (number == 0 ? 0 : ends[number - 1])};
}

std::string ShardSet::name(int64_t index) const {
  const auto [shard, record] = find(index);
  return fmt::format("{}#{}", printable_address(shard.file().path), record);
}

std::string ShardSet::locate(int64_t index) const {
  const auto [shard, record] = find(index);
  return shard.locate(record);
}

}  // namespace stoker
