#include "record/columnar/spill_space.h"

#include "base/system/system.h"
#include "stoker/error.h"
#include "storage/cache_folder.h"

namespace stoker {

SpillSpace::Place SpillSpace::write(const Tensor& bytes) try {
  std::unique_lock lock(mutex_);
  if (!file_ || process_ != process_generation()) {
    file_ = std::make_shared<NamelessFile>(cache_folder());
    process_ = process_generation();
  }
  const std::shared_ptr<NamelessFile> file = file_;
  lock.unlock();
  return {file, file->append(bytes.bytes())};
} catch (const Error&) {
  return {};
}

}  // namespace stoker
