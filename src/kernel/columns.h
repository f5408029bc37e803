#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace stoker {

// Copies chosen columns out of rows, in time proportional to their number.
class ColumnPicker {
 public:
  // A copy may read and write this far past the last column that it needs.
  static constexpr size_t kOverrun = 32;

  explicit ColumnPicker(std::vector<int64_t> columns);

  int64_t size() const { return std::ssize(columns_); }

  // `in` has `rows` rows of `width` elements, and `out` gets as many of size(). Only with
  // `may_overrun` are bytes past the end of either touched.
  void pick(const std::byte* in, int64_t width, int64_t rows, size_t element_bytes, std::byte* out,
            bool may_overrun) const;

 private:
  // Neighbouring columns, copied as one.
  struct Run {
    int64_t first;
    int64_t count;
  };

  template <size_t kBytes>
  void pick_each(const std::byte* in, int64_t width, int64_t rows, std::byte* out) const;
  template <size_t kBytes>
  void pick_runs(const std::byte* in, int64_t width, int64_t rows, std::byte* out) const;
  template <size_t kBytes>
  void pick_as(const std::byte* in, int64_t width, int64_t rows, std::byte* out,
               bool may_overrun) const;

  std::vector<int64_t> columns_;
  std::vector<Run> runs_;
};

}  // namespace stoker
