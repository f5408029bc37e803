#pragma once

#include "engine/dispatcher.h"
#include "engine/group.h"
#include "engine/painter.h"

namespace stoker {

// Takes groups of samples through the ops and into their batch. Each working thread has one.
class Worker {
 public:
  explicit Worker(Run& run);

  // Throws the error of the first row that has one which on_error does not deal with.
  void process(Collator& batch, std::span<Task> tasks);

 private:
  void run_tasks(Collator& batch, std::span<Task> tasks);
  void render_in_place(std::span<Task> tasks, size_t op_number);
  void collate(Collator& batch, Task& task);
  void settle_error(Collator& batch, Task& task);

  Run& run_;
  Painter painter_;
  std::optional<Dispatcher> dispatcher_;
};

}  // namespace stoker
