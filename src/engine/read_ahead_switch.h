#pragma once

#include <algorithm>

namespace stoker {

// Says whether reader threads are worth having just now. Where files come from the page cache there
// is no waiting to hide, and a worker that reads for itself finds the bytes in its core's cache.
// So they start only when a read has waited.
class ReadAheadSwitch {
 public:
  bool is_on() const { return prompt_groups_ < wanted_groups_; }

  void note_group(bool waited_for_storage) {
    // A data set that is partly cached would otherwise stall the workers again and again.
    if (waited_for_storage && !is_on()) wanted_groups_ = std::min(2 * wanted_groups_, kMostGroups);
    prompt_groups_ = waited_for_storage ? 0 : std::min(prompt_groups_ + 1, kMostGroups);
  }

 private:
  static constexpr int kMostGroups = 4096;

  int prompt_groups_ = kMostGroups;  // consecutive groups that did not wait for storage
  int wanted_groups_ = 8;            // doubled each time that the readers start
};

}  // namespace stoker
