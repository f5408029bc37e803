#pragma once

#include <exception>
#include <vector>

#include "engine/collator.h"
#include "engine/sample_error.h"

namespace stoker {

template <class Work>
std::exception_ptr thrown_by(const Work& work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

// A sample on its way to a row of a batch.
struct Task {
  Sample sample;
  int row = 0;
  std::exception_ptr error;
  FailedIn stage = FailedIn::reading;

  // Runs `work` unless the task has failed, and keeps what it throws.
  template <class Work>
  void attempt(const Work& work) {
    if (!error) error = thrown_by(work);
  }
};

// Adjacent rows of one batch, which go through reading and the ops together.
struct Group {
  int first_row = 0;
  int rows = 0;
  std::vector<Task> tasks;  // before reading, these may be old ones that are kept for reuse
  int64_t bytes = 0;        // that the tasks hold once they are read
  bool is_read = false;
  bool waited_for_storage = false;  // also true where waiting is not measured
};

// Reads samples into tasks. Each thread that reads has one.
class GroupReader {
 public:
  explicit GroupReader(LoaderResources& resources);

  // Fills `group.tasks`. A sample that cannot be read gets its error.
  void read(Collator& batch, Group& group);

  // Reads one sample for a place in the batch's epoch, and returns the bytes that it holds.
  int64_t read(const Collator& batch, int64_t index, int64_t position, Task& task);

 private:
  const ExecutionPlan& plan_;
  LoaderStatistics& statistics_;
  std::unique_ptr<Reader> reader_;
};

// Copies the group's rows from the source into the batch, when the plan gathers.
void gather_group(LoaderResources& resources, Collator& batch, const Group& group);

}  // namespace stoker
