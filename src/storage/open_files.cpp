#include "storage/open_files.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <string_view>

namespace stoker {
namespace {

struct OpenFiles {
  using Key = std::pair<const void*, std::string_view>;
  struct Entry {
    const void* owner;
    std::string path;
    FilePointer file;
  };

  std::mutex mutex;
  std::list<Entry> newest_first;
  std::map<Key, std::list<Entry>::iterator> by_key;
  size_t most_while_scarce = 0;  // 0 unless the process has come near its limit
};

// Never destroyed, since threads may still read while the process exits.
OpenFiles& open_files() {
  static OpenFiles* const files = [] {
    const auto unlock = [] { open_files().mutex.unlock(); };
    pthread_atfork([] { open_files().mutex.lock(); }, unlock, unlock);
    return new OpenFiles;
  }();
  return *files;
}

// Uses a quarter of the limit, to leave room for the rest of the program. A new descriptor is the
// lowest free one, so a high number shows that few are left, and then the cache stops growing.
size_t most_open_files(OpenFiles& files, const File& newest) {
  constexpr size_t kFewFiles = 16;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const size_t share = std::clamp<rlim_t>(limit.rlim_cur / 4, 1, 4096);
  if (files.most_while_scarce == 0 && newest.descriptor() + share > limit.rlim_cur) {
    files.most_while_scarce = std::max(files.newest_first.size(), kFewFiles);
  }
  return files.most_while_scarce == 0 ? share : std::min(share, files.most_while_scarce);
}

}  // namespace

FilePointer keep_open(const void* owner, const std::string& path,
                      const std::function<FilePointer()>& open) {
  OpenFiles& files = open_files();
  std::unique_lock lock(files.mutex);
  if (const auto found = files.by_key.find({owner, path}); found != files.by_key.end()) {
    files.newest_first.splice(files.newest_first.begin(), files.newest_first, found->second);
    return found->second->file;
  }
  lock.unlock();
  FilePointer file = open();
  std::list<OpenFiles::Entry> closing;  // destroyed, and so closed, after the lock is released
  const std::lock_guard relock(files.mutex);
  if (files.by_key.contains({owner, path})) return file;
  const size_t most = most_open_files(files, *file);
  files.newest_first.push_front({owner, path, file});
  files.by_key[{owner, files.newest_first.front().path}] = files.newest_first.begin();
  while (files.newest_first.size() > most) {
    const auto oldest = std::prev(files.newest_first.end());
    files.by_key.erase({oldest->owner, oldest->path});
    closing.splice(closing.end(), files.newest_first, oldest);
  }
  return file;
}

void close_files_of(const void* owner) {
  OpenFiles& files = open_files();
  const std::lock_guard lock(files.mutex);
  std::erase_if(files.by_key, [&](const auto& entry) { return entry.first.first == owner; });
  files.newest_first.remove_if([&](const auto& entry) { return entry.owner == owner; });
  files.most_while_scarce = 0;
}

}  // namespace stoker
