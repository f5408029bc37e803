#include "source/scan.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/system/parallel.h"
#include "base/system/thread_context.h"

namespace stoker {
namespace {

constexpr int64_t kFilesInPart = 64;
constexpr int64_t kPartsForThread = 4;  // so that a few large samples still share out evenly

// The row at which each part starts, and then the number of rows.
std::vector<size_t> part_borders(const Source& source, std::span<const int64_t> indices,
                                 int threads) {
  const std::optional<ShardLayout> layout = source.shard_layout();
  int64_t rows = layout ? kLongestSharedFetch / layout->sample_bytes + 1 : kFilesInPart;
  if (!layout || source.access() != Access::remote) {
    rows = std::min(rows, std::ssize(indices) / (kPartsForThread * std::max(threads, 1)) + 1);
  }
  std::vector<size_t> borders = {0};
  for (size_t row = 0; row < indices.size(); borders.push_back(row)) {
    if (!layout || !layout->is_streamed) {
      row = std::min(row + static_cast<size_t>(rows), indices.size());
      continue;
    }
    // A streamed shard can only be read from its start, so one thread takes all of it.
    const std::vector<int64_t>& ends = layout->shard_ends;
    const int64_t end = *std::ranges::upper_bound(ends, indices[row]);
    while (row < indices.size() && indices[row] < end) ++row;
  }
  return borders;
}

}  // namespace

ScanPart::ScanPart(const Source& source, const ReadContext& context,
                   std::span<const int64_t> indices, size_t first_row)
    : schema_(source.schema()),
      reader_(source.reader(context)),
      indices_(indices),
      first_row_(first_row) {
  reader_->expect({indices});
}

bool ScanPart::next() {
  check_interrupt();
  return passed_++ < indices_.size();
}

Sample& ScanPart::read() {
  sample_.start(schema_, indices_[passed_ - 1]);
  reader_->read(sample_);
  return sample_;
}

void scan(const Source& source, std::span<const int64_t> indices, const ScanOptions& options,
          const std::function<void(ScanPart&)>& visit) {
  const std::vector<size_t> borders = part_borders(source, indices, options.threads);
  BufferPool buffers;
  std::atomic<size_t> done = 0;
  const auto visit_part = [&](int64_t number) {
    const size_t first = borders[number];
    const size_t rows = borders[number + 1] - first;
    ScanPart part(source, {buffers, options.wanted}, indices.subspan(first, rows), first);
    visit(part);
    done += rows;
  };
  parallel_for(std::ssize(borders) - 1, options.threads, visit_part, [&](int64_t /*parts*/) {
    report_progress(options.task, static_cast<int64_t>(done), std::ssize(indices));
  });
}

std::vector<int64_t> indices_between(int64_t first, int64_t end) {
  std::vector<int64_t> indices(static_cast<size_t>(end - first));
  std::iota(indices.begin(), indices.end(), first);
  return indices;
}

}  // namespace stoker
