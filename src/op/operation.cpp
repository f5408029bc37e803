#include "op/operation.h"

#include "base/lists.h"
#include "op/scheduled_op.h"

namespace stoker {
namespace {

// Returns the operation, and completes `op` with the defaults.
std::unique_ptr<Operation> create_checked(Tagged& op) {
  if (std::unique_ptr<Operation> scheduled = create_scheduled(op)) return scheduled;
  std::unique_ptr<Operation> operation = Registry<OpKind>::all().find(op.name).create();
  Parameters parameters;
  operation->declare(parameters);
  parameters.assign(op.name, op.arguments);
  operation->check();
  op.arguments = parameters.values();
  return operation;
}

}  // namespace

void Operation::declare(Parameters& parameters) {
  declare_own(parameters);
  if (traits_.takes_probability) {
    parameters.optional("p", traits_.probability, "The chance that the op is applied.",
                        between(0, 1));
    if (traits_.probability_at) parameters.move_last_to(*traits_.probability_at);
  }
  if (!parameters.has("fields")) {
    parameters.optional("fields", fields_, "The fields to work on; None is all that it suits.");
  }
}

void Operation::bind(Binding& binding) {
  Binding own{binding.schema, name_, binding.chosen, binding.may_be_skipped,
              std::move(binding.effects)};
  if (fields_) {
    if (fields_->empty()) fail(ErrorKind::argument, "{}: fields names no field.", name_);
    own.chosen = mapped(*fields_, [&](const std::string& name) {
      const size_t field = own.schema.require(name, name_);
      if (!binding.chosen || is_among(field, *binding.chosen)) return field;
      fail(ErrorKind::argument, "{}: the op around it leaves out the field '{}'.", name_, name);
    });
  }
  const double chance = traits_.probability;
  const std::vector<FieldSpec> if_skipped =
      chance < 1 ? own.schema.fields : std::vector<FieldSpec>();
  own.may_be_skipped |= chance < 1;
  own.effects.is_random |= chance > 0 && (chance < 1 || is_random());
  if (level() == OpLevel::image) {
    targets_.bind(own, traits_.effect,
                  [&](const ImageForm& input, ImageForm& output) { infer(input, output); });
  }
  bind_own(own);
  own.weaken(if_skipped);
  binding.effects = std::move(own.effects);
}

void Operation::apply(OpContext& context) const {
  // This draw is made for every op, so that `p` does not shift the draws after it.
  if (!context.chance(traits_.probability)) return;
  if (level() != OpLevel::image) return apply_own(context);
  targets_.apply(context, [this](OpContext& draws, Program& program) { plan(draws, program); });
}

Op::Op(const std::string& name, const Dict& arguments) {
  Tagged op{name, arguments};
  create_checked(op);
  description_ = op.describe("op");
}

Op Op::from_description(const Value& description) {
  const Tagged op = Tagged::parse("op", description);
  return Op(op.name, op.arguments);
}

const std::string& Op::name() const { return *description_["op"].text(); }

std::unique_ptr<Operation> instantiate(const Op& op) {
  Tagged tagged = Tagged::parse("op", op.description());
  std::unique_ptr<Operation> operation = create_checked(tagged);
  operation->name_ = tagged.name;
  return operation;
}

List describe_ops() {
  constexpr std::array kLevels = {"image", "sample", "batch"};
  List declarations;
  for (const std::string& name : Registry<OpKind>::all().names()) {
    const std::unique_ptr<Operation> operation = Registry<OpKind>::all().find(name).create();
    Parameters parameters;
    operation->declare(parameters);
    Dict declaration = parameters.describe();
    if (Value(declaration)["doc"] == Value("")) continue;
    declaration.emplace_back("name", name);
    declaration.emplace_back("level", kLevels[static_cast<size_t>(operation->level())]);
    declarations.emplace_back(std::move(declaration));
  }
  return declarations;
}

void NestedOp::apply(OpContext& context) const {
  context.sample->placer = nullptr;  // another op may follow, so this one must not write the batch
  operation->apply(context);
}

Value Argument<NestedOp>::dump(const NestedOp& source) { return source.description; }
bool Argument<NestedOp>::parse(const Value& value, NestedOp& target) {
  if (value["op"].text() == nullptr) return false;
  const Op op = Op::from_description(value);
  target = {op.description(), instantiate(op)};
  if (target.operation->level() != OpLevel::batch) return true;
  fail(ErrorKind::argument,
       "{} works on batches, so it cannot be inside another op. To choose between the mixing ops, "
       "use CutMixOrMixUp.",
       op.name());
}

}  // namespace stoker
