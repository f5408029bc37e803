#include "storage/zip_archive.h"

#include <fnmatch.h>
#include <pthread.h>

#include <algorithm>
#include <tuple>

#include "base/fail.h"
#include "base/system/thread_context.h"
#include "storage/cache_folder.h"
#include "storage/video_names.h"

namespace stoker {
namespace {

// Sources often open one zip file several times, as for its images and for their masks.
struct SharedZipDirectories {
  using Key = std::tuple<std::string, int64_t, std::string>;  // path, size and version

  std::mutex mutex;
  std::map<Key, std::weak_ptr<const ZipDirectory>> in_use;
};

// Never destroyed, since threads may still read while the process exits.
SharedZipDirectories& shared_zip_directories() {
  static SharedZipDirectories* const shared = [] {
    const auto unlock = [] { shared_zip_directories().mutex.unlock(); };
    pthread_atfork([] { shared_zip_directories().mutex.lock(); }, unlock, unlock);
    return new SharedZipDirectories;
  }();
  return *shared;
}

std::shared_ptr<const ZipDirectory> zip_directory_of(const Storage& storage,
                                                     const FileEntry& file) {
  SharedZipDirectories& shared = shared_zip_directories();
  const SharedZipDirectories::Key key(storage.absolute(file.path), file.size, file.version);
  std::unique_lock lock(shared.mutex);
  std::erase_if(shared.in_use, [](const auto& entry) { return entry.second.expired(); });
  if (const auto found = shared.in_use.find(key); found != shared.in_use.end()) {
    if (auto directory = found->second.lock()) return directory;
  }
  lock.unlock();
  std::shared_ptr<const ZipDirectory> directory;
  bool is_fetching = false;  // The storage's errors name the file already.
  try {
    directory = std::make_shared<ZipDirectory>(file.size, [&](int64_t offset, int64_t count) {
      is_fetching = true;
      Tensor bytes = storage.read_range(file, offset, count, nullptr);
      is_fetching = false;
      return bytes;
    });
  } catch (const Error& error) {
    if (is_fetching || error.kind() != ErrorKind::decode) throw;
    fail(error.kind(), "{}: {}.", file.path, error.what());
  }
  lock.lock();
  if (!file.version.empty()) shared.in_use[key] = directory;
  return directory;
}

// As in a shell, wildcards do not match a name's leading dot.
bool fits_zip_pattern(std::string_view pattern, std::string_view path) {
  const auto first = [](std::string_view text) { return text.substr(0, text.find('/')); };
  const auto rest = [&](std::string_view text) {
    return text.substr(std::min(first(text).size() + 1, text.size()));
  };
  for (; !pattern.empty() && !path.empty(); path = rest(path)) {
    if (first(pattern) == "**") {
      if (fits_zip_pattern(pattern == "**" ? "*" : rest(pattern), path)) return true;
      if (is_clutter(first(path))) return false;
      continue;
    }
    const std::string part(first(pattern));
    const std::string name(first(path));
    if (name != part && (is_clutter(name) || fnmatch(part.c_str(), name.c_str(), 0) != 0)) {
      return false;
    }
    pattern = rest(pattern);
  }
  return pattern.empty() && path.empty();
}

}  // namespace

ZipArchive::ZipArchive(StoragePointer storage, FileEntry file)
    : storage_(std::move(storage)),
      file_(std::move(file)),
      directory_(zip_directory_of(*storage_, file_)) {
  find_wrapping_folders();
}

void ZipArchive::find_wrapping_folders() {
  constexpr size_t kMostWrappers = 32;
  const auto is_folder = [](const std::string& child) { return child.ends_with('/'); };
  std::vector<std::string> children = directory_->children("");
  while (children.size() == 1 && is_folder(children[0]) && wrappers_.size() <= kMostWrappers) {
    const std::string folder = wrappers_.back() + children[0];
    std::vector<std::string> inner = directory_->children(folder);
    // Further down, a single folder of files is a class or the like, unless it repeats a name.
    const bool is_wrapper = wrappers_.size() == 1 || std::ranges::any_of(inner, is_folder) ||
                            children[0] == wrappers_[1];
    if (!is_wrapper) break;
    wrappers_.push_back(folder);
    children = std::move(inner);
  }
  // A name that is listed at the top must lead back to the same folder, and not to a wrapper.
  const auto leads_back = [&](const std::string& child) {
    return !is_folder(child) ||
           find_folder(child.substr(0, child.size() - 1)) == wrappers_.back() + child;
  };
  if (std::ranges::all_of(children, leads_back)) zipped_folder_ = wrappers_.back();
}

std::optional<size_t> ZipArchive::find_file(const std::string& path) const {
  for (const std::string& wrapper : wrappers_) {
    if (path.empty()) break;
    if (const auto member = directory_->find(wrapper + path)) return member;
  }
  return std::nullopt;
}

std::optional<std::string> ZipArchive::find_folder(const std::string& path) const {
  if (path.empty()) return zipped_folder_;
  for (const std::string& wrapper : wrappers_) {
    if (std::string folder = wrapper + path + '/'; directory_->has_folder(folder)) return folder;
  }
  return std::nullopt;
}

std::vector<size_t> ZipArchive::match(const std::string& pattern) const {
  std::vector<size_t> members;
  for (const std::string& wrapper : wrappers_) {
    for (auto [index, end] = directory_->below(wrapper); index < end; ++index) {
      check_interrupt_at(index);
      const std::string_view name = directory_->name(index).substr(wrapper.size());
      if (!name.ends_with('/') && fits_zip_pattern(pattern, name)) members.push_back(index);
    }
    if (!members.empty()) break;
  }
  return members;
}

std::string ZipArchive::shown(std::string_view path) const {
  const size_t query = is_url(file_.path) ? file_.path.find('?') : std::string::npos;
  return join_path(file_.path.substr(0, query), path);
}

void ZipArchive::check(size_t member, bool is_read_whole) const {
  naming_errors([&] { return shown(directory_->name(member)); },
                [&] { directory_->member(member).check(is_read_whole); });
}

Tensor ZipArchive::read(size_t member, BufferPool* buffers) const {
  check(member, true);
  const ZipMember& entry = directory_->member(member);
  const Tensor record =
      storage_->read_range(file_, entry.offset, entry.end - entry.offset, buffers);
  return naming_errors([&] { return shown(directory_->name(member)); },
                       [&] { return entry.extract(record, buffers); });
}

// A whole data set of videos must not end up on the disk a second time.
bool ZipArchive::is_inflated_in_memory(size_t member) const {
  constexpr int64_t kSmallMember = 1 << 20;
  constexpr int64_t kSmallVideo = 32 << 20;
  constexpr int64_t kMostVideoBytesOnDisk = int64_t{4} << 30;
  const ZipMember& entry = directory_->member(member);
  if (entry.is_stored() || entry.size > kSmallVideo) return false;
  if (entry.size <= kSmallMember) return true;
  const auto lock = lock_interruptibly(parts_mutex_);
  return inflated_bytes_ >= kMostVideoBytesOnDisk && !content_offsets_.contains(member) &&
         names_video(directory_->name(member));
}

// The parts of one member tend to be read in a burst.
Tensor ZipArchive::recently_inflated(size_t member) const {
  constexpr size_t kMostRecent = 64;
  constexpr int64_t kMostRecentBytes = 256 << 20;
  const auto turn = lock_interruptibly(inflating_[member % inflating_.size()]);
  auto lock = lock_interruptibly(parts_mutex_);
  const auto found = std::ranges::find(recent_, member, &std::pair<size_t, Tensor>::first);
  if (found != recent_.end()) return found->second;
  lock.unlock();
  Tensor content = read(member, nullptr);
  lock = lock_interruptibly(parts_mutex_);
  recent_.emplace_back(member, content);
  int64_t bytes = 0;
  for (const auto& each : recent_) bytes += each.second.shape[0];
  for (; recent_.size() > kMostRecent || bytes > kMostRecentBytes; recent_.pop_front()) {
    bytes -= recent_.front().second.shape[0];
  }
  return content;
}

int64_t ZipArchive::content_offset(size_t member) const {
  const ZipMember& entry = directory_->member(member);
  const auto turn = lock_interruptibly(inflating_[member % inflating_.size()]);
  auto lock = lock_interruptibly(parts_mutex_);
  if (const auto found = content_offsets_.find(member); found != content_offsets_.end()) {
    return found->second;
  }
  if (!entry.is_stored() && !inflated_) inflated_.emplace(cache_folder());
  lock.unlock();
  int64_t start = 0;
  if (entry.is_stored()) {
    check(member, false);
    const Tensor header =
        storage_->read_range(file_, entry.offset, ZipMember::kHeaderBytes, nullptr);
    start = naming_errors(shown(directory_->name(member)),
                          [&] { return entry.data_offset(header.bytes()); });
  } else {
    // Deflated data can be read only from its start, so it is inflated once, to the disk.
    start = inflated_->append(read(member, nullptr).bytes());
  }
  lock = lock_interruptibly(parts_mutex_);
  if (!entry.is_stored()) inflated_bytes_ += entry.size;
  return content_offsets_[member] = start;
}

Tensor ZipArchive::read_range(size_t member, int64_t offset, int64_t count,
                              BufferPool* buffers) const {
  const ZipMember& entry = directory_->member(member);
  if (offset < 0 || count < 0 || offset + count > entry.size) {
    fail(ErrorKind::read, "{}: the file ends before byte {}.", shown(directory_->name(member)),
         offset + count);
  }
  if (is_inflated_in_memory(member)) {
    return Chunk{0, recently_inflated(member)}.part(offset, offset + count).bytes;
  }
  if (count == entry.size) return read(member, buffers);
  offset += content_offset(member);
  if (entry.is_stored()) return storage_->read_range(file_, offset, count, buffers);
  Tensor bytes =
      buffers != nullptr ? buffers->lease_bytes(count) : Tensor::allocate(DType::uint8, {count});
  inflated_->read(offset, {bytes.as<uint8_t>(), static_cast<size_t>(count)});
  return bytes;
}

}  // namespace stoker
