#include "engine/group.h"

#include "base/system.h"
#include "base/thread_context.h"
#include "engine/gather.h"

namespace stoker {

int64_t read_task(Run& run, Collator& batch, int row, int64_t index, Task& task) {
  const Schema& schema = run.blueprint->schema;
  task = {.sample = {.schema = &schema,
                     .fields = std::vector<Field>(schema.fields.size()),
                     .index = index,
                     .epoch = batch.cursor().epoch,
                     .position = batch.slice().first + row,
                     .step = run.timetable.step_at(batch.cursor())},
          .row = row};
  task.attempt([&] {
    run.source.read(task.sample, {run.file_buffers, run.wanted, batch.take_neighbours(row)});
  });
  if (task.error) return 0;
  task.stage = FailedIn::ops;
  size_t bytes = 0;
  for (const Field& field : task.sample.fields) {
    bytes += field.tensor.size_in_bytes();
    for (const EncodedFrame& frame : field.encoded) bytes += frame.file.size_in_bytes();
  }
  return static_cast<int64_t>(bytes);
}

void read_group(Run& run, Collator& batch, Group& group) {
  Stopwatch stopwatch;
  const std::span<const int64_t> indices = batch.look_up(group.first_row, group.rows);
  group.tasks.resize(indices.size());
  for (int i = 0; i < group.rows; ++i) {
    check_interrupt();
    group.bytes += read_task(run, batch, group.first_row + i, indices[i], group.tasks[i]);
    // The batch is lost, and each further read would wait as long.
    if (is_timeout(group.tasks[i].error)) std::rethrow_exception(group.tasks[i].error);
  }
  run.statistics.add(Stage::read, stopwatch.lap(), group.bytes);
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
                              run.blueprint->schema.fields[field].has_layout();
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
