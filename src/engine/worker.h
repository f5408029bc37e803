#pragma once

#include "engine/cpu_image_stage.h"
#include "engine/gpu_image_stage.h"
#include "engine/group.h"

namespace stoker {

// Takes groups of samples through the ops and into their batch. Each working thread has one.
//
// Each op is applied to the whole group before the next, and images are rendered last, so that the
// clock is read once a stage and not once a sample. A task stops at its first error.
class Worker final : private OpServices {
 public:
  explicit Worker(LoaderResources& resources);

  // What a group still waits for: null, unless a GPU is indexing some of its files.
  using Waiting = std::unique_ptr<GpuImageStage::Waiting>;

  // Reads the group unless a reader has, and does all the work that need not wait.
  Waiting start(Collator& batch, Group& group);

  // Other groups may be started first. Throws the first row's error that on_error leaves.
  void finish(Collator& batch, Group& group, Waiting waiting);

 private:
  Waiting run_tasks(Collator& batch, std::span<Task> tasks);
  void send_rest(Waiting waiting);
  void apply(const BoundOp& op, Sample& sample);
  void collate(Collator& batch, Task& task);
  void settle_error(Collator& batch, Task& task);

  void render(Sample& sample, std::span<const size_t> fields) override;
  std::string path_of(int64_t index) const override { return plan_.source.name(index); }

  Sample partner(OpContext& context) override;

  // The time since the stopwatch's last lap is booked to the stage that was entered last.
  void enter(Stage stage);
  void book_time();

  const ExecutionPlan& plan_;
  LoaderResources& resources_;
  GroupReader reader_;
  const Collator* batch_ = nullptr;  // that is being worked on
  Stopwatch stopwatch_;
  Stage stage_ = Stage::plan;
  CpuImageStage cpu_stage_;
  std::optional<GpuImageStage> gpu_stage_;
};

}  // namespace stoker
