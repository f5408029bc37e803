#include "engine/group.h"

#include "base/system/system.h"
#include "base/system/thread_context.h"
#include "engine/gather.h"

namespace stoker {
namespace {

constexpr int kTinyRecordsBetweenChecks = 16;  // looking at the clock costs a fifth of one

}  // namespace

void Task::release() {
  for (Field& field : sample.fields) {
    field.tensor = {};
    field.encoded.clear();
    field.program.reset();
    field.history.reset();
  }
  sample.schema = nullptr;
  sample.ops_done = 0;
  error = nullptr;
  stage = FailedIn::reading;
}

int64_t read_task(Run& run, Collator& batch, int row, int64_t index, Task& task, int64_t following,
                  std::any* scratch) {
  const Schema& schema = run.spec->schema;
  Sample& sample = task.sample;
  if (sample.schema != nullptr) task.release();
  sample.schema = &schema;
  sample.fields.resize(schema.fields.size());
  sample.index = index;
  sample.epoch = batch.cursor().epoch;
  sample.position = batch.slice().first + row;
  sample.step = batch.step();
  task.row = row;
  task.attempt([&] {
    run.source.read(
        task.sample,
        {run.file_buffers, run.wanted,
         run.read_plan ? batch.take_neighbours(row) : Neighbours{0, following}, scratch});
  });
  if (task.error) return 0;
  task.stage = FailedIn::ops;
  size_t bytes = 0;
  for (size_t i = 0; i < sample.fields.size(); ++i) {
    Field& field = sample.fields[i];
    // Ops move and check every field that has a value, and a source may fill more than it must.
    if (!run.wanted[i] && field.has_value()) field = {};
    bytes += field.tensor.size_in_bytes();
    for (const EncodedFrame& frame : field.encoded) bytes += frame.file.size_in_bytes();
  }
  return static_cast<int64_t>(bytes);
}

void read_group(Run& run, Collator& batch, Group& group) {
  const bool may_read_ahead = run.readers > 0 && run.source.access() != Access::remote;
  const std::optional<int64_t> sleeps = may_read_ahead ? thread_sleeps() : std::nullopt;
  Stopwatch stopwatch;
  const std::span<const int64_t> indices = batch.look_up(group.first_row, group.rows);
  group.tasks.resize(indices.size());
  std::any scratch;
  for (int i = 0, run_end = 0; i < group.rows; ++i) {
    if (!run.has_tiny_records || i % kTinyRecordsBetweenChecks == 0) check_interrupt();
    if (i == run_end) {
      while (++run_end < group.rows && indices[run_end] == indices[run_end - 1] + 1) continue;
    }
    group.bytes += read_task(run, batch, group.first_row + i, indices[i], group.tasks[i],
                             run_end - i - 1, &scratch);
    // The batch is lost, and each further read would wait as long.
    if (group.tasks[i].error && is_timeout(group.tasks[i].error))
      std::rethrow_exception(group.tasks[i].error);
  }
  const Elapsed elapsed = stopwatch.lap();
  run.statistics.add(Stage::read, elapsed, group.bytes);
  group.is_read = true;
  // The wall clock alone would also count the time spent queueing for a core.
  group.waited_for_storage =
      !sleeps || (elapsed.wall > 2 * elapsed.cpu && thread_sleeps() != sleeps);
}

void gather_group(Run& run, Collator& batch, const Group& group) {
  // Copying never waits, and the CPU clock would cost as much as a small batch does.
  const int64_t start = wall_nanoseconds();
  const std::span<const int64_t> indices = batch.look_up(group.first_row, group.rows);
  int64_t bytes = 0;
  for (size_t field = 0; field < run.collated.size(); ++field) {
    const std::optional<RowType> type =
        run.collated[field] ? run.source.row_type(field) : std::nullopt;
    if (!type) continue;
    const bool makes_planes = run.options.channels_first && type->layout == Layout::unset &&
                              run.spec->schema.fields[field].is_image();
    const RowType placed = makes_planes ? planar_type(*type) : *type;
    std::byte* rows = batch.place(field, group.first_row, indices[0], placed, placed.layout);
    if (makes_planes) {
      gather_planes(run.source, field, indices, rows);
    } else {
      run.source.gather(field, indices, rows);
    }
    bytes += type->shape.elements() * static_cast<int64_t>(size_of(type->dtype)) * group.rows;
  }
  const int64_t elapsed = wall_nanoseconds() - start;
  run.statistics.add(Stage::read, {elapsed, elapsed}, bytes);
}

}  // namespace stoker
