#include "engine/run.h"

#include <algorithm>
#include <array>

#include <functional>
#include "base/memory/huge_pages.h"
#include "base/system/system.h"
#include "engine/gather.h"
#include "stoker/warning.h"
#include "storage/cache_folder.h"

namespace stoker {
namespace {

// A batch this small is copied sooner than another thread can be woken for it.
constexpr int64_t kInlineBatchBytes = 512 << 10;

constexpr int64_t kBytesForWorker = 6 << 20;  // three of its groups
constexpr int64_t kLargestTinyRecord = 2 << 10;
constexpr size_t kMostLoggedSamples = 1000;

bool any_is_set(const std::vector<bool>& flags) {
  return std::find(flags.begin(), flags.end(), true) != flags.end();
}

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

bool can_gather(const PipelineSpec& spec, const std::vector<bool>& collated, bool channels_first) {
  if (!spec.sample_ops.empty()) return false;
  for (size_t i = 0; i < collated.size(); ++i) {
    const FieldSpec& field = spec.schema.fields[i];
    if (!collated[i]) continue;
    const std::optional<RowType> type = spec.source->row_type(i);
    if (field.ragged || !type) return false;
    if (channels_first && field.is_image() && !can_gather_planes(*type)) return false;
  }
  return true;
}

bool is_needed_on_host(const PipelineSpec& spec, size_t field) {
  return std::any_of(spec.batch_ops.begin(), spec.batch_ops.end(), [&](const BoundOp& op) {
    const auto has_it = [&](const std::vector<size_t>& fields) {
      return std::count(fields.begin(), fields.end(), field) > 0;
    };
    return has_it(op.effects.reads) || has_it(op.effects.writes);
  });
}

bool reads_tiny_records(const PipelineSpec& spec) {
  if (!spec.sample_ops.empty() || spec.source->access() != Access::local) return false;
  const std::optional<ShardLayout> layout = spec.source->shard_layout();
  return layout && layout->sample_bytes <= kLargestTinyRecord;
}

std::unique_ptr<SeekIndexStore> open_seek_indexes(const Source& source,
                                                  const LoaderOptions& options) {
  if (!options.seek_index) return nullptr;
  return std::make_unique<SeekIndexStore>(cache_folder(), source.cache_name(),
                                          options.seek_index_memory);
}

}  // namespace

std::span<const std::string_view> names(OnError /*unused*/) {
  static constexpr std::array<std::string_view, 3> kNames = {"raise", "replace", "mask"};
  return kNames;
}

std::span<const std::string_view> names(Placement /*unused*/) {
  static constexpr std::array<std::string_view, 3> kNames = {"auto", "cpu", "gpu"};
  return kNames;
}

void LoaderOptions::declare(Parameters& parameters) {
  parameters.optional("threads", threads, "Workers; 0 works on the caller's.", between(0, 1024));
  parameters.optional("on_error", on_error, "What becomes of a bad sample.");
  parameters.optional("channels_first", channels_first, "NCHW, unless an op chose a layout.");
  parameters.optional("prefetch", prefetch, "Batches made ahead.", between(1, 1024));
  parameters.optional("read_ahead", read_ahead, "Bytes read ahead of the workers.", at_least(1));
  parameters.optional("seek_index", seek_index, "Keep and use JPEG seek indexes.");
  parameters.optional("seek_index_memory", seek_index_memory, "Bytes of them.", at_least(0));
  parameters.optional("cuda", cuda, "The number of the GPU to deliver to.", at_least(0));
  parameters.optional("placement", placement,
                      "Where pictures for a GPU are decoded and augmented.");
  parameters.optional("device_workspace", device_workspace, "Bytes of GPU memory to work in.",
                      at_least(device::kLeastWorkspace));
}

Run::Run(std::shared_ptr<const PipelineSpec> pipeline, const LoaderOptions& chosen)
    : spec(std::move(pipeline)),
      source(*spec->source),
      options(chosen),
      schedule(spec->schedule()),
      columns(selected_columns(*spec, options.on_error == OnError::mask)),
      collated(fields_to_collate(*spec, columns)),
      wanted(fields_to_read(*spec, collated)),
      gathers(
          can_gather(*spec, collated, options.channels_first) &&
          std::none_of(columns.begin(), columns.end(), std::mem_fn(&ColumnSpec::needs_history))),
      has_tiny_records(reads_tiny_records(*spec)),
      dispatched(choose_dispatched()),
      workers(choose_workers()),
      readers(choose_readers()),
      host(workers > 0 && spec->calls_host()
               ? std::make_shared<HostQueue>(workers + (source.calls_host() ? readers : 0))
               : nullptr),
      seek_indexes(open_seek_indexes(source, options)),
      device(open_device()),
      read_plan(plan_reads()),
      batch_buffers(device ? device->pinned : host_batch_buffers_),
      host_batch_buffers_(shared_huge_pages()) {
  if (schedule.samples == kEndless && spec->any_op(&OpEffects::follows_epochs)) {
    fail(ErrorKind::argument,
         "the pipeline never ends its first epoch, so a schedule by epoch would never move. Pass "
         "by='step' to schedule(), or end each epoch with take().");
  }
}

std::vector<bool> Run::choose_dispatched() const {
  const bool insists = options.placement == Placement::gpu;
  if (insists && !options.cuda)
    fail(ErrorKind::argument, "loader: placement='gpu' needs device='cuda'.");
  std::vector<bool> chosen(collated.size());
  for (size_t i = 0; options.cuda && !gathers && i < chosen.size(); ++i) {
    const FieldSpec& field = spec->schema.fields[i];
    if (!collated[i] || !field.is_image()) continue;
    chosen[i] = !field.ragged && !is_needed_on_host(*spec, i);
    if (chosen[i] || !insists) continue;
    fail(ErrorKind::argument,
         "loader: '{}' must be made on the CPU, as {}. Use placement='auto' or 'cpu'.", field.name,
         field.ragged ? "it is ragged" : "a function works on its batches");
  }
  return chosen;
}

std::unique_ptr<device::Device> Run::open_device() const {
  if (!options.cuda) return nullptr;
  return std::make_unique<device::Device>(*options.cuda,
                                          any_is_set(dispatched) ? options.device_workspace : 0);
}

void Run::close() {
  if (seek_indexes) seek_indexes->flush();
  file_buffers.close();
  batch_buffers.close();
  if (device) device->close();
}

int64_t Run::queue_bytes() const {
  const bool is_remote = source.access() == Access::remote;
  const int64_t least = is_remote ? 256 << 20 : 16 << 20;
  const int64_t bytes = options.read_ahead.value_or(std::max(least, kBytesForWorker * workers));
  return is_remote && source.shard_layout() ? (bytes + 1) / 2 : bytes;
}

std::unique_ptr<ReadPlan> Run::plan_reads() const {
  const auto layout = source.access() == Access::remote ? source.shard_layout() : std::nullopt;
  if (!layout) return nullptr;
  return std::make_unique<ReadPlan>(*spec->order, schedule, layout->sample_bytes, queue_bytes());
}

int Run::choose_readers() const {
  if (workers == 0 || gathers || source.access() == Access::memory) return 0;
  return source.access() == Access::remote ? 64 : std::clamp(workers, 4, 32);
}

int Run::choose_workers() const {
  if (options.threads) return *options.threads;
  const bool is_trivial = gathers && !options.cuda && spec->batch_ops.empty() &&
                          source.access() == Access::memory &&
                          gathered_row_bytes() * schedule.batch_size <= kInlineBatchBytes;
  return is_trivial ? 0 : default_thread_count();
}

int64_t Run::gathered_row_bytes() const {
  int64_t bytes = sizeof(int64_t);
  for (size_t i = 0; i < collated.size(); ++i) {
    if (const auto type = collated[i] ? source.row_type(i) : std::nullopt) {
      bytes += type->shape.elements() * static_cast<int64_t>(size_of(type->dtype));
    }
  }
  return bytes;
}

Dict Run::report() {
  if (host) {
    const HostQueue::Totals totals = host->take_totals();
    statistics.add(Stage::python, {totals.wall, totals.cpu});
    statistics.add_wait(Stage::python, totals.wait);
  }
  Dict report = statistics.report();
  report.emplace(report.begin(), "threads", workers);
  if (seek_indexes) {
    const SeekIndexStore::Counters counters = seek_indexes->counters();
    report.emplace_back("seek_index", Dict{{"hits", counters.hits},
                                           {"misses", counters.misses},
                                           {"entries", counters.entries},
                                           {"memory_bytes", counters.memory_bytes},
                                           {"disk_bytes", counters.disk_bytes}});
  }
  if (device) {
    report.emplace_back(
        "placement", any_is_set(dispatched) && options.placement != Placement::cpu ? "gpu" : "cpu");
    report.emplace_back("device_bytes",
                        device->batches->allocated_bytes() +
                            (any_is_set(dispatched) ? options.device_workspace : 0));
  }
  return report;
}

void Run::report_bad_sample(int64_t index, const std::exception_ptr& error) {
  statistics.add_bad_sample();
  const std::lock_guard lock(logged_mutex_);
  if (logged_.size() == kMostLoggedSamples || !logged_.insert(index).second) return;
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& cause) {
    warn(fmt::format("{} a bad sample: {}{}",
                     options.on_error == OnError::mask ? "masked" : "replaced", cause.what(),
                     logged_.size() == kMostLoggedSamples ? " Any more are only counted." : ""));
  }
}

}  // namespace stoker
