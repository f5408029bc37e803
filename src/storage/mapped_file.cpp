#include "storage/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "storage/file.h"

namespace stoker {

MappedFile::MappedFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_on_file(path, "open the file", errno);
  struct stat status {};
  pages_ = fstat(descriptor, &status) != 0 ? MAP_FAILED
                                           : mmap(nullptr, static_cast<size_t>(status.st_size),
                                                  PROT_READ, MAP_SHARED, descriptor, 0);
  const int cause = errno;
  close(descriptor);
  if (pages_ == MAP_FAILED) fail_on_file(path, "map the file", cause);
  size_ = status.st_size;
}

MappedFile::~MappedFile() { munmap(pages_, static_cast<size_t>(size_)); }

}  // namespace stoker
