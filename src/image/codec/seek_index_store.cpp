#include "image/codec/seek_index_store.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/system/system.h"
#include "image/codec/jpeg/index_bundle.h"
#include "stoker/error.h"
#include "storage/disk_cache.h"
#include "storage/file.h"

// Where the library has it, this makes XXH3 use the widest vectors that the processor has.
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

namespace stoker {

class SeekIndexStore::State {
 public:
  using Index = std::shared_ptr<const jpeg::SeekIndex>;

  State(const std::string& cache_folder, uint64_t source, int64_t memory_cap)
      : cache_(cache_folder),
        folder_(cache_.is_off()
                    ? ""
                    : fmt::format("{}/{:016x}", cache_.folder_of(CacheKind::seek_index), source)),
        memory_cap_(memory_cap) {}

  Index find(uint64_t key) {
    Index index = find_known(key);
    if (!index && !folder_.empty() && wall_nanoseconds() >= next_listing_) {
      {
        const std::scoped_lock disk_lock(disk_mutex_);
        if (wall_nanoseconds() >= next_listing_) read_new_bundles();
      }
      index = find_known(key);
    }
    const std::scoped_lock lock(mutex_);
    ++(index ? counters_.hits : counters_.misses);
    return index;
  }

  void insert(uint64_t key, Index index) {
    {
      const std::scoped_lock lock(mutex_);
      ++counters_.built;
      if (folder_.empty() && !has_room_for(*index)) return;
      Slot& slot = slots_[key];
      if (slot.index && *slot.index == *index) return;
      release(slot);
      slot.bundle = nullptr;
      hold(slot, std::move(index));
      if (!folder_.empty()) queue(key, slot);
      if (waiting_bytes_ < kBundleBytes) return;
      waiting_bytes_ = 0;  // so that only this thread stops to write
    }
    flush();
  }

  void flush() {
    if (folder_.empty()) return;
    const std::scoped_lock disk_lock(disk_mutex_);
    read_new_bundles();
    const std::vector<jpeg::KeyedIndex> batch = take_waiting();
    write(batch);
    const std::scoped_lock lock(mutex_);
    for (const jpeg::KeyedIndex& keyed : batch) {
      if (counters_.memory_bytes <= memory_cap_) break;
      const auto slot = slots_.find(keyed.key);
      if (slot == slots_.end()) continue;
      release(slot->second);
      if (slot->second.bundle == nullptr) slots_.erase(slot);
    }
  }

  Counters counters() const {
    const std::scoped_lock lock(mutex_);
    Counters counters = counters_;
    counters.entries = std::ssize(slots_);
    for (const auto& [path, bytes] : bundles_) counters.disk_bytes += bytes;
    return counters;
  }

  std::string last_write_error() const {
    const std::scoped_lock lock(mutex_);
    return write_error_;
  }

  const std::string& folder() const { return folder_; }
  bool is_in_forked_child() const { return generation_ != process_generation(); }

 private:
  static constexpr size_t kBundleBytes = size_t{16} << 20;
  static constexpr int64_t kListingNanoseconds = 1'000'000'000;
  static constexpr std::string_view kSuffix = ".seek";

  // An index that is in memory, in a bundle, or both.
  struct Slot {
    Index index;
    const std::string* bundle = nullptr;  // a key of bundles_
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  static int64_t memory_of(const jpeg::SeekIndex& index) {
    constexpr size_t kBookkeeping = 128;
    return static_cast<int64_t>(jpeg::stored_bytes(index) + kBookkeeping);
  }

  // These four need mutex_ held.
  bool has_room_for(const jpeg::SeekIndex& index) const {
    return counters_.memory_bytes + memory_of(index) <= memory_cap_;
  }

  void hold(Slot& slot, Index index) {
    counters_.memory_bytes += memory_of(*index);
    slot.index = std::move(index);
  }

  void release(Slot& slot) {
    if (slot.index) counters_.memory_bytes -= memory_of(*std::exchange(slot.index, nullptr));
  }

  void queue(uint64_t key, const Slot& slot) {
    waiting_.push_back(key);
    waiting_bytes_ += jpeg::stored_bytes(*slot.index);
  }

  // Every index is needed once an epoch, so evicting one to hold another would gain nothing.
  Index find_known(uint64_t key) {
    Slot stored;
    {
      const std::scoped_lock lock(mutex_);
      const auto slot = slots_.find(key);
      if (slot == slots_.end()) return nullptr;
      if (slot->second.index) return slot->second.index;
      stored = slot->second;
    }
    Index index = read_stored(key, stored);
    if (!index) return nullptr;
    const std::scoped_lock lock(mutex_);
    ++counters_.disk_reads;
    const auto slot = slots_.find(key);
    if (slot != slots_.end() && !slot->second.index && has_room_for(*index)) {
      hold(slot->second, index);
    }
    return index;
  }

  Index read_stored(uint64_t key, const Slot& slot) {
    try {
      const File bundle(*slot.bundle);
      if (int64_t{slot.offset} + slot.size <= bundle.size()) {
        std::vector<uint8_t> bytes(slot.size);
        bundle.read(slot.offset, bytes);
        if (std::optional<jpeg::SeekIndex> index = jpeg::read_index(bytes, key)) {
          return std::make_shared<const jpeg::SeekIndex>(std::move(*index));
        }
      }
      discard(*slot.bundle);
    } catch (const Error&) {
      // The bundle has been evicted or cleared, or it cannot be read just now.
    }
    forget(slot.bundle);
    return nullptr;
  }

  void discard(const std::string& path) {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
    const std::scoped_lock lock(mutex_);
    ++counters_.damaged_bundles;
  }

  // Drops a lost bundle. Its indexes that are in memory are written again, and the rest rebuilt.
  void forget(const std::string* bundle) {
    const std::scoped_lock lock(mutex_);
    bundles_[*bundle] = 0;
    for (auto at = slots_.begin(); at != slots_.end();) {
      Slot& slot = at->second;
      if (slot.bundle == bundle) {
        slot.bundle = nullptr;
        if (slot.index) queue(at->first, slot);
      }
      at = slot.index || slot.bundle != nullptr ? std::next(at) : slots_.erase(at);
    }
  }

  // These two need disk_mutex_ held.
  void read_new_bundles() {
    std::error_code error;
    for (std::filesystem::directory_iterator at(folder_, error), end; !error && at != end;
         at.increment(error)) {
      const std::string path = at->path().string();
      std::error_code ignored;
      if (path.ends_with(kSuffix) && at->is_regular_file(ignored) && seen_.insert(path).second) {
        read_bundle(path);
      }
    }
    next_listing_ = wall_nanoseconds() + kListingNanoseconds;
  }

  void write(std::span<const jpeg::KeyedIndex> batch) {
    if (batch.empty()) return;
    const std::vector<uint8_t> bundle = jpeg::write_bundle(batch);
    const std::string path = fmt::format("{}/{:016x}{}", folder_, key_of(bundle), kSuffix);
    try {
      DraftFile draft(path);
      draft.append(bundle);
      if (!cache_.publish(draft)) {
        fail(ErrorKind::read, "{}: the file is larger than STOKER_CACHE_LIMIT allows.", path);
      }
      seen_.insert(path);
      read_bundle(path);
    } catch (const Error& error) {
      const std::scoped_lock lock(mutex_);
      ++counters_.failed_writes;
      write_error_ = error.what();
    }
  }

  void read_bundle(const std::string& path) {
    try {
      const File bundle(path);
      const auto bundle_bytes = static_cast<size_t>(bundle.size());
      std::vector<uint8_t> head(std::min(bundle_bytes, jpeg::kBundleHeaderBytes));
      bundle.read(0, head);
      head.resize(jpeg::read_head_size(head, bundle_bytes).value_or(0));
      bundle.read(0, head);
      const auto entries = jpeg::read_directory(head, bundle_bytes);
      if (!entries) return discard(path);
      mark_as_used(path);

      const std::scoped_lock lock(mutex_);
      const std::string* const name = &bundles_.insert_or_assign(path, bundle.size()).first->first;
      for (const jpeg::BundleEntry& entry : *entries) {
        Slot& slot = slots_[entry.key];
        if (slot.bundle == nullptr) slot = {std::move(slot.index), name, entry.offset, entry.size};
      }
    } catch (const Error&) {
      // The bundle was deleted after the listing, or this user may not read it.
    }
  }

  // The result is sorted by key, so that processes with the same indexes write the same bundle.
  std::vector<jpeg::KeyedIndex> take_waiting() {
    const std::scoped_lock lock(mutex_);
    std::vector<jpeg::KeyedIndex> batch;
    for (const uint64_t key : std::set(waiting_.begin(), waiting_.end())) {
      const auto slot = slots_.find(key);
      if (slot == slots_.end() || !slot->second.index) continue;
      if (slot->second.bundle == nullptr) {
        batch.push_back({key, slot->second.index});
      } else if (counters_.memory_bytes > memory_cap_) {
        release(slot->second);
      }
    }
    waiting_.clear();
    waiting_bytes_ = 0;
    return batch;
  }

  const DiskCache cache_;
  const std::string folder_;
  const int64_t memory_cap_;
  const uint64_t generation_ = process_generation();

  std::mutex disk_mutex_;  // locked before mutex_; look-ups go on while it is held
  std::set<std::string> seen_;
  std::atomic<int64_t> next_listing_ = 0;

  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, Slot> slots_;
  std::unordered_map<std::string, int64_t> bundles_;  // sizes by path; slots point at the keys
  std::vector<uint64_t> waiting_;
  size_t waiting_bytes_ = 0;
  Counters counters_;
  std::string write_error_;
};

SeekIndexStore::SeekIndexStore(const std::string& cache_folder, std::string_view source_identity,
                               int64_t memory_cap_bytes) {
  const uint64_t source = XXH3_64bits(source_identity.data(), source_identity.size());
  static_assert(jpeg::kBundleVersion == 1, "Raise the version of its CacheNamespace too.");
  state_ = std::make_unique<State>(cache_folder, source, memory_cap_bytes);
}

SeekIndexStore::~SeekIndexStore() {
  // In a forked child, a thread that no longer exists may hold the locks.
  if (!state_->is_in_forked_child()) state_->flush();
}

uint64_t SeekIndexStore::key_of(std::span<const uint8_t> file) {
  return XXH3_64bits(file.data(), file.size());
}

std::shared_ptr<const jpeg::SeekIndex> SeekIndexStore::find(uint64_t key) {
  return state_->find(key);
}

void SeekIndexStore::insert(uint64_t key, std::shared_ptr<const jpeg::SeekIndex> index) {
  state_->insert(key, std::move(index));
}

void SeekIndexStore::flush() { state_->flush(); }

SeekIndexStore::Counters SeekIndexStore::counters() const { return state_->counters(); }

std::string SeekIndexStore::folder() const { return state_->folder(); }

std::string SeekIndexStore::last_write_error() const { return state_->last_write_error(); }

}  // namespace stoker
