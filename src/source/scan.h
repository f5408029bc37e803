// Reads many samples of a source outside a loader, as check, index and the samplers do.
#pragma once

#include <functional>

#include "source/source.h"

namespace stoker {

struct ScanOptions {
  std::string task;  // names the work in the progress line
  std::vector<bool> wanted;
  int threads = 1;
};

// Consecutive rows of a scan, which one thread goes through:
//
//   while (part.next()) results[part.row()] = look_at(part.read());
class ScanPart {
 public:
  ScanPart(const Source& source, const ReadContext& context, std::span<const int64_t> indices,
           size_t first_row);

  bool next();
  size_t row() const { return first_row_ + passed_ - 1; }

  // Throws as Reader::read() does. The sample is valid until the next call.
  Sample& read();

 private:
  const Schema& schema_;
  std::unique_ptr<Reader> reader_;
  std::span<const int64_t> indices_;
  size_t first_row_;
  size_t passed_ = 0;
  Sample sample_;
};

// Divides `indices` into parts and visits them in parallel. It can be interrupted, and rethrows the
// error of the first part that has one.
void scan(const Source& source, std::span<const int64_t> indices, const ScanOptions& options,
          const std::function<void(ScanPart&)>& visit);

std::vector<int64_t> indices_between(int64_t first, int64_t end);

}  // namespace stoker
