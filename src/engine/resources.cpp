#include "engine/resources.h"

#include "stoker/warning.h"
#include "storage/cache_folder.h"

namespace stoker {
namespace {

constexpr size_t kMostLoggedSamples = 1000;

int64_t workspace_of(const ExecutionPlan& plan) {
  return plan.has_gpu_fields() ? plan.options.device_workspace : 0;
}

std::shared_ptr<HostQueue> open_host_queue(const ExecutionPlan& plan) {
  if (plan.workers == 0 || !plan.spec->calls_host()) return nullptr;
  return std::make_shared<HostQueue>(plan.workers + (plan.source.calls_host() ? plan.readers : 0));
}

std::unique_ptr<SeekIndexStore> open_seek_indexes(const ExecutionPlan& plan) {
  if (!plan.options.seek_index) return nullptr;
  return std::make_unique<SeekIndexStore>(cache_folder(), plan.source.cache_name(),
                                          plan.options.seek_index_memory);
}

std::unique_ptr<ReadPlan> open_read_plan(const ExecutionPlan& plan) {
  if (!plan.shares_fetches) return nullptr;
  return std::make_unique<ReadPlan>(*plan.spec->order, plan.schedule,
                                    plan.source.shard_layout().value().sample_bytes,
                                    plan.queue_bytes);
}

}  // namespace

LoaderResources::LoaderResources(const ExecutionPlan& own_plan)
    : plan(own_plan),
      host(open_host_queue(plan)),
      seek_indexes(open_seek_indexes(plan)),
      device(plan.options.cuda
                 ? std::make_unique<device::Device>(*plan.options.cuda, workspace_of(plan))
                 : nullptr),
      read_plan(open_read_plan(plan)),
      batch_buffers(device ? device->pinned : host_batch_buffers_),
      host_batch_buffers_(shared_huge_pages()) {}

void LoaderResources::close() {
  if (seek_indexes) seek_indexes->flush();
  file_buffers.close();
  batch_buffers.close();
  if (device) device->close();
}

Dict LoaderResources::report() {
  if (host) {
    const HostQueue::Totals totals = host->take_totals();
    statistics.add(Stage::python, {totals.wall, totals.cpu});
    statistics.add_wait(Stage::python, totals.wait);
  }
  Dict report = statistics.report();
  report.emplace(report.begin(), "threads", plan.workers);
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
        "placement",
        plan.has_gpu_fields() && plan.options.placement != Placement::cpu ? "gpu" : "cpu");
    report.emplace_back("device_bytes", device->batches->allocated_bytes() + workspace_of(plan));
  }
  return report;
}

void LoaderResources::report_bad_sample(int64_t index, const std::exception_ptr& error) {
  statistics.add_bad_sample();
  const std::lock_guard lock(logged_mutex_);
  if (logged_.size() == kMostLoggedSamples || !logged_.insert(index).second) return;
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& cause) {
    warn(fmt::format("{} a bad sample: {}{}",
                     plan.options.on_error == OnError::mask ? "masked" : "replaced", cause.what(),
                     logged_.size() == kMostLoggedSamples ? " Any more are only counted." : ""));
  }
}

}  // namespace stoker
