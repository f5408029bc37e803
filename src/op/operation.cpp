#include "op/operation.h"

#include "base/registry.h"

namespace stoker {
namespace {

using CreateOperation = std::unique_ptr<Operation> (*)();

Registry<CreateOperation>& op_registry() {
  static Registry<CreateOperation> registry("op");
  return registry;
}

// Returns the operation, and completes `op` with the defaults.
std::unique_ptr<Operation> create_checked(Tagged& op) {
  std::unique_ptr<Operation> operation = op_registry().find(op.name)();
  op.arguments = assign_arguments(*operation, op.name, op.arguments);
  operation->check();
  return operation;
}

}  // namespace

bool register_op(const char* name, CreateOperation create) {
  return op_registry().add(name, create);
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
  return create_checked(tagged);
}

List describe_ops() {
  constexpr std::array kLevels = {"image", "sample", "batch"};
  List declarations;
  for (const std::string& name : op_registry().names()) {
    const std::unique_ptr<Operation> operation = op_registry().find(name)();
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

NestedOp NestedOp::of(const Op& op) { return {op.description(), instantiate(op)}; }

std::string Argument<NestedOp>::annotation() { return "Op"; }
std::string Argument<NestedOp>::expected() { return "one of stoker's image ops"; }
Value Argument<NestedOp>::dump(const NestedOp& source) { return source.description; }
bool Argument<NestedOp>::parse(const Value& value, NestedOp& target) {
  if (value["op"].text() == nullptr) return false;
  target = NestedOp::of(Op::from_description(value));
  return target.operation->level() == OpLevel::image;
}

}  // namespace stoker
