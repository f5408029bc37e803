#include "record/catalog/tfds_features.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "record/fields/stored_arrays.h"
#include "storage/storage.h"

namespace stoker {
namespace {

constexpr size_t kMostTfdsAxes = 6;
constexpr int kDeepestTfdsNesting = 64;

// One node of the tree. Up to TFDS 4.4 it is {"type": a Python class, "content": its arguments}.
// Later it is a protocol buffer, with its content under a key such as "classLabel".
struct TfdsNode {
  std::string type;  // that key
  Value content;
  bool is_proto = true;

  static TfdsNode of(const Value& node) {
    if (node["type"].text() != nullptr && !node["content"].is_null()) {
      return of_class(*node["type"].text(), node["content"], !node["proto_cls"].is_null());
    }
    if (const Value& json = node["jsonFeature"]["json"];
        node["pythonClassName"].text() != nullptr && json.text() != nullptr) {
      return of_class(*node["pythonClassName"].text(), json, false);
    }
    for (const auto& [key, content] : node.dict() != nullptr ? *node.dict() : Dict()) {
      if (content.dict() != nullptr) return {key, content};
    }
    return {};
  }

  static TfdsNode of_class(const std::string& path, const Value& content, bool is_proto) {
    static const std::map<std::string, std::string> kKeyOfClass = {{"Audio", "audio"},
                                                                   {"BBoxFeature", "boundingBox"},
                                                                   {"ClassLabel", "classLabel"},
                                                                   {"Dataset", "sequence"},
                                                                   {"Image", "image"},
                                                                   {"FeaturesDict", "featuresDict"},
                                                                   {"LabeledImage", "image"},
                                                                   {"Scalar", "tensor"},
                                                                   {"Sequence", "sequence"},
                                                                   {"Tensor", "tensor"},
                                                                   {"Text", "text"},
                                                                   {"Translation", "translation"},
                                                                   {"Video", "video"}};
    const auto found = kKeyOfClass.find(path.substr(path.rfind('.') + 1));
    if (found == kKeyOfClass.end()) return {};
    return {found->second, content.text() != nullptr ? Value::from_json(*content.text()) : content,
            is_proto};
  }

  const Value& either(std::string_view proto_key, std::string_view old_key) const {
    return content[proto_key].is_null() ? content[old_key] : content[proto_key];
  }

  std::vector<int64_t> shape() const {
    const Value& shape = content["shape"];
    return tfds_numbers(shape.dict() != nullptr ? shape["dimensions"] : shape);
  }

  std::optional<DType> dtype() const {
    DType dtype{};
    return Argument<DType>::parse(content["dtype"], dtype) ? std::optional(dtype) : std::nullopt;
  }
};

struct TfdsPlace {
  std::string key;
  std::string file_stem;
  int sequences = 0;  // how many it is inside
  int depth = 0;

  TfdsPlace child(std::string name) const {
    const std::string child_key = join_path(key, name);
    std::ranges::replace(name, '/', '.');
    return {child_key, file_stem.empty() ? name : file_stem + "-" + name, sequences, depth + 1};
  }

  TfdsPlace step() const { return {key, file_stem, sequences + 1, depth + 1}; }
};

int64_t first_count_in(const Value& value) {
  const std::vector<int64_t> numbers = tfds_numbers(value);
  return numbers.empty() ? 0 : std::max<int64_t>(numbers.front(), 0);
}

// What TFDS gives for an optional feature that a record lacks: the lowest value of its type.
Value missing_value(std::optional<DType> dtype, const std::vector<int64_t>& shape) {
  constexpr double kMostDefaultValues = 1 << 20;
  Value lowest = 0;
  if (!dtype) {
    lowest = "";
  } else if (is_floating(*dtype)) {
    lowest = *dtype == DType::float16   ? -65504.0
             : *dtype == DType::float32 ? std::numeric_limits<float>::lowest()
                                        : -std::numeric_limits<double>::infinity();
  } else if (*dtype >= DType::int8) {
    lowest = std::numeric_limits<int64_t>::min() >> (64 - 8 * size_of(*dtype));
  }
  if (shape.empty()) return lowest;
  double count = 1;
  for (const int64_t extent : shape) count *= static_cast<double>(std::max<int64_t>(extent, 0));
  return count > kMostDefaultValues ? Value() : List(static_cast<size_t>(count), lowest);
}

void describe_image(const TfdsNode& node, std::vector<int64_t> shape, FieldRequest& request) {
  const bool is_sequence = request.arrays.is_sequence;
  const int64_t channels = shape.empty() ? 3 : shape.back();
  const DType dtype = node.dtype().value_or(DType::uint8);
  const char* color = dtype == DType::float32 || channels == 4 ? "rgba"
                      : channels == 3                          ? "rgb"
                      : channels == 1                          ? "gray"
                                                               : "stored";
  request.decode = {{"color", color}, {"depth", dtype == DType::uint16 ? 16 : 8}, {"exif", false}};
  request.dtype = dtype;
  request.arrays.encoding = ArrayEncoding::image;
  request.arrays.shape =
      shape.size() == 3 ? std::move(shape) : std::vector<int64_t>{-1, -1, channels};

  const Value& labels = node.either("label", "labels");
  if (labels.list() != nullptr) {
    Argument<std::vector<std::string>>::parse(labels, request.classes);
  } else {
    request.class_count = first_count_in(labels.dict() != nullptr ? labels["numClasses"] : labels);
  }
  const bool has_labels = !labels.is_null() || node.either("useColormap", "use_colormap") == true;
  if (has_labels) {
    request.kind = FieldKind::mask;
  } else if (is_sequence) {
    request.kind = FieldKind::clip;
  } else if (dtype == DType::float32) {
    request.kind = FieldKind::image;
  }
}

// False if the records' own form is the best that can be given.
bool describe_tensor(const TfdsNode& node, std::vector<int64_t> shape, FieldRequest& request) {
  const Value& stated = node.content["encoding"];
  const std::string encoding = stated.text() != nullptr ? lower_case(*stated.text()) : "";
  const bool is_encoded = encoding == "bytes" || encoding == "zlib";
  request.dtype = node.dtype();
  if (node.content["optional"] == true && !is_encoded && !request.arrays.is_sequence) {
    request.fallback = missing_value(request.dtype, shape);
  }
  if (is_encoded) {
    if (std::ranges::count(shape, -1) > 1) {
      request.arrays.shape_key = request.keys.front() + "/shape";
      request.keys.front() += "/value";
    }
    request.arrays.encoding = encoding == "zlib" ? ArrayEncoding::zlib : ArrayEncoding::raw;
    request.arrays.shape = std::move(shape);
    return request.dtype.has_value();
  }
  if (request.arrays.is_sequence) shape.insert(shape.begin(), -1);
  request.shape = shape;
  return std::ranges::count(shape, -1) <= 1 && (!request.dtype || is_castable(*request.dtype));
}

bool describe_leaf(const TfdsNode& node, FieldRequest& request) {
  std::vector<int64_t> shape = node.shape();
  if (shape.size() > kMostTfdsAxes) return false;
  double elements = 1;
  for (const int64_t extent : shape) elements *= std::max<double>(extent, 1);
  if (elements > 0x1p31 || std::ranges::any_of(shape, [](int64_t each) { return each < -1; })) {
    return false;
  }
  if (node.type == "image" || node.type == "video") {
    if (node.type == "video" && !shape.empty()) shape.erase(shape.begin());
    describe_image(node, std::move(shape), request);
    return true;
  }
  if (node.type == "text") {
    if (node.content["use_encoder"] == true) return false;
    if (!request.arrays.is_sequence) request.kind = FieldKind::text;
    return true;
  }
  if (node.type == "classLabel") {
    request.class_count = first_count_in(node.either("numClasses", "num_classes"));
    return describe_tensor(node, {}, request);
  }
  if (node.type == "boundingBox") {
    // They are (top, left, bottom, right) in fractions of the image, whatever their name.
    request.kind = FieldKind::array;
    request.is_guess = true;
    return describe_tensor(node, shape.empty() ? std::vector<int64_t>{4} : shape, request);
  }
  const bool is_file = node.either("lazyDecode", "lazy_decode") == true;
  return (node.type == "tensor" || node.type == "audio") && !is_file &&
         describe_tensor(node, std::move(shape), request);
}

void describe_node(const TfdsNode& node, TfdsPlace place, std::vector<TfdsFeature>& described) {
  if (place.depth > kDeepestTfdsNesting) {
    fail(ErrorKind::decode, "its features are nested more than {} deep.", kDeepestTfdsNesting);
  }
  if (node.type == "featuresDict") {
    const Dict* children = (node.is_proto ? node.content["features"] : node.content).dict();
    for (const auto& [name, child] : children != nullptr ? *children : Dict()) {
      describe_node(TfdsNode::of(child), place.child(name), described);
    }
    return;
  }
  if (node.type == "sequence") {
    return describe_node(TfdsNode::of(node.content["feature"]), place.step(), described);
  }
  if (node.type == "translation") {
    const List* languages = node.content["languages"].list();
    if (languages == nullptr || node.content["variableLanguagesPerExample"] == true) return;
    for (const Value& language : *languages) {
      if (language.text() != nullptr)
        describe_node({"text"}, place.child(*language.text()), described);
    }
    return;
  }
  if (node.type == "video") place = place.step();
  // Nested sequences are one list of values, beside lists of their rows' lengths.
  if (place.sequences > 1) place.key += "/ragged_flat_values";
  FieldRequest request{.name = place.key, .keys = {place.key}};
  request.arrays.is_sequence = place.sequences > 0;
  if (!describe_leaf(node, request)) return;
  const bool has_names = request.class_count > 0;
  described.push_back({std::move(request), has_names ? place.file_stem + ".labels.txt" : ""});
}

}  // namespace

std::vector<int64_t> tfds_numbers(const Value& value) {
  std::vector<int64_t> numbers;
  for (const Value& item : value.is_null() ? List() : items_of(value)) {
    int64_t number = item.integer() != nullptr ? *item.integer() : -1;
    if (const std::string* text = item.text()) {
      std::from_chars(text->data(), text->data() + text->size(), number);
    }
    numbers.push_back(number);
  }
  return numbers;
}

std::vector<TfdsFeature> describe_tfds_features(const Value& features) {
  std::vector<TfdsFeature> described;
  describe_node(TfdsNode::of(features), {}, described);
  return described;
}

}  // namespace stoker
