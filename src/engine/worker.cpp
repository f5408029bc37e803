#include "engine/worker.h"

#include <cstring>

#include "base/system/thread_context.h"
#include "engine/history_columns.h"
#include "engine/render.h"

namespace stoker {
namespace {

constexpr int kMostReplacements = 100;

// Lends a task's row of the batch to its sample, for as long as it lives.
class RowSlot final : public RowPlacer {
 public:
  RowSlot(const Run& run, Collator& batch, Task& task) : run_(run), batch_(batch), task_(task) {
    task.sample.placer = this;
  }
  RowSlot(const RowSlot&) = delete;
  RowSlot& operator=(const RowSlot&) = delete;
  ~RowSlot() { task_.sample.placer = nullptr; }

  std::byte* place(const Sample& sample, size_t field, DType dtype, const Shape& shape) override {
    if (!run_.collated[field] || run_.dispatched[field] || sample.schema->fields[field].ragged) {
      return nullptr;
    }
    return batch_.place(field, task_.row, sample.index, {dtype, shape});
  }

 private:
  const Run& run_;
  Collator& batch_;
  Task& task_;
};

}  // namespace

Worker::Worker(Run& run) : run_(run), cpu_stage_(run.seek_indexes.get()) {
  if (!run.device) return;
  gpu_stage_.emplace(cpu_stage_, run.seek_indexes.get(), run.options.placement != Placement::cpu);
}

void Worker::process(Collator& batch, std::span<Task> tasks) {
  run_tasks(batch, tasks);
  for (Task& task : tasks) {
    if (task.error) settle_error(batch, task);
  }
}

void Worker::run_tasks(Collator& batch, std::span<Task> tasks) {
  const PipelineSpec& spec = *run_.spec;
  stopwatch_.lap();
  stage_ = Stage::plan;
  for (size_t number = 0; number < spec.sample_ops.size(); ++number) {
    const BoundOp& op = spec.sample_ops[number];
    enter(op.effects.calls_host ? Stage::python : Stage::plan);
    for (Task& task : tasks) {
      Sample& sample = task.sample;
      if (number < sample.ops_done) continue;
      OpContext context(make_key(spec.seed, sample.epoch, sample.position, op.number), sample,
                        *this);
      std::optional<RowSlot> loan;
      if (&op == &spec.sample_ops.back()) loan.emplace(run_, batch, task);
      task.attempt([&] { op.apply(context); });
    }
  }
  // Dispatching is mostly finding or building indexes, and decoding what the device cannot.
  enter(gpu_stage_ ? Stage::decode : Stage::collate);
  for (Task& task : tasks) task.attempt([&] { collate(batch, task); });
  book_time();
  cpu_stage_.paint(run_.statistics);
}

void Worker::enter(Stage stage) {
  if (stage != stage_) book_time();
  stage_ = stage;
}

void Worker::book_time() {
  const Elapsed elapsed = stopwatch_.lap();
  // With a queue this thread only waited, and the queue has timed the host's threads.
  if (stage_ != Stage::python || !run_.host) run_.statistics.add(stage_, elapsed);
}

void Worker::render(Sample& sample, std::span<const size_t> fields) {
  book_time();
  render_in_place(cpu_stage_, sample, fields, run_.file_buffers, run_.statistics);
  stopwatch_.lap();
}

void Worker::collate(Collator& batch, Task& task) {
  Sample& sample = task.sample;
  for (const ColumnSpec& column : run_.columns) {
    if (column.needs_history())
      batch.note_history(column.field, task.row, final_history(sample, column.field));
  }
  for (size_t i = 0; i < run_.collated.size(); ++i) {
    if (!run_.collated[i]) continue;
    const FieldSpec& spec = sample.schema->fields[i];
    Field& field = sample.fields[i];
    const bool can_render = field.program || !field.encoded.empty() ||
                            (spec.is_raster() && is_pixel_type(field.tensor.dtype));
    if (can_render && spec.is_image() && run_.options.channels_first &&
        sample.program(i).layout() == Layout::unset) {
      sample.program(i).set_layout(Layout::nchw);
    }
    if (field.program || !field.encoded.empty() || (can_render && run_.dispatched[i])) {
      const Program& program = sample.program(i);
      const RowType type{rendered_dtype(field, spec.kind), rendered_shape(field, spec.kind)};
      std::byte* row = batch.place(i, task.row, sample.index, type, program.layout());
      if (run_.dispatched[i]) {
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
    if (run_.dispatched[i]) {
      row = batch.on_device()->add_copy(task.row, values.size_in_bytes(), row);
    }
    if (values.data != nullptr && values.data != row) {
      std::memcpy(row, values.data, values.size_in_bytes());
    }
  }
}

// A masked row is first filled from a replacement too, which gives it a shape.
void Worker::settle_error(Collator& batch, Task& task) {
  const Order& order = *run_.spec->order;
  const int64_t index = task.sample.index;
  const int64_t position = task.sample.position % run_.schedule.samples;
  const auto named_error = [&] {
    return name_sample_in(task.error, task.stage, run_.source.locate(task.sample.index));
  };
  const std::exception_ptr error = named_error();
  if (!is_bad_sample(error, task.stage)) std::rethrow_exception(error);
  if (run_.options.on_error == OnError::raise) {
    std::rethrow_exception(add_line_to(error, bad_sample_advice(run_.source)));
  }
  for (int attempt = 0; attempt < kMostReplacements; ++attempt) {
    check_interrupt();
    const int64_t epoch = batch.cursor().epoch;
    const int64_t replacement = order.replacement(epoch, position, attempt);
    if (batch.on_device() != nullptr) batch.on_device()->discard_row(task.row);
    read_task(run_, batch, task.row, replacement, task);
    run_tasks(batch, {&task, 1});
    if (task.error && !is_bad_sample(task.error, task.stage)) std::rethrow_exception(named_error());
    if (task.error) continue;
    if (run_.options.on_error == OnError::mask) {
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
