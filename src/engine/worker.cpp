#include "engine/worker.h"

#include <cstring>

#include "base/system/thread_context.h"
#include "engine/history_columns.h"
#include "engine/render.h"
#include "sample/annotations.h"

namespace stoker {
namespace {

constexpr int kMostReplacements = 100;

// While it lives, the last op may write the sample's fields straight into the task's batch row.
class RowSlot final : public RowPlacer {
 public:
  RowSlot(const ExecutionPlan& plan, Collator& batch, Task& task)
      : plan_(plan), batch_(batch), task_(task) {
    task.sample.placer = this;
  }
  RowSlot(const RowSlot&) = delete;
  RowSlot& operator=(const RowSlot&) = delete;
  ~RowSlot() { task_.sample.placer = nullptr; }

  std::byte* place(const Sample& sample, size_t field, DType dtype, const Shape& shape) override {
    if (plan_.fields[field].route != Route::cpu || sample.schema->fields[field].ragged)
      return nullptr;
    return batch_.place(field, task_.row, sample.index, {dtype, shape});
  }

 private:
  const ExecutionPlan& plan_;
  Collator& batch_;
  Task& task_;
};

}  // namespace

Worker::Worker(LoaderResources& resources)
    : plan_(resources.plan),
      resources_(resources),
      reader_(resources),
      cpu_stage_(resources.seek_indexes.get()) {
  if (!resources.device) return;
  const Placement placement = plan_.options.placement;
  gpu_stage_.emplace(cpu_stage_, resources.seek_indexes.get(), placement != Placement::cpu,
                     placement == Placement::gpu ? resources.device.get() : nullptr);
}

Worker::Waiting Worker::start(Collator& batch, Group& group) {
  if (plan_.gathers) {
    gather_group(resources_, batch, group);
    return nullptr;
  }
  if (!group.is_read) reader_.read(batch, group);
  return run_tasks(batch, group.tasks);
}

void Worker::finish(Collator& batch, Group& group, Waiting waiting) {
  if (plan_.gathers) return;
  send_rest(std::move(waiting));
  for (Task& task : group.tasks) {
    if (task.error) settle_error(batch, task);
  }
  for (Task& task : group.tasks) task.sample.release_values();
}

void Worker::apply(const BoundOp& op, Sample& sample) {
  OpContext context(make_key(plan_.spec->seed, sample.epoch, sample.position, op.number), sample,
                    *this);
  op.apply(context);
  ++sample.ops_done;
}

Sample Worker::partner(OpContext& context) {
  const Sample& own = *context.sample;
  // A row's replacement has the same position, and must not meet the same bad partner again.
  Rng rng(make_key(context.bits(), own.index));
  for (int attempt = 1;; ++attempt) {
    const int64_t index = plan_.spec->order->replacement(
        own.epoch, own.position % plan_.schedule.samples, static_cast<int>(rng.below(1 << 30)));
    Task task;
    // Draws are keyed by position, so a made-up one gives the partner draws of its own.
    reader_.read(*batch_, index, rng.below(kEndless), task);
    while (!task.error && task.sample.ops_done < own.ops_done) {
      task.attempt([&] { apply(plan_.spec->sample_ops[task.sample.ops_done], task.sample); });
    }
    // This reads the headers, so that a file that is no image is found now.
    task.attempt([&] { open_rasters(task.sample, task.sample.fields.size()); });
    if (!task.error) return std::move(task.sample);
    // A bad sample that is passed over here is reported when its own row comes.
    if (plan_.options.on_error == OnError::raise || !is_bad_sample(task.error, task.stage) ||
        attempt == kMostReplacements) {
      std::rethrow_exception(name_sample_in(task.error, task.stage, plan_.source.locate(index)));
    }
  }
}

Worker::Waiting Worker::run_tasks(Collator& batch, std::span<Task> tasks) {
  batch_ = &batch;
  const PipelineSpec& spec = *plan_.spec;
  stopwatch_.lap();
  stage_ = Stage::plan;
  for (size_t number = 0; number < spec.sample_ops.size(); ++number) {
    const BoundOp& op = spec.sample_ops[number];
    enter(op.effects.calls_host ? Stage::python : Stage::plan);
    for (Task& task : tasks) {
      if (number < task.sample.ops_done) continue;
      std::optional<RowSlot> slot;
      if (&op == &spec.sample_ops.back()) slot.emplace(plan_, batch, task);
      task.attempt([&] { apply(op, task.sample); });
    }
  }
  // The GPU stage's time here goes mostly on finding or building indexes, and decoding what the
  // device cannot.
  enter(gpu_stage_ ? Stage::decode : Stage::collate);
  for (Task& task : tasks) task.attempt([&] { collate(batch, task); });
  book_time();
  cpu_stage_.run(resources_.statistics);
  if (!gpu_stage_) return nullptr;
  stopwatch_.lap();
  Waiting waiting = gpu_stage_->start_skimming();
  if (waiting) book_time();
  return waiting;
}

void Worker::send_rest(Waiting waiting) {
  if (!waiting) return;
  Stopwatch stopwatch;
  gpu_stage_->finish(*waiting);
  resources_.statistics.add(Stage::decode, stopwatch.lap());
}

void Worker::enter(Stage stage) {
  if (stage != stage_) book_time();
  stage_ = stage;
}

void Worker::book_time() {
  const Elapsed elapsed = stopwatch_.lap();
  // With a queue this thread only waited, and the queue has timed the host's threads.
  if (stage_ != Stage::python || !resources_.host) resources_.statistics.add(stage_, elapsed);
}

void Worker::render(Sample& sample, std::span<const size_t> fields) {
  book_time();
  render_in_place(cpu_stage_, sample, fields, resources_.file_buffers, resources_.statistics);
  stopwatch_.lap();
}

void Worker::collate(Collator& batch, Task& task) {
  Sample& sample = task.sample;
  for (const ColumnSpec& column : plan_.columns) {
    if (column.needs_history())
      batch.note_history(column.field, task.row, final_history(sample, column.field));
  }
  for (size_t i = 0; i < plan_.fields.size(); ++i) {
    if (plan_.fields[i].route == Route::none) continue;
    const FieldSpec& spec = sample.schema->fields[i];
    Field& field = sample.fields[i];
    const bool can_render =
        field.program || field.deferred || (spec.is_raster() && is_pixel_type(field.tensor.dtype));
    if (can_render && spec.is_image() && plan_.options.channels_first &&
        sample.program(i).layout() == Layout::unset) {
      sample.program(i).set_layout(Layout::nchw);
    }
    if (field.program || field.deferred || (can_render && plan_.is_on_gpu(i))) {
      const Program& program = sample.program(i);
      const RowType type{rendered_dtype(field, spec.kind), rendered_shape(field, spec.kind)};
      std::byte* row = batch.place(i, task.row, sample.index, type, program.layout());
      if (plan_.is_on_gpu(i)) {
        gpu_stage_->add(field, spec, {*batch.on_device(), task.row, row}, task.error);
      } else {
        cpu_stage_.add(field, spec, row, task.error);
      }
      continue;
    }
    const Tensor& values = field.tensor;
    if (values.data == nullptr && values.size_in_bytes() > 0) {
      fail(ErrorKind::shape, "nothing gave the field '{}' a value.", spec.name);
    }
    std::byte* row = batch.place(i, task.row, sample.index, {values.dtype, values.shape});
    if (plan_.is_on_gpu(i)) {
      row = batch.on_device()->add_copy(task.row, values.size_in_bytes(), row);
    }
    if (values.data != nullptr && values.data != row) {
      std::memcpy(row, values.data, values.size_in_bytes());
    }
  }
}

// A masked row is first filled from a replacement too, which gives it a shape.
void Worker::settle_error(Collator& batch, Task& task) {
  const Order& order = *plan_.spec->order;
  const int64_t index = task.sample.index;
  const int64_t position = task.sample.position % plan_.schedule.samples;
  const auto named_error = [&] {
    return name_sample_in(task.error, task.stage, plan_.source.locate(task.sample.index));
  };
  const std::exception_ptr error = named_error();
  if (!is_bad_sample(error, task.stage)) std::rethrow_exception(error);
  if (plan_.options.on_error == OnError::raise) {
    std::rethrow_exception(add_line_to(error, bad_sample_advice(plan_.source)));
  }
  for (int attempt = 0; attempt < kMostReplacements; ++attempt) {
    check_interrupt();
    const int64_t epoch = batch.cursor().epoch;
    const int64_t replacement = order.replacement(epoch, position, attempt);
    if (batch.on_device() != nullptr) batch.on_device()->discard_row(task.row);
    reader_.read(batch, replacement, batch.slice().first + task.row, task);
    send_rest(run_tasks(batch, {&task, 1}));
    if (task.error && !is_bad_sample(task.error, task.stage)) std::rethrow_exception(named_error());
    if (task.error) continue;
    if (plan_.options.on_error == OnError::mask) {
      batch.mask_row(task.row);
    } else {
      batch.replace_index(task.row, replacement);
    }
    batch.note_bad_sample(index, error);
    return;
  }
  std::rethrow_exception(add_line_to(
      error, fmt::format("The {} samples tried in its place were bad too.", kMostReplacements)));
}

}  // namespace stoker
