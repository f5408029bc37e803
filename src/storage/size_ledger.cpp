#include "storage/size_ledger.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <thread>

namespace stoker {

SizeLedger::SizeLedger(const std::string& folder, std::chrono::milliseconds patience)
    : descriptor_(open(path_in(folder).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!has_timed_out_ && flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    has_timed_out_ = std::chrono::steady_clock::now() >= deadline;
  }
}

SizeLedger::~SizeLedger() {
  if (descriptor_ < 0) return;
  flock(descriptor_, LOCK_UN);  // Closing would leave it locked in a child forked meanwhile.
  close(descriptor_);
}

std::optional<int64_t> SizeLedger::total() const {
  std::array<int64_t, 2> stored{};
  const bool is_sound = pread(descriptor_, stored.data(), kBytes, 0) == kBytes && stored[0] >= 0 &&
                        stored[1] == ~stored[0];
  return is_sound ? std::optional(stored[0]) : std::nullopt;
}

void SizeLedger::set_total(int64_t bytes) const {
  const std::array<int64_t, 2> stored = {bytes, ~bytes};
  // If this fails, the next writer counts the entries itself.
  [[maybe_unused]] const ssize_t written = pwrite(descriptor_, stored.data(), kBytes, 0);
}

}  // namespace stoker
