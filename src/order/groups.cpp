#include "order/groups.h"

#include <algorithm>
#include <numeric>

#include "base/memory/buffer_pool.h"
#include "base/system/thread_context.h"

namespace stoker {

// The table comes from a pool to get huge pages, since random reads would otherwise miss the TLB.
Groups::Groups(std::span<const int64_t> samples, std::span<const int64_t> group_of, int64_t count)
    : total_(std::ranges::count_if(group_of, [](int64_t g) { return g >= 0; })),
      table_(BufferPool().lease(DType::int64, {total_ + count + 1})) {
  int64_t* sorted = table_.as<int64_t>();
  int64_t* ends = sorted + total_;
  std::fill_n(ends, count + 1, 0);
  for (const int64_t group : group_of) {
    if (group >= 0) ++ends[group];
  }
  std::partial_sum(ends, ends + count + 1, ends);
  // Filling each group from its end turns the ends into starts.
  for (size_t i = samples.size(); i-- > 0;) {
    check_interrupt_at(i);
    if (group_of[i] >= 0) sorted[--ends[group_of[i]]] = samples[i];
  }
}

}  // namespace stoker
