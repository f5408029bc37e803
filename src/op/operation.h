// What an op is made of. An op is a struct in a file of its own, followed by STOKER_OP(Name), with
//
//   void declare(Parameters&)            its doc and parameters
//   void check()                         optional: refuses arguments that conflict
//
// and one of
//
//   void plan(Rng&, Program&) const      an image op, which appends primitives
//   void apply(Rng&, Sample&) const      a sample op, which replaces fields or runs other ops
//   void combine(BatchFields&) const     a batch op, which runs last, on the collated fields
//
// An op that draws nothing leaves out the Rng, which lets cache() keep its result. One whose
// arguments decide that has `bool is_random() const`. One that needs more takes an OpContext.
//
// An image op says what it does with `static constexpr ImageEffect kEffect`, by default `resizes`,
// and may say what it gives with `void infer(const ImageForm& input, ImageForm& output) const`.
// The other ops find their fields in `void bind(Binding&)`.
//
// Every op gets the argument `fields`. All but batch ops get `p`, the chance that they are applied,
// which is `static constexpr double kProbability` or 1 by default. In the Python signature `p`
// comes after the op's own arguments, or at the position `kProbabilityAt`. An op that cannot be
// skipped says `static constexpr bool kAlways = true`.
#pragma once

#include <memory>

#include "base/fail.h"
#include "base/params/parameters.h"
#include "base/params/registry.h"
#include "image/program/program.h"
#include "op/image_targets.h"
#include "stoker/op.h"

namespace stoker {

enum class OpLevel : uint8_t { image, sample, batch };

// An op with its type erased. It is bound once, and then applied by many threads.
class Operation {
 public:
  virtual ~Operation() = default;

  OpLevel level() const { return traits_.level; }
  void declare(Parameters& parameters);
  virtual void check() {}

  virtual void bind(Binding& binding);
  virtual void apply(OpContext& context) const;
  virtual void combine(BatchFields& /*batch*/) const {}

 protected:
  struct Traits {
    OpLevel level = OpLevel::sample;
    ImageEffect effect = ImageEffect::resizes;
    bool takes_probability = false;
    double probability = 1;
    std::optional<size_t> probability_at = {};
  };
  explicit Operation(const Traits& traits) : traits_(traits) {}

 private:
  virtual void declare_own(Parameters& /*parameters*/) {}
  virtual bool is_random() const { return false; }
  virtual void infer(const ImageForm& /*input*/, ImageForm& /*output*/) const {}
  virtual void plan(OpContext& /*context*/, Program& /*program*/) const {}
  virtual void bind_own(Binding& /*binding*/) {}
  virtual void apply_own(OpContext& /*context*/) const {}

  Traits traits_;
  std::optional<std::vector<std::string>> fields_;
  std::string name_;
  ImageTargets targets_;

  friend std::unique_ptr<Operation> instantiate(const Op& op);
};

// A new, checked operation that is not yet bound.
std::unique_ptr<Operation> instantiate(const Op& op);

// Parameters::describe() of every op, each with its "name" and "level". An op with no doc is
// internal, and left out.
List describe_ops();

struct OpKind {
  static constexpr const char* kNoun = "op";
  std::unique_ptr<Operation> (*create)();
};

template <class T>
class OperationOf final : public Operation {
 public:
  OperationOf() : Operation(traits_of_op()) {}
  static std::unique_ptr<Operation> create() { return std::make_unique<OperationOf>(); }

  void check() override {
    if constexpr (requires { op_.check(); }) op_.check();
  }

  void combine(BatchFields& batch) const override {
    if constexpr (requires { op_.combine(batch); }) op_.combine(batch);
  }

 private:
  static constexpr bool kDraws = requires(const T op, OpContext context, Program program) {
    op.plan(context, program);
  }
  || requires(const T op, OpContext context, Sample sample) { op.apply(context, sample); };

  static constexpr Traits traits_of_op() {
    Traits traits;
    if constexpr (requires { &T::plan; }) traits.level = OpLevel::image;
    if constexpr (requires { &T::combine; }) traits.level = OpLevel::batch;
    if constexpr (requires { T::kEffect; }) traits.effect = T::kEffect;
    if constexpr (requires { T::kProbability; }) traits.probability = T::kProbability;
    if constexpr (requires { T::kProbabilityAt; }) traits.probability_at = T::kProbabilityAt;
    traits.takes_probability = traits.level != OpLevel::batch && !requires { T::kAlways; };
    return traits;
  }

  void declare_own(Parameters& parameters) override { op_.declare(parameters); }

  bool is_random() const override {
    if constexpr (requires { op_.is_random(); }) return op_.is_random();
    return kDraws;
  }

  void infer(const ImageForm& input, ImageForm& output) const override {
    if constexpr (requires { op_.infer(input, output); }) op_.infer(input, output);
  }

  void plan(OpContext& context, Program& program) const override {
    if constexpr (requires { op_.plan(context, program); }) op_.plan(context, program);
    if constexpr (requires { op_.plan(program); }) op_.plan(program);
  }

  void bind_own(Binding& binding) override {
    if constexpr (requires { op_.bind(binding); }) op_.bind(binding);
  }

  void apply_own(OpContext& context) const override {
    Sample& sample = *context.sample;
    if constexpr (requires { op_.apply(context, sample); }) op_.apply(context, sample);
    if constexpr (requires { op_.apply(sample); }) op_.apply(sample);
  }

  T op_{};
};

#define STOKER_OP(Name)                           \
  [[maybe_unused]] const bool kRegistered##Name = \
      Registry<OpKind>::all().add(#Name, {&OperationOf<Name>::create})

// An op as another op's argument, as in OneOf, which binds and applies it.
struct NestedOp {
  Value description;
  std::shared_ptr<Operation> operation;

  void bind(Binding& binding) const { operation->bind(binding); }
  void apply(OpContext& context) const;
};
STOKER_DECLARE_ARGUMENT(NestedOp, "Op", "one of stoker's ops on samples");

}  // namespace stoker
