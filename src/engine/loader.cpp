#include "stoker/loader.h"

#include "base/lists.h"
#include "base/stored_format.h"
#include "base/system/system.h"
#include "base/text.h"
#include "engine/scheduler.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

constexpr StoredFormat kStateFormat{"stoker-loader-state", 1};
constexpr int64_t kLastEpoch = kEndless;

// As text, because JSON readers and checkpoint formats mangle 64-bit integers.
std::string hexadecimal(uint64_t number) { return fmt::format("{:016x}", number); }

int64_t counter_in(const Value& state, const char* name) {
  const int64_t* number = state[name].integer();
  if (number == nullptr || *number < 0 || *number > kLastEpoch) {
    fail(ErrorKind::state, "the state's '{}' must be a whole number, 0 or more; got {}.", name,
         state[name].to_string());
  }
  return *number;
}

void check_epoch(int64_t epoch) {
  if (epoch < 0 || epoch > kLastEpoch) {
    fail(ErrorKind::argument, "the epoch must be from 0 to 2**62; got {}.", epoch);
  }
}

}  // namespace

struct Loader::State {
  std::shared_ptr<Scheduler> scheduler;
  const uint64_t process = process_generation();
  mutable std::mutex mutex;
  Cursor cursor;
  bool has_delivered = false;  // since the position was last set

  bool is_forked() const { return process != process_generation(); }

  const ExecutionPlan& plan() const { return resources().plan; }

  LoaderResources& resources() const {
    if (is_forked()) {
      fail(ErrorKind::usage,
           "this loader was started before the process forked, and its threads are not here. Call "
           "pipeline.loader() in the child. A loader needs no DataLoader or worker processes "
           "around it.");
    }
    return scheduler->resources();
  }
};

Loader::Loader(const Pipeline& pipeline, const Dict& options) : state_(std::make_unique<State>()) {
  LoaderOptions chosen;
  assign_arguments(chosen, "loader", options);
  state_->scheduler = std::make_shared<Scheduler>(pipeline.spec(), chosen);
  const BatchSchedule& schedule = state_->plan().schedule;
  if (schedule.samples > 0 && !schedule.has_batch_at(0)) {
    warn(fmt::format(
        "there are no batches: drop_last leaves out all {} samples, as a batch takes {}.",
        schedule.samples, schedule.global_batch()));
  }
}

Loader::~Loader() {
  close();
  // A child of fork has none of the threads, and its copies of their locks may be held for ever.
  if (state_->is_forked())
    static_cast<void>(state_.release());  // NOLINT(bugprone-unused-return-value)
}

void Loader::close() {
  if (!state_->is_forked()) state_->scheduler->stop();
}

std::optional<int64_t> Loader::size() const {
  return state_->scheduler->resources().plan.schedule.batches();
}
int Loader::threads() const { return state_->scheduler->resources().plan.workers; }
std::shared_ptr<HostQueue> Loader::host_queue() const { return state_->resources().host; }

std::vector<std::string> Loader::column_names() const {
  return mapped(state_->plan().columns, &ColumnSpec::name);
}

std::optional<Cursor> Loader::start() const {
  const BatchSchedule& schedule = state_->plan().schedule;
  const std::lock_guard lock(state_->mutex);
  Cursor cursor = state_->cursor;
  if (state_->has_delivered && cursor.position > 0 && schedule.batches()) {
    cursor = {cursor.epoch + 1, 0};
  }
  return schedule.has_batch_at(cursor.position) ? std::optional(cursor) : std::nullopt;
}

std::optional<Cursor> Loader::after(Cursor cursor) const {
  const Cursor next = state_->plan().schedule.after(cursor);
  return next.epoch == cursor.epoch ? std::optional(next) : std::nullopt;
}

Batch Loader::fetch(Cursor cursor) {
  const ExecutionPlan& plan = state_->plan();
  if (!plan.schedule.has_batch_at(cursor.position)) {
    fail(ErrorKind::argument, "no batch starts at position {}.", cursor.position);
  }
  const int64_t start = wall_nanoseconds();
  Batch batch = state_->scheduler->fetch(cursor);
  state_->resources().statistics.add_delivery(plan.schedule.slice_at(cursor.position).real_rows,
                                              wall_nanoseconds() - start);
  if (plan.spec->batch_size) return batch;
  for (Column& column : batch.columns) {
    if (column.content < Column::Content::text) column.tensor = column.tensor.row(0);
  }
  return batch;
}

Batch Loader::deliver(Cursor cursor) {
  Batch batch = fetch(cursor);
  const std::lock_guard lock(state_->mutex);
  state_->cursor = state_->plan().schedule.after(cursor);
  state_->has_delivered = true;
  return batch;
}

Cursor Loader::cursor_at(int64_t epoch, int64_t number) const {
  const int64_t global_batch = state_->plan().schedule.global_batch();
  const int64_t count = size().value_or(kEndless / global_batch);
  check_epoch(epoch);
  if (number < 0 || number >= count) {
    fail(ErrorKind::argument, "there is no batch {}: an epoch has {}.", number, with_commas(count));
  }
  return {epoch, state_->plan().schedule.position_of(number)};
}

int64_t Loader::epoch() const {
  state_->plan();
  const std::lock_guard lock(state_->mutex);
  return state_->cursor.epoch;
}

void Loader::set_epoch(int64_t epoch) {
  check_epoch(epoch);
  const bool is_endless = !state_->plan().schedule.batches();
  const std::lock_guard lock(state_->mutex);
  // Training loops call this after loading a state, and must not lose their place by it.
  if (epoch == state_->cursor.epoch && (is_endless || !state_->has_delivered)) return;
  state_->cursor = {epoch, 0};
  state_->has_delivered = false;
}

Value Loader::state() const {
  const ExecutionPlan& plan = state_->plan();
  const std::lock_guard lock(state_->mutex);
  return kStateFormat.stamp({{"epoch", state_->cursor.epoch},
                             {"position", state_->cursor.position},
                             {"samples", plan.source.size()},
                             {"source", hexadecimal(plan.source.fingerprint())},
                             {"order", hexadecimal(plan.spec->order_fingerprint())}});
}

void Loader::load_state(const Value& state) {
  const Value own = this->state();
  kStateFormat.version_of(state);
  Cursor cursor{counter_in(state, "epoch"), counter_in(state, "position")};
  const char* advice = "To start a new epoch instead, call set_epoch().";
  if (state["samples"] != own["samples"] || state["source"] != own["source"]) {
    fail(ErrorKind::state,
         "the state was saved from other data, of {} samples; this source has {}{}. {}",
         state["samples"].to_string(), own["samples"].to_string(),
         state["samples"] == own["samples"] ? ", but their names differ" : "", advice);
  }
  if (state["order"] != own["order"]) {
    fail(ErrorKind::state,
         "the state was saved with the samples in another order: a seed, a split or a sampler "
         "differs. {}",
         advice);
  }
  const ExecutionPlan& plan = state_->plan();
  const bool has_even_batches = plan.spec->order_sets_batches && !plan.schedule.starts;
  if (has_even_batches && cursor.position % plan.schedule.batch_size != 0) {
    fail(ErrorKind::state, "the state's position, {}, is inside one of the batches of {}. {}",
         cursor.position, plan.schedule.batch_size, advice);
  }
  if (cursor.position > 0 && !plan.schedule.has_batch_at(cursor.position)) {
    cursor = {cursor.epoch + 1, 0};
  }
  const std::lock_guard lock(state_->mutex);
  state_->cursor = cursor;
  state_->has_delivered = false;
}

std::string Loader::plan() const { return state_->plan().to_string(); }
Value Loader::stats() const { return state_->resources().report(); }

Loader::Iterator Loader::begin() { return Iterator(*this); }

Loader::Iterator::Iterator(Loader& loader) : loader_(&loader), cursor_(loader.start()) {}

const Batch& Loader::Iterator::operator*() {
  if (!batch_) batch_ = loader_->deliver(cursor_.value());
  return *batch_;
}

Loader::Iterator& Loader::Iterator::operator++() {
  **this;
  batch_.reset();
  cursor_ = loader_->after(cursor_.value());
  return *this;
}

}  // namespace stoker
