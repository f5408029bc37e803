#include "storage/nameless_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "storage/file.h"

namespace stoker {

NamelessFile::NamelessFile(std::string folder, bool may_fall_back) : folder_(std::move(folder)) {
  if (open_in_folder()) return;
  if (!may_fall_back)
    fail_on_file(folder_, "write a temporary file", folder_.empty() ? ENOENT : errno);
  std::error_code missing;
  folder_ = std::filesystem::temp_directory_path(missing).string();
  if (!open_in_folder()) {
    fail_on_file(missing ? "TMPDIR" : folder_, "write a temporary file", missing ? ENOENT : errno);
  }
}

NamelessFile::~NamelessFile() { close(descriptor_); }

bool NamelessFile::open_in_folder() {
  if (folder_.empty()) return false;
  std::error_code ignored;  // Opening the file reports it.
  std::filesystem::create_directories(folder_, ignored);
  std::string path = folder_ + "/stoker-XXXXXX";
  descriptor_ = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor_ >= 0) unlink(path.c_str());
  return descriptor_ >= 0;
}

int64_t NamelessFile::append(std::span<const uint8_t> bytes) {
  const int64_t start = size_.fetch_add(std::ssize(bytes));
  write_at(descriptor_, start, bytes, folder_, "write a temporary file");
  return start;
}

void NamelessFile::read(int64_t offset, std::span<uint8_t> bytes) const {
  for (int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t count = pread(descriptor_, &bytes[done], bytes.size() - done, offset + done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail_on_file(folder_, "read a temporary file", count < 0 ? errno : EIO);
    done += count;
  }
}

}  // namespace stoker
