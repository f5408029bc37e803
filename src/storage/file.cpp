#include "storage/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/random.h"
#include "base/system/system.h"
#include "base/system/thread_context.h"
#include "base/text.h"

namespace stoker {

void fail_on_file(std::string_view path, std::string_view action, int error_number) {
  fail(error_number == ENOENT ? ErrorKind::not_found : ErrorKind::read, "{}: cannot {}: {}.", path,
       action, lower_case(std::generic_category().message(error_number)));
}

// O_NONBLOCK keeps a pipe from hanging the open, and means nothing for a regular file.
File::File(const std::string& path, std::string shown)
    : shown_(shown.empty() ? path : std::move(shown)),
      descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_on_file(shown_, "open the file", errno);
  struct stat status {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(ErrorKind::read, "{}: this is {}.", shown_,
         S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  size_ = status.st_size;
}

File::~File() { close(descriptor_); }

bool File::still_has(int64_t size, int64_t modified_nanoseconds) const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 && status.st_size == size &&
         in_nanoseconds(times_of(status).modified) == modified_nanoseconds;
}

void File::read(int64_t offset, std::span<uint8_t> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_on_file(shown_, "read the file", errno);
    if (count == 0) {
      fail(ErrorKind::read, "{}: the file ends before byte {}; it had {} bytes when it was opened.",
           shown_, with_commas(offset + 1), with_commas(size_));
    }
    offset += count;
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

Tensor File::read(int64_t offset, int64_t count, BufferPool* buffers) const {
  Tensor bytes =
      buffers != nullptr ? buffers->lease_bytes(count) : Tensor::allocate(DType::uint8, {count});
  constexpr int64_t kBytesBetweenChecks = 64 << 20;
  for (int64_t done = 0; done < count; done += kBytesBetweenChecks) {
    if (done > 0) check_interrupt();
    const auto size = static_cast<size_t>(std::min(count - done, kBytesBetweenChecks));
    read(offset + done, {bytes.as<uint8_t>() + done, size});
  }
  return bytes;
}

Tensor File::map() const {
  const auto size = static_cast<size_t>(size_);
  void* pages = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (pages == MAP_FAILED) fail_on_file(shown_, "map the file", errno);
  const std::shared_ptr<void> owner(pages, [size](void* mapped) { munmap(mapped, size); });
  return {DType::uint8, {size_}, static_cast<std::byte*>(pages), owner};
}

DraftFile::DraftFile(std::string path, unsigned permissions) : path_(std::move(path)) {
  std::error_code ignored;  // opening reports it
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), ignored);
  do {
    draft_ = fmt::format("{}.draft-{:08x}", path_, std::random_device()());
    descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail_on_file(path_, "write the file", errno);
}

DraftFile::~DraftFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void DraftFile::append(std::span<const uint8_t> content) {
  size_ += std::ssize(content);
  while (!content.empty()) {
    const ssize_t count = write(descriptor_, content.data(), content.size());
    if (count >= 0) content = content.subspan(static_cast<size_t>(count));
    if (count < 0 && errno != EINTR) fail_on_file(path_, "write the file", errno);
  }
}

void DraftFile::publish() {
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      std::rename(draft_.c_str(), path_.c_str()) != 0) {
    fail_on_file(path_, "write the file", errno);
  }
  draft_.clear();
}

void write_at(int descriptor, int64_t offset, std::span<const uint8_t> bytes,
              std::string_view shown, std::string_view action) {
  for (int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t count = pwrite(descriptor, &bytes[done], bytes.size() - done, offset + done);
    if (count < 0 && errno != EINTR) fail_on_file(shown, action, errno);
    if (count > 0) done += count;
  }
}

std::optional<uint64_t> version_of_file(const std::string& path) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  const FileTimes times = times_of(status);
  // Times count the kernel's ticks or, on some file systems, up to two whole seconds.
  const int64_t tick = times.changed.tv_nsec % 10'000'000 == 0 ? 2'100'000'000 : 30'000'000;
  const bool has_settled = std::abs(in_nanoseconds(now) - in_nanoseconds(times.changed)) > tick;
  return make_key(status.st_size, status.st_ino, in_nanoseconds(times.modified),
                  in_nanoseconds(times.changed), has_settled ? 0 : in_nanoseconds(now));
}

bool is_folder(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_directory(path, missing);
}

Tensor read_whole_file(const std::string& path) {
  const File file(path);
  return file.read(0, file.size(), nullptr);
}

void write_atomically(const std::string& path, std::span<const uint8_t> content,
                      unsigned permissions) {
  DraftFile draft(path, permissions);
  draft.append(content);
  draft.publish();
}

}  // namespace stoker
