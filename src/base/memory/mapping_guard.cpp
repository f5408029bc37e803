#include "base/memory/mapping_guard.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>

#include "base/fail.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int64_t kLargestPage = 64 << 10;

thread_local sigjmp_buf* bus_error_landing = nullptr;
struct sigaction earlier_bus_action {};

// The previous handler may raise the signal again, or return to the same fault. So a second fault
// at one address ends the process, as it would with no handler.
void pass_on_bus_error(int number, siginfo_t* info, void* context) {
  static std::atomic<void*> last_address = &earlier_bus_action;
  const struct sigaction& earlier = earlier_bus_action;
  if (last_address.exchange(info->si_addr) == info->si_addr || earlier.sa_handler == SIG_DFL) {
    signal(number, SIG_DFL);
    raise(number);
  } else if ((earlier.sa_flags & SA_SIGINFO) != 0) {
    earlier.sa_sigaction(number, info, context);
  } else if (earlier.sa_handler != SIG_IGN) {
    earlier.sa_handler(number);
  }
}

void on_bus_error(int number, siginfo_t* info, void* context) {
  if (bus_error_landing != nullptr) siglongjmp(*bus_error_landing, 1);
  pass_on_bus_error(number, info, context);
}

// This runs before each read, as Python's faulthandler or a framework may replace the handler.
void catch_bus_errors() {
  struct sigaction action {};
  sigaction(SIGBUS, nullptr, &action);
  if (action.sa_sigaction == &on_bus_error) return;
  action.sa_sigaction = &on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  sigemptyset(&action.sa_mask);
  struct sigaction replaced {};
  sigaction(SIGBUS, &action, &replaced);
  if (replaced.sa_sigaction != &on_bus_error) earlier_bus_action = replaced;
}

}  // namespace

MappingGuard::MappingGuard(std::string path, const std::byte* end, int64_t bytes)
    : path_(std::move(path)) {
  if (struct stat status{}; stat(path_.c_str(), &status) == 0) {
    size_ = status.st_size;
    inode_ = status.st_ino;
  }
  read([&] {
    const std::byte* last = end - 1;
    while (last > end - std::min(bytes, kLargestPage) && *last == std::byte{}) --last;
    sentinel_value_ = *last;
    sentinel_ = last;
  });
}

void MappingGuard::read(void (*call)(const void*), const void* work) const {
  catch_bus_errors();
  sigjmp_buf landing;
  if (sigsetjmp(landing, 0) != 0) {
    bus_error_landing = nullptr;
    fail_if_shrunk();
    fail(ErrorKind::read, "{}: the file was rewritten, or its storage failed, while it was in use.",
         path_);
  }
  bus_error_landing = &landing;
  call(work);
  const bool looks_whole = sentinel_ == nullptr || *sentinel_ == sentinel_value_;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  bus_error_landing = nullptr;
  if (!looks_whole) fail_if_shrunk();
}

void MappingGuard::fail_if_shrunk() const {
  // A file that was removed or replaced stays readable for as long as it is mapped.
  struct stat status {};
  if (stat(path_.c_str(), &status) == 0 && status.st_ino == inode_ && status.st_size < size_) {
    fail(ErrorKind::read, "{}: the file shrank from {} to {} bytes while it was in use.", path_,
         with_commas(size_), with_commas(status.st_size));
  }
}

}  // namespace stoker
