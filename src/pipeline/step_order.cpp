#include "pipeline/step_order.h"

#include "base/lists.h"
#include "pipeline/columns.h"

namespace stoker {
namespace {

void check_after_batch(const Tagged& step, const Value& arguments, const PipelineSpec& before) {
  if (step.name == "batch" && before.batch_starts &&
      (arguments["drop_last"] == Value(true) || arguments["pad_last"] == Value(true))) {
    fail(ErrorKind::argument,
         "batch: each bucket has a last batch of its own. To leave those out, pass drop_last=True "
         "to aspect_buckets().");
  }
  // After a sampler's batches, these steps have errors of their own.
  if (!before.batch_size || before.order_sets_batches) return;
  if (is_among(step.name, {"shuffle", "filter", "split", "weighted"})) {
    fail(ErrorKind::argument,
         "{0}() works on samples, and not on batches. Put {0}() before batch().", step.name);
  }
}

void check_sharding(const Tagged& step, const Value& arguments, const PipelineSpec& before) {
  const bool is_sharded = before.world > 1 || before.sharding == Sharding::automatic;
  const bool takes_samples = step.name == "take" && !before.batch_size;
  if (is_sharded && (step.name == "shuffle" || takes_samples)) {
    fail(ErrorKind::argument,
         "{0}() works on the samples of all ranks together, and not on one rank's share. Put {0}() "
         "before shard().",
         step.name);
  }
  if (step.name == "shard" && before.steps && !before.order_sets_batches &&
      arguments["world"] != Value(1)) {
    fail(ErrorKind::argument,
         "take() of batches counts them for each rank, and shard() would not divide them. Put "
         "shard() before take().");
  }
}

// listed() replaces the order, and the steps that choose samples would undo listed() and copies().
void check_explicit_order(const Tagged& step, const PipelineSpec& before) {
  if (is_among(step.name, {"listed", "copies", "repeated_augmentation"}) && before.batch_size) {
    fail(ErrorKind::argument, "{}() works on samples, so it cannot follow batches.", step.name);
  }
  if (step.name == "listed" &&
      (before.is_shuffled || before.order->size() != before.source->size())) {
    fail(ErrorKind::argument,
         "listed() takes numbers in the source, so put it before the steps that choose or order "
         "samples.");
  }
  const bool chooses = is_among(step.name, {"listed", "filter", "split", "weighted", "balanced",
                                            "bucketed", "aspect_buckets"});
  for (const Value& earlier : before.step_descriptions) {
    const std::string& name = *earlier["step"].text();
    if (name == "repeated_augmentation" && is_among(step.name, {"shuffle", "copies", name})) {
      fail(ErrorKind::argument,
           "{}() cannot follow repeated_augmentation(), which decides where the copies go.",
           step.name);
    }
    if (!chooses || !is_among(name, {"listed", "copies", "repeated_augmentation"})) continue;
    fail(ErrorKind::argument, "{}() makes an order of its own, so it cannot follow {}().",
         step.name, name);
  }
}

// The sampler's order is replaced in each epoch, so no step may build on it.
void check_sampler(const Tagged& step, const PipelineSpec& before) {
  if (step.name == "sampled" &&
      (before.is_shuffled || before.batch_size || before.order->size() == kEndless)) {
    fail(ErrorKind::argument,
         "sampled() decides the order, so it cannot follow a shuffle, another sampler, an endless "
         "repeat() or batch().");
  }
  if (!before.sampler) return;
  if (step.name == "batch" && before.batch_starts) {
    fail(ErrorKind::argument,
         "batch: the sampler already makes the batches. To pad fields, pass ragged= to sampled().");
  }
  if (step.name == "take" && !before.batch_size) {
    fail(ErrorKind::argument, "take() after sampled() counts batches, so put it after batch().");
  }
  if (is_among(step.name,
               {"shuffle", "repeat", "listed", "copies", "sampled", "filter", "split", "weighted",
                "balanced", "bucketed", "aspect_buckets", "repeated_augmentation"})) {
    fail(ErrorKind::argument,
         "the sampler alone decides which samples come when, so {}() cannot follow sampled().",
         step.name);
  }
}

void check_annotations(const Tagged& step, const Value& arguments, const PipelineSpec& before) {
  const BoundOp* mover = before.first_mover();
  if (mover == nullptr) return;
  if (step.name == "annotations") {
    fail(ErrorKind::argument, "annotations() holds for every op, so put it before map({}).",
         mover->name());
  }
  if (step.name != "map") return;
  for (const Value& op : items_of(arguments["ops"])) {
    if (op["op"] != Value("ConvertBoxes") || op["source"].is_null() ||
        op["source"] == Value("xyxy"))
      continue;
    const std::optional<size_t> field =
        op["field"].text() != nullptr ? before.schema.find(*op["field"].text()) : std::nullopt;
    if (!field) continue;
    const FieldSpec& boxes = before.schema.fields[*field];
    if (boxes.converted_boxes || boxes.changed_by == kFunctionName) continue;
    fail(ErrorKind::argument,
         "{} cannot move boxes of the format {}. Put ConvertBoxes('xyxy', source={}) before it.",
         mover->name(), op["source"].to_string(), op["source"].to_string());
  }
}

}  // namespace

void check_step_order(const Tagged& step, const PipelineSpec& before) {
  const Value arguments = step.arguments;
  check_sampler(step, before);
  check_after_batch(step, arguments, before);
  check_sharding(step, arguments, before);
  check_explicit_order(step, before);
  check_annotations(step, arguments, before);
  const bool has_own_weights = step.name == "weighted" && !arguments["weights"].is_null();
  for (const char* name : {"keep", "stratify", "group", has_own_weights ? "weights" : "by"}) {
    if (const std::string* column = arguments[name].text())
      check_unchanged(before, *column, step.name);
  }
}

void check_step_result(const PipelineSpec& before, const PipelineSpec& after) {
  if (before.selection.empty() || after.schema.fields.size() == before.schema.fields.size()) return;
  const FieldSpec& added = after.schema.fields.back();
  fail(ErrorKind::argument,
       "{} adds the field '{}', which the select() before it leaves out. Put select() after map().",
       added.changed_by, added.name);
}

void check_unchanged(const PipelineSpec& spec, const std::string& column, std::string_view step) {
  // bucketed() is not among them: it only ranks the samples, and delivers them all.
  if (!is_among(step, {"filter", "split", "weighted", "balanced"})) return;
  const ColumnSpec found = find_column(spec.schema, column, step);
  if (!found.needs_field()) return;
  const FieldSpec& field = spec.schema.fields[found.field];
  if (found.field >= spec.source->schema().fields.size()) {
    fail(ErrorKind::argument,
         "{0}() chooses samples before any op runs, so it cannot see '{1}', which {2} adds. Give "
         "{0}() a function of the source's fields.",
         step, field.name, field.changed_by);
  }
  const std::string& op =
      found.origin == ColumnOrigin::field ? field.changed_by : field.reshaped_by;
  if (op.empty()) return;
  fail(ErrorKind::argument,
       "{0}() chooses samples before any op runs, so it would see '{1}' as it was before {2} "
       "changed it. "
       "Reorder the steps: put {0}() before map(), with a function of the source's values if need "
       "be.",
       step, field.name, op);
}

}  // namespace stoker
