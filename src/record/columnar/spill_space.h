#pragma once

#include <memory>
#include <mutex>

#include "stoker/tensor.h"
#include "storage/nameless_file.h"

namespace stoker {

// The temporary file of one source's columns. A forked child starts one of its own.
class SpillSpace {
 public:
  struct Place {
    std::shared_ptr<NamelessFile> file;
    int64_t offset = 0;
  };

  // Has no file if the disk refuses.
  Place write(const Tensor& bytes);

 private:
  std::mutex mutex_;
  std::shared_ptr<NamelessFile> file_;
  uint64_t process_ = 0;
};

}  // namespace stoker
