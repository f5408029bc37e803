#include "storage/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/fail.h"
#include "base/text.h"
#include "storage/file.h"

namespace stoker {

MappedFile::MappedFile(std::string path) : path_(std::move(path)) {
  const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_on_file(path_, "open the file", errno);
  struct stat status {};
  pages_ = fstat(descriptor, &status) != 0 ? MAP_FAILED
                                           : mmap(nullptr, static_cast<size_t>(status.st_size),
                                                  PROT_READ, MAP_SHARED, descriptor, 0);
  const int cause = errno;
  close(descriptor);
  if (pages_ == MAP_FAILED) fail_on_file(path_, "map the file", cause);
  size_ = status.st_size;
  inode_ = status.st_ino;
}

MappedFile::~MappedFile() { munmap(pages_, static_cast<size_t>(size_)); }

void MappedFile::check_whole() const {
  // A file that was removed or replaced lives on for as long as it is mapped.
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && status.st_ino == inode_ && status.st_size < size_) {
    fail(ErrorKind::read, "{}: the file shrank from {} to {} bytes while it was in use.", path_,
         with_commas(size_), with_commas(status.st_size));
  }
}

}  // namespace stoker
