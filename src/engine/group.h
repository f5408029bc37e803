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

  // Lets go of the sample's values, but keeps the memory of its list of fields.
  void release();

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
  std::vector<Task> tasks;  // spent ones may be here before it is read, to spare allocations
  int64_t bytes = 0;        // that the tasks hold once they are read
  bool is_read = false;
  bool waited_for_storage = false;  // or it may have, where that is not measured
};

// Fills `group.tasks`. A sample that cannot be read gets its error.
void read_group(Run& run, Collator& batch, Group& group);

// Returns the bytes read. `following` consecutive samples will be read next, with the same
// `scratch`.
int64_t read_task(Run& run, Collator& batch, int row, int64_t index, Task& task,
                  int64_t following = 0, std::any* scratch = nullptr);

// Copies the group's rows from the source into the batch, when the run gathers.
void gather_group(Run& run, Collator& batch, const Group& group);

}  // namespace stoker
