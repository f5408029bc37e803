#include "engine/scheduler.h"

#include <algorithm>
#include <functional>
#include <system_error>
#include <utility>

#include "base/system/system.h"
#include "base/system/thread_context.h"

namespace stoker {
namespace {

// A group is as many samples as fit in kGroupBytes, but few enough to share a batch out evenly,
// unless they are so small that taking a group would cost more than its work.
constexpr int64_t kGroupBytes = 2 << 20;
constexpr int64_t kSmallGroupBytes = 128 << 10;
constexpr int kGroupRows = 8;
constexpr int kSmallGroupRows = 32;
constexpr int kTinyRecordGroupRows = 256;
constexpr int kFirstGroupRows = 2;  // until the samples' size is known

constexpr std::chrono::milliseconds kPatienceAtStop{700};

// A clip is as much work and memory as several images. In the source's order a few still go
// together, since neighbouring windows of a video share their decoding.
std::optional<int> rows_in_group_of_clips(const ExecutionPlan& plan) {
  constexpr int kClipsInOrder = 4;
  if (plan.gathers || !plan.spec->schema.first_of(FieldKind::clip)) return std::nullopt;
  return std::max(plan.source.samples_read_together(), plan.spec->is_shuffled ? 1 : kClipsInOrder);
}

// Enough batches that each worker has a group at hand while the oldest batch is being finished.
size_t working_depth(const ExecutionPlan& plan) {
  if (plan.options.prefetch) return static_cast<size_t>(*plan.options.prefetch);
  const int rows = 2 * rows_in_group_of_clips(plan).value_or(kGroupRows) * plan.workers;
  // On a GPU one more batch is at work there.
  return static_cast<size_t>(
      std::max(plan.options.cuda ? 3 : 2, (rows - 1) / plan.schedule.batch_size + 2));
}

size_t extra_reading_depth(const ExecutionPlan& plan) {
  if (plan.readers == 0) return 0;
  // With two groups for each reader, one slow file does not leave the others idle.
  const int rows = plan.reading == Reading::ahead ? 4096 : 2 * kGroupRows * plan.readers;
  return static_cast<size_t>(std::clamp(rows / plan.schedule.batch_size, 1, 256));
}

}  // namespace

struct Scheduler::Job {
  Job(LoaderResources& resources, Cursor cursor)
      : batch(resources, cursor), unfinished_rows(batch.slice().rows) {}

  Collator batch;
  int next_row = 0;    // the first that no group has yet
  int taken_rows = 0;  // that workers have taken
  int unfinished_rows;
  std::deque<Group> read_groups;
  bool is_wanted = true;
  bool is_done = false;
  Batch result;
  std::exception_ptr error;
  int error_row = 0;

  bool has_uncut_rows() const { return next_row < batch.slice().rows; }
  bool awaits_reading() const { return taken_rows < batch.slice().rows; }
};

// A group that a worker has started.
struct Scheduler::Work {
  JobPointer job;
  Group group;
  bool was_read_ahead = false;
  Worker::Waiting waiting;
  std::exception_ptr error;
};

class Scheduler::Context final : public ThreadContext {
 public:
  explicit Context(Scheduler& scheduler) : scheduler_(scheduler) {}

  void check() override { scheduler_.check_open(); }
  HostQueue* host_queue() override { return scheduler_.resources_.host.get(); }

 private:
  Scheduler& scheduler_;
};

Scheduler::Scheduler(std::shared_ptr<const PipelineSpec> spec, const LoaderOptions& options)
    : plan_(std::move(spec), options),
      resources_(plan_),
      working_depth_(working_depth(plan_)),
      reading_depth_(working_depth_ + extra_reading_depth(plan_)),
      mean_sample_bytes_(plan_.gathers ? plan_.gathered_row_bytes + kIndexBytes : 0) {}

Scheduler::~Scheduler() = default;

void Scheduler::check_open() const {
  if (stopping_)
    fail(ErrorKind::usage, "the loader is closed. Make another with pipeline.loader().");
}

Batch Scheduler::fetch(Cursor cursor) {
  const auto turn = lock_interruptibly(fetching_);
  check_open();
  if (resources_.device) resources_.device->batches->fence_returned();
  if (plan_.workers == 0) return fetch_on_this_thread(cursor);
  const JobPointer job = wait_for(cursor);
  if (job->error) std::rethrow_exception(job->error);
  job->batch.hand_over();
  return std::move(job->result);
}

Batch Scheduler::fetch_on_this_thread(Cursor cursor) {
  if (!own_worker_) own_worker_ = std::make_unique<Worker>(resources_);
  Job job(resources_, cursor);
  while (job.has_uncut_rows()) {
    Group group = cut_group(job);
    own_worker_->finish(job.batch, group, own_worker_->start(job.batch, group));
    note_read(group);
    keep_tasks_of(group);
  }
  Batch batch = finish(job.batch);
  job.batch.hand_over();
  return batch;
}

Scheduler::JobPointer Scheduler::wait_for(Cursor cursor) {
  Lock lock(mutex_);
  check_open();
  aim_at(cursor);
  if (threads_.empty()) start_threads();
  JobPointer job = jobs_.front();
  while (
      !has_finished_.wait_for(lock, kInterruptPeriod, [&] { return job->is_done || stopping_; })) {
    lock.unlock();
    check_interrupt();
    lock.lock();
  }
  check_open();
  jobs_.pop_front();
  extend_queue(plan_.schedule.after((jobs_.empty() ? job : jobs_.back())->batch.cursor()));
  return job;
}

void Scheduler::start_threads() try {
  for (int i = 0; i < plan_.workers + plan_.readers; ++i) {
    threads_.emplace_back([self = shared_from_this(), works = i < plan_.workers] {
      become_background_thread(works ? "stoker-work" : "stoker-read");
      const Context context(*self);
      works ? self->work_loop() : self->read_loop();
      const Lock lock(self->mutex_);
      --self->live_threads_;
      self->has_finished_.notify_all();
    });
    ++live_threads_;
  }
} catch (const std::system_error& error) {
  // Workers with no readers would wait for ever.
  stopping_ = true;
  fail(ErrorKind::usage,
       "the system gave the loader {} of its {} threads ({}). Pass a lower threads=, or raise the "
       "limit on processes or memory.",
       threads_.size(), plan_.workers + plan_.readers, error.what());
}

void Scheduler::aim_at(Cursor cursor) {
  if (!jobs_.empty() && jobs_.front()->batch.cursor() == cursor) return;
  while (!jobs_.empty() && jobs_.front()->batch.cursor() != cursor) {
    jobs_.front()->is_wanted = false;
    for (const Group& group : jobs_.front()->read_groups) bytes_ahead_ -= group.bytes;
    jobs_.pop_front();
  }
  if (jobs_.empty()) jobs_.push_back(std::make_shared<Job>(resources_, cursor));
  extend_queue(plan_.schedule.after(jobs_.back()->batch.cursor()));
}

void Scheduler::extend_queue(Cursor next) {
  // The user's own code may change between epochs, as when it sets a dataset's epoch.
  const bool stops_at_epoch_end = plan_.spec->calls_user_code();
  while (jobs_.size() < reading_depth_ && plan_.schedule.has_batch_at(next.position) &&
         !(stops_at_epoch_end && next.position == 0)) {
    jobs_.push_back(std::make_shared<Job>(resources_, next));
    next = plan_.schedule.after(next);
  }
  can_read_.notify_one();
  can_work_.notify_one();
}

void Scheduler::stop() {
  Lock lock(mutex_);
  stopping_ = true;
  if (resources_.host) resources_.host->close();
  can_read_.notify_all();
  can_work_.notify_all();
  has_finished_.notify_all();
  const bool have_ended =
      has_finished_.wait_for(lock, kPatienceAtStop, [&] { return live_threads_ == 0; });
  std::vector<std::thread> threads = std::move(threads_);
  jobs_.clear();
  lock.unlock();
  for (std::thread& thread : threads) have_ended ? thread.join() : thread.detach();
  resources_.close();
}

bool Scheduler::reads_ahead() const {
  return plan_.reading == Reading::ahead ||
         (plan_.reading == Reading::adaptive && read_ahead_.is_on());
}

Scheduler::JobPointer Scheduler::job_to_read() const {
  if (!reads_ahead() || bytes_ahead_ >= plan_.queue_bytes) return nullptr;
  const auto found = std::ranges::find_if(jobs_, &Job::has_uncut_rows);
  return found == jobs_.end() ? nullptr : *found;
}

Scheduler::JobPointer Scheduler::job_to_work_on() const {
  for (size_t i = 0; i < std::min(working_depth_, jobs_.size()); ++i) {
    const Job& job = *jobs_[i];
    if (!job.read_groups.empty() || (!reads_ahead() && job.has_uncut_rows())) return jobs_[i];
  }
  return nullptr;
}

Group Scheduler::cut_group(Job& job) {
  const int batch_rows = job.batch.slice().rows;
  int64_t rows = kFirstGroupRows;
  if (plan_.has_tiny_records) {
    rows = kTinyRecordGroupRows;
  } else if (const std::optional<int> clips = rows_in_group_of_clips(plan_)) {
    rows = *clips;
  } else if (mean_sample_bytes_ > 0) {
    const int least = plan_.has_light_samples ? kSmallGroupRows : kGroupRows;
    const int64_t small =
        std::clamp<int64_t>(kSmallGroupBytes / mean_sample_bytes_, least, kSmallGroupRows);
    rows = std::min(kGroupBytes / mean_sample_bytes_, plan_.gathers ? batch_rows : small);
  }
  if (plan_.workers > 0) {
    rows = std::min(rows, batch_rows * static_cast<int64_t>(working_depth_) / plan_.workers);
  }
  if (const int run = plan_.source.samples_read_together(); run > 1) {
    const int64_t end = job.batch.slice().first + job.next_row + std::max<int64_t>(rows, 1);
    rows = std::max<int64_t>(rows, 1) + (run - end % run) % run;
  }
  Group group{job.next_row,
              static_cast<int>(std::clamp<int64_t>(rows, 1, batch_rows - job.next_row))};
  job.next_row += group.rows;
  if (!spare_tasks_.empty()) {
    group.tasks = std::move(spare_tasks_.back());
    spare_tasks_.pop_back();
  }
  return group;
}

void Scheduler::keep_tasks_of(Group& group) {
  if (!group.tasks.empty()) spare_tasks_.push_back(std::move(group.tasks));
}

void Scheduler::note_read(const Group& group) {
  if (!group.is_read) return;
  read_ahead_.note_group(group.waited_for_storage);
  const int64_t sample_bytes = group.bytes / group.rows + 1;
  mean_sample_bytes_ =
      mean_sample_bytes_ == 0 ? sample_bytes : (3 * mean_sample_bytes_ + sample_bytes) / 4;
}

void Scheduler::read_loop() {
  GroupReader reader(resources_);
  Lock lock(mutex_);
  while (!stopping_) {
    const JobPointer job = job_to_read();
    if (!job) {
      can_read_.wait(lock);
      continue;
    }
    Group group = cut_group(*job);
    const int64_t expected_bytes = mean_sample_bytes_ * group.rows;
    bytes_ahead_ += expected_bytes;
    // Each thread wakes the next, so that no more wake than there is work for.
    if (job_to_read()) can_read_.notify_one();
    lock.unlock();
    const std::exception_ptr error = thrown_by([&] { reader.read(job->batch, group); });
    lock.lock();
    bytes_ahead_ -= expected_bytes;
    if (error || !job->is_wanted) {
      complete(*job, group, error, lock);
      continue;
    }
    note_read(group);
    bytes_ahead_ += group.bytes;
    job->read_groups.push_back(std::move(group));
    can_work_.notify_one();
  }
}

void Scheduler::work_loop() {
  Worker worker(resources_);
  std::optional<Work> waiting;  // for a GPU to index its files, while the next group is started
  Lock lock(mutex_);
  while (!stopping_) {
    const JobPointer job = job_to_work_on();
    if (!job && waiting) {
      lock.unlock();
      finish_work(worker, *std::exchange(waiting, std::nullopt), lock);
      continue;
    }
    if (!job) {
      const auto working_end =
          jobs_.begin() + static_cast<ptrdiff_t>(std::min(working_depth_, jobs_.size()));
      const bool is_starved = reads_ahead() && std::any_of(jobs_.begin(), working_end,
                                                           std::mem_fn(&Job::awaits_reading));
      const int64_t start = wall_nanoseconds();
      can_work_.wait(lock);
      if (is_starved) resources_.statistics.add_wait(Stage::read, wall_nanoseconds() - start);
      continue;
    }
    Work work = take_work(job);
    lock.unlock();
    work.error = thrown_by([&] { work.waiting = worker.start(job->batch, work.group); });
    if (waiting) {
      finish_work(worker, *std::exchange(waiting, std::nullopt), lock);
      lock.unlock();
    }
    if (work.waiting) {
      waiting = std::move(work);
      lock.lock();
    } else {
      finish_work(worker, std::move(work), lock);
    }
  }
}

Scheduler::Work Scheduler::take_work(const JobPointer& job) {
  const bool was_read_ahead = !job->read_groups.empty();
  Group group = was_read_ahead ? std::move(job->read_groups.front()) : cut_group(*job);
  job->taken_rows += group.rows;
  if (was_read_ahead) {
    job->read_groups.pop_front();
    bytes_ahead_ -= group.bytes;
    if (job_to_read()) can_read_.notify_one();
  }
  if (job_to_work_on()) can_work_.notify_one();
  return {job, std::move(group), was_read_ahead};
}

void Scheduler::finish_work(Worker& worker, Work work, Lock& lock) {
  Group& group = work.group;
  if (!work.error) {
    work.error = thrown_by([&] { worker.finish(work.job->batch, group, std::move(work.waiting)); });
  }
  if (work.error) group.tasks.clear();
  lock.lock();
  keep_tasks_of(group);
  if (!work.was_read_ahead) {
    note_read(group);
    if (job_to_read()) can_read_.notify_one();
  }
  complete(*work.job, group, work.error, lock);
}

void Scheduler::complete(Job& job, const Group& group, const std::exception_ptr& error,
                         Lock& lock) {
  // The first row's error wins, whichever thread meets one first.
  if (error && (!job.error || group.first_row < job.error_row)) {
    job.error = error;
    job.error_row = group.first_row;
  }
  job.unfinished_rows -= group.rows;
  if (job.unfinished_rows > 0 || !job.is_wanted) return;
  if (!job.error) {
    lock.unlock();
    job.error = thrown_by([&] { job.result = finish(job.batch); });
    lock.lock();
  }
  job.is_done = true;
  has_finished_.notify_all();
}

Batch Scheduler::finish(Collator& batch) {
  if (plan_.gathers && plan_.spec->batch_ops.empty() && !resources_.device) return batch.finish();
  if (resources_.seek_indexes && plan_.schedule.after(batch.cursor()).position == 0) {
    resources_.seek_indexes->flush();
  }
  Stopwatch stopwatch;
  Batch finished = batch.finish();
  resources_.statistics.add(Stage::collate, stopwatch.lap());
  if (resources_.device) {
    batch.send_to_device(finished);
    resources_.statistics.add(Stage::upload, {0, stopwatch.lap().cpu});
  }
  return finished;
}

}  // namespace stoker
