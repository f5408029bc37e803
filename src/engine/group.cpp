#include "engine/group.h"

#include "base/system/system.h"
#include "base/system/thread_context.h"
#include "engine/gather.h"

namespace stoker {
namespace {

constexpr int kTinyRecordsBetweenChecks = 16;  // looking at the clock costs a fifth of one

}  // namespace

GroupReader::GroupReader(LoaderResources& resources)
    : plan_(resources.plan),
      statistics_(resources.statistics),
      reader_(plan_.source.reader({resources.file_buffers, plan_.wanted, true})) {}

int64_t GroupReader::read(const Collator& batch, int64_t index, int64_t position, Task& task) {
  Sample& sample = task.sample;
  sample.start(plan_.spec->schema, index);
  sample.epoch = batch.cursor().epoch;
  sample.position = position;
  sample.step = batch.step();
  task.error = thrown_by([&] { reader_->read(sample); });
  task.stage = task.error ? FailedIn::reading : FailedIn::ops;
  if (task.error) return 0;
  size_t bytes = 0;
  for (size_t i = 0; i < sample.fields.size(); ++i) {
    Field& field = sample.fields[i];
    // Ops move and check every field that has a value, and a source may fill more than it must.
    if (!plan_.wanted[i] && field.has_value()) field = {};
    bytes += field.tensor.size_in_bytes();
    if (!field.deferred) continue;
    for (int64_t frame = 0; frame < field.deferred->frames(); ++frame) {
      bytes += field.deferred->stored_bytes(frame);
    }
  }
  return static_cast<int64_t>(bytes);
}

void GroupReader::read(Collator& batch, Group& group) {
  const std::optional<int64_t> sleeps =
      plan_.reading == Reading::adaptive ? thread_sleeps() : std::nullopt;
  Stopwatch stopwatch;
  const ReadSpan span{batch.look_up(group.first_row, group.rows),
                      batch.fetches(group.first_row, group.rows)};
  group.tasks.resize(span.indices.size());
  reader_->expect(span);
  const std::exception_ptr error = thrown_by([&] {
    for (int i = 0; i < group.rows; ++i) {
      if (!plan_.has_tiny_records || i % kTinyRecordsBetweenChecks == 0) check_interrupt();
      Task& task = group.tasks[i];
      task.row = group.first_row + i;
      group.bytes += read(batch, span.indices[i], batch.slice().first + task.row, task);
      // The batch is lost, and each further read would wait as long.
      if (task.error && is_timeout(task.error)) std::rethrow_exception(task.error);
    }
  });
  // Neither an idle reader nor a row that came from a cache may keep fetched bytes alive.
  reader_->expect({});
  std::ranges::fill(span.fetches, nullptr);
  if (error) std::rethrow_exception(error);
  const Elapsed elapsed = stopwatch.lap();
  statistics_.add(Stage::read, elapsed, group.bytes);
  group.is_read = true;
  // The wall clock alone would also count the time spent queueing for a core.
  group.waited_for_storage =
      !sleeps || (elapsed.wall > 2 * elapsed.cpu && thread_sleeps() != sleeps);
}

void gather_group(LoaderResources& resources, Collator& batch, const Group& group) {
  const ExecutionPlan& plan = resources.plan;
  // Copying never waits, and the CPU clock would cost as much as a small batch does.
  const int64_t start = wall_nanoseconds();
  const std::span<const int64_t> indices = batch.look_up(group.first_row, group.rows);
  for (size_t field = 0; field < plan.fields.size(); ++field) {
    const FieldPlan& own = plan.fields[field];
    if (own.route == Route::none) continue;
    std::byte* rows =
        batch.place(field, group.first_row, indices[0], own.gathered, own.gathered.layout);
    if (own.route == Route::gather_planes) {
      gather_planes(plan.source, field, indices, rows);
    } else {
      plan.source.gather(field, indices, rows);
    }
  }
  const int64_t elapsed = wall_nanoseconds() - start;
  resources.statistics.add(Stage::read, {elapsed, elapsed}, plan.gathered_row_bytes * group.rows);
}

}  // namespace stoker
