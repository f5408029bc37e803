#include "engine/execution_plan.h"

#include <algorithm>
#include <array>

#include "base/lists.h"
#include "base/system/system.h"
#include "base/text.h"
#include "engine/gather.h"

namespace stoker {
namespace {

// A batch this small is copied sooner than another thread can be woken for it.
constexpr int64_t kInlineBatchBytes = 512 << 10;

constexpr int64_t kBytesForWorker = 6 << 20;  // three of its groups
constexpr int64_t kLargestTinyRecord = 2 << 10;

std::vector<bool> fields_to_collate(const PipelineSpec& spec,
                                    const std::vector<ColumnSpec>& columns) {
  const std::vector<FieldSpec>& fields = spec.schema.fields;
  std::vector<bool> collated(fields.size());
  for (const ColumnSpec& column : columns) {
    if (column.needs_field()) collated[column.field] = true;
  }
  for (const BoundOp& op : spec.batch_ops) {
    for (const size_t field : op.effects.reads) collated[field] = true;
    for (const size_t field : op.effects.composes) collated[field] = true;
  }
  if (spec.batch_ops.empty()) return collated;
  if (!spec.batch_size) {
    fail(ErrorKind::argument, "{} works on batches, so the pipeline needs batch().",
         spec.batch_ops.front().name());
  }
  // The fields that batch ops add do not come from the samples.
  for (size_t i = spec.batch_ops.front().fields_before; i < fields.size(); ++i) collated[i] = false;
  return collated;
}

// Ops also need the images, for their size, and the boxes, to tell which objects stay.
std::vector<bool> fields_to_read(const PipelineSpec& spec, std::vector<bool> wanted) {
  for (const BoundOp& op : spec.sample_ops) {
    for (const size_t field : op.effects.reads) wanted[field] = true;
    for (size_t i = 0; i < op.fields_before; ++i) {
      const FieldSpec& field = spec.schema.fields[i];
      if (field.is_image() || field.kind == FieldKind::boxes) wanted[i] = true;
    }
  }
  return wanted;
}

bool is_needed_on_host(const PipelineSpec& spec, size_t field) {
  return std::ranges::any_of(spec.batch_ops, [&](const BoundOp& op) {
    return is_among(field, op.effects.reads) || is_among(field, op.effects.writes);
  });
}

std::string line_of_ops(std::string_view title, const std::vector<BoundOp>& ops) {
  std::string line;
  for (const BoundOp& op : ops) {
    line += fmt::format("{}{}{}", line.empty() ? title : ", ", op.name(),
                        op.effects.calls_host ? " (in Python)" : "");
    if (op.effects.partners > 0) line += fmt::format(" ({} samples)", op.effects.partners + 1);
  }
  return line;
}

}  // namespace

ExecutionPlan::ExecutionPlan(std::shared_ptr<const PipelineSpec> pipeline,
                             const LoaderOptions& chosen)
    : spec(std::move(pipeline)),
      source(*spec->source),
      options(chosen),
      schedule(spec->schedule()),
      columns(selected_columns(*spec, options.on_error == OnError::mask)) {
  if (schedule.samples == kEndless && spec->any_op(&OpEffects::follows_epochs)) {
    fail(ErrorKind::argument,
         "the pipeline never ends its first epoch, so a schedule by epoch would never move. Pass "
         "by='step' to schedule(), or end each epoch with take().");
  }
  choose_routes();
  choose_threads();
}

void ExecutionPlan::choose_routes() {
  const bool insists = options.placement == Placement::gpu;
  if (insists && !options.cuda)
    fail(ErrorKind::argument, "loader: placement='gpu' needs device='cuda'.");
  const std::vector<bool> collated = fields_to_collate(*spec, columns);
  wanted = fields_to_read(*spec, collated);
  choose_gathering(collated);
  if (gathers) return;
  fields.assign(collated.size(), {});
  for (size_t i = 0; i < fields.size(); ++i) {
    const FieldSpec& field = spec->schema.fields[i];
    if (collated[i]) fields[i].route = Route::cpu;
    if (!collated[i] || !field.is_image() || !options.cuda) continue;
    if (!field.ragged && !is_needed_on_host(*spec, i)) {
      fields[i].route = Route::gpu;
      continue;
    }
    fields[i].why_cpu = field.ragged ? "it is ragged" : "a function works on its batches";
    if (!insists) continue;
    fail(ErrorKind::argument,
         "loader: '{}' must be made on the CPU, as {}. Use placement='auto' or 'cpu'.", field.name,
         fields[i].why_cpu);
  }
}

void ExecutionPlan::choose_gathering(const std::vector<bool>& collated) {
  if (!spec->sample_ops.empty() || std::ranges::any_of(columns, &ColumnSpec::needs_history)) {
    return;
  }
  fields.resize(collated.size());
  int64_t bytes = 0;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!collated[i]) continue;
    const FieldSpec& field = spec->schema.fields[i];
    const std::optional<RowType> type = source.row_type(i);
    const bool wants_planes = options.channels_first && field.is_image();
    if (field.ragged || !type || (wants_planes && !can_gather_planes(*type))) return;
    fields[i] = wants_planes && type->layout == Layout::unset
                    ? FieldPlan{Route::gather_planes, planar_type(*type)}
                    : FieldPlan{Route::gather, *type};
    bytes += type->shape.elements() * static_cast<int64_t>(size_of(type->dtype));
  }
  gathers = true;
  gathered_row_bytes = bytes;
}

void ExecutionPlan::choose_threads() {
  const Access access = source.access();
  const bool is_remote = access == Access::remote;
  const std::optional<ShardLayout> layout = source.shard_layout();
  has_tiny_records = spec->sample_ops.empty() && access == Access::local && layout &&
                     layout->sample_bytes <= kLargestTinyRecord;
  has_light_samples = access == Access::memory && !spec->calls_host() &&
                      std::ranges::none_of(spec->schema.fields, &FieldSpec::is_raster);
  const bool is_trivial =
      gathers && !options.cuda && spec->batch_ops.empty() && access == Access::memory &&
      (gathered_row_bytes + kIndexBytes) * schedule.batch_size <= kInlineBatchBytes;
  workers = options.threads ? *options.threads : is_trivial ? 0 : default_thread_count();
  if (workers > 0 && !gathers && access != Access::memory) {
    reading = is_remote ? Reading::ahead : Reading::adaptive;
    // A reader waits for one file at a time, and an SSD needs many requests at once to be busy.
    readers = is_remote ? 64 : std::clamp(4 * workers, 16, 64);
  }
  const int64_t least = is_remote ? 256 << 20 : 16 << 20;
  queue_bytes = options.read_ahead.value_or(std::max(least, kBytesForWorker * workers));
  shares_fetches = is_remote && layout;
  if (shares_fetches) queue_bytes = (queue_bytes + 1) / 2;
}

bool ExecutionPlan::has_gpu_fields() const {
  return std::ranges::count(fields, Route::gpu, &FieldPlan::route) > 0;
}

std::string ExecutionPlan::to_string() const {
  constexpr std::array kPlaces = {"in memory", "on local storage", "on remote storage"};
  constexpr std::array kRoutes = {"", "gathered straight from the source",
                                  "gathered straight from the source, channels first",
                                  "made on the CPU", "made on the GPU"};
  const std::optional<int64_t> batches = schedule.batches();
  std::string text = fmt::format(
      "Source: {} samples {}\nBatches: {} of {}, for rank {} of {}\nThreads: {}",
      with_commas(source.size()), kPlaces.at(static_cast<size_t>(source.access())),
      batches ? with_commas(*batches) : "an endless number", schedule.batch_size, schedule.rank,
      schedule.world, workers > 0 ? fmt::format("{} for work", workers) : "only the caller's");
  if (readers > 0) {
    text += fmt::format(", and {} for reading{}", readers,
                        reading == Reading::adaptive ? " while storage is slow" : "");
  }
  text += line_of_ops("\nOps on samples: ", spec->sample_ops);
  text += line_of_ops("\nOps on batches: ", spec->batch_ops);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].route == Route::none) continue;
    const bool only_converts = is_on_gpu(i) && options.placement == Placement::cpu;
    text += fmt::format("\nField '{}': {}{}{}", spec->schema.fields[i].name,
                        only_converts ? "made on the CPU, and converted on the GPU"
                                      : kRoutes.at(static_cast<size_t>(fields[i].route)),
                        fields[i].why_cpu.empty() ? "" : ", as ", fields[i].why_cpu);
  }
  return text;
}

}  // namespace stoker
