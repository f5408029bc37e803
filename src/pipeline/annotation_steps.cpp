// The steps that say how masks, boxes and keypoints are treated.
#include "base/text.h"
#include "pipeline/pipeline_spec.h"
#include "sample/annotations.h"

namespace stoker {
namespace {

struct AnnotationsStep {
  std::optional<int> ignore;
  std::optional<std::vector<std::vector<int>>> flip_pairs;
  std::optional<std::vector<std::string>> per_object;

  void declare(Parameters& parameters) {
    parameters.optional("ignore", ignore, "A mask's value beyond the image's edge.",
                        between(-(1 << 24), 1 << 24));
    parameters.optional("flip_pairs", flip_pairs, "Keypoints that swap in a mirror.",
                        between(0, 1 << 16));
    parameters.optional("per_object", per_object, "The fields with a row for each box.");
  }

  void apply(PipelineSpec& spec) const {
    Schema& schema = spec.schema;
    if (per_object) mark_per_object(schema);
    if (ignore) {
      for (FieldSpec* mask : fields_of_kind(schema, FieldKind::mask, "ignore")) {
        if (mask->per_object.value_or(mask->name == "masks")) continue;
        mask->ignore = ignore;
        mask->padding = *ignore;
      }
    }
    if (flip_pairs) {
      for (FieldSpec* points : fields_of_kind(schema, FieldKind::keypoints, "flip_pairs")) {
        points->mirrored = mirror_order(*flip_pairs);
      }
    }
  }

  static std::vector<FieldSpec*> fields_of_kind(Schema& schema, FieldKind kind,
                                                std::string_view argument) {
    std::vector<FieldSpec*> found;
    for (FieldSpec& field : schema.fields) {
      if (field.kind == kind) found.push_back(&field);
    }
    if (found.empty()) {
      fail(ErrorKind::argument, "annotations: {} needs a field of kind '{}', and there is none.",
           argument, name_of(kind));
    }
    return found;
  }

  void mark_per_object(Schema& schema) const {
    const FieldSpec* leader = fields_of_kind(schema, FieldKind::boxes, "per_object").front();
    for (FieldSpec& field : schema.fields) field.per_object = field.per_object.value_or(false);
    for (const std::string& name : per_object.value_or(std::vector<std::string>{})) {
      FieldSpec& field = schema.fields[schema.require(name, "annotations")];
      if (field.is_image() || field.is_string()) {
        fail(ErrorKind::argument, "annotations: '{}' cannot have a row for each box.", name);
      }
      field.per_object = &field != leader;
    }
  }
};

// Used by loaders that deliver lists, whose images need not have one size.
struct RaggedStep {
  std::vector<std::string> fields;

  void declare(Parameters& parameters) { parameters.required("fields", fields, "Those to pad."); }

  void apply(PipelineSpec& spec) const {
    for (const std::string& name : fields) {
      spec.schema.fields[spec.schema.require(name, "ragged")].ragged = true;
    }
  }
};

STOKER_STEP("annotations", AnnotationsStep);
STOKER_STEP("ragged", RaggedStep);

}  // namespace
}  // namespace stoker
