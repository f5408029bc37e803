#include "storage/disk_cache.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"

namespace stoker {
namespace {

constexpr int64_t kLargestDefaultLimit = 50'000'000'000;
constexpr int64_t kDefaultShareOfFreeSpace = 4;
constexpr std::chrono::seconds kPatienceForLedger{10};

using EntryChecksum = std::array<uint8_t, sizeof(uint64_t)>;

EntryChecksum entry_checksum(const CacheKey& key, std::span<const uint8_t> bytes) {
  return std::bit_cast<EntryChecksum>(
      hash_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, key.version));
}

int64_t bytes_of_entries(const std::vector<CacheFile>& files) {
  int64_t bytes = 0;
  for (const CacheFile& file : files) bytes += file.is_being_written ? 0 : file.bytes;
  return bytes;
}

}  // namespace

DiskCache::DiskCache(std::string folder)
    : folder_(std::move(folder)), given_limit_(given_cache_limit()) {}

int64_t DiskCache::limit() const {
  if (is_off()) return 0;
  return given_limit_ ? *given_limit_
                      : limit_given_usage(bytes_of_entries(list_cache_files(folder_)));
}

int64_t DiskCache::limit_given_usage(int64_t used) const {
  if (given_limit_) return *given_limit_;
  std::error_code error;
  // The folder may not exist yet.
  for (auto path = std::filesystem::absolute(folder_, error);; path = path.parent_path()) {
    const auto available = static_cast<int64_t>(std::filesystem::space(path, error).available);
    if (!error)
      return std::min(kLargestDefaultLimit, (available + used) / kDefaultShareOfFreeSpace);
    if (!path.has_relative_path()) return kLargestDefaultLimit;
  }
}

std::string DiskCache::folder_of(CacheKind kind) const {
  const CacheNamespace& space = cache_namespaces()[static_cast<size_t>(kind)];
  return fmt::format("{}/{}-v{}", folder_, space.name, space.version);
}

std::string DiskCache::path_of(const CacheKey& key) const {
  return fmt::format("{}/{:016x}{}", folder_of(key.kind), key.subject,
                     cache_namespaces()[static_cast<size_t>(key.kind)].extension);
}

std::optional<Tensor> DiskCache::load(const CacheKey& key) const {
  if (is_off()) return std::nullopt;
  try {
    const File file(path_of(key));
    EntryChecksum stored{};
    file.read(0, stored);
    Tensor bytes = file.read(std::ssize(stored), file.size() - std::ssize(stored), nullptr);
    if (stored != entry_checksum(key, bytes.bytes())) return std::nullopt;
    mark_as_used(path_of(key));
    return bytes;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(const CacheKey& key, std::span<const uint8_t> bytes) const {
  if (is_off()) return;
  try {
    DraftFile draft(path_of(key));
    draft.append(entry_checksum(key, bytes));
    draft.append(bytes);
    publish(draft);
  } catch (const Error&) {
    // It is computed again next time.
  }
}

bool DiskCache::publish(DraftFile& draft) const {
  const SizeLedger ledger(folder_, kPatienceForLedger);
  int64_t used = usage(ledger);
  const int64_t limit = limit_given_usage(used + draft.size()) - SizeLedger::kBytes;
  if (draft.size() > limit) return false;
  std::error_code error;
  const auto replaced = static_cast<int64_t>(std::filesystem::file_size(draft.path(), error));
  if (!error) used = std::max<int64_t>(used - replaced, 0);
  if (used + draft.size() > limit) {
    std::filesystem::remove(draft.path(), error);
    if (!make_room(ledger, used, draft.size(), limit)) return false;
  }
  ledger.set_total(used + draft.size());
  draft.publish();
  mark_as_used(draft.path());
  return true;
}

bool DiskCache::reserve(const SizeLedger& ledger, int64_t size, int64_t new_size) const {
  int64_t used = usage(ledger);
  const int64_t limit = limit_given_usage(used) - SizeLedger::kBytes;
  const int64_t more = new_size - size;
  // Such an entry cannot be evicted, so it leaves some room for the indexes of the same run.
  if (new_size > limit - limit / 8) return false;
  if (used + more > limit && !make_room(ledger, used, more, limit)) return false;
  ledger.set_total(used + more);
  return true;
}

int64_t DiskCache::usage(const SizeLedger& ledger) const {
  const std::optional<int64_t> known = ledger.total();
  return known ? *known : bytes_of_entries(list_cache_files(folder_));
}

// Sets `used` to the size of the entries that remain. It deletes nothing in vain.
bool DiskCache::make_room(const SizeLedger& ledger, int64_t& used, int64_t bytes,
                          int64_t limit) const {
  std::vector<CacheFile> files = list_cache_files(folder_);
  used = bytes_of_entries(files);
  ledger.set_total(used);
  if (used + bytes <= limit) return true;
  std::erase_if(files,
                [](const CacheFile& file) { return file.is_being_written || is_in_use(file); });
  if (used - bytes_of_entries(files) + bytes > limit) return false;
  // Freeing a little more keeps a full cache of many files from being listed for each new one.
  const int64_t spare = files.size() > 64 ? limit / 16 : 0;
  for (const CacheFile& file : files) {
    if (used + bytes <= limit - spare) break;
    if (remove_cache_file(folder_, file)) used -= file.bytes;
  }
  ledger.set_total(used);
  return used + bytes <= limit;
}

std::vector<CacheFile> DiskCache::clear() const {
  std::vector<CacheFile> files = list_cache_files(folder_);
  std::optional<std::pair<std::string, int>> failure;
  for (const CacheFile& file : files) {
    if (!remove_cache_file(folder_, file)) failure.emplace(file.path, errno);
  }
  if (!folder_.empty()) unlink(SizeLedger::path_in(folder_).c_str());
  if (failure) fail_on_file(failure->first, "delete the file", failure->second);
  return files;
}

}  // namespace stoker
