#include "storage/cache_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <optional>

#include "base/lists.h"
#include "base/system/system.h"
#include "storage/file.h"

namespace stoker {
namespace {

constexpr auto kNamespaces = std::to_array<CacheNamespace>({
    {"seek-index", 1, ".seek", "JPEG seek indexes"},
    {"shard-index", 1, ".index", "Shard indexes"},
    {"shard-column", 1, ".column", "Shard label columns"},
    {"inflated-shard", 1, ".inflated", "Inflated shards"},
    {"samples", 1, ".samples", "Samples of cache()"},
    {"video-index", 1, ".video", "Video indexes"},
});

// Release 0.1.0 kept all but the seek indexes here, and its columns ended in ".column-1".
constexpr std::string_view kOldFolder = "shards";
constexpr std::array kKindsInOldFolder = {CacheKind::shard_index, CacheKind::shard_column,
                                          CacheKind::inflated_shard};

constexpr size_t kHashDigits = 16;
constexpr std::string_view kDraftMark = ".draft-";
constexpr size_t kDraftDigits = 8;

// A draft that nobody has written to for this long was left by a process that was killed.
constexpr int64_t kAbandonedAfterSeconds = 3600;

bool is_hexadecimal(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

bool is_folder_of(const CacheNamespace& space, std::string_view name) {
  const std::string start = std::string(space.name) + "-v";
  return name.starts_with(start) && name.size() > start.size() &&
         name.find_first_not_of("0123456789", start.size()) == name.npos;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error)) {
    names.push_back(at->path().filename().string());
  }
  return names;
}

std::optional<CacheFile> as_cache_file(const std::string& folder, std::string_view name,
                                       CacheKind kind, std::string_view extension) {
  const std::string path = folder + "/" + std::string(name);
  const size_t mark = name.find(kDraftMark);
  const bool is_draft =
      mark != name.npos && is_hexadecimal(name.substr(mark + kDraftMark.size()), kDraftDigits);
  if (is_draft) name = name.substr(0, mark);
  struct stat status {};
  if (!is_hexadecimal(name.substr(0, kHashDigits), kHashDigits) ||
      name.substr(kHashDigits) != extension || lstat(path.c_str(), &status) != 0 ||
      !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  const FileTimes times = times_of(status);
  return CacheFile{path, kind, status.st_size, in_nanoseconds(times.accessed),
                   is_draft && std::time(nullptr) - times.changed.tv_sec < kAbandonedAfterSeconds};
}

void add_cache_files(const std::string& folder, CacheKind kind, std::string_view extension,
                     bool may_have_groups, std::vector<CacheFile>& files) {
  for (const std::string& name : names_in(folder)) {
    if (may_have_groups && is_hexadecimal(name, kHashDigits)) {
      add_cache_files(folder + "/" + name, kind, extension, false, files);
    } else if (std::optional<CacheFile> file = as_cache_file(folder, name, kind, extension)) {
      files.push_back(*std::move(file));
    }
  }
}

int open_if_samples(const CacheFile& file) {
  if (file.kind != CacheKind::samples) return -1;
  return open(file.path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

}  // namespace

std::span<const CacheNamespace> cache_namespaces() { return kNamespaces; }

std::vector<CacheFile> list_cache_files(const std::string& folder) {
  std::vector<CacheFile> files;
  for (const std::string& name : names_in(folder)) {
    for (size_t number = 0; number < kNamespaces.size(); ++number) {
      const CacheNamespace& space = kNamespaces[number];
      const auto kind = static_cast<CacheKind>(number);
      if (is_folder_of(space, name)) {
        add_cache_files(folder + "/" + name, kind, space.extension, true, files);
      } else if (name == kOldFolder && is_among(kind, kKindsInOldFolder)) {
        add_cache_files(folder + "/" + name, kind,
                        kind == CacheKind::shard_column ? ".column-1" : space.extension, false,
                        files);
      }
    }
  }
  std::ranges::sort(
      files, [](const CacheFile& a, const CacheFile& b) { return a.last_used < b.last_used; });
  return files;
}

// Most file systems are mounted so that reading a file seldom updates its time of access.
void mark_as_used(const std::string& path) {
  std::array<timespec, 2> times = {{{}, {0, UTIME_OMIT}}};
  clock_gettime(CLOCK_REALTIME, times.data());
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

void mark_as_in_use(int descriptor) { flock(descriptor, LOCK_SH | LOCK_NB); }

bool is_in_use(const CacheFile& file) {
  const int descriptor = open_if_samples(file);
  if (descriptor < 0) return false;
  const bool is_locked = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  flock(descriptor, LOCK_UN);
  close(descriptor);
  return is_locked;
}

bool remove_cache_file(const std::string& folder, const CacheFile& file) {
  const int descriptor = open_if_samples(file);
  const bool is_gone = unlink(file.path.c_str()) == 0 || errno == ENOENT;
  if (descriptor >= 0) {
    // A process that has the file open would otherwise keep its disk space.
    struct stat status {};
    [[maybe_unused]] const bool is_freed =
        fstat(descriptor, &status) == 0 && status.st_nlink == 0 && ftruncate(descriptor, 0) == 0;
    close(descriptor);
  }
  if (!is_gone) return false;
  std::string parent = file.path;
  do {
    parent.resize(parent.rfind('/'));
  } while (parent.size() > folder.size() && rmdir(parent.c_str()) == 0);
  return true;
}

}  // namespace stoker
