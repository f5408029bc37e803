#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/read_ahead_switch.h"
#include "engine/worker.h"

namespace stoker {

// Serves any batch of any epoch, and meanwhile makes the ones that follow it.
//
// Batches queue in the order in which they will be wanted. Readers cut groups of rows from the
// front of that queue and read them, up to a cap in bytes. Workers take read groups of the first
// few batches only, so that read-ahead can go deep while few batch buffers exist. While
// reads do not wait, the readers rest and workers cut and read their own groups.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  Scheduler(std::shared_ptr<const PipelineSpec> spec, const LoaderOptions& options);
  ~Scheduler();

  LoaderResources& resources() { return resources_; }

  // Callers on several threads take turns.
  Batch fetch(Cursor cursor);

  // Joins the threads. One that is stuck in a system call is left behind, so that exit never hangs.
  void stop();

 private:
  struct Job;
  struct Work;
  class Context;
  using JobPointer = std::shared_ptr<Job>;
  using Lock = std::unique_lock<std::mutex>;

  Batch fetch_on_this_thread(Cursor cursor);
  JobPointer wait_for(Cursor cursor);
  void start_threads();
  void aim_at(Cursor cursor);
  void extend_queue(Cursor next);
  void check_open() const;

  void read_loop();
  void work_loop();
  Work take_work(const JobPointer& job);
  void finish_work(Worker& worker, Work work, Lock& lock);  // takes the lock, and keeps it
  bool reads_ahead() const;
  JobPointer job_to_read() const;
  JobPointer job_to_work_on() const;
  Group cut_group(Job& job);
  void keep_tasks_of(Group& group);
  void note_read(const Group& group);
  void complete(Job& job, const Group& group, const std::exception_ptr& error, Lock& lock);
  Batch finish(Collator& batch);

  const ExecutionPlan plan_;
  LoaderResources resources_;
  const size_t working_depth_;  // batches
  const size_t reading_depth_;

  std::timed_mutex fetching_;
  std::unique_ptr<Worker> own_worker_;  // when there are no threads

  std::mutex mutex_;
  std::condition_variable can_read_;
  std::condition_variable can_work_;
  std::condition_variable has_finished_;  // a batch, or a thread
  std::deque<JobPointer> jobs_;
  std::vector<std::vector<Task>> spare_tasks_;
  ReadAheadSwitch read_ahead_;
  int64_t bytes_ahead_ = 0;
  int64_t mean_sample_bytes_ = 0;
  std::vector<std::thread> threads_;
  size_t live_threads_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace stoker
