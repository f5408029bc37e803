#include "record/fields/packed_fields.h"

#include <array>

#include "base/lists.h"

namespace stoker {
namespace {

constexpr std::string_view kPackedOwner = "the fields in stoker-shards.json";
constexpr std::array<std::string_view, 3> kOriginNames = {"source", "guess", "user"};

struct PackedEntry {
  FieldSpec spec;
  std::optional<FieldKind> kind;
  std::string origin = "source";
  std::vector<std::string> classes;
  std::optional<std::vector<int64_t>> declared_shape;
  Value decode;

  void declare(Parameters& parameters) {
    parameters.required("name", spec.name, "Of the field.");
    parameters.optional("kind", kind, "What it holds.");
    parameters.optional("origin", origin, "Who chose the kind.");
    parameters.optional("selected", spec.selected, "It is in the default batch.");
    parameters.optional("ragged", spec.ragged, "A batch pads it.");
    parameters.optional("padding", spec.padding, "What a batch pads it with.");
    parameters.optional("declared_dtype", spec.type.dtype, "The type of every value.");
    parameters.optional("declared_shape", declared_shape, "Their shape.", at_least(-1));
    parameters.optional("classes", classes, "What its labels stand for.");
    parameters.optional("decode", decode, "How its files become pixels.");
    parameters.optional("is_normalized", spec.is_normalized,
                        "It does not run from black to white.");
    parameters.optional("per_object", spec.per_object, "It has a row for each box.");
    parameters.optional("ignore", spec.ignore, "A mask's value beyond the image's edge.");
    parameters.optional("mirrored", spec.mirrored, "What each keypoint is in a mirror.",
                        between(0, 1 << 16));
    parameters.optional("converted_boxes", spec.converted_boxes, "They are not corners in pixels.");
  }
};

struct WrittenEntry {
  PackedEntry field;
  FieldRequest request;
  int64_t version = 1;

  void declare(Parameters& parameters) {
    field.declare(parameters);
    parameters.required("version", version, "Of the manifest.");
    parameters.optional("key", request.keys, "Its names in the records.");
    parameters.optional("shape", request.shape, "Of its flattened values.", between(-1, 1 << 30));
    parameters.optional("dtype", request.dtype, "Of its values.");
    parameters.optional("lacks_channel_axis", request.lacks_channel_axis, "It has two axes.");
  }
};

FieldRequest packed_request(const Value& stored) {
  WrittenEntry entry;
  assign_arguments(entry, kPackedOwner, stored.dict() != nullptr ? *stored.dict() : Dict());
  PackedEntry& field = entry.field;
  FieldRequest& request = entry.request;
  FieldSpec& spec = field.spec;
  if (request.shape) check_shape(*request.shape, kPackedOwner);
  if (field.declared_shape && std::ssize(*field.declared_shape) < Shape::kMaxRank) {
    spec.type.shape.emplace();
    for (const int64_t extent : *field.declared_shape) spec.type.shape->push_back(extent);
  }
  spec.kind = field.kind.value_or(FieldKind::array);
  spec.origin = static_cast<KindOrigin>(find_choice(kOriginNames, field.origin).value_or(0));
  request.name = spec.name;
  request.kind = field.kind;
  request.selected = spec.selected;
  request.classes = std::move(field.classes);
  if (field.decode.dict() != nullptr) request.decode = *field.decode.dict();
  request.is_exact = entry.version >= 2;
  request.is_guess = !request.is_exact && spec.kind == FieldKind::array;
  request.packed = std::move(spec);
  return std::move(request);
}

}  // namespace

Dict describe_packed_field(const FieldSpec& spec) {
  PackedEntry entry{spec, spec.kind, std::string(kOriginNames[static_cast<size_t>(spec.origin)]),
                    spec.classes.list()};
  if (spec.is_raster()) {
    entry.decode = arguments_of(spec.decode);
    entry.spec.type = {};  // A reader may choose another colour or depth.
  } else if (spec.type.shape) {
    entry.declared_shape.emplace(spec.type.shape->begin(), spec.type.shape->end());
  }
  Dict values = arguments_of(entry);
  std::erase_if(values, [](const auto& value) { return value.second.is_null(); });
  return values;
}

std::vector<FieldRequest> packed_requests(const List& entries) {
  return mapped(entries, packed_request);
}

bool are_packed_alike(const List& first, const List& second) {
  const auto is_exact = [](const List& entries) {
    return !entries.empty() && entries.front()["version"] != Value(1);
  };
  return first == second || (!is_exact(first) && !is_exact(second));
}

}  // namespace stoker
