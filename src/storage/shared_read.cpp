#include "storage/shared_read.h"

#include "base/system/thread_context.h"

namespace stoker {

const std::vector<Chunk>& SharedRead::get(const void* file, const Fetch& fetch) {
  const auto lock = lock_interruptibly(mutex_);
  const auto [entry, is_new] = results_.try_emplace(file);
  Result& result = entry->second;
  if (is_new) {
    try {
      result.chunks = fetch();
    } catch (...) {
      result.error = std::current_exception();
    }
  }
  if (result.error) std::rethrow_exception(result.error);
  return result.chunks;
}

}  // namespace stoker
