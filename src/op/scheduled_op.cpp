#include "op/scheduled_op.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>

#include "op/schedule.h"

namespace stoker {
namespace {

bool holds_integer(const Value& value) {
  const List* items = value.list();
  return items != nullptr ? std::ranges::any_of(*items, holds_integer) : value.integer() != nullptr;
}

class ScheduledOperation final : public Operation {
 public:
  // `first` is the plain op at the start, which shows the arguments that take whole numbers.
  ScheduledOperation(Tagged op, const Op& first, std::set<Moment> changes)
      : Operation({.level = instantiate(first)->level()}),
        op_(std::move(op)),
        first_(first.description()),
        changes_(std::move(changes)) {
    for (const Moment& moment : changes_) {
      last_ = {std::max(last_[0], moment[0]), std::max(last_[1], moment[1])};
      make(moment);
    }
    // Interpolation may give a value that the op refuses, such as an even kernel size.
    for (int64_t i = 1; i < 64; ++i) make({(last_[0] * i) >> 6, (last_[1] * i) >> 6});
  }

  void bind(Binding& binding) override {
    schema_ = binding.schema;
    chosen_ = binding.chosen;
    made_.clear();
    std::vector<FieldSpec> at_other_times;
    for (const Moment& moment : changes_) {
      binding.schema = schema_;
      make(moment)->bind(binding);
      binding.weaken(at_other_times);
      at_other_times = binding.schema.fields;
    }
    binding.effects.is_scheduled = true;
    binding.effects.follows_epochs |= last_[0] > 0;
  }

  void apply(OpContext& context) const override {
    bound_at({context.sample->epoch, context.sample->step})->apply(context);
  }

  void combine(BatchFields& batch) const override {
    bound_at({batch.epoch, batch.step})->combine(batch);
  }

 private:
  std::unique_ptr<Operation> make(Moment moment) const {
    Dict arguments = op_.arguments;
    for (auto& argument : arguments) {
      const bool whole = holds_integer(first_[argument.first]);
      argument.second = replace_schedules(
          argument.second, [&](const Schedule& each) { return each.at(moment, whole); });
    }
    return instantiate(Op(op_.name, arguments));
  }

  std::shared_ptr<const Operation> bound_at(Moment moment) const {
    constexpr size_t kMostKept = 64;  // more batches than are usually in the making
    moment = {std::min(moment[0], last_[0]), std::min(moment[1], last_[1])};
    const std::lock_guard lock(mutex_);
    for (const auto& [when, operation] : made_) {
      if (when == moment) return operation;
    }
    const std::shared_ptr<Operation> operation = make(moment);
    Schema schema = schema_;
    Binding binding{.schema = schema, .chosen = chosen_};
    operation->bind(binding);
    if (made_.size() == kMostKept) made_.pop_back();
    return made_.emplace_front(moment, operation).second;
  }

  Tagged op_;
  Value first_;
  std::set<Moment> changes_;
  Moment last_ = {0, 0};  // nothing changes after it
  Schema schema_;         // before the op
  std::optional<std::vector<size_t>> chosen_;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<Moment, std::shared_ptr<const Operation>>> made_;
};

}  // namespace

std::unique_ptr<Operation> create_scheduled(Tagged& op) {
  std::set<Moment> changes;
  Dict at_start;
  for (const auto& [name, value] : op.arguments) {
    at_start.emplace_back(
        name, replace_schedules(value, [&](const Schedule& schedule) {
          for (const int64_t time : schedule.times)
            changes.insert(schedule.clock == Clock::epoch ? Moment{time, 0} : Moment{0, time});
          return schedule.values.front();
        }));
  }
  if (changes.empty()) return nullptr;
  const Op first(op.name, at_start);
  const Value given = op.arguments;
  const Value plain = at_start;
  op = Tagged::parse("op", first.description());
  for (auto& [name, value] : op.arguments) {
    if (given[name] != plain[name]) value = given[name];
  }
  return std::make_unique<ScheduledOperation>(op, first, std::move(changes));
}

}  // namespace stoker
