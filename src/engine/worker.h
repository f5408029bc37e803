#pragma once

#include "engine/cpu_image_stage.h"
#include "engine/gpu_image_stage.h"
#include "engine/group.h"

namespace stoker {

// Takes groups of samples through the ops and into their batch. Each working thread has one.
class Worker final : private OpServices {
 public:
  explicit Worker(Run& run);

  // Throws the error of the first row that has one which on_error does not deal with.
  void process(Collator& batch, std::span<Task> tasks);

 private:
  void run_tasks(Collator& batch, std::span<Task> tasks);
  void collate(Collator& batch, Task& task);
  void settle_error(Collator& batch, Task& task);

  void render(Sample& sample, std::span<const size_t> fields) override;
  std::string path_of(int64_t index) const override { return run_.source.name(index); }

  // The time since the stopwatch's last lap is booked to the stage that was entered last.
  void enter(Stage stage);
  void book_time();

  Run& run_;
  Stopwatch stopwatch_;
  Stage stage_ = Stage::plan;
  CpuImageStage cpu_stage_;
  std::optional<GpuImageStage> gpu_stage_;
};

}  // namespace stoker
