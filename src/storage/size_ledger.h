#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace stoker {

// A small file that holds the total size of the disk cache's entries, so that adding one needs no
// listing. It is also the lock among writers, held while this object lives. Entries that are
// deleted by hand make the total too high, which only brings the next listing forward.
class SizeLedger {
 public:
  static constexpr int64_t kBytes = 2 * sizeof(int64_t);

  static std::string path_in(const std::string& folder) { return folder + "/stoker-cache.size"; }

  // It proceeds unlocked if the file system has no locks, or the holder stalls beyond `patience`.
  SizeLedger(const std::string& folder, std::chrono::milliseconds patience);
  SizeLedger(const SizeLedger&) = delete;
  SizeLedger& operator=(const SizeLedger&) = delete;
  ~SizeLedger();

  bool has_timed_out() const { return has_timed_out_; }

  std::optional<int64_t> total() const;
  void set_total(int64_t bytes) const;

 private:
  int descriptor_;
  bool has_timed_out_ = false;
};

}  // namespace stoker
