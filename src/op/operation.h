// What an op is made of. An op is a struct in a file of its own, with
//
//   void declare(Parameters&)               its doc and parameters
//   void check() const                      optional: arguments that conflict with each other
//   void bind(Schema&)                      optional: finds its fields, and adds any it makes
//
// and one of
//
//   void plan(Rng&, Program&) const         an image op: appends primitives
//   void apply(Rng&, Sample&) const         a sample op: replaces fields
//   void combine(BatchFields&) const        a batch op: runs last, on collated fields
//
// followed by STOKER_OP(Name). Image and sample ops get the argument `p`, their probability, whose
// default is `static constexpr double kProbability` or else 1; one that cannot be skipped says
// `static constexpr bool kAlways = true`. A sample op that needs pixels, and not only programs,
// says `static constexpr bool kReadsPixels = true`.
#pragma once

#include <memory>

#include "base/fail.h"
#include "base/parameters.h"
#include "base/random.h"
#include "program/program.h"
#include "sample/sample.h"
#include "stoker/op.h"

namespace stoker {

class BufferPool;

// One rank's batch, as a batch op sees it. The tensors are the op's to write into or replace.
struct BatchFields {
  std::vector<Tensor> tensors;    // by field number; only those that are selected hold data
  Layout layout;                  // of the pictures
  int64_t first_position;         // of row 0, in the epoch's global stream
  uint64_t key;                   // of (seed, epoch, op); hash a position into it for each draw
  int64_t step = 0;               // batches before this one, over all epochs
  BufferPool* buffers = nullptr;  // for the tensors that replace these
  std::span<const uint8_t> masked = {};  // by row: whether it is a bad sample, and so blank
};

enum class OpLevel : uint8_t { image, sample, batch };

class Operation {
 public:
  virtual ~Operation() = default;

  virtual OpLevel level() const = 0;
  virtual bool reads_pixels() const = 0;
  virtual void declare(Parameters& parameters) = 0;
  virtual void check() const = 0;
  virtual void bind(Schema& schema) = 0;

  // The first two include the draw against `p`.
  virtual void plan(Rng& rng, Program& program) const = 0;
  virtual void apply(Rng& rng, Sample& sample) const = 0;
  virtual void combine(BatchFields& batch) const = 0;
};

// A new, checked operation that is not yet bound to a schema.
std::unique_ptr<Operation> instantiate(const Op& op);

// Parameters::describe() of every op, each with its "name" and "level". An op with no doc is
// internal, and left out.
List describe_ops();

bool register_op(const char* name, std::unique_ptr<Operation> (*create)());

template <class T>
class OperationOf final : public Operation {
 public:
  OperationOf() {
    if constexpr (requires { T::kProbability; }) probability_ = T::kProbability;
  }

  OpLevel level() const override { return kLevel; }

  bool reads_pixels() const override {
    if constexpr (requires { T::kReadsPixels; }) return T::kReadsPixels;
    return false;
  }

  void declare(Parameters& parameters) override {
    op_.declare(parameters);
    if constexpr (kLevel != OpLevel::batch && !requires { T::kAlways; }) {
      parameters.optional("p", probability_, "The chance that the op is applied.", between(0, 1));
    }
  }

  void check() const override {
    if constexpr (requires { op_.check(); }) op_.check();
  }

  void bind(Schema& schema) override {
    if constexpr (requires { op_.bind(schema); }) op_.bind(schema);
  }

  void plan(Rng& rng, Program& program) const override {
    if constexpr (kLevel == OpLevel::image) {
      if (rng.chance(probability_)) op_.plan(rng, program);
    }
  }

  void apply(Rng& rng, Sample& sample) const override {
    if constexpr (kLevel == OpLevel::sample) {
      if (rng.chance(probability_)) op_.apply(rng, sample);
    }
  }

  void combine(BatchFields& batch) const override {
    if constexpr (kLevel == OpLevel::batch) op_.combine(batch);
  }

 private:
  static constexpr bool kPlans = requires { &T::plan; };
  static constexpr bool kApplies = requires { &T::apply; };
  static constexpr OpLevel kLevel =
      kPlans ? OpLevel::image : (kApplies ? OpLevel::sample : OpLevel::batch);

  T op_{};
  double probability_ = 1;
};

template <class T>
std::unique_ptr<Operation> create_operation() {
  return std::make_unique<OperationOf<T>>();
}

#define STOKER_OP(Name) \
  [[maybe_unused]] const bool kRegistered##Name = register_op(#Name, &create_operation<Name>)

// An image op as another op's argument, as in OneOf.
struct NestedOp {
  Value description;
  std::shared_ptr<const Operation> operation;

  static NestedOp of(const Op& op);
  void plan(Rng& rng, Program& program) const { operation->plan(rng, program); }
};
STOKER_DECLARE_ARGUMENT(NestedOp);

}  // namespace stoker
